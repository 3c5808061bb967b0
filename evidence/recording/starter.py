"""`evidence init`: a small pipeline that runs as it is, with no tools but Python and `sort`."""

import os

from evidence.errors import UsageError
from evidence.kinds import PathText
from evidence.loading.loader import DEFAULT_FILES
from evidence.wording import listing

_PIPELINE = '''\
"""Bootstrap the mean of each sample's measurements."""

import random
from statistics import mean, quantiles

import evidence as ev
from evidence.kinds import File, Table


@ev.step(tool="sort")
def sort_values(values: File) -> File:
    return ev.sh("sort -n {values} > {out}")


@ev.step(stochastic=True, seed="seed")
def bootstrap(values: File, draws: int, seed: int) -> list[float]:
    numbers = [float(word) for word in values.path.read_text().split()]
    generator = random.Random(seed)
    means = [mean(generator.choices(numbers, k=len(numbers))) for _ in range(draws)]
    low, *_, high = quantiles(means, n=40)
    return [mean(numbers), low, high]


@ev.step()
def summarise(estimates: dict[str, list[float]]) -> Table:
    with open("summary.tsv", "w") as table:
        print("sample", "mean", "low", "high", sep="\\t", file=table)
        for sample, numbers in estimates.items():
            print(sample, *(f"{number:.2f}" for number in numbers), sep="\\t", file=table)
    return Table("summary.tsv")


@ev.pipeline
def main(draws: int = 200, seed: int = 42):
    estimates = {}
    for row in ev.sheet("samples.csv", columns=["sample", "file"]):
        with ev.label(row["sample"]):
            estimates[row["sample"]] = bootstrap(sort_values(File(row["file"])), draws, seed)
    return {"summary.tsv": summarise(estimates)}
'''
_FILES = {
    "data/control.txt": "4.2\n5.6\n5.2\n6.1\n4.5\n4.6\n",
    "data/treated.txt": "6.3\n5.1\n5.5\n7.0\n5.9\n6.2\n",
    "samples.csv": "sample,file\ncontrol,data/control.txt\ntreated,data/treated.txt\n",
    "pipeline.py": _PIPELINE,
}


def init(folder: PathText = ".") -> list[str]:
    """Write the starter files into `folder`, and give their paths. Refuses if any would be in the way."""
    paths = {name: os.path.normpath(os.path.join(folder, name)) for name in (*_FILES, *DEFAULT_FILES)}
    if present := [path for path in paths.values() if os.path.lexists(path)]:
        raise UsageError(
            f"nothing was written, because there is already {listing(present)}",
            "start in a new folder: evidence init my-analysis",
        )
    for name, text in _FILES.items():
        os.makedirs(os.path.dirname(paths[name]) or ".", exist_ok=True)
        with open(paths[name], "x", encoding="utf-8") as file:
            file.write(text)
    return [paths[name] for name in _FILES]
