"""What may be said about a run. Nothing else affects one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evidence.cluster.settings import Slurm
from evidence.kinds import PathText


class RunOptions(NamedTuple):
    """The options of `evidence run`."""

    settings: Mapping[str, object] = {}
    """The pipeline's parameters. Text is converted by the parameter's annotation."""
    jobs: int | None = None
    """Cores to use; all by default."""
    until: Sequence[str] = ()
    """Run only these nodes, and what they need."""
    keep_going: bool = False
    use_cache: bool = True
    link_inputs: bool = False
    store: PathText | None = None
    cache_dir: PathText | None = None
    work_dir: PathText | None = None
    slurm: Slurm | None = None
    """Run the steps on a cluster, where `jobs` counts SLURM jobs."""
    invocation: Sequence[str] = ()
    """The command line, for the run's provenance."""
