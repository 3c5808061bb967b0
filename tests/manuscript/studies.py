"""A small analysis with two figures and a table, of which a change of seed moves only one figure."""

import shutil

from tests.support import Project, overwrite_quietly

PIPELINE = r"""
import random, struct, time, zlib


def png(name, shades, comment=b""):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", len(shades), 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, *shades])))
    text = chunk(b"tEXt", b"Comment\0" + comment)
    with open(name, "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n" + header + text + pixels + chunk(b"IEND", b""))
    return Figure(name)


@ev.step()
def clean(raw: Table) -> Table:
    return ev.sh("sort {raw} > {out}")


@ev.step(stochastic=True, seed="seed")
def resample(table: Table, seed: int, draws: int = 8) -> list[int]:
    return random.Random(seed).choices(range(256), k=draws)


@ev.step()
def interval(shades: list[int]) -> Figure:
    return png("interval.png", shades)


@ev.step()
def overview(table: Table, stamp: str) -> Figure:
    return png("overview.png", open(table, "rb").read(), stamp.encode())


@ev.step(out="counts.tex")
def counts(table: Table) -> File:
    return ev.sh(r"printf '\\begin{{tabular}}{{l}}\n%s\n\\end{{tabular}}\n' $(wc -l < {table}) > {out}")


@ev.pipeline
def main(seed: int = 1, stamp: str = "a"):
    table = clean(Table("data.tsv"))
    return {
        "interval.png": interval(resample(table, seed)),
        "overview.png": overview(table, stamp),
        "counts.tex": counts(table),
        "clean.tsv": table,
    }
"""


def two_runs(root):
    """`paper/figures` holds what the first run made; the second has another seed."""
    project = Project(root)
    project.pipeline(PIPELINE)
    project.write("data.tsv", "b\t2\na\t1\n")
    project.first = project.run()["run"]
    shutil.copytree(project.root / "results", project.root / "paper" / "figures")
    project.second = project.run("--set", "seed=2")["run"]
    project.write("paper/figures/photo.png", b"\x89PNG a photograph")
    return project


def copy_of(project, root):
    shutil.copytree(project.root, root, symlinks=True)
    return Project(root)


def damage(project, data):
    """Alter the stored object that holds these bytes."""
    overwrite_quietly(project.stored(data), data[:-1] + b"?")
