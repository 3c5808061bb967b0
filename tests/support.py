"""What all tests share: chiefly a project folder, driven through the real command as a user drives it."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import textwrap
import time
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SARS_COV_2 = SHARED / "data/sarscov2"
PACKAGES = ("evidence", "verify", "bundle", "replay", "evidence_cli")
BIN = Path(sys.executable).parent
EVIDENCE = str(BIN / "evidence")

HEADER = """\
import evidence as ev
from evidence.kinds import Alignment, Directory, Figure, File, Reads, Reference, Table, Variants
"""


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.store = self.root / ".evidence"
        self.command = [EVIDENCE]
        self.env = {**os.environ, "PATH": f"{self.root.parent / 'bin'}:{BIN}:{os.environ['PATH']}"}

    def write(self, name, content, mode=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        if mode:
            path.chmod(mode)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new))

    def pipeline(self, source):
        """Write pipeline.py, with `ev` and the kinds already imported."""
        return self.write("pipeline.py", HEADER + textwrap.dedent(source))

    def copy_example(self, name):
        """Fill the project with an example, less what running it has left there."""
        made = shutil.ignore_patterns(".evidence", "results")
        shutil.copytree(ROOT / "examples" / name, self.root, ignore=made, dirs_exist_ok=True)
        return self

    def tool(self, name, script):
        """Put a shell script on this project's PATH."""
        return self.write(f"../bin/{name}", f"#!/bin/sh\n{textwrap.dedent(script)}\n", mode=0o755)

    def patch(self, code):
        """From now on, the command first runs this code."""
        self.command = [sys.executable, "-c", f"{code}\nfrom evidence_cli.__main__ import start\nstart()"]

    def cli(self, *arguments, code=0):
        """Run `evidence`, and require this exit code (None for any) and no traceback of ours."""
        done = subprocess.run(
            [*self.command, *map(str, arguments)], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        assert "evidence_cli/" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)

    def run(self, *arguments, code=0):
        return self.json("run", *arguments, code=code)

    def statuses(self, *arguments, code=0):
        return {name: node["status"] for name, node in self.run(*arguments, code=code)["nodes"].items()}

    def ran(self, *arguments):
        """Run, and give the ids of the nodes that were executed."""
        return {name for name, status in self.statuses(*arguments).items() if status == "ran"}

    def why(self, node, *arguments):
        """The reasons for a node's decision, as {field: (was, now)}."""
        reasons = self.json("why-cache-missed", node, *arguments)["reasons"]
        return {reason["field"]: (reason["was"], reason["now"]) for reason in reasons}

    @property
    def latest_run(self):
        return max((self.store / "runs").iterdir())

    def record(self, member):
        """A JSON file of the latest run."""
        return json.loads((self.latest_run / member).read_bytes())

    def entry(self, node):
        """The folder of the cache entry that the latest run has for a node."""
        key = self.record("manifest.json")["nodes"][node]["key"]
        return self.store / "cache" / key[:2] / key

    def payload(self, node):
        """The stored file of a node's first output in the latest run."""
        digest = self.record(f"nodes/{node}/outputs/index.json")["files"][0]["sha256"]
        return self.store / "objects" / digest[:2] / digest

    def stored(self, content):
        """Where the store keeps these bytes."""
        digest = sha256(content).hexdigest()
        return self.store / "objects" / digest[:2] / digest

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*self.command, *map(str, arguments)], cwd=self.root, env=self.env, **pipes)


def install_r_package(library, name, version, code, imports="stats"):
    """Build it beside the library, and export all that `code` defines."""
    source = Project(library.parent / name)
    source.write("DESCRIPTION", f"Package: {name}\nVersion: {version}\nImports:\n  {imports}\n")
    source.write("NAMESPACE", 'exportPattern(".")\n')
    source.write("R/code.R", code + "\n")
    library.mkdir(exist_ok=True)
    quickly = ["--no-docs", "--no-byte-compile", "--no-test-load"]
    subprocess.run(["R", "CMD", "INSTALL", *quickly, "-l", library, source.root], check=True)


def overwrite_quietly(path, content):
    """Change a file's bytes, and put back its size, times and permissions."""
    status = path.stat()
    assert len(content) == status.st_size
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.write(content)
    path.chmod(status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def wait_until(condition, seconds=120):
    """The limit only ends a hang, so it is far more than a busy machine needs."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def publish_conda_package(channel, name, version, files):
    """Make a folder into a channel of one package, whose files are all executable. Gives its metadata."""
    about = {
        "name": name,
        "version": version,
        "build": "0",
        "build_number": 0,
        "depends": [],
        "subdir": "noarch",
    }
    archive = channel / f"noarch/{name}-{version}-0.tar.bz2"
    archive.parent.mkdir(parents=True)
    archive.with_name("repodata.json").write_text(json.dumps({"packages": {archive.name: about}}))
    members = files | {"info/index.json": json.dumps(about), "info/files": "\n".join(files)}
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in members.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return about
