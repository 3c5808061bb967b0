"""What goes into a step, what comes out, and how results reach the project."""

import os

import pytest

import evidence as ev
from evidence.execution import launching, logs, staging
from evidence.running import snapshots


def test_python_steps_take_and_give_kinds_values_and_several_outputs(project):
    project.write("a.csv", "1\n")
    project.pipeline("""
        import dataclasses, enum
        from typing import NamedTuple

        class Model(File):
            extension = ".model"

            def load(self):
                return self.path.read_text()

        class Fit(NamedTuple):
            model: Model
            same: Table
            score: float

        class Mode(enum.Enum):
            FAST = "fast"

        @dataclasses.dataclass
        class Settings:
            depth: int

        @ev.step()
        def fit(table: Table, mode: Mode, settings: Settings) -> Fit:
            open("m", "w").write(f"{mode.name} {settings.depth}")
            return Fit(Model("m"), table, float("nan"))

        @ev.step()
        def report(fit: Fit, extras: dict[str, list[File]], big: int, pair: tuple) -> list:
            return [fit.model.load(), repr(fit.score), str(extras["x"][0]), big, repr(pair)]

        @ev.pipeline
        def main():
            fitted = fit(Table("a.csv"), Mode.FAST, Settings(3))
            return {"report.json": report(fitted, {"x": [fitted.same]}, 10**30, (1, 1.0, "1", True))}
    """)
    project.run()
    expected = f'["FAST 3", "nan", "in/a.csv", {10**30}, "(1, 1.0, \'1\', True)"]\n'
    assert project.read("results/report.json") == expected
    assert project.json("verify")["ok"]


def test_folders_keep_empty_folders_and_executable_bits(project):
    project.write("kit/run.sh", "#!/bin/sh\necho hi\n", mode=0o755)
    project.write("kit/Screenshot at 9.41\u202fAM.png", "")
    (project.root / "kit/empty").mkdir()
    project.pipeline("""
        @ev.step()
        def copy(kit: Directory) -> Directory:
            return ev.sh("cp -r {kit} {out}; {out}/run.sh > {out}/said")

        @ev.pipeline
        def main():
            with ev.label("again"):
                return {"kit": copy(first())}

        def first():
            with ev.label("first"):
                return copy(Directory("kit"))
    """)
    project.run()
    assert (project.root / "results/kit/empty").is_dir()
    assert os.access(project.root / "results/kit/run.sh", os.X_OK)
    assert project.read("results/kit/said") == "hi\n"


def test_pairs_companions_and_inputs_of_the_same_name(project):
    for name in ("R1/x.fq", "R2/x.fq", "ref.fa", "ref.dict", "2"):
        project.write(name, name + "\n")
    project.pipeline("""
        @ev.step(out=".fq")
        def trim(reads: Reads, ref: Reference, odd: File) -> Reads:
            return ev.sh("cat {reads} in/ref.dict {odd} > {out.r1}; echo b > {out.r2}; echo i > {out.r2}.idx")

        @ev.pipeline
        def main():
            ref = Reference("ref.fa", companions=[".dict"])
            return {"trimmed.fq": trim(Reads("R1/x.fq", "R2/x.fq"), ref, File("2"))}
    """)
    project.run()
    assert project.read("results/trimmed_R1.fq") == "R1/x.fq\nR2/x.fq\nref.dict\n2\n"
    assert project.read("results/trimmed_R2.fq.idx") == "i\n"


def test_settings_that_a_pipeline_reads_are_kept_as_code_but_data_and_hidden_files_are_not(project):
    for name, size in {"config.txt": 1, "data.txt": 1, "huge.txt": 2 << 20, ".env": 1}.items():
        project.write(name, "x" * size)
    project.pipeline("""
        @ev.pipeline
        def main():
            for name in ("config.txt", "data.txt", "huge.txt", ".env"):
                open(name).close()
            return File("data.txt")
    """)
    project.run()
    roles = {entry["path"]: entry["role"] for entry in project.record("sources/index.json")["files"]}
    assert roles == {"config.txt": "code", "pipeline.py": "code", "data.txt": "file"}
    assert project.read("results/data.txt") == "x"


def test_a_hostile_label_stays_text(project):
    project.pipeline("""
        @ev.step()
        def say(sample: str) -> File:
            return ev.sh("echo {sample} '{label}' > {out}")

        @ev.pipeline
        def main():
            with ev.label("a b; $(x) '/../%:"):
                return {"out": say("a b; $(x)")}
    """)
    project.run()
    assert project.read("results/out") == "a b; $(x) a b; $(x) '/../%:\n"
    assert project.json("verify")["ok"]


def test_scripts_are_staged_at_their_project_paths(project):
    project.write("scripts/hello.sh", ". scripts/word.sh; echo $WORD")
    project.write("scripts/word.sh", "WORD=hi")
    project.pipeline("""
        @ev.step(files=["scripts"])
        def greet() -> File:
            return ev.sh("sh scripts/hello.sh > {out}")

        @ev.pipeline
        def main():
            return greet()
    """)
    project.run()
    project.write("scripts/word.sh", "WORD=ho")
    assert list(project.why("greet")) == ["input scripts/word.sh"]
    project.run()
    assert project.read("results/greet.txt") == "ho\n"


