"""Completes the cluster's settings from the project's, and refuses those that cannot work."""

import re
import shutil
import tomllib

import msgspec

from evidence.cluster.settings import Slurm
from evidence.errors import UsageError, did_you_mean
from evidence.store.files import read_if_present

SETTINGS_FILE = "pyproject.toml"
_TABLE = "[tool.evidence.slurm]"
_FIELDS = [field.encode_name for field in msgspec.structs.fields(Slurm)]
_OURS = frozenset(
    {"array", "chdir", "cpus-per-task", "error", "export", "job-name", "nodes", "ntasks", "output"}
    | {"account", "partition", "requeue", "wait", "wrap", "clusters", "container"}
)
"""sbatch also takes any of these by its first letters."""


def configured(given: Slurm, project: str | None) -> Slurm:
    """What was given wins over the project's settings."""
    saved = _saved(f"{project}/{SETTINGS_FILE}") if project else Slurm()
    settings = Slurm(
        account=given.account or saved.account or None,
        partition=given.partition or saved.partition or None,
        max_jobs=given.max_jobs or saved.max_jobs,
        file_wait=given.file_wait or saved.file_wait,
        sbatch={name.replace("_", "-"): value for name, value in (saved.sbatch | given.sbatch).items()},
    )
    for name in settings.sbatch:
        if any(ours.startswith(name) for ours in _OURS) or not re.fullmatch("[a-z][a-z-]+", name):
            raise UsageError(
                f"the sbatch option {name!r} cannot be set in {_TABLE}",
                "give a long option without its dashes, and not one that evidence sets itself",
            )
    if absent := [name for name in ("sbatch", "squeue", "scancel", "srun") if not shutil.which(name)]:
        raise UsageError(
            f"there is no {absent[0]} on PATH",
            "run this on the cluster's login node, or drop --executor slurm",
        )
    return settings


def _saved(path: str) -> Slurm:
    try:
        table = tomllib.loads((read_if_present(path) or b"").decode("utf-8-sig"))
        for level in ("tool", "evidence", "slurm"):
            table = msgspec.convert(table.get(level, {}), dict)
        if name := min(table.keys() - _FIELDS, default=""):
            raise UsageError(
                f"{SETTINGS_FILE}: {_TABLE} has no setting {name!r}", did_you_mean(name, _FIELDS)
            )
        return msgspec.convert(table, Slurm)
    except UnicodeDecodeError:
        raise UsageError(f"{SETTINGS_FILE} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{SETTINGS_FILE}: {error}", f"mend it; cluster settings go in {_TABLE}") from None
