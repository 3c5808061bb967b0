"""A named pipe in the store is damage like any other: nothing waits for a writer."""

import os

import pytest

PLACES = {
    "entry": lambda project: project.entry("first") / "meta.json",
    "trace": lambda project: project.latest_run / "nodes/first/trace.json",
    "output": lambda project: project.payload("first"),
}


def exit_code(project, *arguments):
    with project.start(*arguments) as process:
        try:
            process.communicate(timeout=60)
        finally:
            process.kill()
    return process.returncode


@pytest.mark.parametrize("place", PLACES)
def test_it_is_refused_and_a_run_mends_it(pair, place):
    path = PLACES[place](pair)
    path.unlink()
    os.mkfifo(path)
    assert exit_code(pair, "cache", "verify") == 3
    assert exit_code(pair, "verify") == (0 if place == "entry" else 3)
    assert exit_code(pair, "run") == 0
    assert pair.record("manifest.json")["nodes"]["first"]["status"] == "ran"
    assert exit_code(pair, "cache", "verify") == exit_code(pair, "verify") == 0