@pytest.mark.parametrize(
    ("returns", "body", "message"),
    [
        ("File", "ev.sh('ln -s /etc/passwd {out}')", "link that leads out"),
        ("Directory", "ev.sh('mkdir {out}; ln -s /etc {out}/etc')", "link that leads out"),
        ("Directory", "ev.sh('mkdir {out}; ln -s .. {out}/up')", "cannot be stored"),
        ("File", "ev.sh('mkfifo {out}')", "not a regular file"),
        ("File", "ev.sh('mkdir {out}')", "is a folder"),
        ("int", "ev.sh('echo many > {out}')", "does not hold JSON"),
        ("File", "File('/etc/passwd')", "not inside its folder"),
        ("Table", "Figure('x')", "its annotation says Table"),
        ("File", "None", "its annotation says File"),
        ("dict", "{1: 2}", "use str keys"),
        ("dict", "object()", "which is not JSON"),
        ("int", "exit(0)", "SystemExit"),
        ("int", "__import__('os')._exit(0)", "ended without returning"),
        ("int", "1 // 0", 'File "pipeline.py", line 6, in work'),
    ],
)
def test_what_cannot_be_an_output_fails_the_step(project, returns, body, message):
    project.pipeline(f"""
        @ev.step()
        def work() -> {returns}:
            return {body}

        @ev.pipeline
        def main():
            return work()
    """)
    (failure,) = ev.run(project.root).failures
    assert message in failure.message + failure.log


RESULT = """
    @ev.step()
    def make(word: str) -> Directory:
        return ev.sh("mkdir {out}; echo {word} > {out}/a.txt; touch {out}/{word}")

    @ev.pipeline
    def main(word: str = "one"):
        return {"folder": make(word)}
"""


def test_results_are_replaced_but_what_the_user_made_is_kept(project):
    project.pipeline(RESULT)
    project.write("results/folder", "mine")
    project.run()
    project.write("results/folder/notes", "my notes")
    assert project.run("--set", "word=two")["notices"] == [
        "parameters differ from the last run's: word: 'one' → 'two'"
    ]
    assert sorted(os.listdir(project.root / "results/folder")) == ["a.txt", "notes", "two"]

    project.write("results/folder/a.txt", "edited")
    assert (
        "results/folder/a.txt was not as a run had left it" in project.cli("run", "--set", "word=two").stderr
    )
    assert project.read("results/folder/a.txt") == "two\n"
    kept = {path.read_text() for path in (project.root / "results").rglob("*.edited-*")}
    assert kept == {"mine", "edited"}


@pytest.fixture
def large(project, monkeypatch):
    """A project whose input counts as large."""
    monkeypatch.setattr(staging, "LARGE_INPUT", 1 << 15)
    monkeypatch.setattr(snapshots, "LARGEST_SNAPSHOT", 1 << 15)
    project.write("big", "x" * (1 << 16))
    project.pipeline("""
        @ev.step()
        def spoil(big: File) -> File:
            return ev.sh("echo y >> {big} || true; ln -s {big} {out}")

        @ev.pipeline
        def main():
            first = spoil(File("big"))
            with ev.label("again"):
                return {"out": spoil(first)}
    """)
    return project


@pytest.mark.needs("bwrap")
def test_a_large_input_is_neither_copied_nor_harmed(large):
    assert ev.run(large.root).status == "succeeded"
    assert large.read("big") == large.read("results/out") == "x" * (1 << 16)
    assert large.json("verify")["ok"]


def test_without_bubblewrap_a_large_input_is_copied_or_else_checked_afterwards(large, monkeypatch):
    large.tool("bwrap", "exit 1")
    monkeypatch.setenv("PATH", large.env["PATH"])
    monkeypatch.setattr(launching, "_bubblewrap_works", launching._bubblewrap_works.__wrapped__)  # uncached
    assert ev.run(large.root).status == "succeeded"
    assert large.read("big") == "x" * (1 << 16)
    report = ev.run(large.root, ev.RunOptions(use_cache=False, link_inputs=True))
    assert "the source big changed" in report.failures[0].message


def test_a_long_log_keeps_its_start_and_its_end(project, monkeypatch):
    monkeypatch.setattr(logs, "LARGEST_LOG", 1 << 16)
    project.pipeline("""
        @ev.step()
        def chatter() -> None:
            return ev.sh("seq 100000")

        @ev.pipeline
        def main():
            chatter()
    """)
    ev.run(project.root)
    log = project.json("show", "--node", "chatter")["logs"]["stdout.log"]
    assert log.startswith("1\n2\n")
    assert log.endswith("\n100000\n")
    assert "of this log left out" in log


def test_a_step_is_not_held_to_the_commands_of_other_steps_that_it_covers(project):
    project.write(
        "common.py",
        """
        import evidence as ev
        from evidence.kinds import File
        FACTOR = 2
        @ev.step()
        def say(word: str) -> File:
            return ev.sh("echo {word} > {out}")
        """,
    )
    project.pipeline(
        """
        import common
        @ev.step()
        def double() -> int:
            return common.FACTOR
        @ev.pipeline
        def main():
            return [common.say("a"), double()]
        """
    )
    assert project.ran() == {"say", "double"}
