"""Everything that is found out, or refused, before any node is decided."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from evidence.errors import StepDefinitionError
from evidence.loading.loader import Project
from evidence.loading.messages import Loaded
from evidence.planning.activating import Announce
from evidence.planning.builds import contig_clashes
from evidence.planning.environments import Environments, StepContext
from evidence.planning.sources import Sources
from evidence.privacy import SHORTEST_SECRET
from evidence.records.canonical import canonical_json, encode
from evidence.records.plan import secret_names
from evidence.store.store import Store
from evidence.toolchain.toolchain import Toolchain

_MOST_PROBLEMS = 50


class Prepared(NamedTuple):
    project: Project
    store: Store
    loaded: Loaded
    sources: Sources
    steps: dict[str, StepContext]
    toolchain: Toolchain


def prepare(project: Project, store: Store, loaded: Loaded, installing: Announce | None = None) -> Prepared:
    _refuse(list(_secrets_in_the_open(loaded)), "let the step read it from its environment instead")
    sources = Sources(loaded, project.root, store.memo)
    if not sources.problems:
        sources.hash()
    environments = Environments(loaded, project.root, store.memo, None if sources.problems else installing)
    steps = environments.of_steps(sources)
    fixes = {
        "give paths from the pipeline file's folder": sources.problems,
        "install each tool, or put it on PATH": environments.problems,
    }
    _refuse([*sources.problems, *environments.problems], "; ".join(fix for fix in fixes if fixes[fix]))
    clashes = list(contig_clashes(loaded, sources, store.memo))
    _refuse(clashes, 'give it files on one reference or, if it really converts, declare converts_to="…"')
    return Prepared(project, store, loaded, sources, steps, environments.toolchain)


def _secrets_in_the_open(loaded: Loaded) -> Iterator[str]:
    """Parameters and lowered commands are recorded as they are, since replay needs them."""
    names = secret_names(loaded.plan.steps)
    values = {name: os.environ[name] for name in names if len(os.environ.get(name, "")) >= SHORTEST_SECRET}
    recorded = encode(loaded.plan) + encode(loaded.notes) if values else b""
    for name, value in sorted(values.items()):
        if canonical_json(value.encode(errors="replace").decode())[1:-1] in recorded:
            yield f"the value of the secret {name} is in a parameter or a command, and would be recorded"


def _refuse(problems: list[str], fix: str) -> None:
    if len(problems) > _MOST_PROBLEMS:
        problems = [*problems[:_MOST_PROBLEMS], f"and {len(problems) - _MOST_PROBLEMS:,} more"]
    if problems:
        raise StepDefinitionError("\n  ".join(["nothing was run, because:", *problems]), fix)
