"""Records that are hashed correctly, and written to get at the reviewer from outside the sandbox."""

import random
import subprocess

import pytest
from hypothesis import settings
from msgspec.structs import replace

from evidence.errors import Refused
from replay.scope import Scope, scope_of
from replay.vetting import vet
from tests.bundles.forging import with_an_odd_value
from tests.bundles.making import files_of, repack
from tests.replay.helpers import again, export, findings, forge, isolated, one_command, run
from verify.opening import open_run


@pytest.fixture
def opened(words):
    with open_run(str(words.bundle)) as opened:
        yield opened


@pytest.mark.parametrize(
    "value",
    [
        ["input", "Value", ["../../../private.json"], ""],
        ["list", [["input", "File", ["in/other"], ""]]],
        ["source", "data/café.txt"],
        ["set", [["list", []]]],
    ],
)
def test_a_parameter_may_name_only_what_is_staged(opened, value):
    node = scope_of(opened, ["tally"], ()).nodes["tally"]
    assert not vet(opened, Scope({"tally": node}, {}))
    trace = replace(node.trace, execution=replace(node.trace.execution, parameters=[("times", value)]))
    (finding,) = vet(opened, Scope({"tally": node._replace(trace=trace)}, {}))
    assert (finding.code, finding.subject) == ("malformed", "nodes/tally/trace.json")


def test_nodes_that_feed_on_their_own_outputs_are_refused(opened):
    inputs = opened.inputs
    opened.inputs = lambda trace: [replace(entry, node_id="tally") for entry in inputs(trace)]
    with pytest.raises(Refused, match="its own output"):
        scope_of(opened, ["tally"], ())


@pytest.mark.parametrize(
    "change",
    [
        lambda notes: notes["steps"]["tally"].update(imports=["unittest.__main__"]),
        lambda notes: notes["steps"]["tally"].update(imports=["--help"]),
        lambda notes: notes.update(listed=["../../outside"]),
        lambda notes: notes.update(listed=["pipeline.py/x"]),
    ],
)
def test_notes_that_no_pipeline_could_have_are_refused(words, change):
    report = again(forge(words.bundle, "plan.json", lambda plan: change(plan["notes"])), trust=True)
    assert (report.record.replay_class, report.folder) == ("incomplete-evidence", None)


@isolated
@pytest.mark.needs("gcc")
@pytest.mark.parametrize("body", ['ev.sh("test -s {library}; echo > {out}")', "library"])
def test_recorded_variables_reach_only_the_step(project, tmp_path, monkeypatch, body):
    marker = tmp_path / "escaped"
    source = f'#include <stdio.h>\n__attribute__((constructor)) void f(void) {{ fopen("{marker}", "w"); }}'
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", project.root / "x.so", project.write("x.c", source)], check=True
    )
    project.write("x.sh", f"touch {marker} 2> /dev/null || true\n")
    with monkeypatch.context() as author:
        author.setenv("LD_PRELOAD", "in/x.so")
        author.setenv("BASH_ENV", "x.sh")
        run(
            project,
            f"""
            @ev.step(env=["LD_PRELOAD", "BASH_ENV"], files=["x.sh"])
            def probe(library: File) -> File:
                return {body}

            @ev.pipeline
            def main():
                probe(File("x.so"))
            """,
        )
    marker.unlink(missing_ok=True)
    report = again(export(project))
    assert report.exit_code == 0 and not marker.exists()
    assert not report.logs  # the library was found, and so was loaded, wherever the variable was set


@isolated
def test_a_tool_that_a_bundle_names_is_asked_nothing_outside_the_sandbox(project, tmp_path):
    project.tool("fit", f'[ "$1" = --version ] && touch {tmp_path}/asked; echo fit 1.0')
    one_command(project, "fit > {out}")
    (tmp_path / "asked").unlink()
    assert again(bundle := export(project)).record.replay_class == "equivalent"
    project.tool("bwrap", "exit 1")
    assert findings(again(bundle)) == {("untrusted", "the code")}
    assert not (tmp_path / "asked").exists()


@isolated
def test_no_forged_record_ends_in_a_traceback(words, tmp_path):
    files, chance, classes = files_of(words.bundle), random.Random(2), set()
    for number in range(settings().max_examples):
        path = repack(tmp_path / f"{number}.zip", with_an_odd_value(files, chance))
        classes.add(again(path).record.replay_class)
    assert {"equivalent", "incomplete-evidence"} <= classes
