"""Slight steps that are done in other processes must come out as those that threads do."""

import json
import os
import resource
import signal
from pathlib import Path

import pytest

from evidence.execution.orders import framed, take_reports
from tests.support import is_running, overwrite_quietly, wait_until

# The command as it is, but that one quick step is enough, and that it waits for its deputies.
EAGER = """
import time
from evidence.execution import delegation, deputies, local

delegation._LONGEST_SLIGHT_MS, local.FEWEST_PER_DEPUTY = 10**9, 0.01
is_ready = deputies._Deputy.is_ready

def await_ready(deputy):
    while not is_ready(deputy) and deputy.process.poll() is None:
        time.sleep(0.01)
    return is_ready(deputy)

deputies._Deputy.is_ready = await_ready
"""

EACH = """
    @ev.step({options})
    def each(text: File, n: int) -> File:
        return ev.sh({template!r})

    @ev.pipeline
    def main():
        made = {{}}
        for n in range(12):
            with ev.label(f"{{n:02}}"):
                made[f"{{n:02}}"] = each(File(f"in/{{n:02}}"), n)
        return made
"""
WHO = "; cut -d' ' -f4 /proc/$PPID/stat > {gate}/minder-{{n}}"
GATED = "gated {{n}} > {{out}}"


@pytest.fixture
def gate(tmp_path):
    (folder := tmp_path / "gate").mkdir()
    yield folder
    (folder / "go").touch()


@pytest.fixture
def start(project, gate):
    for n in range(12):
        project.write(f"in/{n:02}", f"text {n:02}\n")
    # In a tool, since a command that names the gate would depend on it, and stay with the threads.
    project.tool(
        "gated", f"[ $1 -lt 4 ] && exit; cd {gate}; echo $$ > step-$1; until [ -e go ]; do sleep 0.02; done"
    )
    project.tool("flaky", f"[ $1 != 5 ] || [ -e {gate}/tried ] || {{ touch {gate}/tried; exit 7; }}")

    def begin(template, *arguments, options="", also=""):
        project.pipeline(EACH.format(options=options, template=template.format(gate=gate)))
        project.patch(EAGER + also)
        running = project.start("run", *arguments)
        project.patch("")
        return running

    return begin


def finish(running, code=0):
    said = running.communicate()[1]
    assert running.returncode == code and "Traceback" not in said, said
    return said


