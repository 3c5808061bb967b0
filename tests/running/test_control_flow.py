import pytest

from tests.support import HEADER

STEPS = """
@ev.step()
def say(word: str) -> File:
    return ev.sh("[ {word} != bad ]; echo {word} > {out}")

@ev.step()
def decide(answer: object) -> bool:
    return answer

@ev.step()
def relay(text: File) -> File:
    return ev.sh("cat {text} > {out}")

@ev.step(trigger=TRIGGER)
def join(parts: list[File]) -> File:
    return ev.sh("cat {parts} /dev/null > {out}")

@ev.step()
def names(these: object) -> list:
    return these

def said(word):
    with ev.label(word):
        return say(word)
"""


def wire(project, body, trigger="all_success"):
    steps = STEPS.replace("TRIGGER", repr(trigger))
    project.write("pipeline.py", f"{HEADER}{steps}\n@ev.pipeline\ndef main(flag: bool = True):\n    {body}\n")


def test_a_failure_shows_its_command_and_log_stops_the_run_and_leaves_evidence(project):
    wire(project, "return [relay(said('bad')), said('good')]")
    project.edit("pipeline.py", "[ {word} != bad ]", "echo trouble >&2; [ {word} != bad ]")
    told = project.cli("run", "-j", 1, code=1).stderr
    assert "[ bad != bad ]" in told
    assert "end of its log:\n    trouble" in told
    nodes = project.record("manifest.json")["nodes"]
    assert {name: node["status"] for name, node in nodes.items()} == {
        "say.bad": "failed",
        "relay": "skipped",
        "say.good": "skipped",
    }
    assert project.json("verify")["ok"]
    assert project.statuses("--keep-going", "-j", 1, code=1)["say.good"] == "ran"


def test_until_runs_only_what_its_node_needs(project):
    wire(project, "return [join([relay(said('a')), said('b')])]")
    statuses = project.statuses("--until", "relay")
    assert statuses == {"say.a": "ran", "relay": "ran", "say.b": "skipped", "join": "skipped"}
    assert project.json("verify")["ok"]
    assert project.ran() == {"say.b", "join"}


@pytest.mark.parametrize(
    ("trigger", "words", "joined"),
    [
        ("all_success", ["a", "bad"], None),
        ("none_failed", ["a", "bad"], None),
        ("any_success", ["a", "bad"], "a\n"),
        ("any_success", ["bad"], None),
        ("all_done", ["bad"], ""),
    ],
)
def test_a_trigger_decides_whether_a_step_runs_after_a_failure(project, trigger, words, joined):
    wire(project, f"return {{'out': join([said(word) for word in {words}])}}", trigger)
    assert project.statuses(code=1)["join"] == ("skipped" if joined is None else "ran")
    assert joined is None or project.read("results/out") == joined
    assert project.json("verify")["ok"]


def test_a_branch_skips_all_that_only_the_other_side_needs(project):
    wire(project, "return {'out': join([ev.branch(decide(flag), relay(said('yes')), said('no'))])}")
    statuses = project.statuses("--set", "flag=no")
    assert statuses == {
        "decide": "ran",
        "say.yes": "skipped",
        "relay": "skipped",
        "say.no": "ran",
        "join": "ran",
    }
    assert project.read("results/out") == "no\n"
    assert project.run("--dry-run", "--set", "flag=no")["skipped"] == ["relay", "say.yes"]
    assert project.run("--dry-run")["nodes"]["join"]["cause"] == "upstream"
    assert project.ran() == {"decide", "say.yes", "relay", "join"}
    assert project.read("results/out") == "yes\n"
    assert project.json("verify")["ok"]
    assert project.run()["current"]


@pytest.mark.parametrize(
    "body",
    [
        "return {'out': ev.branch(decide(flag), said('yes'), said('no'))}",
        "return {'out': ev.branch(flag, lambda: said('yes'), lambda: said('no'))}",
        "a, b = said('yes'), said('no'); ev.branch(decide(flag), a, b); return {'out': join([a, b])}",
        "return {'out': ev.branch(decide(flag), ev.branch(False, said('no'), said('yes')), None)}",
    ],
)
def test_other_ways_to_branch(project, body):
    wire(project, body, "none_failed")
    statuses = project.statuses()
    assert (statuses["say.yes"], statuses["say.no"]) == ("ran", "skipped")
    assert project.read("results/out") == "yes\n"


def test_a_condition_that_is_no_boolean_fails_the_run(project):
    wire(project, "return {'out': relay(ev.branch(decide('no'), said('yes'), said('no')))}")
    report = project.run(code=1)
    assert "ev.branch needs true or false, but decide gave 'no'" in report["notices"]
    assert [name for name, node in report["nodes"].items() if node["status"] != "skipped"] == ["decide"]


def test_a_map_fans_out_chains_and_gathers(project):
    wire(
        project,
        "words = ev.map(say, over=names(['b', 'a c']), as_='word'); "
        "return {'all': join(ev.map(relay, over=words, as_='text')), 'each': words}",
    )
    project.edit("pipeline.py", "list[File]", "dict[str, File]")
    assert project.ran() == {"names", "say.b", "say.a c", "relay.b", "relay.a c", "join"}
    assert project.read("results/all") == "b\na c\n"
    assert project.read("results/each/say.b.txt") == "b\n"
    assert project.json("verify")["ok"]
    assert project.json("why-cache-missed", "relay.b")["decision"] == "hit"
    project.edit("pipeline.py", "'a c']", "'a c', 'd']")
    assert project.json("why-cache-missed", "relay.b")["cause"] != "unchanged"
    assert project.ran() == {"names", "say.d", "relay.d", "join"}


@pytest.mark.parametrize(
    ("items", "problem"),
    [("7", "not a list or a dict"), ("['a', 'A']", "comes twice"), ("['']", "cannot label")],
)
def test_a_map_over_something_unusable_fails_the_run(project, items, problem):
    wire(project, f"return {{'each': ev.map(say, over=names({items}), as_='word')}}")
    assert problem in project.run(code=1)["notices"][0]
    assert project.json("verify")["ok"]


def test_a_map_over_nothing_gives_an_empty_dict(project):
    wire(project, "return {'all': join(ev.map(say, over=names([]), as_='word'))}")
    project.edit("pipeline.py", "list[File]", "dict[str, File]")
    assert project.ran() == {"names", "join"}


def test_uncached_nodes_always_run_and_make_a_new_run(project):
    wire(project, "return [relay(said('a'))]")
    project.run()
    assert project.ran("--no-cache") == {"say.a", "relay"}
    assert project.run()["current"]
    project.edit("pipeline.py", "@ev.step()\ndef say", "@ev.step(cache=False)\ndef say")
    project.run()
    assert project.statuses() == {"say.a": "ran", "relay": "reused"}


def test_a_chain_deeper_than_pythons_stack(project):
    project.pipeline("""
        @ev.step()
        def pass_on(text: File) -> File:
            return ev.sh("read -r n < {text}; echo $((n + 1)) > {out}")

        @ev.pipeline
        def main():
            text = File("start")
            for n in range(1100):
                with ev.label(n):
                    text = pass_on(text)
            return {"end": text}
    """)
    project.write("start", "0\n")
    project.run()
    assert project.read("results/end") == "1100\n"
    project.write("start", "1\n")
    assert "input start" in project.why("pass_on.1099")
