"""Many small steps: cold, with nothing changed, and with one input changed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count as counting

from benchmarks.harness import Cost, Row, Setting, measure, require, typical, warm
from benchmarks.inputs import write_small_files
from benchmarks.runners import runner

PHASES = ("cold", "nothing changed", "one input changed")
_REPEATS = 5
"""Of each warm phase, in each round."""


class Project:
    """The workload for one runner, in a folder of its own."""

    def __init__(self, name: str, count: int, setting: Setting) -> None:
        self._label = re.sub(r"\W+", "-", f"{name} {count}")
        self._folder, self._tool = setting.folder(self._label), runner(name, setting)
        self._inputs = write_small_files(self._folder / "in", count)
        self._edits = counting()
        self._tool.install(self._folder, count)

    def run(self) -> Cost:
        warm(self._folder)
        cost = measure(self._tool.command, self._folder)
        expected = b"".join(path.read_bytes() for path in self._inputs).upper()
        require((self._folder / self._tool.result).read_bytes() == expected, self._label)
        return cost

    def edit_and_run(self) -> Cost:
        self._inputs[len(self._inputs) // 2].write_bytes(b"@edit%d\nACGT\n+\nFFFF\n" % next(self._edits))
        return self.run()


def three_phases(
    entrants: Mapping[str, tuple[str, int]], setting: Setting, rounds: int, repeats: int
) -> dict[str, list[list[Cost]]]:
    """Each is a runner and a number of steps. They take turns, so a drift in speed falls on all alike."""
    costs: dict[tuple[str, str], list[Cost]] = defaultdict(list)
    for _ in range(rounds):
        projects = {label: Project(*entrant, setting) for label, entrant in entrants.items()}
        trials = (Project.run, Project.run, Project.edit_and_run)
        for phase, trial, times in zip(PHASES, trials, (1, repeats, repeats), strict=True):
            for label in [*projects] * times:
                costs[label, phase].append(trial(projects[label]))
        setting.clear()
    return {label: [costs[label, phase] for phase in PHASES] for label in entrants}


def compare(names: list[str], count: int, setting: Setting) -> dict[str, list[Cost]]:
    costs = three_phases({name: (name, count) for name in names}, setting, setting.repeats, _REPEATS)
    return {name: list(map(typical, phases)) for name, phases in costs.items()}


def _rows(
    count: int, targets: dict[str, tuple[float | None, ...]], costs: dict[str, list[Cost]]
) -> Iterator[Row]:
    for n, phase in enumerate(PHASES):
        for peer, goals in targets.items():
            yield Row(f"{count:,} shell steps, {phase}", costs["evidence"][n], peer, costs[peer][n], goals[n])


def ten_thousand(setting: Setting) -> Iterator[Row]:
    targets = {"Ligase": (1.5, 3, 2), "doit": (None, 2, None), "make": (None, None, None)}
    yield from _rows(10_000, targets, compare(["evidence", *targets], 10_000, setting))


def one_thousand(setting: Setting) -> Iterator[Row]:
    targets = {"Snakemake": (20, 7, 7), "Ligase": (None, None, None)}
    costs = compare(["evidence", "evidence, Python steps", *targets], 1_000, setting)
    yield from _rows(1_000, targets, costs)
    python, shell = costs["evidence, Python steps"][0], costs["evidence"][0]
    yield Row("1,000 Python steps that use pandas, cold", python, "our shell steps", shell, 1 / 5)


def scaling(setting: Setting) -> Iterator[Row]:
    entrants = {"small": ("evidence", 10_000), "large": ("evidence", 100_000)}
    costs = three_phases(entrants, setting, rounds=1, repeats=9)
    for phase, few, many in zip(PHASES, costs["small"], costs["large"], strict=True):
        yield Row(f"100,000 shell steps, {phase}", typical(many), "our 10,000", typical(few), 1 / 12)
    # A long run is far likelier than a short one to have its private copies flushed to the disk under it.
    yield Row("The same, the quickest run of each", min(many), "our 10,000", min(few), 1 / 12)
