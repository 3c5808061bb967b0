"""Whether a plan makes sense, and whether a run did what it says."""

import pytest
from msgspec.structs import replace

from evidence.reading.plan_checks import Wiring, plan_agreements, sources_agree
from evidence.records.inputs import renamed
from evidence.records.node import Entry
from evidence.records.plan import FanOut, Node, Plan, Source
from tests.verifier.frozen import OTHER, run_of

STEP = run_of().steps["count"]
SOURCE, A, B, FLAG = ["source", "s"], *(["output", node, "out"] for node in ("a", "b", "flag"))
CHOICE, GATHER, ONE, ITEM = (
    ["choice", FLAG, A, SOURCE],
    ["gather", "fan.x", "out"],
    ["int", "1"],
    ["str", "i"],
)


def node(name, arguments=(), files=(), fan_out=None):
    return Node(name, "count", list(arguments), list(files), f"build of {name}", fan_out)


def entry(path, producer=None, role="file"):
    return Entry(path, role, OTHER, 1, "File", "text/plain", "out" if producer else "s", producer)


DATA = Source("s", "File", "text/plain", "file", ["data/s.txt"], [], "build of s")
NODES = [
    node("a", [("text", SOURCE)]),
    node("b", [("text", A), ("n", ONE)]),
    node("flag"),
    node("chooser", [("first", CHOICE), ("second", SOURCE), ("n", ONE)], [("tool.sh", A)]),
    node("fan.x", [("text", A)], fan_out=FanOut(FLAG, "item")),
    node("joiner", [("texts", GATHER)]),
]
PLAN = Plan([STEP], [DATA], NODES, [("results/b.txt", B)], [CHOICE])
S = entry("data/s.txt")
MADE = {name: entry(f"{name}.txt", name) for name in ("a", "b", "flag", "fan.x.i.j", "a.i")}


@pytest.mark.parametrize(
    ("change", "flaws"),
    [
        ({}, []),
        ({"steps": [STEP, STEP]}, ["list of names"]),
        ({"sources": [DATA, DATA]}, ["list of names"]),
        ({"nodes": [*NODES, NODES[0]]}, ["list of names"]),
        ({"sources": []}, ["list of references"]),
        ({"results": [("r", ["output", "b", "other"])]}, ["list of references"]),
        ({"results": [("r", ["gather", "b", "out"])]}, ["list of references"]),
        ({"branches": [["choice", FLAG, ["output", "fan.x", "out"], A]]}, ["list of references"]),
        ({"branches": [["input", "File", ["in/a"], ""]]}, ["list of references"]),
        ({"nodes": [node("a", [("text", B)]), *NODES[1:]]}, ["order of nodes"]),
        ({"nodes": [*NODES, node("s", [("text", SOURCE)])]}, []),
    ],
)
def test_a_plan_in_itself(change, flaws):
    assert [what for what, holds in plan_agreements(replace(PLAN, **change)).items() if not holds] == flaws


FOLDER = [replace(S, role="folder", media_type="inode/directory"), entry("data/s.txt/a", role="member")]
PAIR = [S, entry("data/s.txt.idx", role="companion"), entry("data/t.txt", role="mate")]


@pytest.mark.parametrize(
    ("change", "entries", "agree"),
    [
        ({}, [S, replace(S, role="code", port="<code>")], True),
        ({"shape": "any"}, [S], True),
        ({"shape": "folder"}, FOLDER, True),
        ({"shape": "reads", "paths": ["data/s.txt", "data/t.txt"]}, PAIR, True),
        ({"shape": "reads"}, PAIR, False),
        ({"shape": "folder"}, [S], False),
        ({}, FOLDER, False),
        ({}, [], False),
        ({}, [S, replace(S, port="other")], False),
        *(
            ({}, [replace(S, **{field: "other"})], False)
            for field in ("node_id", "node_fingerprint", "path", "kind", "media_type")
        ),
    ],
)
def test_the_index_of_sources(change, entries, agree):
    assert sources_agree(replace(PLAN, sources=[replace(DATA, **change)]), entries) is agree


def wiring(results=(), made=MADE):
    return Wiring(replace(PLAN, results=list(results)), [S], {name: [file] for name, file in made.items()})


