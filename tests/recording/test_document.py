"""evidence.toml, from its bytes to the plan."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.errors import UsageError
from evidence.recording.document import LARGEST_DOCUMENT, Document
from evidence.recording.editing import with_step
from evidence.recording.lowering import lower
from evidence.records.plan import Behaviour, IgnoreLines, Resources, Tolerance

STEP = '[steps.fit]\ncommand = "touch out/a"\noutputs = ["out/a"]\n'


def load(text, root="/nowhere", **settings):
    return lower(Document(text.encode() if isinstance(text, str) else text, "evidence.toml"), root, settings)


def steps(**paths):
    return "".join(
        f'[steps.{name}]\ncommand = "true"\ninputs = {inputs.split()}\noutputs = {outputs.split()}\n'
        for name, (inputs, outputs) in paths.items()
    )


def feeds(text, root="/nowhere"):
    """By node and path: the step that makes it, or None for a source."""
    nodes = load(text, str(root)).plan.nodes
    return {
        n.id: {path: value[1] if value[0] == "output" else None for path, value in n.files} for n in nodes
    }


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + STEP.replace("\n", "\r\n"),
        "# why\n\n" + STEP.replace("\n", "  \n\t").replace('"', "'").rstrip(),
        STEP.replace('["out/a"]', '"./out//a"'),
        'steps.fit = { outputs = ["out/a", "out/a"], command = " touch out/a" }',
    ],
)
def test_ways_of_saving_give_one_plan(saved):
    assert load(saved).plan == load(STEP).plan


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STEP + 'input = ["a"]', "toml:1: step fit: there is no setting 'input'\nFix: did you mean inputs"),
        (STEP.replace("steps", "step"), "did you mean steps"),
        (STEP.replace("[steps.fit]", ""), r"under a line such as \[steps.fit\]"),
        (STEP.replace("[steps.fit]", "[[steps]]"), "steps must be a table, not a list"),
        (STEP + 'description = "x"', "top of the file"),
        ('[steps.fit]\noutputs = "a"', "command is missing"),
        (STEP + 'threads = "2"', "threads must be a whole number, not text"),
        (STEP + "threads = 0", "threads=0"),
        (STEP + "seed = 42", "name a parameter"),
        (STEP + "cache = False", "toml:4: (?s:.*)lower case"),
        (STEP + "inputs = [“a”]", "curled the quotes"),
        (STEP + 'inputs =\xa0"a"', "special space"),
        (STEP + "inputs = [data/a]", "put text in quotes"),
        (STEP + r'inputs = ["data\a.csv"]', "write paths with /"),
        (STEP + r'inputs = ["data\raw.csv"]', "backslash"),
        (STEP + r"inputs = ['data\raw.csv']", "backslash"),
        (STEP.replace("touch out/a", r"Rscript R\fit.R"), "backslash"),
        *((STEP + f'inputs = "{path}"', "not a path from") for path in ("/a", "../a", "~/a", "C:/a")),
        (STEP + 'inputs = "."', "whole project"),
        (STEP + STEP, "toml:4: Cannot declare"),
        (STEP + STEP.replace("fit", "Fit").replace("/a", "/b"), "letter case"),
        (STEP.replace('"out/a"', '".evidence/a"'), "no step may use"),
        (STEP.replace('"out/a"', '"evidence.toml"'), "no output of its own"),
        (STEP.replace("touch", "touch {n}"), "{n}, which is not under"),
        (STEP + "stochastic = true", "both stochastic and seed"),
        (STEP + 'stochastic = true\nseed = "s"', "names no parameter"),
        (STEP + 'stochastic = true\nseed = "s"\n[parameters]\ns = true', "not an int"),
        (STEP + 'stochastic = true\nseed = "s"\n[parameters]\ns = 1', "does not contain {s}"),
        (STEP + "[parameters]\nday = 2024-01-01", "put it in quotes"),
        (STEP + 'env = "A"\nsecrets = "A"', "is a secret"),
        (STEP + "compare = { tolerence = { rel = 1 } }", "did you mean tolerance"),
        (STEP + "compare = { tolerance = 0.1 }", "not one rule"),
        ("# é\n".encode("cp1252"), "toml:1: the text is not UTF-8"),
        ("", "no steps"),
        pytest.param("a = " + "[" * 5000, "nested", id="deep"),
        pytest.param(bytes(LARGEST_DOCUMENT + 1), "larger than", id="huge"),
        (steps(a=("y", "x"), b=("x", "y")), "cycle: . reads . from .; . reads"),
        (steps(a=("d", "d/x"), b=("d", "d/y")), "cycle"),
        (steps(a=("", "x"), b=("", "X")), "step b writes X, and step a writes x"),
        (steps(a=("", "d"), b=("", "d/x")), "step b writes d/x, and step a writes d"),
        (steps(a=("d/x", "d")), "replace its own input"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_options_reach_the_plan():
    options = """
    threads = 2
    retries = 1
    timeout = 1.5
    keep = false
    resources = { memory = "2G" }
    compare = { tolerance = { rel = 1e-6 } }
    """
    loaded = load(STEP + options + steps(b=("", "x y")) + 'compare.y = { ignore_lines = "^#" }')
    assert loaded.plan.steps[1].behaviour == Behaviour(threads=2, retries=1, timeout_ms=1500)
    assert loaded.notes.steps["fit"].resources == Resources(memory_mb=2048)
    assert loaded.notes.steps["fit"].compare == {"out/a": Tolerance(1e-6, 0.0)}
    assert loaded.notes.steps["b"].compare == {"y": IgnoreLines("^#")}
    assert [path for path, _ in loaded.plan.results] == ["x", "y"]


def test_settings_take_the_type_of_the_value_in_the_file():
    text = STEP.replace("touch", "touch {n} {tag}") + '[parameters]\nn = 1\ntag = "a"\nunused = [1]'
    arguments = load(text, n="1e-5", tag="010", unused="2,3").plan.nodes[0].arguments
    assert arguments == [("n", ["float", "1e-05"]), ("tag", ["str", "010"])]
    for settings, message in [({"n": "no"}, "whole number"), ({"tags": "a"}, "did you mean tag")]:
        with pytest.raises(UsageError, match=message):
            load(text, **settings)


def test_paths_link_steps():
    text = steps(a=("x.csv.gz", "x.csv d r.bam"), b=("d/part r.bam.bai x.csv.gz", "e/b"), c=("e", "f"))
    assert feeds(text) == {
        "a": {"x.csv.gz": None},
        "b": {"d": "a", "r.bam": "a", "x.csv.gz": None},
        "c": {"e/b": "b"},
    }


def test_an_input_folder_is_the_same_before_and_after_results_land_in_it(project):
    text = steps(a=("data", "data/new/a.bam"), b=("data data/new/a.bam", "data/b.csv"))
    project.write("data/raw.csv", "")
    expected = {"a": {"data/raw.csv": None}, "b": {"data/raw.csv": None, "data/new/a.bam": "a"}}
    assert feeds(text, project.root) == expected
    for name in ("new/a.bam", "new/a.bam.bai", "b.csv", "b.edited-20240131-093000.csv", ".DS_Store"):
        project.write(f"data/{name}", "")
    assert feeds(text, project.root) == expected


EDITED = """\
# Tooth growth
[steps.z]
command = "old"  # slow
inputs = [
  "a",  # raw
  "b",
]

