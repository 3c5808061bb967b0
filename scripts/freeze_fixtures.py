"""Freeze a store and bundles of this version under fixtures/, for every later version to open."""

import argparse
import getpass
import json
import re
import shutil
import socket
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.bundles.making import files_of, make_key, repack, resealed
from tests.second_reader.forging import RUN, forged, put, sealed
from tests.support import ROOT, Project

LARGEST = 300_000
SIGNED, ZIP, FOLDER = "with-files.tar.zst", "manifest-only.zip", "without-artifacts"
UNFROZEN = (".gitignore", "memo", "tmp", "replays")
"""What a store makes again by itself. Its .gitignore would hide it from git, and the memo is per host."""

PIPELINE = '''
    @ev.step(keep=False)
    def lower(text: File) -> File:
        return ev.sh("echo lowering >&2; tr A-Z a-z < {text} > {out}")


    @ev.step()
    def split(text: File) -> Directory:
        return ev.sh("mkdir -p {out}/empty; sort {text} > {out}/sorted.txt")


    @ev.step()
    def count(folder: Directory, times: int) -> Table:
        words = (folder.path / "sorted.txt").read_text().split()
        with open("count.tsv", "w") as table:
            print("words", len(words) * times, sep="\\t", file=table)
        return Table("count.tsv")


    @ev.step()
    def wanted() -> bool:
        return ev.sh("echo true > {out}")


    @ev.step()
    def spare() -> Table:
        return ev.sh("echo unused > {out}")


    @ev.pipeline
    def words(times: int = 1):
        """Count some words."""
        counted = count(split(lower(File("words.txt"))), times)
        return {"count.tsv": ev.branch(wanted(), counted, spare())}
'''


def make_originals(scratch, into):
    """Run twice, replay, and export. Gives the project and the two runs' ids and digests."""
    project = Project(scratch / "words")
    project.pipeline(PIPELINE)
    project.write("words.txt", "Pear\nApple\nCafé\n")
    runs = [project.run(), project.run("--set", "times=2")]
    project.cli("replay")
    key = make_key(scratch / "key", "-C", "throwaway")
    for name, options in (
        (SIGNED, ["--with-files", "--sign", key]),
        (ZIP, ["--manifest-only"]),
        (FOLDER, ["--without-artifacts"]),
    ):
        project.cli("export-bundle", "-o", name, "--title", "Words", "--licence", "CC0-1.0", *options)
        shutil.move(project.root / name, into / name)
    shutil.copy(f"{key}.pub", into / "signer.pub")
    shutil.copytree(project.store, into / "store", symlinks=True, ignore=shutil.ignore_patterns(*UNFROZEN))
    return project, [{"run": run["run"], "digest": run["digest"]} for run in runs]


def make_bundle_siblings(into):
    """Gives the findings that each must get. They are stated here, not taken from the product."""
    whole, structure = files_of(into / SIGNED), files_of(into / FOLDER)
    result, output = "data/project/results/count.tsv", "count.tsv (output of count)"
    plan, graph = RUN + "plan.json", "graph.snapshot.json"
    siblings = {
        "altered-payload.tar.zst": (whole | {result: whole[result].upper()}, "altered", result),
        "lost-payload.tar.zst": (sealed({n: d for n, d in whole.items() if n != result}), "missing", output),
        "rewritten-readme.tar.zst": (
            resealed(whole | {"README.md": b"Trust me.\n"}),
            "bad-signature",
            "tagmanifest-sha256.txt.sig",
        ),
        "altered-record.zip": (sealed(structure | {plan: structure[plan] + b" "}), "altered", plan),
        "forged-graph.tar.zst": (
            forged(structure, graph, put("graph/edges", [])),
            "inconsistent",
            RUN + "manifest.json",
        ),
        "future-bundle.tar.zst": (
            sealed(structure, bundle_version="export-bundle/v999"),
            "unsupported",
            "bundle.json",
        ),
        "future-record.tar.zst": (
            forged(structure, "plan.json", put("schema", "evidence-plan/999")),
            "unsupported",
            plan,
        ),
    }
    for name, (members, _, _) in siblings.items():
        repack(into / "damaged" / name, members)
    (into / "damaged/truncated.tar.zst").write_bytes((into / SIGNED).read_bytes()[:8000])
    expected = {name: [[code, subject]] for name, (_, code, subject) in siblings.items()}
    return expected | {"truncated.tar.zst": [["truncated", "truncated.tar.zst"]]}


def make_store_siblings(project, run, into):
    """Each is only the files that differ, to be laid over the store."""
    payload, meta = project.payload("count"), project.entry("count") / "meta.json"
    manifest = project.store / "runs" / run / "manifest.json"
    siblings = {
        "corrupt-store": {payload: payload.read_bytes().upper()},
        "future-store": {
            meta: meta.read_bytes().replace(b"evidence-cache-meta/1", b"evidence-cache-meta/999"),
            manifest: manifest.read_bytes().replace(b"evidence-run/1", b"evidence-run/999"),
        },
    }
    for name, files in siblings.items():
        for path, data in files.items():
            Project(into / "damaged" / name).write(path.relative_to(project.store), data)
    return {
        "corrupt-store": {"verify": [["altered", "count.tsv (output of count)"]], "cache": ["check-5"]},
        "future-store": {"verify": [["unsupported", "manifest.json"]], "cache": ["check-3"]},
    }


def check_fit_to_publish(frozen, scratch):
    files = files_of(frozen)
    if (size := sum(map(len, files.values()))) > LARGEST:
        sys.exit(f"The fixtures take {size} bytes, over the limit of {LARGEST}.")
    files |= {f"{archive}/{n}": d for archive in (SIGNED, ZIP) for n, d in files_of(frozen / archive).items()}
    paths = [str(path) for path in (scratch, ROOT, Path.home(), sys.prefix, sys.base_prefix)]
    names = {getpass.getuser(), socket.gethostname()} - {"root"}
    private = re.compile("|".join([*map(re.escape, paths), *(rf"\b{re.escape(name)}\b" for name in names)]))
    for name, data in files.items():
        if not name.endswith((".zst", ".zip", ".sig", ".pub")) and (found := private.search(data.decode())):
            sys.exit(f"{name} gives away {found[0]!r} of this machine.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a version that is not yet released")
    replace = parser.parse_args().replace
    target = ROOT / "fixtures" / version("evidence-replay")
    if target.exists() and not replace:
        sys.exit(f"{target} is frozen. If that version is not yet released, give --replace.")
    with tempfile.TemporaryDirectory() as name:
        scratch, frozen = Path(name), Path(name, "frozen")
        frozen.mkdir()
        project, runs = make_originals(scratch, frozen)
        expected = {
            "runs": runs,
            "bundles": make_bundle_siblings(frozen),
            "stores": make_store_siblings(project, runs[-1]["run"], frozen),
        }
        (frozen / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        check_fit_to_publish(frozen, scratch)
        if target.exists():
            shutil.rmtree(target)
        shutil.move(frozen, target)
    print(f"Froze {target}.")


if __name__ == "__main__":
    main()
