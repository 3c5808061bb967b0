"""What a step can reach under the sandbox. Every file and listener here is the test's own."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from evidence.execution import staging
from replay.view import View
from tests.replay.helpers import again, export, isolated, one_command, replayed_text, run, verdicts

pytestmark = isolated

CONNECT = """
    import socket

    @ev.step()
    def probe(family: int, address: list) -> str:
        with socket.socket(family) as line:
            return str(line.connect_ex(tuple(address) if len(address) > 1 else "".join(address[0])) == 0)

    @ev.pipeline
    def main():
        probe({family}, {address})
"""


@pytest.fixture
def elsewhere(monkeypatch):
    """A folder of the host that steps can see, as they can any that holds libraries."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("PERL5LIB", folder)
        yield Path(folder)


@pytest.mark.parametrize("kind", ["loopback", "abstract", "temporary", "elsewhere"])
def test_no_listener_of_the_host_is_reached(project, elsewhere, kind):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_INET if kind == "loopback" else socket.AF_UNIX) as listener,
    ):
        places = {"abstract": f"\0{folder}", "temporary": f"{folder}/s", "elsewhere": f"{elsewhere}/s"}
        listener.bind(places.get(kind, ("127.0.0.1", 0)))
        listener.listen()
        address = list(listener.getsockname()) if kind == "loopback" else [list(places[kind])]
        run(project, CONNECT.format(family=int(listener.family), address=address))
        report = again(export(project))
    assert Path(report.kept[0].recorded).read_text() == '"True"\n' != replayed_text(report)


def test_the_host_is_read_only_and_private_folders_are_empty(project, tmp_path, elsewhere, monkeypatch):
    monkeypatch.setenv("HOME", str(home := elsewhere / "home"))
    monkeypatch.setenv("MINE", "private")
    for path in (home / ".ssh/key", home / ".local/share/keyring", home / "bin/x", tmp_path / "notes"):
        project.write(path, "private\n")
    monkeypatch.setenv("PATH", f"{home}:{home}/bin:{home}/.local/bin:{os.environ['PATH']}")
    project.write(elsewhere / "public", "public\n")
    project.tool("look", "echo nothing")
    one_command(project, "look > {out}")
    project.tool(
        "look",
        f"""
        cat {elsewhere}/public {home}/.ssh/key {home}/.local/share/keyring
        cat {tmp_path}/notes {project.root}/pipeline.py
        for place in {elsewhere} {home}/bin; do mount -o remount,rw $place; touch $place/written; done
        cat /proc/[0-9]*/environ | grep -ac MINE
        grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | cut -f2
        kill -9 1; kill -INT 1; kill -STOP 1; echo > /proc/1/fd/4; head -c1 /proc/1/maps
        true
        """,
    )
    assert replayed_text(again(export(project))).split() == ["public", "0", "0000000000000000", "1"]
    assert not list(elsewhere.rglob("written"))


