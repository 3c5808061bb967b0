"""Several processes, and several users, on one store."""

import os
import stat
import tempfile
from pathlib import Path

import pytest

from tests.faults.forking import Forked, succeed
from tests.faults.sampling import IS_EXHAUSTIVE
from tests.faults.scenes import assert_intact, contents, finished_runs, recorded_project, results_of
from tests.support import Project

PIPELINE = """
    @ev.step()
    def common() -> File:
        return ev.sh("echo common > {out}")


    @ev.step()
    def own(text: File, number: int, name: str) -> File:
        return ev.sh("echo {name} {number} > {out}")


    @ev.pipeline
    def main(number: int = 0):
        results = {}
        for name in "abcd":
            with ev.label(name):
                results[f"{name}.txt"] = own(common(), number, name)
        return results
"""
RUNS, COLLECTORS = 6, 2
GROUP, USERS = 61000, (61001, 61002)


@pytest.mark.parametrize("cache", [(), ("--cache-dir", "../cache")], ids=["own cache", "shared cache"])
def test_eight_processes_with_gc_on_one_store(tmp_path, cache, record_property):
    project, rounds = Project(tmp_path / "project"), 5 if IS_EXHAUSTIVE else 1
    project.pipeline(PIPELINE)
    for turn in range(rounds):
        numbers = range(turn * RUNS // 2, turn * RUNS // 2 + RUNS)
        runs = [Forked(["run", "--set", f"number={number}", *cache], project) for number in numbers]
        while any(not os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) for run in runs):
            collectors = [Forked(["cache", "gc", *cache], project) for _ in range(COLLECTORS)]
            assert [ending for ending in map(Forked.wait, collectors) if ending.code] == []
        assert [ending for ending in map(Forked.wait, runs) if ending.code] == []
    assert len(finished_runs(project)) >= RUNS
    assert_intact(*finished_runs(project))
    succeed(project, "cache", "verify", *cache)
    succeed(project, "run", "--set", "number=1", *cache)
    assert contents(project.root / "results") == {f"{name}.txt": f"{name} 1\n" for name in "abcd"}
    record_property("runs beside five others and two collectors", rounds * RUNS)


def becoming(user):
    """Root can be two people. Anyone else is one, and the permissions show what a second could do."""

    def become():
        os.umask(0o077)
        if os.getuid() == 0:
            os.setgroups([GROUP])
            os.setgid(user)
            os.setuid(user)

    return become


@pytest.mark.parametrize("option", ["--store", "--cache-dir"])
def test_two_users_of_a_group_share_a_store(option):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        os.chmod(folder, 0o755)
        shared = Path(folder, "shared")
        shared.mkdir()
        first, second = (recorded_project(Path(folder, str(user))) for user in USERS)
        if os.getuid() == 0:
            os.chown(shared, 0, GROUP)
            for project, user in zip((first, second), USERS, strict=True):
                os.chown(project.root, user, user)
        shared.chmod(0o2770)

        def by(project, *arguments):
            return succeed(project, *arguments, option, shared, prepare=becoming(int(project.root.name)))

        by(first, "run")
        assert '"ran"' not in by(second, "run", "--json")
        second.write("word.txt", "new\n")
        by(second, "run")
        by(first, "run", "--no-cache")
        is_closed = option == "--cache-dir" and os.getuid() == 0
        assert ("cache was kept" in by(second, "cache", "gc", "--keep-last", "1")) == is_closed
        by(first, "cache", "verify")
        assert '"ran"' not in by(first, "run", "--json")
        by(second, "run")
        assert contents(first.root / "results") == results_of("old")
        assert results_of("new").items() <= contents(second.root / "results").items()
        assert_intact(*shared.glob("runs/*"), *finished_runs(first), *finished_runs(second))
        for path in shared.rglob("*"):
            wanted = stat.S_IRWXG if path.is_dir() else stat.S_IRGRP
            assert path.is_symlink() or path.stat().st_mode & wanted == wanted, path
