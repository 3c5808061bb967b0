"""Several runs, projects and users on one store or cache, and gc among them."""

import os
import shutil

import pytest

from tests.support import Project, wait_until


@pytest.fixture
def twin(pair):
    other = Project(pair.root.parent / "twin")
    for name in ("pipeline.py", "data.txt"):
        other.write(name, pair.read(name))
    return other


def test_gc_keeps_all_that_kept_runs_reach_and_nothing_else(pair):
    pair.write("data.txt", "new\n")
    pair.run()
    before = pair.json("cache", "stats")
    assert pair.json("cache", "gc")["entries"] == 0
    foreseen = pair.json("cache", "gc", "--keep-last", 1, "--dry-run")
    assert pair.json("cache", "stats") == before
    assert pair.json("cache", "gc", "--keep-last", 1) == foreseen | {"dry_run": False}
    assert (len(foreseen["runs"]), foreseen["entries"], foreseen["objects"]) == (1, 2, 3)
    assert pair.json("verify")["ok"]
    assert pair.run()["current"]


def test_gc_refuses_when_it_cannot_tell_what_a_kept_run_needs(pair):
    (pair.latest_run / "sources/index.json").unlink()
    before = pair.json("cache", "stats")
    assert "nothing was removed" in pair.cli("cache", "gc", code=3).stderr
    assert pair.json("cache", "stats") == before


def test_runs_need_no_cache_to_be_whole(pair):
    shutil.rmtree(pair.store / "cache")
    assert pair.json("verify")["ok"]


def test_a_shared_cache_serves_another_project_which_then_needs_nothing_of_it(pair, twin, tmp_path):
    shared = ["--cache-dir", tmp_path / "shared"]
    pair.run(*shared)
    assert twin.ran(*shared) == set()
    assert twin.read("results/out.txt") == "ABC\nABC\n"
    pair.json("cache", "gc", "--keep-last", 0, *shared)
    assert twin.run(*shared)["current"]
    assert twin.json("cache", "verify", *shared)["entries"] == 2
    shutil.rmtree(tmp_path / "shared")
    assert twin.json("verify")["ok"]


def test_gc_gives_way_to_another_projects_run(pair, twin, tmp_path):
    shared = ["--cache-dir", tmp_path / "shared"]
    gate = f"mkdir {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done; tr"
    twin.edit("pipeline.py", '"tr', f'"{gate}')
    pair.run(*shared)
    running = twin.start("run", *shared)
    wait_until((tmp_path / "began").exists)
    assert pair.json("cache", "gc", "--keep-last", 0, *shared)["deferred"]
    (tmp_path / "go").touch()
    running.communicate()
    assert running.returncode == 0
    assert pair.json("cache", "gc", "--keep-last", 0, *shared)["entries"] == 1
    assert twin.run(*shared)["current"]


def test_the_cache_inside_another_store_is_not_for_sharing(pair, twin):
    assert "inside another store" in twin.cli("run", "--cache-dir", pair.store / "cache", code=2).stderr


def test_what_is_made_in_a_groups_store_stays_writable_by_the_group(twin):
    twin.store.mkdir()
    twin.store.chmod(0o2775)
    umask = os.umask(0o077)
    try:
        twin.run()
    finally:
        os.umask(umask)
    for path in twin.store.rglob("*"):
        wanted = 0o070 if path.is_dir() else 0o040
        assert path.stat().st_mode & wanted == wanted, path
