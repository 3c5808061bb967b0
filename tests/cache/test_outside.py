"""What a step finds outside its folder, and does not spell out or does not find."""

import pytest

from evidence.execution.observed import own_names
from tests.support import BIN

needs_r = pytest.mark.needs("Rscript")
TO_PROJECT = "../../../../.."


@pytest.fixture
def place(project):
    return project.write("../elsewhere/db.txt", "one\n").resolve().parent


def step(project, place, body, script=None):
    """PLACE is spelled out. PARTS is the same folder, in a way that no reading of the text would show."""

    def filled(text):
        parts = str(place).replace("/", "|")
        return text.replace("PLACE", str(place)).replace("PARTS", parts).replace("UP", TO_PROJECT)

    if script:
        project.write(script[0], filled(script[1]) + "\n")
    body = body if "return" in body else f"return ev.sh({body + ' > {out}'!r})"
    project.pipeline(
        f"import glob, os, subprocess\n@ev.step(files={[script[0]] if script else []})\n"
        f"def work() -> File:\n    {filled(body)}\n"
        "@ev.pipeline\ndef main():\n    return {'out.txt': work()}\n"
    )
    project.run()
    assert project.ran() == set()


def python(code):
    return "python s.py", ("s.py", f"import glob, os, subprocess\nat = 'PARTS'.replace('|', os.sep)\n{code}")


def r(code):
    return pytest.param("Rscript s.R", ("s.R", f"at <- chartr('|', '/', 'PARTS')\n{code}"), marks=needs_r)


def observed(project):
    return project.record("nodes/work/trace.json").get("observed")


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ("cat PLACE/$(echo db).txt", None),
        ("name=$(echo db); cat PLACE/$name.txt", None),
        ("bash s.sh", ("s.sh", "cat PLACE/db.txt")),
        ("sh s.sh db", ("s.sh", 'top=PLACE\ncat "$top/$1.txt"')),
        pytest.param("make -s", ("Makefile", "all: PLACE/db.txt\n\tcat $<"), marks=pytest.mark.needs("make")),
        python("print(open(at + os.sep + 'db.txt').read())"),
        python(
            "class Last:\n    def __del__(self, open=open, db=at + '/db.txt'): print(open(db).read())\n"
            "last = Last()"
        ),
        python("subprocess.run(['cat', at + os.sep + 'db.txt'])"),
        (
            "subprocess.run('python s.py > o', shell=True); return File('o')",
            python("print(*open(at + '/db.txt'))")[1],
        ),
        r("cat(readLines(file.path(at, 'db.txt')))"),
        r("cat(names(read.csv(file.path(at, 'db.txt'))))"),
        r("setwd(at); cat(readLines('db.txt'))"),
    ],
)
def test_a_path_that_is_computed(project, place, body, script):
    step(project, place, body, script)
    (place / "db.txt").write_text("two\n")
    assert project.ran() == {"work"}
    assert project.read("results/out.txt").strip() == "two"


@pytest.mark.parametrize(
    ("body", "script"),
    [
        python("subprocess.run(['kaeps'[::-1]])"),
        python("import shutil; subprocess.run([shutil.which('spe' + 'ak')])"),
        python(
            "import multiprocessing\nif __name__ == '__main__':\n"
            "    multiprocessing.get_context('spawn').Pool(1).map(os.system, ['kaeps'[::-1]])"
        ),
        r("command <- tolower('SPEAK now'); system(command)"),
        r("system2(tolower('SPEAK'), 'now')"),
    ],
)
def test_a_program_that_a_script_computes(project, place, body, script):
    project.tool("speak", "echo one")
    step(project, place, body, script)
    project.tool("speak", "echo two")
    assert list(project.why("work")) == ["tool speak"]


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ("cat UP/data.txt", None),
        ("cat $PWD/UP/data.txt", None),
        ("bash s.sh", ("s.sh", "cat UP/data.txt")),
        ("open('o', 'w').write(open('UP/data.txt').read()); return File('o')", None),
        python("while not os.path.exists('data.txt'): os.chdir(os.pardir)\nprint(open('data.txt').read())"),
        r("while (!file.exists('data.txt')) setwd('..')\ncat(readLines('data.txt'))"),
    ],
)
def test_a_file_that_is_found_by_climbing(project, place, body, script):
    project.write("data.txt", "one\n")
    step(project, place, body, script)
    assert [file["name"] for file in observed(project)["files"]] == ["<project>/data.txt"]
    project.write("data.txt", "two\n")
    assert project.ran() == {"work"}
    assert project.read("results/out.txt").strip() == "two"


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ("(cat PLACE/new.txt || true)", None),
        ("bash s.sh", ("s.sh", "if [ -f PLACE/new.txt ]; then echo two; fi")),
        ("print('two' * os.path.exists('PLACE/new.txt'), file=open('o', 'w')); return File('o')", None),
        (
            "at = 'PARTS'.replace('|', os.sep); "
            "print('two' * len(glob.glob(at + '/n*')), file=open('o', 'w')); return File('o')",
            None,
        ),
        python("try: print(open(at + os.sep + 'new.txt').read())\nexcept OSError: pass"),
        python("print('two' * len(glob.glob(at + '/n*')))"),
        r("if (file.exists(file.path(at, 'new.txt'))) cat('two')"),
        r("if (length(list.files(at)) > 1) cat('two')"),
        r("if (length(Sys.glob(file.path(at, 'n*')))) cat('two')"),
    ],
)
def test_a_file_that_appears(project, place, body, script):
    step(project, place, body, script)
    (place / "new.txt").write_text("two\n")
    assert project.ran() == {"work"}
    assert project.read("results/out.txt").strip() == "two"


