"""Both levels of the sandbox without root, whoever runs the tests."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.replay.helpers import isolated
from tests.support import PACKAGES, ROOT, Project


def libraries_of(name):
    for requirement in map(Requirement, distribution(name).requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield distribution(requirement.name)
            yield from libraries_of(requirement.name)


def install_in(prefix):
    """A copy of this interpreter and the product: root's own may be closed to other users."""
    standard = prefix / "lib" / f"python{sysconfig.get_python_version()}"
    unneeded = shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc", "idlelib")
    shutil.copytree(sysconfig.get_path("stdlib"), standard, ignore=unneeded)
    for library in Path(sys.base_prefix, "lib").glob("libpython*.so.*"):
        shutil.copy(library, prefix / "lib")
    (prefix / "bin").mkdir()
    shutil.copy(sys.executable, prefix / "bin/python")
    sources = {ROOT / name for name in PACKAGES}
    for library in libraries_of("evidence-replay"):
        sources |= {library.locate_file(top) for top in {file.parts[0] for file in library.files} - {".."}}
    (packages := prefix / "packages").mkdir()
    for source in filter(Path.exists, sources):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, packages / source.name)
    return {"PYTHONPATH": str(packages), "LD_LIBRARY_PATH": str(prefix / "lib")}


@pytest.fixture
def user():
    """A project in a home folder that also holds the interpreter, with `user.evidence(…)` to work in it."""
    with tempfile.TemporaryDirectory() as home:
        project, identity = Project(f"{home}/project"), {}
        variables = {"HOME": home, "PATH": f"{home}/bin:{os.defpath}", **install_in(Path(home, "python"))}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for folder in (home, project.root):
                os.chown(folder, nobody.pw_uid, nobody.pw_gid)

        def evidence(*arguments):
            main = [f"{home}/python/bin/python", "-P", "-c", "from evidence_cli.main import main; main()"]
            done = subprocess.run(
                [*main, *arguments, "--json"],
                cwd=project.root,
                env=variables,
                capture_output=True,
                **identity,
            )
            assert done.stdout, done.stderr.decode()
            return json.loads(done.stdout)

        project.evidence = evidence
        yield project


@isolated
def test_an_ordinary_user_gets_both_levels_of_the_sandbox(user):
    user.write("../notes", "private\n")
    user.write("data.txt", "data\n")
    user.tool("look", 'cat "$1"')
    user.pipeline("""
        import os

        @ev.step()
        def look(data: File) -> File:
            return ev.sh("look {data} > {out}")

        @ev.step()
        def is_root() -> bool:
            return os.getuid() == 0

        @ev.pipeline
        def main():
            return {"seen.txt": look(File("data.txt")), "root.json": is_root()}
    """)
    assert user.evidence("run")["status"] == "succeeded" and user.read("results/root.json") == "false\n"
    user.evidence("export-bundle", "-o", "../b")
    home = user.root.parent
    user.tool("look", f'cat "$1" {home}/notes; chmod u+w "$1"; echo more >> "$1"; touch {home}/written; true')

    report = user.evidence("replay", "../b")
    assert (report["class"], report["isolation"]) == ("equivalent-with-drift", "isolated")
    assert not (home / "written").exists()

    user.tool("bwrap", "exit 1")
    assert user.evidence("replay", "../b")["class"] == "cannot-run"
    report = user.evidence("replay", "--sandbox")
    assert (report["class"], report["isolation"]) == ("diverged", "source-protected")
    assert "private" in report["nodes"]["look"]["message"]  # this level does not shield the host
    assert user.evidence("verify")["ok"]
