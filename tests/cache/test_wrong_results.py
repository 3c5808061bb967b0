"""Situations in which other pipeline runners serve a wrong result."""

import pytest

from tests.support import overwrite_quietly, wait_until


def one_step(project, body, options="", parameters="", arguments="", prelude="", returns="File"):
    project.pipeline(
        f"{prelude}\n@ev.step({options})\ndef work({parameters}) -> {returns}:\n    {body}\n"
        f"@ev.pipeline\ndef main():\n    return {{'out.txt': work({arguments})}}\n"
    )


def test_a_helper_module_edited_within_the_second_and_keeping_its_size(project):
    helper = project.write("helper.py", "FACTOR = 2\n")
    one_step(project, "return 21 * helper.FACTOR", prelude="import helper", returns="int")
    project.run()
    overwrite_quietly(helper, b"FACTOR = 3\n")
    explanation = project.cli("why-cache-missed", "work").stdout
    assert "module helper.py" in explanation
    assert "-FACTOR = 2" in explanation
    assert "+FACTOR = 3" in explanation
    assert project.ran() == {"work"}
    assert project.read("results/out.txt") == "63\n"


@pytest.mark.parametrize("swapped", ["produce", "consume"])
def test_a_program_replaced_by_one_with_the_same_version(project, swapped):
    version = '[ "$1" = --version ] && { echo "tool 1.0"; exit; }\n'
    project.tool("produce", version + "echo data")
    project.tool("consume", version + "cat")
    one_step(project, "return ev.sh('produce | consume > {out}')", "tool='produce'")
    project.run()
    project.tool(swapped, version + "cat > /dev/null; echo other")
    assert list(project.why("work")) == [f"tool {swapped}"]
    assert project.ran() == {"work"}
    assert project.read("results/out.txt") == "other\n"


@pytest.mark.parametrize(
    "body",
    [
        "return ev.sh('{name} > {out}')",
        "return ev.sh(name + ' > {out}')",
        "import subprocess; subprocess.run([name], stdout=open('o', 'w')); return File('o')",
        "import os; os.system(name + ' > o'); return File('o')",
    ],
)
def test_a_program_whose_name_is_only_known_as_the_step_runs(project, body):
    project.tool("speak", "echo one")
    one_step(project, body, parameters="name: str", arguments="'speak'")
    project.run()
    assert project.ran() == set()
    project.tool("speak", "echo two")
    assert list(project.why("work")) == ["tool speak"]
    assert project.ran() == {"work"}
    assert project.read("results/out.txt") == "two\n"
    assert project.ran() == set()


@pytest.mark.parametrize(
    "body",
    [
        "return ev.sh('cat PLACE/db.txt > {out}')",
        "return ev.sh('cat PLACE/* > {out}')",
        """return ev.sh("sh -c 'cat $0.txt' PLACE/db > {out}")""",
        "return ev.sh('find PLACE -type f -exec cat {} + > {out}')",
        "open('o', 'w').write(open('PLACE' + '/db.txt').read()); return File('o')",
    ],
)
def test_a_file_read_by_its_absolute_path(project, body):
    outside = project.write("../elsewhere/db.txt", "one\n").resolve()
    one_step(project, body.replace("PLACE", str(outside.parent)))
    project.run()
    assert project.ran() == set()
    overwrite_quietly(outside, b"two\n")
    assert project.ran() == {"work"}
    assert project.read("results/out.txt") == "two\n"


def test_a_system_file_counts_when_the_step_names_it(project):
    one_step(project, "return ev.sh('ls /usr/lib > /dev/null; /usr/bin/env cat /etc/hosts > {out}')")
    project.run()
    names = [file["name"] for file in project.record("nodes/work/trace.json")["observed"]["files"]]
    assert "/etc/hosts" in names
    assert not [name for name in names if name.startswith("/usr")]


def test_a_package_that_is_only_imported_as_the_step_runs(project):
    library = project.write("../site/late.py", "ANSWER = 1\n")
    project.env["PYTHONPATH"] = str(library.parent.resolve())
    one_step(project, "return __import__(name).ANSWER", "", "name: str", "'late'", returns="int")
    project.run()
    assert project.ran() == set()
    library.write_text("ANSWER = 22\n")
    assert project.ran() == {"work"}
    assert project.read("results/out.txt") == "22\n"


