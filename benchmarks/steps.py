"""Many small steps: cold, with nothing changed, and with one input changed."""

from collections.abc import Iterator

from benchmarks.harness import Cost, Row, Setting, measure, require, typical, warm
from benchmarks.inputs import write_small_files
from benchmarks.runners import runner

PHASES = ("cold", "nothing changed", "one input changed")


def three_phases(name: str, count: int, setting: Setting) -> list[Cost]:
    folder, tool = setting.folder("steps"), runner(name, setting)
    inputs = write_small_files(folder / "in", count)
    tool.install(folder, count)

    def run() -> Cost:
        cost = measure(tool.command, folder)
        expected = b"".join(path.read_bytes() for path in inputs).upper()
        require((folder / tool.result).read_bytes() == expected, f"{name}, {count} steps")
        return cost

    def edit_and_run(number: int) -> Cost:
        inputs[count // 2].write_bytes(b"@edit%d\nACGT\n+\nFFFF\n" % number)
        warm(folder)
        return run()

    cold = run()
    warm(folder)
    return [cold, typical(run() for _ in range(3)), typical(map(edit_and_run, range(3)))]


def compare(names: list[str], count: int, setting: Setting) -> dict[str, list[Cost]]:
    rounds = [{name: three_phases(name, count, setting) for name in names} for _ in range(setting.repeats)]
    return {name: [typical(costs[name][n] for costs in rounds) for n in range(len(PHASES))] for name in names}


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
    small, large = (three_phases("evidence", count, setting) for count in (10_000, 100_000))
    for phase, few, many in zip(PHASES, small, large, strict=True):
        yield Row(f"100,000 shell steps, {phase}", many, "our 10,000", few, 1 / 12)