def test_tools_in_the_home_folder_still_work(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    script = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../{}"\n'
    project.write(home / "conda/conda-meta/history", "")
    for prefix, name, data in [
        ("conda", "from-conda", "opt/data"),
        ("apps/tool", "built", "share/data"),
        (".local/share/pipx/x", "linked", "lib/data"),
    ]:
        project.write(home / prefix / "bin" / name, script.format(data), 0o755)
        project.write(home / prefix / data, name)
    (home / ".local/bin").mkdir()
    (home / ".local/bin/linked").symlink_to("../share/pipx/x/bin/linked")
    (home / "current").symlink_to("apps/tool")
    project.write(home / "own/script", "#!/bin/sh\necho by path", 0o755)
    monkeypatch.setenv("PATH", f"{home}/conda/bin:{home}/current/bin:{home}/.local/bin:{os.environ['PATH']}")
    one_command(project, f"(from-conda; built; linked; {home}/own/script) > {{out}}")
    record = again(bundle := export(project)).record
    assert (record.replay_class, record.isolation) == ("equivalent", "isolated")
    project.write(home / "own/script", "#!/bin/sh\necho the reviewer's own", 0o755)
    assert again(bundle).record.replay_class == "cannot-run"


def test_the_pipeline_is_loaded_only_inside_the_sandbox(project, tmp_path):
    run(
        project,
        f"""
        import os
        os.system("touch {tmp_path}/loaded")

        @ev.step()
        def one() -> int:
            return 1

        @ev.pipeline
        def main():
            one()
        """,
    )
    (tmp_path / "loaded").unlink()
    assert again(export(project)).exit_code == 0 and not (tmp_path / "loaded").exists()


def test_steps_share_a_sandbox_but_find_nothing_of_each_other(project, tmp_path):
    project.tool("bwrap", f'echo >> {tmp_path}/sandboxes\nexec {shutil.which("bwrap")} "$@"')
    project.tool("mess", "true")
    run(
        project,
        """
        SEEN = []

        @ev.step()
        def count(n: int) -> int:
            SEEN.append(n)
            return len(SEEN)

        @ev.step()
        def litter(n: int) -> File:
            return ev.sh("mess {n} > {out}")

        @ev.pipeline
        def main():
            for n in range(12):
                with ev.label(str(n)):
                    count(n), n < 2 and litter(n)
        """,
    )
    project.tool(
        "mess",
        """
        cat /tmp/litter /dev/shm/litter $HOME/litter 2> /dev/null; grep -l 'slee[p]' /proc/*/comm
        echo left | tee /tmp/litter /dev/shm/litter $HOME/litter > /dev/null
        setsid sleep 600 > /dev/null 2>&1 & sleep 0.1
        """,
    )
    assert set(verdicts(again(export(project), jobs=1)).values()) == {"identical"}
    assert len((tmp_path / "sandboxes").read_text()) < 12


TRAPS = {
    "its folder": "cd ..; mv $OLDPWD aside; ln -s {victim} $OLDPWD",
    "a log": "ln -sf {victim}/probe.txt ../stderr.log; echo > probe.txt",
    "a pipe for a log": "rm ../stdout.log; mkfifo ../stdout.log; echo > probe.txt",
    "its output": "ln -s {victim}/probe.txt probe.txt",
    "a bound input's folder": "mv in aside; ln -s {victim} in; echo > probe.txt",
    "the next folder": "rmdir $HOME; ln -s {victim} $HOME; ln -s {victim} ../2; kill 0",
}


@pytest.mark.parametrize("trap", TRAPS)
def test_links_that_a_step_leaves_are_not_followed_outside(project, tmp_path, monkeypatch, trap):
    victim = project.write(tmp_path / "victim/probe.txt", "precious")
    project.tool("act", "echo > probe.txt")
    project.write("probe.txt", "input")
    run(
        project,
        """
        import os

        @ev.step(retries=1)
        def probe(file: File) -> File:
            os.system("act")
            return ev.sh("echo written >&2")

        @ev.pipeline
        def main():
            probe(File("probe.txt"))
        """,
    )
    project.tool("act", TRAPS[trap].format(victim=victim.parent))
    monkeypatch.setattr(staging, "LARGE_INPUT", 1)
    monkeypatch.setattr(staging, "_clone", lambda location, place: open(place, "x").close())
    report = again(export(project))
    assert [path.name for path in victim.parent.iterdir()] == ["probe.txt"]
    assert victim.read_text() == "precious" and not victim.is_symlink()
    assert report.record.nodes["probe"].message.startswith("the step failed")


def test_a_large_input_is_mounted_read_only(project, monkeypatch):
    project.tool("scribble", 'cat "$1"')
    project.write("big.txt", "large\n")
    run(
        project,
        """
        @ev.step()
        def probe(file: File) -> File:
            return ev.sh("scribble {file} > {out}")

        @ev.pipeline
        def main():
            probe(File("big.txt"))
        """,
    )
    project.tool("scribble", 'cat "$1"; chmod u+w "$1"; echo more >> "$1"; true')
    monkeypatch.setattr(staging, "LARGE_INPUT", 1)
    assert again(project, sandbox=True).record.replay_class == "equivalent-with-drift"


def test_the_deepest_rule_decides_what_is_hidden():
    view = View(frozenset({"/home", "/home/me/env/private"}), frozenset({"/home/me/env"}))
    paths = ["/usr", "/home/me", "/home/me/env/bin", "/home/me/env/private/x", "/home/me/envy"]
    assert [view.hides(path) for path in paths] == [False, True, False, True, True]
    assert view.scratch() == ["/home", "/home/me/env/private"]
