"""Runs and bundles for the tests here, and the ways in which they tamper with them."""

import hashlib
import json
import subprocess
import tarfile
import zipfile

import zstandard

from bundle.export import export_bundle
from bundle.members import member_of
from bundle.packing import pack

CONTAINERS = ["b.tar.zst", "b.zip", "b"]
MODES = ["with-files", "manifest-only", "without-artifacts"]

PIPELINE = """
    from helper import SEPARATOR


    @ev.step()
    def shout(text: File) -> File:
        return ev.sh("echo shouting >&2; tr a-z A-Z < {text} > {out}")


    @ev.step()
    def tally(texts: list[File], times: int) -> Table:
        with open("tally.tsv", "w") as table:
            for text in texts:
                print(text.name, len(text.path.read_text()) * times, sep=SEPARATOR, file=table)
        return Table("tally.tsv")


    @ev.pipeline
    def words(times: int = 2):
        loud = [shout(File("data/café.txt")), shout(File("data/private.txt"))]
        return {"tally.tsv": tally(loud, times)}
"""


def small_project(project):
    project.pipeline(PIPELINE)
    project.write("helper.py", "SEPARATOR = '\\t'\n")
    project.write("data/café.txt", "one coffee\n")
    project.write("data/private.txt", "patient seventeen\n")
    return project


def export(project, path, ref=None, **options):
    return export_bundle(ref, str(path), store=str(project.store), **options)


def make_key(path, *options):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", path], check=True)
    return str(path)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def files_of(path):
    """A bundle's members, as the standard library reads them."""
    if path.is_dir():
        return {
            str(file.relative_to(path)): file.read_bytes()
            for file in sorted(path.rglob("*"))
            if file.is_file()
        }
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    with zstandard.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        return {info.name.partition("/")[2]: archive.extractfile(info).read() for info in archive}


def repack(path, files):
    pack(str(path), "top", (member_of(*item) for item in files.items()), force=False)
    return str(path)


def resealed(files, **contents):
    """With both manifests written anew, as a forger would, and these fields of bundle.json changed."""

    def manifest(names):
        return "".join(f"{sha256(files[name])}  {name}\n" for name in sorted(names)).encode()

    files = files | {"bundle.json": json.dumps(json.loads(files["bundle.json"]) | contents).encode()}
    files["manifest-sha256.txt"] = manifest(name for name in files if name.startswith("data/"))
    files["tagmanifest-sha256.txt"] = manifest(n for n in files if not n.startswith(("data/", "tagmanifest")))
    return files


def named(verification):
    return {(finding.code, finding.subject) for finding in verification.findings}