@needs_r
def test_a_folder_that_a_pattern_comes_to_match(project, place):
    step(project, place, *r("Sys.glob(file.path(at, '*', 'a.txt'))").values)
    project.write("../elsewhere/new/a.txt", "")
    assert project.ran() == {"work"}


@needs_r
def test_a_saved_r_function_holds_no_path_of_the_run(project, place):
    step(project, place, *r("cat(rawToChar(serialize(file.exists, NULL, ascii = TRUE)))").values)
    assert "file.exists" in project.read("results/out.txt")
    assert str(project.root) not in project.read("results/out.txt")


@pytest.mark.needs("bwrap")
def test_a_step_that_missed_a_file_is_self_contained(project, place):
    step(project, place, "(cat PLACE/new.txt || true)")
    assert "self-contained" not in project.cli("show", "--node", "work").stdout
    assert "new.txt" not in project.cli("verify").stdout
    assert project.json("replay", "--sandbox")["class"] == "equivalent"
    (place / "new.txt").write_text("")
    assert project.why("work")[f"outside file {place}/new.txt"][0] == "absent"
    assert project.json("replay")["class"] == "equivalent-with-drift"


@pytest.mark.needs("bwrap")
def test_the_names_in_a_hidden_folder_do_not_show_it_to_a_sandbox(project, place):
    step(project, place, *python("print(glob.glob(at + '/*'))"))
    assert project.json("replay", "--sandbox", code=1)["class"] == "diverged"


def test_a_secret_in_an_absent_path_is_not_recorded(project):
    project.env["TOKEN"] = "hunter2hunter2"
    project.write("s.py", "import os\ntry: open('/hooks/' + os.environ['TOKEN'])\nexcept OSError: pass\n")
    project.cli("record", "--secret", "TOKEN", "--name", "work", "-o", "o", "--", "python s.py > o")
    assert observed(project) is None


@pytest.mark.parametrize(("suffix", "names"), [("/db.txt", []), ("", ["<secret KEY>/db.txt"])])
def test_a_secret_that_is_a_path_is_not_recorded(project, place, suffix, names):
    project.env["KEY"] = f"{place}{suffix}"
    project.write("s.py", "import os\nopen(os.environ['KEY'].removesuffix('/db.txt') + os.sep + 'db.txt')\n")
    project.cli("record", "--secret", "KEY", "--name", "work", "-o", "o", "--", "python s.py > o")
    assert [file["name"] for file in (observed(project) or {}).get("files", [])] == names
    assert project.ran() == ({"work"} if names else set())


@pytest.mark.parametrize(
    ("body", "script"),
    [
        python("subprocess.run(['kaeps'[::-1]])"),
        python("subprocess.run(['wrapper'])"),
        r("file.exists(Sys.which('speak')); system2('speak')"),
    ],
)
def test_a_tool_is_not_also_an_outside_file(project, place, body, script):
    project.write("../bin/speak", f"#!{BIN}/python\nprint(1)\n", mode=0o755)
    project.tool("wrapper", f"python {project.write('../share/main.py', 'print(1)').resolve()}")
    step(project, place, body, script)
    assert not (observed(project) or {}).get("files")


def test_a_computed_path_does_not_give_away_its_user(project, place):
    user = own_names().get("<user>", "marie")
    project.env["USER"] = user
    database = project.write(f"../elsewhere/{user}/db.txt", "one")
    step(project, place, *python(f"print(open(os.path.join(at, {user!r}, 'db.txt')).read())"))
    (file,) = observed(project)["files"]
    assert file["name"].endswith("/<user>/db.txt")
    assert project.json("replay")["class"] == "equivalent"
    database.write_text("two")
    assert project.ran() == {"work"}


def test_an_environments_own_files_are_not_outside_files(project, place):
    project.env["CONDA_PREFIX"] = str(place)
    step(project, place, *python("open(at + os.sep + 'db.txt')"))
    assert observed(project) is None


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ("echo a | awk '/opt/ {print $1}' | awk '/opt/{n++}' | sed '/opt/,$d'", None),
        ("bash s.sh", ("s.sh", "echo a | awk '/opt/{print}'")),
        ("echo a > PLACE/made; python s.py", python("open(at + os.sep + 'made').read()")[1]),
        python("import sys, importlib.metadata as m; sys.path.append(at); m.entry_points()"),
        ("echo a | sed '/^#/d; /b/d' | sed /b/d | awk '/a/ {print $1}' | sed '/" + "x" * 300 + "/d'", None),
        ("mkdir sub; cd sub; touch ../f; ls ../f; cd ..; PATH=/opt/bin:$PATH; echo", None),
        python("import platform, sys, pandas; subprocess.run([sys.executable, '-V']); platform.processor()"),
        r("library(tools); saveRDS(lm(dist ~ speed, cars), tempfile()); x <- sessionInfo()"),
        r("file.exists(c('caf\\xe9', NA, '')); file.exists(character()); file.info('.'); dir()"),
    ],
)
def test_an_ordinary_step_has_nothing_observed(project, place, body, script):
    step(project, place, body, script)
    assert observed(project) is None


def test_a_script_keeps_its_own_sitecustomize_and_search_path(project, place):
    project.env["PYTHONPATH"] = str(place)
    (place / "sitecustomize.py").write_text("import builtins; builtins.CUSTOM = 'mine'\n")
    step(project, place, f"{BIN}/python -c 'import sys; print(CUSTOM, sys.path[1])'")
    assert project.read("results/out.txt") == f"mine {place}\n"


def test_a_database_that_is_opened_by_its_uri(project, place):
    (place / "x.db").touch()
    step(project, place, *python("import sqlite3; sqlite3.connect(f'file:{at}/x.db?mode=ro', uri=True)"))
    assert [file["name"] for file in observed(project)["files"]] == [f"{place}/x.db"]
