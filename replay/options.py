"""What may be said about a replay or an audit, and what either says as it goes."""

from collections.abc import Sequence
from typing import NamedTuple

from evidence.cluster.settings import Slurm


class ReplayOptions(NamedTuple):
    """The options of `evidence replay` and `evidence audit`."""

    nodes: Sequence[str] = ()
    """Ids of nodes, or names of steps. All that the run executed, by default."""
    sandbox: bool | None = None
    """By default, only a stranger's code is sandboxed: a bundle, or a run that was imported from one."""
    trust: bool = False
    """Let a stranger's code run without isolation where there is none, and have the secrets it declares."""
    from_dirs: Sequence[str] = ()
    rebuild_env: bool = False
    jobs: int | None = None
    store: str | None = None
    work_dir: str | None = None
    slurm: Slurm | None = None


class Listener:
    """Hears progress, on the calling thread unless noted. Override what you need."""

    def notice(self, text: str) -> None: ...

    def progress(self, task: str, done: int, total: int) -> None:
        """May be called from any thread."""