# The figure
[steps.a]
command = "plot"
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_edit_keeps_comments_order_and_line_ends(line_end):
    fields = {"command": "new", "inputs": ["a"], "threads": 2, "seed": None}
    expected = EDITED.replace('"old"', '"new"').replace('  "b",\n]\n', "]\nthreads = 2\n")
    edited = with_step(EDITED.replace("\n", line_end), "z", fields, {})
    assert edited == expected.replace("\n", line_end)


@pytest.mark.parametrize(
    "text",
    [
        "",
        EDITED.rstrip(),
        'steps.z.command = "x"',
        'steps = { z = { command = "x" } }',
        '[steps]\nz = { command = "x" }',
        '[steps.z]\ncommand = "x"\n[steps.z.resources]\nmemory = 1\n\n# end\n',
        '[steps.z]\ncommand = "x"\n[parameters]\nm = 1\n[steps.y]\ncommand = "y"',
        'parameters.m = 1\n[steps.z]\ncommand = "x"\nresources.memory = 1\n',
    ],
)
@pytest.mark.parametrize("name", ["z", "new"])
def test_any_layout_can_be_edited(text, name):
    expected = tomllib.loads(text)
    expected.setdefault("steps", {}).setdefault(name, {}).update(command="c", outputs=["o"])
    expected.setdefault("parameters", {})["n"] = 1
    assert tomllib.loads(with_step(text, name, {"command": "c", "outputs": ["o"]}, {"n": 1})) == expected


@given(st.text("a'\"\\\n\t #é", max_size=8))
def test_any_command_is_written_as_it_is(command):
    assert tomllib.loads(with_step("", "a", {"command": command}, {}))["steps"]["a"]["command"] == command
