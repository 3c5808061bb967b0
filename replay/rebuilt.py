"""What `--rebuild-env` has made, apart from the making, which is slow to import."""

from collections.abc import Sequence
from typing import NamedTuple


class Rebuilt(NamedTuple):
    python: str | None = None
    """The interpreter of the new virtual environment."""
    conda: str | None = None
    """The prefix of the new conda environment."""
    folders: Sequence[str] = ()
    """All that a sandbox must show for them to work."""
    remarks: Sequence[str] = ()
