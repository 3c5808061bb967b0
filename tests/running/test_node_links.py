"""The links of a large run, which another process begins while the last steps run."""

import os

import pytest

from evidence.records.run import NodeSummary
from evidence.running.node_links import NodeLinks
from evidence.store.runs import Runs
from tests.support import wait_until

TRACES = {f"step.{n}": f"{n:x}".ljust(64, "f") for n in range(2500)}


@pytest.mark.parametrize("made_by_then", [0, len(TRACES)])
def test_the_links_are_those_of_the_end_whatever_was_expected(tmp_path, made_by_then):
    runs = Runs(str(tmp_path))
    runs.begin("run")
    links, folder = NodeLinks(runs, "run"), f"{runs.path('run')}/nodes"
    links.begin({node_id: NodeSummary("reused", "step", trace=trace) for node_id, trace in TRACES.items()})
    wait_until(lambda: len(os.listdir(folder)) >= made_by_then)

    ended = TRACES | {"step.0": "a" * 64, "late": "b" * 64}
    del ended["step.1"]
    links.finish(ended)
    assert set(os.listdir(folder)) == ended.keys()
    assert runs.is_linked("run", ended)


def test_a_large_run_with_one_change_is_whole(project):
    project.pipeline("""
        @ev.step()
        def say(text: str) -> File:
            return ev.sh("expr {text} > {out}")

        @ev.pipeline
        def main(last: str = "a"):
            for n, text in enumerate([*map(str, range(1, 2100)), last]):
                with ev.label(str(n)):
                    say(text)
    """)
    project.run("-j2")
    assert list(project.statuses("-j2", "--set", "last=b").values()).count("ran") == 1
    assert project.json("verify")["ok"]
