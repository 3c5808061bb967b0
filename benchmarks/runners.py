"""One workload, N steps of `tr a-z A-Z` and a merge, written for each runner."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import EVIDENCE, Setting

OURS = """
import os

import evidence as ev
from evidence.kinds import File


@ev.step()
def upper(text: File) -> File:
    return ev.sh("tr a-z A-Z < {text} > {out}")


@ev.step()
def merge(parts: list[File]) -> File:
    return ev.sh("printf '%s\\\\0' {parts} | xargs -0 cat > {out}")


@ev.pipeline
def main():
    return {"merged": merge([upper(File(f"in/{name}")) for name in sorted(os.listdir("in"))])}
"""

OURS_IN_PYTHON = OURS.replace(
    '    return ev.sh("tr a-z A-Z < {text} > {out}")',
    """    import pandas as pd

    with open("upper", "w") as out:
        out.writelines(pd.Series(list(open(text))).str.upper())
    return File("upper")""",
)

# Ligase has no list inputs, so its merge is given a parameter for each part.
LIGASE = """
import os
from pathlib import Path

import ligase as lg


@lg.step
def upper(text: lg.Reads) -> lg.Reads:
    return lg.sh("tr a-z A-Z < {text} > {out}")


def concatenate(parts, out):
    data = b"".join(Path(part.file).read_bytes() for part in parts)
    out.write_bytes(data)
    Path("merged").write_bytes(data)


@lg.step
def merge(PARAMETERS) -> lg.Reads:
    parts = [NAMES]
    return lg.write(lambda out: concatenate(parts, out))


pipe = lg.Pipeline(merge(*[upper(lg.reads(f"in/{name}", sample="s")) for name in sorted(os.listdir("in"))]))
"""

DOIT = """
import os

NAMES = sorted(os.listdir("in"))
os.makedirs("out", exist_ok=True)


def task_upper():
    for name in NAMES:
        action = f"tr a-z A-Z < in/{name} > out/{name}"
        yield {"name": name, "file_dep": [f"in/{name}"], "targets": [f"out/{name}"], "actions": [action]}


def task_merge():
    parts = [f"out/{name}" for name in NAMES]
    return {"file_dep": parts, "targets": ["merged"], "actions": ["cat out/* > merged"]}
"""

SNAKEMAKE = """
import os

rule merge:
    input: expand("out/{name}", name=sorted(os.listdir("in")))
    output: "merged"
    shell: "cat out/* > {output}"

rule upper:
    input: "in/{name}"
    output: "out/{name}"
    shell: "tr a-z A-Z < {input} > {output}"
"""

MAKE = """
merged: $(patsubst in/%,out/%,$(wildcard in/*))
\tcat out/* > $@
out/%: in/% | out
\ttr a-z A-Z < $< > $@
out:
\tmkdir out
"""


class Runner(NamedTuple):
    file: str
    source: str
    command: list[str]
    result: str = "merged"

    def install(self, folder: Path, count: int) -> None:
        parameters = ", ".join(f"p{n}: lg.Reads" for n in range(count))
        source = self.source
        if "PARAMETERS" in source:
            source = source.replace("PARAMETERS", parameters).replace(
                "NAMES", parameters.replace(": lg.Reads", "")
            )
        (folder / self.file).write_text(source)


def runner(name: str, setting: Setting) -> Runner:
    match name:
        case "evidence" | "evidence, Python steps":
            source = OURS if name == "evidence" else OURS_IN_PYTHON
            return Runner("pipeline.py", source, [EVIDENCE, "run", "-j2"], "results/merged")
        case "Ligase":
            return Runner("pipeline.py", LIGASE, [setting.program("ligase"), "run", "-j2"])
        case "doit":
            return Runner("dodo.py", DOIT, [setting.program("doit"), "-n", "2"])
        case "Snakemake":
            return Runner("Snakefile", SNAKEMAKE, [setting.program("snakemake"), "--cores", "2", "--quiet"])
    return Runner("Makefile", MAKE, ["make", "-rsj2"])
