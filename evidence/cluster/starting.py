"""The one place that chooses an executor."""

from collections.abc import Callable
from typing import NamedTuple

from evidence.cluster.settings import Slurm
from evidence.errors import UsageError
from evidence.execution.bench import Equipment
from evidence.execution.committing import Committer
from evidence.execution.executors import Executor
from evidence.execution.job import Job, Site
from evidence.execution.local import LocalExecutor
from evidence.kinds import PathText
from evidence.store.spreading import cores
from evidence.toolchain.probe import Confine
from evidence.toolchain.toolchain import Toolchain, unchanged


class Archive(NamedTuple):
    """Where workers file the nodes that they finish, in case the submitter dies."""

    store: str
    cache: str
    run_id: str


class Cluster(NamedTuple):
    settings: Slurm
    project: str | None
    """The folder whose settings complete those."""
    folder: str
    """Scratch space that every node can reach. Once it is removed, workers take no more jobs."""
    toolchain: Callable[[Job], Toolchain]
    """How this process found a job's tools. Workers must find the same."""
    work_dir: PathText | None = None
    """Where steps run, if not under the site's folder. It need exist only on the compute nodes."""
    archive: Archive | None = None
    confine_probe: Confine = unchanged
    """Wraps what workers start to identify tools. It, and the equipment's `confine`, must pickle."""
    notify: Callable[[str], None] = lambda text: None


def start_executor(
    site: Site,
    equipment: Equipment,
    jobs: int | None,
    cluster: Cluster | None,
    committer: Committer | None = None,
) -> Executor:
    """`jobs` counts cores here, and SLURM jobs on a cluster. With `committer`, nodes may come back filed."""
    if cluster is None:
        return LocalExecutor(site, equipment, jobs or cores(), committer)
    try:
        from evidence.cluster.executor import SlurmExecutor
    except ModuleNotFoundError as error:
        raise UsageError(
            f"--executor slurm needs {error.name}", "pip install 'evidence-replay[slurm]'"
        ) from None
    return SlurmExecutor(site, equipment, jobs, cluster)
