"""Everything that is found out, or refused, before any node is decided."""

from typing import NamedTuple

from evidence.errors import StepDefinitionError
from evidence.loading.loader import Project
from evidence.loading.messages import Loaded
from evidence.planning.activating import Announce
from evidence.planning.builds import contig_clashes
from evidence.planning.environments import Environments, StepContext
from evidence.planning.sources import Sources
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
    sources = Sources(loaded, project.root)
    if not sources.problems:
        sources.hash(store.memo)
    environments = Environments(loaded, project.root, store.memo, None if sources.problems else installing)
    steps = environments.of_steps(sources)
    fixes = ["give paths from the pipeline file's folder"] * bool(sources.problems)
    fixes += ["install each tool, or put it on PATH"] * bool(environments.problems)
    _refuse([*sources.problems, *environments.problems], "; ".join(fixes))
    clashes = list(contig_clashes(loaded, sources, store.memo))
    _refuse(clashes, 'give it files on one reference or, if it really converts, declare converts_to="…"')
    return Prepared(project, store, loaded, sources, steps, environments.toolchain)


def _refuse(problems: list[str], fix: str) -> None:
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more"] * (len(problems) > _MOST_PROBLEMS)
        raise StepDefinitionError(
            "\n  ".join(["nothing was run, because:", *problems[:_MOST_PROBLEMS], *more]), fix
        )