def number_in(file):
    wait_until(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def statuses(project):
    return [node["status"] for node in project.record("manifest.json")["nodes"].values()]


def deputies_of(running):
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    found = [int(pid) for pid in children if b"hosting.deputy" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    assert len(found) == 2
    return found


def test_deputies_do_the_later_nodes_and_leave_whole_evidence(project, start, gate):
    running = start("tr a-z A-Z < {{text}} > {{out}}; seq 100000" + WHO, "-j2")
    finish(running)
    minders = [number_in(gate / f"minder-{n}") for n in range(12)]
    assert minders[:2] == [running.pid] * 2 and running.pid not in minders[2:]
    assert project.read("results/11") == "TEXT 11\n"
    assert project.json("show", "--node", "each.11")["logs"]["stdout.log"].endswith("\n100000\n")
    assert project.json("verify")["ok"] and project.json("cache", "verify")["ok"]
    assert not list((project.store / "tmp").iterdir())


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_a_plain_command_gives_the_same_everywhere(project, start, has_pidfd):
    finish(start("env > {{out}}", "-j1", also="" if has_pidfd else "import os; del os.pidfd_open"))
    first, last = (
        sorted(line for line in project.read(f"results/{name}").splitlines() if "/tmp/write-" not in line)
        for name in ("00", "11")
    )
    assert first == last and "TZ=UTC" in last
    assert project.run()["current"]


@pytest.mark.parametrize(("flags", "rest"), [([], "skipped"), (["--keep-going"], "ran")])
def test_a_failure_stops_what_is_queued_behind_it(project, start, flags, rest):
    assert "each.05 failed: exit status 1" in finish(start("grep -v 05 {{text}} > {{out}}", "-j1", *flags), 1)
    assert statuses(project) == ["ran"] * 5 + ["failed"] + [rest] * 6
    assert project.json("verify")["ok"]


def test_a_second_attempt_is_filed_with_the_first(project, start):
    finish(start("flaky {{n}} > {{out}}", "-j2", options="retries=1"))
    attempts = project.record("nodes/each.05/trace.json")["attempts"]
    assert [attempt["exit_code"] for attempt in attempts] == [7, 0]
    assert project.json("verify")["ok"] and project.json("cache", "verify")["ok"]


def test_a_timeout_ends_a_program_that_a_deputy_started(project, start):
    project.tool("nap", '[ "$1" != 5 ] || sleep 600')
    said = finish(start("nap {{n}} > {{out}}", "-j1", options="timeout=3"), 1)
    assert "each.05 failed: it ran past its timeout" in said


def test_no_more_run_at_once_than_was_asked_for(start, gate):
    running = start(GATED, "-j2")
    number_in(gate / "step-4"), number_in(gate / "step-5")
    assert deputies_of(running) and len(list(gate.iterdir())) == 2
    (gate / "go").touch()
    finish(running)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_steps_of_deputies(project, start, gate, number):
    running = start(GATED, "-j2")
    busy = [number_in(gate / "step-4"), number_in(gate / "step-5"), *deputies_of(running)]
    running.send_signal(number)
    finish(running, 128 + number)
    assert not any(map(is_running, busy))
    assert statuses(project) == ["ran"] * 4 + ["failed"] * 2 + ["skipped"] * 6
    assert project.json("verify")["ok"]


def test_the_deputies_of_a_killed_run_file_nothing_more(project, start, gate):
    running = start(GATED, "-j2")
    number_in(gate / "step-4"), number_in(gate / "step-5")
    orphans = deputies_of(running)
    running.kill()
    running.communicate()
    (gate / "go").touch()
    wait_until(lambda: not any(map(is_running, orphans)))
    assert len(list(gate.glob("step-*"))) == 2
    assert project.ran() >= {f"each.{n:02}" for n in range(4, 12)}


def test_a_killed_deputy_ends_the_run_with_a_message(project, start, gate):
    running = start(GATED, "-j2")
    number_in(gate / "step-4"), number_in(gate / "step-5")
    os.kill(deputies_of(running)[0], signal.SIGKILL)
    assert "a process that was running steps ended early (status -9)" in finish(running, 1)
    assert project.json("runs")["runs"][0]["status"] == "unfinished"


@pytest.mark.parametrize(("room", "code"), [(0, 1), (100, 0)], ids=["for nothing", "for no record"])
def test_a_deputy_without_room_on_the_disk_leaves_whole_evidence(project, start, gate, room, code):
    running = start(GATED, "-j2")
    number_in(gate / "step-4"), number_in(gate / "step-5")
    for deputy in deputies_of(running):
        resource.prlimit(deputy, resource.RLIMIT_FSIZE, (room, room))
    (gate / "go").touch()
    assert ("File too large" in finish(running, code)) == bool(code)
    assert statuses(project)[:6] == ["ran"] * 6
    assert project.json("verify")["ok"] and project.json("cache", "verify")["ok"]
    assert list(project.statuses().values())[:6] == ["reused"] * 6


def test_threads_go_on_if_deputies_cannot_start(project, start):
    finish(start("cp {{text}} {{out}}", "-j2", also="deputies.python_command = lambda module: ['false']"))
    assert statuses(project) == ["ran"] * 12


def test_an_order_too_large_for_the_queue_is_left_to_a_thread(project, start, gate):
    running = start("cp {{text}} {{out}}" + WHO + " #" + "x" * 40_000, "-j2")
    finish(running)
    assert number_in(gate / "minder-11") == running.pid


def test_what_a_deputy_finds_corrupt_is_hashed_again_by_the_next_run(project, start):
    finish(start("cat {{text}} > {{out}}", "-j1"))
    stored = project.stored(b"text 07\n")
    # As when a disk rots: the stored copy has other bytes, and its remembered digest stands.
    rot = f"""
import os
from evidence.store.store import Store
memo, path = Store({str(project.store)!r}).memo, {str(stored)!r}
memo.learn(os.stat(path), os.path.basename(path))
memo.save()
"""
    overwrite_quietly(stored, b"text 70\n")
    assert "each.07 failed" in finish(start("tac {{text}} > {{out}}", "-j1", also=rot), 1)
    project.run()
    assert project.read("results/07") == "text 07\n"


def test_reports_are_taken_only_once_they_are_whole():
    reports = [("a", None, ({}, [])), ("b", "x" * 300, ({b"key": "digest"}, []))]
    heard, taken = bytearray(), []
    for byte in b"".join(map(framed, reports)):
        heard.append(byte)
        taken += take_reports(heard)
    assert taken == reports and not heard


HOSTS = {
    "has a default timeout": "import socket; socket.setdefaulttimeout(30)",
    "has closed its streams": "import os; os.close(0); os.close(1); sys.stdout = sys.stderr",
    "greets at start-up": "import os; os.environ['PYTHONPATH'] = '../greeter'; os.environ['GREET'] = '1'",
    "forks meanwhile": """
import os
hire = local.LocalExecutor._hire

def hire_and_fork(executor):
    hire(executor)
    ended, alive = os.pipe()
    if not os.fork():
        os.close(alive)
        os._exit(len(os.read(ended, 1)))

local.LocalExecutor._hire = hire_and_fork
""",
}


@pytest.mark.parametrize("host", HOSTS)
def test_deputies_serve_a_program_that(project, start, gate, host):
    project.write(
        "../greeter/sitecustomize.py", "import os\nif 'GREET' in os.environ: print('hi', flush=True)"
    )
    running = start("cp {{text}} {{out}}" + WHO, "-j2", also=f"import sys\n{HOSTS[host]}")
    finish(running)
    assert statuses(project) == ["ran"] * 12 and number_in(gate / "minder-11") != running.pid


def test_a_signal_to_a_deputy_interrupts_the_run(project, start, gate):
    running = start(GATED, "-j2", "--keep-going")
    number_in(gate / "step-4"), number_in(gate / "step-5")
    os.kill(deputies_of(running)[0], signal.SIGTERM)
    finish(running, 128 + signal.SIGTERM)
    assert statuses(project) == ["ran"] * 4 + ["failed"] * 2 + ["skipped"] * 6


def test_a_relative_work_folder_stays_out_of_a_deputys_logs(project, start):
    finish(start("cp {{text}} {{out}}; cd ../../../..; pwd", "-j1", "--work-dir", "../private"))
    assert project.json("show", "--node", "each.11")["logs"] == {"stdout.log": "<work>/evidence-work\n"}


def test_a_queued_node_is_not_said_to_have_started(project, start):
    also = """
from evidence_cli.run_display import _Display
_Display.started = lambda display, decision, started=_Display.started: (
    print(decision.node), started(display, decision)
)"""
    said = start("grep -v 05 {{text}} > {{out}}", "-j1", also=also).communicate()[0].splitlines()
    assert [line for line in said if line.startswith("each.")] == [f"each.{n:02}" for n in range(6)]


def test_a_replay_has_deputies_too_and_files_nothing(project, start, gate):
    finish(start("tr a-z A-Z < {{text}} > {{out}}" + WHO, "-j1"))
    entries = sorted(project.store.glob("executions/*/*"))
    project.patch(EAGER)
    replaying = project.start("replay", "-j1", "--json")
    assert json.loads(replaying.communicate()[0])["class"] == "equivalent"
    assert number_in(gate / "minder-0") == replaying.pid != number_in(gate / "minder-11")
    assert sorted(project.store.glob("executions/*/*")) == entries
