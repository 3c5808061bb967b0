"""Work on many small files is shared among threads or processes, with the same outcome."""

import os
import signal
import time
from hashlib import sha256
from pathlib import Path

import pytest

from evidence.execution import both_ends, removal
from evidence.execution.workspace import Workspace
from evidence.store.spreading import for_each
from tests.support import wait_until

MANY = both_ends.FEWEST_WORTH_A_PROCESS + 100


def test_each_item_is_done_once():
    done = []
    for_each(done.append, range(50_000))
    assert sorted(done) == list(range(50_000))


@pytest.mark.parametrize("bad", [0, 40_000])
def test_an_error_on_any_thread_is_raised_and_ends_the_work(bad):
    done = []
    with pytest.raises(ZeroDivisionError):
        for_each(lambda n: done.append(1 / (n - bad)), range(5_000_000))
    assert len(done) < 4_000_000


def make_files(folder, names, in_fork=lambda name: None):
    """Each file holds its name and its maker's id. This process begins only once the fork has."""
    parent = os.getpid()

    def make(name):
        if name == names[0]:
            wait_until((folder / names[-1]).exists)
        with open(folder / name, "x") as file:
            if os.getpid() != parent:
                in_fork(name)
            file.write(f"{name} {os.getpid()}")

    def make_anew(name):
        (folder / name).unlink(missing_ok=True)
        make(name)

    both_ends.make_each(names, make, make_anew)
    return dict(path.read_text().split() for path in folder.iterdir())


@pytest.fixture
def names(monkeypatch):
    monkeypatch.setattr(both_ends, "cores", lambda: 2)
    return list(map(str, range(MANY)))


@pytest.mark.parametrize(
    "mishap",
    [lambda: None, lambda: 1 / 0, lambda: time.sleep(600), lambda: os.kill(os.getpid(), signal.SIGKILL)],
    ids=["none", "error", "stuck", "killed"],
)
def test_each_file_is_made_whole_whatever_befalls_the_fork(tmp_path, names, mishap):
    makers = make_files(tmp_path, names, lambda name: name == names[-1] and mishap())
    assert sorted(makers, key=int) == names
    assert makers[names[0]] == str(os.getpid())


@pytest.mark.parametrize("position", [1, MANY // 2, MANY - 2])
def test_a_file_that_was_there_before_is_an_error_and_is_kept(tmp_path, names, position):
    (tmp_path / names[position]).write_text("not ours")
    with pytest.raises(FileExistsError):
        make_files(tmp_path, names)
    assert (tmp_path / names[position]).read_text() == "not ours"


def test_a_corrupt_input_among_many_fails_the_step(project):
    for n in range(MANY):
        project.write(f"data/{n:04}.txt", f"{n}\n")
    project.pipeline("""
        @ev.step()
        def spoil(stored: str) -> File:
            return ev.sh("f=$(echo ../../../../objects/*/{stored}); chmod u+w $f; echo x > $f; echo > {out}")

        @ev.step()
        def gather(folder: Directory, after: File) -> File:
            return ev.sh("cat {folder}/* > {out}")

        @ev.pipeline
        def main(stored: str):
            return gather(Directory("data"), spoil(stored))
    """)
    last = sha256(f"{MANY - 1}\n".encode()).hexdigest()
    failed = project.cli("run", "--set", f"stored={last}", code=1)
    assert f"data/{MANY - 1}.txt changed while the run was going" in failed.stderr


def test_what_the_last_step_left_is_gone_before_the_run_needs_its_room(project):
    project.pipeline("""
        @ev.step()
        def litter() -> File:
            return ev.sh("seq 3000 | xargs touch; echo > {out}")

        @ev.pipeline
        def main():
            litter()
    """)
    project.patch(
        "from glob import glob; from evidence.running.node_links import NodeLinks; real = NodeLinks.finish\n"
        "NodeLinks.finish = lambda *given: print('left', glob('.evidence/tmp/*/*/home')) or real(*given)"
    )
    assert "left []" in project.cli("run").stdout


def test_a_run_is_written_although_what_the_last_step_left_took_its_room(project):
    project.pipeline("""
        @ev.step()
        def litter() -> File:
            return ev.sh("echo > {out}")

        @ev.pipeline
        def main():
            litter()
    """)
    project.patch(
        "import errno; from glob import glob; from evidence.store import runs; real = runs.write_new\n"
        "def write_new(path, data):\n"
        "    real(path, data[:10] if (is_full := glob('.evidence/tmp/*/*/home')) else data)\n"
        "    if is_full:\n"
        "        print('no room')\n"
        "        raise OSError(errno.ENOSPC, 'No space left on device')\n"
        "runs.write_new = write_new"
    )
    assert "no room" in project.cli("run").stdout
    assert project.json("verify")["ok"]


@pytest.mark.parametrize("program", ["/bin/rm", "/no/such/program", "/bin/false"])
def test_a_crowded_folder_goes_and_nothing_that_it_links_to(tmp_path, names, monkeypatch, program):
    monkeypatch.setattr(removal, "_RM", program)
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "data").write_text("kept")
    workspace = Workspace(str(tmp_path))
    folder = Path(workspace.new_folder(names))
    for name in names:
        (folder / name).touch()
    (folder / "link").symlink_to(theirs)
    (folder / "locked/inner").mkdir(parents=True)
    (folder / "locked").chmod(0o500)
    Path(workspace.home, "left").touch()
    workspace.clear()
    following = Path(workspace.new_folder([]))
    assert sorted(Path(workspace.root).rglob("*")) == [following, Path(workspace.home)]

    crowded = Path(workspace.new_folder(names))
    crowded.rmdir()
    crowded.symlink_to(theirs)
    workspace.clear()
    workspace.close()
    assert list(tmp_path.iterdir()) == [theirs]
    assert (theirs / "data").read_text() == "kept"


def test_a_step_gets_every_file_of_a_large_folder_and_leaves_none_for_the_next(project):
    for n in range(MANY):
        project.write(f"data/{n % 3}/{n:03}.txt", f"{n}\n")
    project.pipeline("""
        @ev.step()
        def gather(folder: Directory) -> File:
            return ev.sh("cat {folder}/*/* | sort -n > {out}; cp {folder}/*/* in")

        @ev.step()
        def look(text: File) -> File:
            return ev.sh("ls in > {out}")

        @ev.pipeline
        def main():
            gathered = gather(Directory("data"))
            return {"all": gathered, "seen": look(gathered)}
    """)
    project.run("-j1")
    assert project.read("results/all").split() == list(map(str, range(MANY)))
    assert project.read("results/seen") == "gather.txt\n"
    assert project.json("verify")["ok"]