def test_a_file_that_the_pipeline_module_reads_on_import(project):
    project.write("config.json", '{"cutoff": 1}')
    prelude = "import json\nCONFIG = json.load(open('config.json'))"
    one_step(project, "return CONFIG['cutoff']", prelude=prelude, returns="int")
    project.run()
    project.write("config.json", '{"cutoff": 2}')
    assert "data pipeline.py:CONFIG" in project.why("work")
    project.run()
    assert project.read("results/out.txt") == "2\n"


def test_a_folder_that_the_pipeline_module_lists_on_import(project):
    project.write("data/a.txt", "")
    one_step(project, "return NAMES", prelude="import os\nNAMES = sorted(os.listdir('data'))", returns="list")
    project.run()
    project.write("data/b.txt", "")
    project.run()
    assert project.read("results/out.txt") == '["a.txt", "b.txt"]\n'


def test_module_data_that_the_pipeline_function_sets_is_refused_not_ignored(project):
    project.pipeline("""
        CUTOFF = 1

        @ev.step()
        def work() -> int:
            return CUTOFF

        @ev.pipeline
        def main(cutoff: int = 2):
            global CUTOFF
            CUTOFF = cutoff
            return {"out.txt": work()}
    """)
    assert "pass the value to the step as a parameter" in project.cli("run", code=1).stderr


def test_an_input_changed_in_place_with_its_size_and_time_restored(pair):
    pair.run()
    overwrite_quietly(pair.root / "data.txt", b"xyz\n")
    assert list(pair.why("first")) == ["input data.txt"]
    assert pair.ran() == {"first", "second"}
    assert pair.read("results/out.txt") == "XYZ\nXYZ\n"


def test_a_stored_payload_changed_with_its_size_time_and_permissions_restored(pair):
    overwrite_quietly(pair.payload("second"), b"ABC\nABD\n")
    (pair.root / "results/out.txt").unlink()
    report = pair.run()
    assert report["nodes"]["first"]["status"] == "reused"
    assert "check 5" in report["nodes"]["second"]["reason"]
    assert "corrupt" in report["nodes"]["second"]["reason"]
    assert pair.read("results/out.txt") == "ABC\nABC\n"


def test_a_producer_killed_halfway_through_a_pipe(project):
    one_step(project, """return ev.sh("sh -c 'echo half; kill -9 $$' | cat > {out}")""")
    assert project.statuses(code=1) == {"work": "failed"}
    assert not list(project.store.glob("cache/*/*"))
    assert not (project.root / "results").exists()


def test_a_command_that_writes_no_output(project):
    one_step(project, "return ev.sh('echo x > wrong.txt')")
    assert (
        "did not write its output work.txt (its folder holds wrong.txt)" in project.cli("run", code=1).stderr
    )


def test_an_output_that_a_background_process_is_still_writing(project):
    one_step(project, "return ev.sh('echo a | tee >(sleep 0.3; cat > {out}) > /dev/null')")
    project.run()
    assert project.read("results/out.txt") == "a\n"


def test_variables_are_absent_unless_declared_and_then_in_the_key(project):
    project.env |= {"HIDDEN": "seen", "MODE": "fast"}
    one_step(project, "return ev.sh('echo ${HIDDEN:-absent} $MODE > {out}')", "env='MODE'")
    project.run()
    assert project.read("results/out.txt") == "absent fast\n"
    project.env["HIDDEN"] = "changed"
    assert project.ran() == set()
    project.env["MODE"] = "slow"
    assert project.why("work") == {"variable MODE": ("'fast'", "'slow'")}


def test_the_users_dotfiles_cannot_reach_a_step(project):
    project.env["HOME"] = str(project.write("../home/.toolrc", "loud").parent.resolve())
    one_step(project, "return ev.sh('ls -A ~ > {out}')")
    project.run()
    assert project.read("results/out.txt") == ""


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_python_step_never_sees_what_another_did_to_module_state(project, jobs):
    project.pipeline("""
        ITEMS = [1]

        @ev.step()
        def spoil(after: list) -> list:
            ITEMS.append(2)
            return ITEMS

        @ev.pipeline
        def main():
            result = []
            for name in "abc":
                with ev.label(name):
                    result = spoil(result)
            return {"out.json": result}
    """)
    project.run("-j", jobs)
    assert project.read("results/out.json") == "[1, 2]\n"


