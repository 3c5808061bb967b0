"""Entries that another process checks ahead get the very verdicts that they would get when asked for."""

import os
import signal
import threading
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from evidence.store.cache_checks import check_entry
from evidence.store.lookahead import Lookahead
from evidence.store.store import Store
from tests.support import Project, overwrite_quietly, wait_until

NODES = 210


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("many") / "project")
    project.pipeline(f"""
        @ev.step()
        def say(n: int) -> File:
            return ev.sh("echo {{n}} > {{out}}")

        @ev.pipeline
        def main():
            ev.map(say, over=range({NODES}), as_="n")
    """)
    project.run()
    return project


def keys_and_check(project):
    cache = Store(project.store).cache
    keys = [node["key"] for node in project.record("manifest.json")["nodes"].values()]
    return keys, lambda key: check_entry(key, cache.read(key), cache.executions.load)


def test_what_is_taken_is_what_the_check_gives_and_is_given_once(many):
    keys, check = keys_and_check(many)
    with closing(Lookahead(keys, check)) as ahead:
        wait_until(lambda: ahead.take(keys[-1]))
        assert [ahead.take(key) for key in keys[:-1]] == [check(key) for key in keys[:-1]]
        assert ahead.take(keys[0]) is None


def test_a_checker_that_waits_for_the_disk_checks_several_at_once(many):
    keys, check = keys_and_check(many)

    def slowly(key):
        time.sleep(0.001)
        time.sleep(0.001)
        return replace(check(key), run=threading.current_thread().name)

    taken = {}

    def has_all():
        taken.update({key: entry for key in keys if (entry := ahead.take(key))})
        return len(taken) == len(keys)

    with closing(Lookahead(keys, slowly)) as ahead:
        wait_until(has_all)
    assert len({entry.run for entry in taken.values()}) > 2
    assert all(replace(taken[key], run="") == replace(check(key), run="") for key in keys)


def test_a_checker_that_is_stuck_holds_nobody_up_and_is_ended(many, tmp_path):
    keys, _ = keys_and_check(many)
    note = tmp_path / "pid"

    def stuck(key):
        note.write_text(f"{os.getpid()}\n")
        signal.pause()

    with closing(Lookahead(keys, stuck)) as ahead:
        wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
        assert ahead.take(keys[0]) is None
    with pytest.raises(ProcessLookupError):
        os.kill(int(note.read_text()), 0)


def test_damage_among_many_nodes_is_refused(many):
    assert many.run()["current"]
    (many.entry("say.0") / "meta.json").write_text("{}")
    overwrite_quietly(many.payload("say.10"), b"99\n")
    (many.latest_run / "nodes/say.99/inputs/index.json").write_text("{}")
    reasons = {name: node["reason"][:24] for name, node in many.run()["nodes"].items() if "reason" in node}
    assert reasons == {
        f"say.{n}": f"entry refused by check {check}" for n, check in [(0, 1), (10, 5), (99, 6)]
    }
    assert many.json("verify")["ok"]