def staged(name, folder="in"):
    """The parameter and the input that a source or a node's output becomes."""
    path = f"{folder}/{name}.txt"
    return ["input", "File", [path], f"build of {name}"], renamed(MADE.get(name, S), path)


(FROM_S, IN_S), (FROM_A, IN_A), (FROM_B, IN_B) = map(staged, "sab")
(FROM_S2, IN_S2), (FROM_FAN, IN_FAN) = staged("s", "in/2"), staged("fan.x.i.j")
TOOL = renamed(MADE["a"], "tool.sh")


def chosen(first=FROM_A, second=FROM_S, n=ONE):
    return {"first": first, "second": second, "n": n}


@pytest.mark.parametrize(
    ("node_id", "parameters", "inputs", "is_fed"),
    [
        ("a", {"text": FROM_S}, [IN_S], True),
        ("a", {"text": FROM_S2}, [IN_S2], False),
        ("b", {"text": FROM_A, "n": ONE}, [IN_A], True),
        ("b", {"text": FROM_A, "n": ITEM}, [IN_A], False),
        ("b", {"text": FROM_A, "n": ONE}, [], False),
        ("chooser", chosen(), [IN_A, IN_S, TOOL], True),
        ("chooser", chosen(second=FROM_S2), [IN_A, IN_S2, TOOL], True),
        ("chooser", chosen(first=FROM_B), [IN_B, IN_S, TOOL], False),
        ("chooser", chosen(), [IN_S], False),
        ("chooser", chosen(), [IN_A, replace(IN_S, port="other")], False),
        ("chooser", chosen(first=["output", "a", "out"]), [IN_A, IN_S], False),
        ("chooser", chosen(n=ITEM), [IN_A, IN_S], False),
        ("chooser", chosen(second=[*FROM_S[:3], "other"]), [IN_A, IN_S], False),
        ("chooser", chosen(second=[*FROM_A[:3], FROM_S[3]]), [IN_A, IN_S], False),
        ("chooser", chosen(second=["input", "Tree", *FROM_S[2:]]), [IN_A, replace(IN_S, kind="Tree")], False),
        ("chooser", chosen() | {"more": ONE}, [IN_A, IN_S], False),
        ("fan.x.i", {"text": FROM_A, "item": ITEM}, [IN_A], True),
        ("fan.x.i.j", {"text": FROM_A, "item": ITEM}, [IN_A], True),
        ("fan.x.i", {"text": FROM_A}, [IN_A], False),
        ("fan.x", {"text": FROM_A}, [IN_A], False),
        ("a.i", {"text": FROM_S}, [IN_S], False),
        ("joiner", {"texts": ["dict", [[ITEM, FROM_FAN]]]}, [IN_FAN], True),
        ("joiner", {"texts": ["dict", [[ITEM, FROM_A]]]}, [IN_A], False),
    ],
)
def test_what_a_node_was_given(node_id, parameters, inputs, is_fed):
    assert wiring().fed(node_id, "count", list(parameters.items()), inputs) is is_fed


def test_a_node_of_a_fan_out_runs_its_step():
    assert not wiring().fed("fan.x.i", "other", [("text", FROM_A), ("item", ITEM)], [IN_A])


def test_an_input_that_was_never_made_is_absent():
    assert wiring(made={}).fed("b", "count", [("text", ["none"]), ("n", ONE)], [])


RESULT_A, RESULT_B = (renamed(MADE[name], f"r/{name}.txt") for name in "ab")


@pytest.mark.parametrize(
    ("wanted", "results", "is_delivered"),
    [
        ({"r/b.txt": B}, [RESULT_B], True),
        ({"r/b.txt": B}, [], False),
        ({"r/b.txt": B}, [RESULT_B, renamed(MADE["b"], "r/more.txt")], False),
        ({"r/b.txt": B, "r/a.txt": CHOICE}, [RESULT_B], True),
        ({"r/b.txt": B, "r/a.txt": CHOICE}, [RESULT_A, RESULT_B], True),
        ({"r/b.txt": B, "r/a.txt": CHOICE}, [RESULT_A], False),
        ({"r/b.txt": CHOICE}, [RESULT_B], False),
        ({"r/*": B, "r/a.txt": CHOICE}, [renamed(MADE["b"], "r/b/b.txt")], True),
    ],
)
def test_what_was_delivered(wanted, results, is_delivered):
    assert wiring(wanted.items()).delivered(results) is is_delivered
