import os
import subprocess
import textwrap
import time

import pytest

from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain
from tests.support import BIN


class Machine:
    """A home folder with its own programs, looked at afresh each time, as by a new run."""

    def __init__(self, home):
        self.home = home
        self.memo_file = home / "store/memo"
        self.env = {"HOME": str(home), "PATH": f"{home}/bin:{BIN}:{os.environ['PATH']}"}
        self.started = []
        (home / "project").mkdir(parents=True)

    def write(self, name, text, mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        path.chmod(mode)
        return path

    def script(self, name, text):
        return self.write(name, f"#!/bin/sh\n{textwrap.dedent(text)}\n", 0o755)

    def staged(self, files):
        return {name: str(self.write(f"project/{name}", text, 0o755)) for name, text in files.items()}

    def run(self, *arguments):
        command = list(map(str, arguments))
        return subprocess.run(
            command, cwd=self.home, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def ask(self, question):
        """The answer of a new toolchain with the saved memo. `started` lists the processes that it took."""
        time.sleep(0.025)  # nothing is remembered of a file written within the last clock tick
        self.started = []
        memo = Memo(str(self.memo_file))
        answer = question(Toolchain(self.env, memo, self._note, str(self.home / "project")))
        memo.save()
        assert not self.memo_file.exists() or os.fsencode(self.home) not in self.memo_file.read_bytes()
        assert str(self.home) not in repr(answer)
        return answer

    def _note(self, arguments):
        if os.path.isabs(arguments[0]):
            self.started.append(arguments)
        return arguments

    def tool(self, name):
        return self.ask(lambda toolchain: toolchain.tool(name))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "ada")


@pytest.fixture
def other_machine(tmp_path):
    return Machine(tmp_path / "elsewhere" / "grace")