@pytest.mark.parametrize(
    ("prelude", "draw", "distinct"),
    [
        ("", "np.random.random()", 8),
        ("", "random.random()", 8),
        ("GENERATOR = np.random.default_rng()", "GENERATOR.random()", 8),
        ("np.random.seed(0)", "np.random.random()", 1),
        ("random.seed(0)", "random.random()", 1),
    ],
)
def test_steps_share_a_seed_only_if_the_module_sets_one(project, prelude, draw, distinct):
    project.pipeline(f"""
        import random
        import numpy as np
        import numpy.random
        {prelude}

        @ev.step()
        def draw(n: int) -> float:
            return {draw}

        @ev.pipeline
        def main():
            return {{"draws": ev.map(draw, over=range(8), as_="n")}}
    """)
    project.run()
    assert len({path.read_text() for path in (project.root / "results/draws").iterdir()}) == distinct


def test_a_step_that_appends_to_its_inputs(pair):
    pair.edit("pipeline.py", "cat {text} {text} > {out}", "cat {text} {text} > {out}; echo x >> {text}")
    pair.edit("pipeline.py", "< {text} > {out}", "< {text} > {out}; echo x >> {text}")
    pair.run()
    assert pair.read("data.txt") == "abc\n"
    assert pair.payload("first").read_text() == "abc\nabc\n"
    assert pair.json("verify")["ok"]


@pytest.mark.needs("samtools")
def test_samtools_faidx_over_a_staged_index(project):
    project.write("ref.fa", ">a\nACGT\n")
    project.write("ref.fa.fai", "stale\n")
    body = "return ev.sh('samtools faidx {ref}; cat {ref}.fai > {out}')"
    one_step(project, body, "", "ref: Reference", "Reference('ref.fa', companions=['.fai'])")
    project.run()
    assert project.read("results/out.txt").startswith("a\t4")
    assert project.read("ref.fa.fai") == "stale\n"
    assert project.json("verify")["ok"]


@pytest.mark.parametrize("link", ["ln", "ln -s"])
def test_an_output_that_is_a_link_to_an_input(pair, link):
    pair.edit("pipeline.py", "tr a-z A-Z < {text} > {out}", link + " {text} {out}")
    pair.run()
    assert pair.read("results/out.txt") == "abc\nabc\n"
    assert pair.payload("second").stat().st_nlink == 1


def test_files_that_differ_only_in_line_ends(pair):
    pair.write("data.txt", b"abc\r\n")
    assert pair.ran() == {"first", "second"}


def test_a_thread_count_is_in_the_key_but_the_core_count_is_not(project):
    one_step(project, "return ev.sh('echo {threads} $OMP_NUM_THREADS > {out}')", "threads=3")
    project.run("-j", 1)
    assert project.read("results/out.txt") == "3 3\n"
    assert project.ran("-j", 8) == set()
    project.edit("pipeline.py", "threads=3", "threads=4")
    assert project.why("work") == {"threads": ("3", "4")}


def test_a_source_edited_while_its_step_runs(project, tmp_path):
    project.write("data.txt", "old\n")
    command = (
        f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done; cat {{text}} > {{out}}"
    )
    one_step(project, f"return ev.sh('{command}')", "", "text: File", "File('data.txt')")
    running = project.start("run")
    wait_until((tmp_path / "began").exists)
    project.write("data.txt", "new\n")
    (tmp_path / "go").touch()
    running.communicate()
    assert project.read("results/out.txt") == "old\n"
    project.run()
    assert project.read("results/out.txt") == "new\n"


def test_an_undeclared_project_file_fails_loudly_with_a_hint(project):
    project.write("lookup.csv", "a\n")
    body = "return open(__file__.replace('pipeline.py', 'lookup.csv')).read()"
    one_step(project, body, returns="str")
    assert 'files=["lookup.csv"]' in project.cli("run", code=1).stderr


def test_a_project_may_have_modules_named_like_this_products(project):
    project.write("verify.py", "MINE = 'theirs'\n")
    one_step(project, "return verify.MINE", prelude="import verify", returns="str")
    project.run()
    assert project.read("results/out.txt") == '"theirs"\n'


