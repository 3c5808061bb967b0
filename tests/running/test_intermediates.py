"""`keep=False`"""

import pytest

PIPELINE = """
    @ev.step(keep=False)
    def make(text: File) -> File:
        return ev.sh("cat {text} {text} > {out}")

    @ev.step(keep=False)
    def refine(text: File) -> File:
        return ev.sh("tr a-z A-Z < {text} > {out}")

    @ev.step()
    def use(text: File, word: str) -> File:
        return ev.sh("cat {text} > {out}; echo {word} >> {out}")

    @ev.pipeline
    def main(word: str = "x"):
        refined = refine(make(File("data.txt")))
        with ev.label("fixed"):
            fixed = use(refined, "fixed")
        with ev.label("varied"):
            return {"fixed": fixed, "varied": use(refined, word)}
"""


@pytest.fixture
def lean(project):
    project.write("data.txt", "abc\n")
    project.pipeline(PIPELINE)
    return project


def test_dropped_outputs_are_not_lost_and_are_made_again_only_when_needed(lean):
    lean.run()
    assert not lean.payload("make").exists()
    assert lean.record("manifest.json")["nodes"]["refine"]["dropped"]
    assert lean.json("verify")["ok"]
    assert lean.json("cache", "verify")["dropped"] == 2
    assert lean.run()["current"]

    foreseen = lean.run("--dry-run", "--set", "word=y")["nodes"]
    assert {name for name, node in foreseen.items() if node["decision"] == "miss"} >= {"make", "use.varied"}
    assert lean.why("refine", "--set", "word=y") == {"outputs": ("dropped", "needed")}
    assert lean.ran("--set", "word=y") == {"make", "refine", "use.varied"}
    assert lean.read("results/varied") == "ABC\nABC\ny\n"
    assert lean.json("verify")["ok"]


def test_an_output_that_comes_out_differently_reruns_those_that_were_matched_to_the_old(lean):
    lean.edit("pipeline.py", "cat {text} {text}", "echo $RANDOM$RANDOM$RANDOM")
    lean.run()
    assert lean.ran("--set", "word=y") == {"make", "refine", "use.fixed", "use.varied"}
    assert lean.read("results/fixed").split()[0] == lean.read("results/varied").split()[0]
    assert lean.json("verify")["ok"]
    assert lean.run("--set", "word=y")["current"]


def test_what_is_asked_for_is_kept(lean):
    lean.run()
    assert lean.ran("--until", "make") == {"make"}
    assert lean.payload("make").exists()
    lean.edit("pipeline.py", '"fixed": fixed,', '"fixed": fixed, "refined": refined,')
    assert lean.ran() == {"refine"}
    assert lean.read("results/refined") == "ABC\nABC\n"


def test_few_are_on_the_disk_at_once_even_behind_a_slow_shared_step(project):
    project.pipeline("""
        @ev.step()
        def zzz_index() -> File:
            return ev.sh("sleep 1; touch {out}")

        @ev.step(keep=False)
        def bulky(n: int) -> File:
            return ev.sh("echo {n} > {out}")

        @ev.step()
        def reduce(bulk: File, index: File) -> int:
            return ev.sh("ls ../../held | wc -l > {out}")

        @ev.pipeline
        def main():
            index, counts = zzz_index(), {}
            for n in range(40):
                with ev.label(n):
                    counts[str(n)] = reduce(bulky(n), index)
            return counts
    """)
    project.run("-j", 2)
    assert 1 <= max(int(path.read_text()) for path in (project.root / "results").iterdir()) <= 5
