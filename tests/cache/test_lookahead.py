"""Entries that another process checks ahead get the very verdicts that they would get when asked for."""

import os
import shutil
import signal
import threading
import time
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

import evidence
from evidence.store.cache import Cache
from evidence.store.cache_checks import Reusable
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
    return keys, cache._sound_entries


def idle():
    pass


def test_what_is_taken_is_what_the_check_gives_and_is_given_once(many, tmp_path):
    keys, check = keys_and_check(many)
    with closing(Lookahead(keys, check, idle, (tmp_path / "done").touch)) as ahead:
        wait_until((tmp_path / "done").exists)
        assert {key: ahead.take(key) for key in keys} == check(keys)
        assert ahead.take(keys[0]) is None


def test_a_checker_that_waits_for_the_disk_checks_several_at_once(many, tmp_path):
    keys, check = keys_and_check(many)

    def slowly(batch):
        for _ in range(2 * len(batch)):
            time.sleep(0.001)
        return {
            key: replace(entry, run=threading.current_thread().name) for key, entry in check(batch).items()
        }

    with closing(Lookahead(keys, slowly, idle, (tmp_path / "done").touch)) as ahead:
        wait_until((tmp_path / "done").exists)
        taken = {key: ahead.take(key) for key in keys}
    assert len({entry.run for entry in taken.values()}) > 2
    assert all(replace(taken[key], run="") == replace(entry, run="") for key, entry in check(keys).items())


def test_a_checker_that_is_stuck_holds_nobody_up_and_is_ended(many, tmp_path):
    keys, check = keys_and_check(many)
    note, asker = tmp_path / "pid", os.getpid()

    def stuck(batch):
        if os.getpid() != asker:
            note.write_text(f"{os.getpid()}\n")
            signal.pause()
        return check(batch)

    with closing(Lookahead(keys, stuck, idle, idle)) as ahead:
        wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
        assert ahead.take(keys[0]) is None
        assert ahead.take(keys[40]) == check(keys)[keys[40]]  # the asker has got on with what was not begun
    with pytest.raises(ProcessLookupError):
        os.kill(int(note.read_text()), 0)


@pytest.mark.parametrize("damage", ["graph.snapshot.json", "nodes/stray"])
def test_a_large_run_that_is_no_longer_whole_is_not_current(many, damage):
    assert many.run()["current"]
    (many.latest_run / damage).write_text("{}")
    assert not many.run()["current"]
    assert many.json("verify")["ok"]


def test_a_run_whose_nodes_cannot_be_listed_is_not_current(many):
    assert many.run()["current"]
    shutil.rmtree(nodes := many.latest_run / "nodes")
    nodes.symlink_to("nodes")  # root could list a folder that is merely closed
    assert not many.run()["current"]


def test_entries_are_checked_ahead_after_a_killed_run_too(many, monkeypatch):
    assert many.run()["current"]
    shutil.copytree(many.latest_run / "nodes", f"{many.latest_run}0/nodes", symlinks=True)
    expected = []
    monkeypatch.setattr(Cache, "check_ahead", lambda cache, keys, *_: expected.extend(keys))
    assert not evidence.run(many.root).current
    assert expected == keys_and_check(many)[0]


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


@pytest.mark.parametrize("is_own", [True, False])
def test_checkers_find_the_entries_of_a_cache_behind_a_link(many, tmp_path, is_own):
    (folder := tmp_path / "shared cache").mkdir()
    (link := tmp_path / "link").symlink_to(many.store / "cache" if is_own else folder)
    store = many.store if is_own else tmp_path / "store"
    many.run("--store", store, "--cache-dir", link)
    cache, keys = Store(store, link).cache, keys_and_check(many)[0]
    with ExitStack() as stack:
        cache.check_ahead(keys, stack, (tmp_path / "done").touch)
        wait_until((tmp_path / "done").exists)
        cache.read = None  # so that it cannot fall back on its own check
        assert all(isinstance(cache.look_up(key), Reusable) for key in keys)
