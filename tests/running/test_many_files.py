"""Work on many small files is shared among threads, with the same outcome."""

import pytest

from evidence.store.spreading import for_each

MANY = 600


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
