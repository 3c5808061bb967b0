"""Whatever is edited, reverted, corrupted or collected, a run gives what an uncached run would."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import evidence as ev
from evidence.store.collecting import collect_garbage
from evidence.store.files import remove
from evidence.store.store import Store
from tests.support import Project, overwrite_quietly
from verify.verification import verify

PIPELINE = """
    import helper

    @ev.step(keep=False)
    def stamp(text: File, word: str) -> File:
        return ev.sh("{ cat {text}; echo {word}; } > {out}")

    @ev.step()
    def speak(text: File) -> File:
        return ev.sh("{ cat {text}; voice; } > {out}")

    @ev.step()
    def join(one: File, other: File) -> File:
        with open("joined", "w") as joined:
            print(open(one).read() + open(other).read() + helper.WORD, file=joined)
        return File("joined")

    @ev.pipeline
    def main(word: str = "a"):
        stamped = stamp(File("data.txt"), word)
        return {"out.txt": join(speak(stamped), stamped)}
"""

letters = st.sampled_from("abc")


class Cache(RuleBasedStateMachine):
    @initialize()
    def make_project(self):
        self.folder = tempfile.TemporaryDirectory()
        self.project = Project(Path(self.folder.name) / "project")
        self.state = dict.fromkeys(("source", "parameter", "helper", "tool"), "a")
        self.files = {
            "source": self.project.write("data.txt", "a\n"),
            "helper": self.project.write("helper.py", "WORD = 'a'\n"),
            "tool": self.project.tool("voice", "echo 'a'"),
        }
        self.project.pipeline(PIPELINE)
        self.run()

    @rule(what=st.sampled_from(["source", "parameter", "helper", "tool"]), letter=letters)
    def edit_or_revert(self, what, letter):
        if path := self.files.get(what):
            head, _, tail = path.read_bytes().rpartition(self.state[what].encode())
            overwrite_quietly(path, head + letter.encode() + tail)
        self.state[what] = letter

    @rule(
        area=st.sampled_from(["cache", "objects", "executions", "memo"]),
        choice=st.integers(0, 999),
        harm=st.sampled_from(["flip", "truncate", "delete"]),
    )
    def corrupt(self, area, choice, harm):
        paths = sorted((self.project.store / area).rglob("*"))
        path = paths[choice % len(paths)] if paths else self.project.store / area
        if harm == "delete" or not path.is_file() or not path.stat().st_size:
            remove(str(path))
            return
        data = bytearray(path.read_bytes())
        data[choice % len(data)] ^= 1
        overwrite_quietly(path, data)
        if harm == "truncate":
            path.chmod(0o644)
            os.truncate(path, len(data) // 2)

    @rule(keep_last=st.sampled_from([None, 0, 1, 2]))
    def collect(self, keep_last):
        with suppress(ev.Refused):  # a kept run is damaged
            collect_garbage(Store(self.project.store), keep_last)

    @rule()
    def run(self):
        with mock.patch.dict(os.environ, self.project.env):
            report = ev.run(self.project.root, ev.RunOptions(settings={"word": self.state["parameter"]}))
        uncached = "{source}\n{parameter}\n{tool}\n{source}\n{parameter}\n{helper}\n".format(**self.state)
        assert self.project.read("results/out.txt") == uncached
        assert verify(report.path).ok

    def teardown(self):
        if hasattr(self, "folder"):
            self.run()
            self.folder.cleanup()


TestCache = Cache.TestCase
TestCache.settings = settings(max_examples=max(10, settings().max_examples // 50), stateful_step_count=25)
