"""Projects that reach every corner of the format, written from the manual."""

PIPELINE = r"""
import datetime
import os
from pathlib import Path
from typing import NamedTuple

import evidence as ev
from evidence.kinds import Directory, File, Reads, Reference, Table

LABELS = ["a b; $(x)", "Zoë", "e\u0301", "\U0001f9ec", "\uff5e", 'q"\\', "x" * 150, "end-"]


class Halves(NamedTuple):
    top: File
    bottom: Table
    lines: int


@ev.step()
def copy(text: File, note: str = "") -> File:
    return ev.sh("cat {text} > {out}; echo {note} | tee -a {out}")


@ev.step(name="aux")
def device() -> File:
    return ev.sh("echo aux > {out}")


@ev.step()
def split(text: File) -> Halves:
    return ev.sh("head -1 {text} > {out.top}; tail -1 {text} > {out.bottom}; echo 2 > {out.lines}")


@ev.step()
def flag(answer: bool) -> bool:
    return answer


@ev.step()
def names() -> list[str]:
    return ["one", "two ü", "3.x"]


@ev.step()
def nothing() -> list[str]:
    return []


@ev.step()
def greet(name: str, text: File) -> File:
    return ev.sh("echo {name} | cat - {text} > {out}")


@ev.step()
def unwanted(name: str) -> File:
    return ev.sh("echo {name} > {out}")


@ev.step()
def empty(name: str) -> File:
    return ev.sh("echo {name} > {out}")


@ev.step()
def again(text: File) -> File:
    return ev.sh("cat {text} {text} > {out}")


@ev.step()
def join(texts: dict[str, File]) -> File:
    return ev.sh("cat /dev/null {texts} > {out}")


@ev.step(keep=False)
def bulky(text: File) -> File:
    return ev.sh("echo bulky | cat - {text} > {out}")


@ev.step(files=["tool.sh"], env=["READER_SETTING"], threads=2, timeout=60)
def tree(folder: Directory) -> Directory:
    return ev.sh("mkdir -p {out}/void; cp -r {folder}/. {out}; cp tool.sh {out}; ./tool.sh >&2")


@ev.step()
def pair(reads: Reads, ref: Reference) -> Reads:
    return ev.sh("cat {reads.r1} {ref} > {out.r1}; cat {reads.r2} > {out.r2}")


@ev.step()
def indexed(reads: Reads, folder: Directory) -> File:
    return ev.sh("cat {reads.r1} > {out}; ls {folder} > {out}.idx")


@ev.step(cache=False)
def effect(text: File) -> None:
    print(len(Path(text).read_text()))


@ev.step(stochastic=True, seed="seed")
def plain(values: dict, seed: int, lines: int) -> File:
    Path("values.txt").write_text(f"{len(values)} {seed} {lines}")
    return File("values.txt")


@ev.step(retries=1)
def broken(text: File) -> File:
    return ev.sh("echo trying; echo failing >&2; exit 7; cat {text} > {out}")


@ev.step(trigger="all_done")
def salvage(texts: list[File]) -> File:
    return ev.sh("cat /dev/null {texts} > {out}")


VALUES = {
    "z": [None, True, 2**70, -0.0, float("nan"), 1e-7],
    "a": (b"\x00\xff", Path("a/b"), datetime.date(2020, 2, 29), {3, 20, 100}),
    "text": "\x7f\x1f\t\n\u2028/\U0001f9ec",
}


@ev.pipeline
def main(note: str = "first", fail: bool = False):
    text = File("data/text.txt")
    labelled = {}
    for number, label in enumerate(LABELS):
        with ev.label(label):
            labelled[str(number)] = copy(text, label)
    with ev.label("yes"):
        yes, kept = flag(True), copy(text, note)
    with ev.label("no"):
        no, spare = flag(False), copy(text, "never wanted")
    halves = split(text)
    items = names()
    greetings = ev.map(greet, over=items, as_="name", text=ev.branch(yes, halves.top, spare))
    with ev.label("mapped"):
        mapped = join(ev.map(again, over=greetings, as_="text"))
    with ev.label("unwanted"):
        other = join(ev.map(unwanted, over=items, as_="name"))
    with ev.label("nested"):
        nested = copy(ev.branch(yes, ev.branch(no, other, bulky(kept)), text))
    with ev.label("labels"):
        joined = join(labelled)
    with ev.label("none"):
        none = join(ev.map(empty, over=nothing(), as_="name"))
    ev.branch(no, spare, kept)
    effect(text)
    folder = tree(Directory("data/folder"))
    reads = pair(Reads("data/r1.fastq", "data/r2.fastq"), Reference("data/ref.fa", companions=[".fai"]))
    results = {
        "chosen.txt": ev.branch(no, spare, nested),
        "Résumé 100%.txt": joined,
        "deep": {"mapped.txt": mapped, "none.txt": none, "bottom.tsv": halves.bottom},
        "greetings": greetings,
        "folder": folder,
        "reads": reads,
        "indexed.txt": indexed(reads, folder),
        "plain.txt": plain(VALUES, 1, halves.lines),
        "aux.txt": device(),
        "source.txt": text,
    }
    if fail:
        lost = broken(text)
        with ev.label("after"):
            results["after.txt"] = copy(lost)
        results["salvage.txt"] = salvage([lost, kept])
    return results
"""

FILES = {
    "pipeline.py": PIPELINE,
    "tool.sh": "#!/bin/sh\necho tool\n",
    "data/text.txt": "top\nbottom\n",
    "data/r1.fastq": "@r\nAC\n+\nII\n",
    "data/r2.fastq": "@r\nGT\n+\nII\n",
    "data/ref.fa": ">c\nACGT\n",
    "data/ref.fa.fai": "c\t4\t3\t4\t5\n",
    "data/folder/empty": "",
    "data/folder/sub/a.txt": "a\n",
    "data/folder/sub-a.txt": "a\n",
    # These two sort one way by code point, and the other way in UTF-16.
    "data/folder/\uff5e.txt": "wide\n",
    "data/folder/\U0001f9ec.txt": "astral\n",
    "data/folder/e\u0301.txt": "decomposed\n",
}

RECORDED = {
    "evidence.toml": """
environment = ["packages.lock"]
[parameters]
count = 1
[steps.sorted]
command = "sort data/a.txt > work/sorted.txt"
inputs = ["data/"]
outputs = ["work/sorted.txt"]
[steps.first]
command = "cd ../results; mkdir -p all; head -n {count} ../work/sorted.txt | tee all/a.txt > first.txt"
folder = "work"
inputs = ["work/"]
outputs = ["results/first.txt", "results/all/"]
""",
    "packages.lock": "none\n",
    "data/a.txt": "b\na\n",
    "work/notes.txt": "notes\n",
}
