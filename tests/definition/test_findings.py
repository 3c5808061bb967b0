"""What an analysis reads off a step, beside its parts."""

import pytest

from evidence.definition.analysis import Lowered
from evidence.definition.location import is_project_file
from evidence.definition.templates import Template
from tests.support import ROOT


def shell(body, above=""):
    return f"{above}\n@ev.step()\ndef work(x: File) -> File:\n    {body}\n"


def test_imports_are_those_reached_and_those_made_for_an_effect(load):
    pipeline = """
        import json, sys, click, yaml, jinja2.ext
        sys.path.append(sys.path[0] + "/../beside")
        import outside, u
        def unused():
            import never
            return yaml
        @ev.step()
        def work() -> int:
            from absent.inner import thing
            import data
            return json, click, outside, u
    """
    files = {"u.py": "def f():\n    import later", "../beside/outside.py": "", "data/a.csv": ""}
    analysis = load(pipeline, files).analyse()
    assert analysis.imports == ["absent.inner", "click", "data", "jinja2.ext", "later", "outside"]
    assert analysis.files == ["pipeline.py", "u.py"]


@pytest.mark.parametrize(
    ("above", "sh"),
    [
        ("", "ev.sh"),
        ("from evidence import sh as run", "run"),
        ("run = ev.sh", "run"),
        ("import u", "u.sh"),
        ("from u import e", "e.sh"),
    ],
)
def test_a_fixed_command_is_lowered_and_needs_only_its_own_code(load, above, sh):
    body = f"'Copies.'\n    return {sh}('cp {{x}} ' '{{out}}', n=-1, names=['a'])"
    pipeline = shell(body, f"import click\nclick.unstyle('')\n{above}")
    analysis = load(pipeline, {"u.py": "from evidence import sh\nimport evidence as e"}).analyse()
    assert analysis.lowered == Lowered("cp {x} {out}", {"n": -1, "names": ["a"]})
    assert [part.name for part in analysis.parts] == ["pipeline.py:work"]
    assert analysis.imports == []
    assert analysis.templates == [Template("cp {x} {out}", ("n", "names"), True, "pipeline.py", 9)]


@pytest.mark.parametrize(
    "pipeline",
    [
        shell("return ev.sh('ls', n=N)", "N = 1"),
        shell("return ev.sh('ls', **{})"),
        shell("return ev.sh(f'ls {x}')"),
        shell("print()\n    return ev.sh('ls')"),
        shell("return sh('ls')", "def sh(text): return text"),
        shell("return x('ls')", "x = ev.sh"),
        shell("return ev.sh('ls')", "def same(f): return f").replace("\ndef work", "\n@same\ndef work"),
    ],
)
def test_anything_more_is_not_lowered(load, pipeline):
    assert load(pipeline).analyse().lowered is None


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return ev.sh(f'sort {x} > {{out}}')", "sort ${_} > {out}"),
        ("return ev.sh('sort ' + str(x) + ' | uniq')", "sort ${_} | uniq"),
        ("return ev.sh('sort %s' % x)", "sort ${_}"),
        ("return ev.sh(f'{TOOL} view')", "samtools view"),
        ("return ev.sh(' | '.join(['sort', x]))", "sort | ${_}"),
        ("text = 'sort'\n    text += ' | uniq'\n    return ev.sh(text)", "sort | uniq"),
        ("return ev.sh('sort' if x else 'uniq')", "sort\nuniq"),
        ("return ev.sh(x)", "${_}"),
    ],
)
def test_a_computed_template_shows_what_is_known_of_it(load, body, text):
    (template,) = load(shell(body, "TOOL = 'samtools'")).analyse().templates
    assert (template.text, template.literal) == (text, False)


def test_templates_are_found_in_helpers_modules_and_closures(load):
    pipeline = """
        def helper(**values): return ev.sh("sort", **values)
        def unused(): return ev.sh("never")
        def make(command):
            @ev.step()
            def made() -> File:
                import u
                return helper(), ev.sh(command)
            return made
        work = make("uniq")
    """
    files = {"u.py": "def f():\n    from evidence import sh as run\n    return run('cut')"}
    found = [(t.text, t.extra_names, t.file) for t in load(pipeline, files).analyse().templates]
    assert found == [("sort", None, "pipeline.py"), ("uniq", (), "pipeline.py"), ("cut", (), "u.py")]


def test_absolute_paths_are_listed_unmasked(load):
    above = "import pathlib\nPLACES = {'a': pathlib.Path(__file__).parent / 'a'}\nUNUSED = '/unused'"
    loaded = load(shell("'/docstring'\n    return PLACES, '~/b', 'c/d'", above))
    assert set(loaded.analyse().paths) == {f"{loaded.root}/a", f"{loaded.root}/pipeline.py", "~/b"}


def test_project_files_leave_out_environments_and_the_product(tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env/pyvenv.cfg").touch()
    names = [
        "a.py",
        "lib/a.py",
        "env/src/a.py",
        "x/site-packages/a.py",
        "../a.py",
        f"../{tmp_path.name}2/a.py",
    ]
    assert [name for name in names if is_project_file(f"{tmp_path}/{name}", str(tmp_path))] == names[:2]
    assert not is_project_file(str(ROOT / "evidence/kinds.py"), str(ROOT))
