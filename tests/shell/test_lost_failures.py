"""A failure in a process substitution or a background job fails the step, and nothing else about one does."""

import pytest

from tests.support import Project

FAILING = [
    "cat <(false)",
    "cat <(echo half; false; echo rest)",
    "cat <(false | cat)",
    "cat <(cd nowhere && ls)",
    "cat <(exit 3)",
    "cat <([ -d . ] && cat nothing)",
    "cat <(echo $unset)",
    "cat <([ -f nothing ]; echo rest)",
    "cat <(sh -c 'echo half; kill -9 $$')",
    "cat <(yes | head -1; false; echo rest)",
    "cat <(cat <(false))",
    "cat <(false) | cat",
    "cat <((echo half; false))",
    "cat <(< nothing sort)",
    "half() { echo half; false; }; cat <(half)",
    "mkdir in-here; cd in-here; cat <(false)",
    "lines=$(cat <(false))",
    "while read -r line; do :; done < <(false)",
    "diff <(false) <(echo a) || true",
    "echo a | tee >(cat > /dev/null; sleep 0.1; false)",
]
FAILING_JOBS = [
    "false & true & wait",
    '(exit 3) & while [ -n "$(jobs -r)" ]; do :; done; wait',
    'for n in 1 2 3; do sh -c "exit $((n == 2))" &\ndone\nwait',
    "false | cat & wait",
    "IFS=,; true & false & wait",
    "(false & wait) | cat",
]
PASSING = {
    "echo a & wait; echo b & wait; wait": "a\nb\n",
    "false & wait || echo handled": "handled\n",
    "(false || true) & wait": "",
    "false & wait $! || echo mine; wait": "mine\n",
    "sleep 60 & kill $!; wait": "",
    "sleep 60 & jobs -p | xargs kill; wait": "",
    "true & command wait; wait": "",
    "readonly status=4; true & wait; echo $status": "4\n",
    "set -a; true & bash -ec 'true & wait; echo a'; wait": "a\n",
    "f() { cat <(echo $1); }; export -f f; echo a | xargs bash -ec 'f $0' 2>&1": "a\n",
    'f() { echo a & wait; }; bash -ec "$(declare -f f); f" 2>&1': "a\n",
    "true & (true & wait); { true & }; case a in a) true &;; esac; wait": "",
    "[ -s nothing ] && cat nothing & wait": "",
    "true && echo a |& cat; echo b &>/dev/null; echo '&' 2>&1 & wait": "a\n&\n",
    "cat <<END &\na & b\nEND\nwait": "a & b\n",
    "yes | head -1 & wait": "y\n",
    "head -1 <(yes)": "y\n",
    "head -1 <(while :; do echo a; done)": "a\n",
    "head -1 <(while :; do /bin/echo a; done)": "a\n",
    "head -1 <(python -c 'while True: print(1)')": "1\n",
    "cat <(yes | head -1)": "y\n",
    "cat <(yes a | head -1; yes b | head -1; echo c)": "a\nb\nc\n",
    "cat <(for each in a b; do yes $each | head -1; done | sort -r)": "b\na\n",
    "diff <(echo a) <(echo a)": "",
    "diff <(echo a) <(echo b) | wc -l || true": "4\n",
    "cat <(grep x /dev/null || true)": "",
    "cat <(for n in 1 2; do [ $n = 1 ] && echo $n; done)": "1\n",
    "cat <(echo $(grep -c x /dev/null; echo more))": "0 more\n",
    "cat <(if false; then :; fi; ! true; echo a)": "a\n",
    "set +e; cat <(false)": "",
    "set +o pipefail; cat <(false)": "",
    "cat <(cat <<END\n<(false)\nEND\n)": "<(false)\n",
    "echo '<(false)' \"<(false)\" $((2>(1))) # <(false)": "<(false) <(false) 1\n",
    "echo a > f; cat <(< f) <(true)": "a\n",
    "seq 100000 > >(sort -n | head -1)": "1\n",
    "cat <(# a comment\necho a\n); echo $? $#": "a\n0 0\n",
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("substitutions") / "project")
    commands = [*FAILING, *FAILING_JOBS, *PASSING]
    scripts = ["exec > {out}; " + command for command in commands]
    steps = [f"@ev.step()\ndef s{n}() -> File:\n    return ev.sh({text!r})" for n, text in enumerate(scripts)]
    calls = ", ".join(f"s{n}()" for n in range(len(commands)))
    project.pipeline("\n".join([*steps, f"@ev.pipeline\ndef main():\n    return [{calls}]"]))
    statuses = project.statuses("--keep-going", "-j1", code=1)
    return lambda command: (project, node := f"s{commands.index(command)}", statuses[node])


@pytest.mark.parametrize("command", FAILING)
def test_a_failure_fails_the_step(ran, command):
    project, node, status = ran(command)
    assert status == "failed"
    assert "inside <(…) or >(…)" in project.record(f"nodes/{node}/trace.json")["attempts"][0]["failure"]


@pytest.mark.parametrize("command", FAILING_JOBS)
def test_a_failed_job_fails_the_wait(ran, command):
    project, node, status = ran(command)
    assert status == "failed"
    assert "in a background job" in project.read(max(project.store.glob(f"runs/*/nodes/{node}/stderr.log")))


@pytest.mark.parametrize(("command", "output"), PASSING.items())
def test_a_correct_command_passes_and_is_recorded_as_written(ran, command, output):
    project, node, status = ran(command)
    assert status == "ran"
    assert project.payload(node).read_text() == output
    assert project.record(f"nodes/{node}/trace.json")["command"].endswith(command)


@pytest.mark.needs("bwrap")
def test_it_fails_in_a_sandbox_too(project):
    project.tool("speak", "[ -e /dev/cache ] && exit 1; echo a")
    project.write("word.txt", "b\n")
    project.cli("record", "-o", "out.txt", "--", "cat <(speak) word.txt > out.txt")
    assert "inside <(…) or >(…)" in project.cli("replay", "--sandbox", code=1).stdout
