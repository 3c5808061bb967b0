"""The circumstances of a run, as far as they may be published."""

import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evidence.planning.preparation import Prepared
from evidence.privacy import Masker, full_masker, mask_location, without_credentials
from evidence.records.canonical import Digest
from evidence.records.environment import CONTRACT, POLICY, Origin
from evidence.records.plan import secret_names
from evidence.records.run import Git, Provenance
from evidence.running.options import RunOptions
from evidence.running.privacy import private_folders
from evidence.toolchain.ambient import ambient
from evidence.version import VERSION


def provenance_of(prepared: Prepared, options: RunOptions, planner: Digest, execution: Digest) -> Provenance:
    project, steps = prepared.project.root, prepared.steps.values()
    secrets = secret_names(prepared.loaded.plan.steps)
    masker = full_masker(project, private_folders(prepared, options), secrets)
    return Provenance(
        schema="evidence-provenance/1",
        product="evidence-replay",
        version=VERSION,
        invocation=[masker.text(_public(word, project)) for word in options.invocation],
        executor="slurm" if options.slurm else "local",
        ambient=ambient(prepared.toolchain),
        git=_git(project, masker),
        planner_fingerprint=planner,
        execution_fingerprint=execution,
        contract=CONTRACT,
        policy=POLICY,
        environments={step.environment_fingerprint: step.environment for step in steps},
        origins=_origins(prepared),
    )


@contextmanager
def looking_ahead(prepared: Prepared) -> Iterator[None]:
    """Ask the package manager while the steps run. The toolchains keep its answers."""

    def ask() -> None:
        with suppress(OSError):  # it is asked again, where that can be reported
            _origins(prepared)

    asking = threading.Thread(target=ask)
    asking.start()
    try:
        yield
    finally:
        asking.join()


def _origins(prepared: Prepared) -> dict[str, Origin]:
    steps, origins = prepared.steps.values(), {}
    for toolchain in {step.toolchain for step in steps}:
        tools = (tool for step in steps if step.toolchain is toolchain for tool in step.environment.tools)
        origins.update(toolchain.origins(tool.name for tool in tools))
    return origins


def _public(word: str, project: str) -> str:
    """Also the value in `--store=/a/b` and `data=/a/b,/c/d`."""
    parts = word.encode(errors="replace").decode().split("=")
    return "=".join(",".join(mask_location(text, project) for text in part.split(",")) for part in parts)


def _git(project: str, masker: Masker) -> Git | None:
    def ask(*arguments: str) -> str | None:
        command = ["git", "--no-optional-locks", "-C", project, *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
        )
        return None if done.returncode else done.stdout

    status = (
        ask("status", "--porcelain=v2", "--branch", "--untracked-files=no") if shutil.which("git") else None
    )
    if status is None:
        return None
    lines = status.splitlines()
    commit = lines[0].removeprefix("# branch.oid ")
    remote = without_credentials((ask("config", "--get", "remote.origin.url") or "").strip())
    is_dirty = any(not line.startswith("#") for line in lines)
    return Git(None if commit == "(initial)" else commit, is_dirty, remote and masker.text(remote))