@pytest.mark.parametrize(
    ("name", "script", "command"),
    [
        ("s.py", "import subprocess; subprocess.run(['speak', '-x'])", "python s.py"),
        ("s.py", "import os; os.system(f'true | speak {1}')", "python s.py"),
        ("s.sh", 'for tool in speak true; do "$tool"; done', "bash s.sh"),
        pytest.param("s.R", 'system(paste("speak", 1))', "Rscript s.R", marks=pytest.mark.needs("Rscript")),
    ],
)
def test_a_program_that_a_staged_script_starts(project, name, script, command):
    project.tool("speak", "echo one")
    project.write(name, script)
    one_step(project, f"return ev.sh('{command} > {{out}}')", f"files=['{name}']")
    project.run()
    project.tool("speak", "echo two")
    assert list(project.why("work")) == ["tool speak"]


def test_what_the_workers_of_a_pool_start_and_read(project):
    project.tool("speak", "echo one")
    table = project.write("../elsewhere/table.txt", "a")
    prelude = (
        "import multiprocessing, subprocess\n"
        "def task(path): return subprocess.check_output(['speak'], text=True) + open('/' + path).read()"
    )
    body = "return multiprocessing.get_context('fork').Pool(1).map(task, [path])"
    one_step(project, body, "", "path: str", repr(str(table.resolve())[1:]), prelude, "list")
    project.run()
    assert project.ran() == set()
    project.tool("speak", "echo two")
    assert project.ran() == {"work"}
    table.write_text("b")
    assert project.ran() == {"work"}


def test_a_file_read_through_a_variable_from_a_folder_that_the_step_also_writes(project):
    table = project.write("../elsewhere/table.txt", "a")
    project.env["DATA"] = str(table.parent)
    one_step(project, """return ev.sh('date >> $DATA/log; cat "$DATA/table.txt" > {out}')""", "env=['DATA']")
    project.run()
    assert project.ran() == set()
    table.write_text("b")
    assert project.ran() == {"work"}


SHRINKING = """
    @ev.step()
    def names(count: int) -> list:
        return list("abc"[:count])
    @ev.step()
    def many(count: int) -> bool:
        return count > 1
    @ev.step()
    def each(name: str) -> File:
        return ev.sh("echo {name} > {out}")
    @ev.step()
    def indexed(count: int) -> File:
        return ev.sh("echo {count} > {out}; [ {count} = 1 ] || echo index > {out}.idx")
    @ev.pipeline
    def main(count: int = 3):
        return {
            "each": ev.map(each, over=names(count), as_="name"),
            "maybe": ev.branch(many(count), indexed(count), None),
            "x.bam": indexed(count),
            f"named{count}": indexed(count),
        }
    """


def test_results_that_only_an_earlier_run_gave(project):
    project.pipeline(SHRINKING)
    project.run()
    project.write("results/each/each.c.txt", "edited")
    project.run("--set", "count=1", "--until", "names")
    assert (project.root / "results/maybe").exists()
    done = project.cli("run", "--set", "count=1")
    files = {path.name for path in (project.root / "results").rglob("*") if path.is_file()}
    assert files == {"each.a.txt", "each.c.txt", "x.bam", "named1", "named3", "named3.idx"}
    assert "not results of this run: results/each/each.c.txt, results/named3 and" in done.stderr


def test_a_method_of_a_kind_that_the_step_does_not_name(project):
    project.write("model.txt", "")
    prelude = "class Plain(File):\n    extension = '.a'\nclass Model(File):\n    def size(self): return 10"
    one_step(project, "return model.size()", "", "model: File", "Model('model.txt')", prelude, "int")
    project.run()
    project.edit("pipeline.py", "'.a'", "'.b'")
    assert project.ran() == set()
    project.edit("pipeline.py", "return 10", "return 20")
    assert project.ran() == {"work"}


@pytest.mark.parametrize("folder", ["Path(__file__).parent.parent", "Path(__file__).parent / '..'", "'..'"])
def test_a_file_above_the_project_that_is_read_on_import(project, folder):
    project.write("../settings.txt", "1")
    project.pipeline(
        f"""
        from pathlib import Path
        SETTINGS = Path({folder}, "settings.txt").read_text()
        @ev.step()
        def show() -> str:
            return SETTINGS
        @ev.pipeline
        def main():
            return show()
        """
    )
    assert "hint: ../settings.txt lies above" in project.cli("run", code=1).stderr
