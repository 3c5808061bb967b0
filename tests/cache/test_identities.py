"""Each ingredient is changed in turn: exactly which identities move, and what the explanation says."""

import shutil

import pytest

from tests.support import Project

PIPELINE = """
    import helper
    import shelf

    LIMIT = len(helper.__name__)

    def local():
        return 1

    @ev.step(tool="shout", env="MODE", threads=1, retries=0, timeout=60, trigger="all_success", cache=True,
             files="notes", stochastic=True, seed="seed", secrets="TOKEN", out="work.txt", resources={})
    def work(text: File, cutoff: float, seed: int) -> File:
        return ev.sh("echo {n} > {out}", n=min(local(), helper.VALUE, shelf.VALUE, LIMIT, 0))

    @ev.pipeline
    def main(cutoff: float = 0.5):
        return {"out.txt": work(File("data.txt"), cutoff, 42)}
"""

CODE = {"graph", "planner", "key"}
BEHAVIOUR = {"planner", "execution", "key", "output"}
INPUT = {"execution", "key", "output"}
ENVIRONMENT = {"environment", "key"}


def edit(old, new, file="pipeline.py"):
    return lambda project: project.edit(file, old, new)


def variable(name, value):
    return lambda project: project.env.update({name: value})


# (change, identities that move, field that is named, its old value, its new value); ... is a digest
CHANGES = {
    "parameter": (edit("= 0.5", "= 0.25"), BEHAVIOUR, "cutoff", "0.5", "0.25"),
    "parameter's type": (edit("cutoff, 42", "'0.5', 42"), BEHAVIOUR, "cutoff", "0.5", "'0.5'"),
    "seed": (edit("42", "43"), BEHAVIOUR, "seed", "42", "43"),
    "threads": (edit("threads=1", "threads=2"), BEHAVIOUR, "threads", "1", "2"),
    "retries": (edit("retries=0", "retries=1"), BEHAVIOUR, "retries", "0", "1"),
    "timeout": (edit("timeout=60", "timeout=90"), BEHAVIOUR, "timeout_ms", "60000", "90000"),
    "trigger": (edit("all_success", "all_done"), BEHAVIOUR, "trigger", "all_success", "all_done"),
    "cache": (edit("cache=True", "cache=False"), BEHAVIOUR, "cache", None, None),
    "input": (edit("a", "b", "data.txt"), INPUT, "input data.txt", ..., ...),
    "file in a folder": (edit("a", "b", "notes/a.txt"), INPUT, "input notes/a.txt", ..., ...),
    "new file in a folder": (lambda p: p.write("notes/b.txt", ""), INPUT, "input notes/b.txt", None, ...),
    "executable bit": (lambda p: (p.root / "notes/a.txt").chmod(0o755), INPUT, "input notes/a.txt", ..., ...),
    "step's code": (edit("LIMIT, 0", "LIMIT, 0, 0"), CODE, "code pipeline.py:work", ..., ...),
    "helper function": (edit("return 1", "return 2"), CODE, "code pipeline.py:local", ..., ...),
    "project module": (edit("VALUE = 1", "VALUE = int(1)", "helper.py"), CODE, "module helper.py", ..., ...),
    "module data": (edit("__name__)", "__name__) + 1"), CODE, "data pipeline.py:LIMIT", ..., ...),
    "seed declaration": (edit('stochastic=True, seed="seed", ', ""), CODE, "seed parameter", "seed", "None"),
    "secret's name": (edit('"TOKEN"', '"KEY"'), CODE, "secrets", "['TOKEN']", "['KEY']"),
    "output's name": (edit("work.txt", "made.txt"), CODE | {"output"}, "outputs", ..., ...),
    "tool": (lambda p: p.tool("shout", "echo B"), ENVIRONMENT, "tool shout", ..., ...),
    "package": (edit("1", "22", "../site/shelf.py"), ENVIRONMENT, "package shelf", ..., ...),
    "variable": (variable("MODE", "slow"), ENVIRONMENT, "variable MODE", "'fast'", "'slow'"),
    "secret's value": (variable("TOKEN", "other-secret"), set(), None, None, None),
    "undeclared variable": (variable("OTHER", "x"), set(), None, None, None),
    "resources": (edit("resources={}", "resources={'memory': '1M'}"), set(), None, None, None),
    "comment": (edit("return 1", "return 1  # one"), set(), None, None, None),
    "result's name": (edit('{"out.txt"', '{"new.txt"'), {"planner"}, None, None, None),
}


def equip(project):
    project.env |= {"MODE": "fast", "TOKEN": "a-secret", "PYTHONPATH": str(project.root.parent / "site")}
    return project


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = equip(Project(tmp_path_factory.mktemp("original") / "project"))
    for name, content in {"data.txt": "a", "notes/a.txt": "a", "helper.py": "VALUE = 1\n"}.items():
        project.write(name, content)
    project.write("../site/shelf.py", "VALUE = 1\n")
    project.tool("shout", "echo A")
    project.pipeline(PIPELINE)
    project.run()
    return project


def identities(project):
    manifest, trace = project.record("manifest.json"), project.record("nodes/work/trace.json")
    return {
        "graph": manifest["graph_fingerprint"],
        "planner": manifest["planner_fingerprint"],
        "execution": (manifest["execution_fingerprint"], trace["proof"]["node_fingerprint"]),
        "environment": trace["proof"]["declared_environment_fingerprint"],
        "key": trace["key"],
        "output": project.record("nodes/work/outputs/index.json")["files"],
    }


@pytest.mark.parametrize("ingredient", CHANGES)
def test_changing_one_ingredient(original, tmp_path, ingredient):
    change, moves, field, was, now = CHANGES[ingredient]
    shutil.copytree(original.root.parent, tmp_path / "copy", symlinks=True)
    project = equip(Project(tmp_path / "copy/project"))
    change(project)

    reasons = project.why("work")
    assert len(project.json("runs")["runs"]) == 1
    assert project.ran() == ({"work"} if field else set())
    before, after = identities(original), identities(project)
    assert {name for name in before if before[name] != after[name]} == moves
    if field is None:
        assert reasons == {}
        return
    for said, expected in zip(reasons[field], (was, now), strict=True):
        assert said if expected is ... else said == expected
    assert reasons[field][0] != reasons[field][1] or field == "cache"
