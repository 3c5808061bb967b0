"""Which edits move a step's definition, and which leave it alone."""

import pytest

from evidence.errors import StepDefinitionError


def step(expression, above=""):
    return f"{above}\n@ev.step()\ndef work() -> int:\n    return {expression}\n"


def inside(statement, expression):
    return f"@ev.step()\ndef work() -> int:\n    {statement}\n    return {expression}\n"


READ = """import json, pathlib
def read(): return json.loads((pathlib.Path(__file__).parent / 'n.json').read_text())
"""

PIPELINE = """
import math
from config import MEMORY

LIMIT = 10
OTHER = 20
SAMPLES = []
for name in ("a", "b"):
    SAMPLES.append(name)

def scale(x):
    return math.floor(x * LIMIT)

def helper(x):
    return scale(x) + 1

def unused():
    return "unused"

@ev.step(threads=MEMORY)
def work(n: int = 30) -> int:
    other = helper(n)
    return [other for unused in range(2)][0]

@ev.step()
def other() -> int:
    return OTHER + 40

@ev.pipeline
def main():
    return {"fifty": work(50)}

if __name__ == "__main__":
    print(math.erf(60), main())
"""
CONFIG = {"config.py": "MEMORY = 7"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("helper(n)", "helper(-n)", {"code pipeline.py:work"}),
        ("x * LIMIT", "x / LIMIT", {"code pipeline.py:scale"}),
        ("= 10", "= 10.0", {"code pipeline.py:LIMIT", "data pipeline.py:LIMIT"}),
        ("import math", "import cmath as math", {"code pipeline.py:math"}),
    ],
)
def test_an_edit_moves_exactly_the_part_that_holds_it(moved, old, new, expected):
    assert moved(PIPELINE, old, new, CONFIG) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 20", "= 21"),
        ("= 30", "= 31"),
        ("+ 40", "+ 41"),
        ("(50)", "(51)"),
        ("(60)", "(61)"),
        ("= 7", "= 8"),
        ('"unused"', '"changed"'),
        ('("a", "b")', '("a", "b", "c")'),
        ("threads=MEMORY", "threads=MEMORY, retries=2"),
        (
            "def helper(x):",
            "def added(): return 1\n# A comment.\ndef helper(\n    x,\n):\n    'A docstring.'",
        ),
        ("LIMIT = 10", "LIMIT = (0xA)\n'What it is for.'"),
    ],
)
def test_an_edit_that_cannot_matter_moves_nothing(moved, old, new):
    assert moved(PIPELINE, old, new, CONFIG) == set()


def test_the_order_of_definitions_does_not_matter(load):
    pieces = ["A = 1\n", "def f(): return A\n", "class C:\n    g = lambda self: f()\n", step("C().g()")]
    assert load("".join(pieces)).analyse().parts == load("".join(reversed(pieces))).analyse().parts


def test_line_ends_and_a_byte_order_mark_do_not_matter(load):
    text = "NAME = '''é\n'''\n"
    saved = [text.encode(), b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()]
    saved.append(b"# coding: latin-1\n" + text.encode("latin-1"))
    found = [load(step("u.NAME", "import u"), {"u.py": content}).analyse().parts for content in saved]
    assert found[0] == found[1] == found[2]


SAME_FILE = {
    "seed": step("0", "import random\nrandom.Random().seed(111)"),
    "seed for its value": step("0", "import random\n_ = random.Random().seed(111)"),
    "setting": step("0", "import types\nrc = types.SimpleNamespace()\nrc.size = 111"),
    "called set-up": step("0", "def set_up(): return 111\nset_up()"),
    "filled table": step("TABLE['a']", "TABLE = {}\nTABLE.update(a=111)"),
    "table filled through an alias": step("A['a']", "A = {}\nB = A\nB['a'] = 111"),
    "conditional definition": step("f()", "if True:\n    def f(): return 111\nelse:\n    def f(): return 0"),
    "else of main": step("X", "if __name__ == '__main__':\n    X = 0\nelse:\n    X = 111"),
    "registry": step("R[0]()", "R = []\n@R.append\ndef f(): return 111"),
    "registry by subclass": step(
        "Base.all[0].n()",
        "class Base:\n    all = []\n    def __init_subclass__(cls): cls.all.append(cls)\n"
        "class Sub(Base):\n    def n(): return 111",
    ),
    "subclasses": step("A.__subclasses__()[0].n()", "class A: pass\nclass B(A):\n    def n(): return 111"),
    "globals": step("globals()['f']()", "def f(): return 111"),
    "eval": step("eval('f()')", "def f(): return 111"),
    "own module": step("getattr(sys.modules[__name__], 'f')()", "import sys\ndef f(): return 111"),
    "global statement": step("X", "def set_up():\n    global X\n    X = 111\nset_up()"),
    "default of a helper": step("f()", "N = 111\ndef f(N=N): return N"),
    "first iterable": step("[X for X in X]", "X = [111]"),
    "class variable": step("C.X", "X = 111\nclass C:\n    X = X"),
    "pandas query": step("'p < @ALPHA'", "ALPHA = 111"),
    "formula": step("'y ~ centre(x)'", "def centre(x): return x - 111"),
    "docstring that is read": step("f.__doc__", "def f():\n    '111'"),
    "decorator": "import functools\ndef add(f):\n    @functools.wraps(f)\n    def g(): return f() + 111\n"
    "    return g\n@ev.step()\n@add\ndef work() -> int:\n    return 0",
    "under a decorator": "import functools\n@ev.step()\n@functools.cache\ndef work() -> int:\n    return 111",
    "another step's function": step("a.__wrapped__()", "@ev.step()\ndef a() -> int:\n    return 111"),
}


@pytest.mark.parametrize("pipeline", SAME_FILE.values(), ids=SAME_FILE)
def test_code_that_is_reached_indirectly_is_covered(moved, pipeline):
    assert moved(pipeline, "111", "222")


def test_the_order_of_side_effects_matters(moved):
    first, second = "R.seed(1)\n", "R.seed(2)\n"
    pipeline = step("0", f"import random\nR = random.Random()\n{first}{second}")
    assert "code pipeline.py:<module>" in moved(pipeline, first + second, second + first)


VALUE = "def f(): return 111"
OTHER_FILES = {
    "import": (step("u.f()", "import u"), {"u.py": VALUE}),
    "from": (step("f()", "from lib.u import f"), {"lib/u.py": VALUE}),
    "star": (step("f()", "from u import *"), {"u.py": VALUE}),
    "transitive": (step("a.f()", "import a"), {"a.py": "from u import f", "u.py": VALUE}),
    "cycle": (step("a.u.f()", "import a"), {"a.py": "import u", "u.py": f"import a\n{VALUE}"}),
    "lazy": (inside("import u", "u.f()"), {"u.py": VALUE}),
    "lazy member": (inside("from lib import u", "u.f()"), {"lib/u.py": VALUE}),
    "lazy package": (inside("import lib.a", "0"), {"lib/a.py": "", "lib/__init__.py": VALUE}),
    "relative": (inside("import lib.x.a", "0"), {"lib/x/a.py": "from ..u import f", "lib/u.py": VALUE}),
    "star of a package": (
        inside("import a", "0"),
        {"a.py": "from lib import *", "lib/__init__.py": "__all__ = ['u']", "lib/u.py": VALUE},
    ),
    "imported by another file": (
        step("lib.u.f()", "import lib, a\nX = a"),
        {"a.py": "import lib.u", "lib/__init__.py": "", "lib/u.py": VALUE},
    ),
    "import_module": (inside("import importlib", "importlib.import_module('lib.u')"), {"lib/u.py": VALUE}),
    "plug-in": (
        step("import_module(f'lib.{NAME}')", "from importlib import import_module\nNAME = 'u'"),
        {"lib/u.py": VALUE},
    ),
    "folder on sys.path": (
        step("__import__('u')", "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/src')"),
        {"src/u.py": VALUE},
    ),
    "loaded by path": (
        step(
            "u.f()",
            "import importlib.util as iu\n"
            "spec = iu.spec_from_file_location('u', __file__.replace('pipeline.py', 'x/01-u.py'))\n"
            "u = iu.module_from_spec(spec)\nspec.loader.exec_module(u)",
        ),
        {"x/01-u.py": VALUE},
    ),
    "for its effect": (step("0", "import u"), {"u.py": VALUE}),
    "effect of an unused module": (
        step("0", "import u\ndef g(): return u"),
        {"u.py": "import random\nrandom.Random().seed(111)"},
    ),
    "registered from afar": (
        step("r.ALL[0]()", "import r, u\ndef g(): return u"),
        {"r.py": "ALL = []", "u.py": f"import r\n{VALUE}\nr.ALL += [f]"},
    ),
}


@pytest.mark.parametrize(("pipeline", "files"), OTHER_FILES.values(), ids=OTHER_FILES)
def test_a_project_module_is_covered_however_it_is_imported(load, moved, pipeline, files):
    (edited,) = (name for name, text in files.items() if "111" in text)
    assert any(edited in name for name in moved(pipeline, "111", "222", files))
    assert edited in load(pipeline, files).analyse().files


def test_a_module_that_only_another_step_uses_is_not_covered(moved):
    pipeline = step("0", "import u\n@ev.step()\ndef other() -> int:\n    return u.f()")
    assert moved(pipeline, "111", "222", {"u.py": VALUE}) == set()


FROM_A_FILE = {
    "variable": (step("N", READ + "N = read()"), {}, "pipeline.py:N"),
    "of a module": (step("u.f()", "import u"), {"u.py": READ + "N = read()"}, "u.py:N"),
    "class attribute": (step("C._n", READ + "class C:\n    _n = read()"), {}, "pipeline.py:C"),
    "default": (step("f()", READ + "def f(n=read()): return n"), {}, "pipeline.py:f"),
    "default of a method": (
        step("C().f()", READ + "class C:\n    def f(s, n=read()): 0"),
        {},
        "pipeline.py:C",
    ),
    "closure": (step("f()", READ + "f = (lambda n: lambda: n)(read())"), {}, "pipeline.py:f"),
    "side effect": (step("0", READ + "N = read()\nN.bit_length()"), {}, "pipeline.py:N"),
    "factory": (
        READ + "def make(n):\n    @ev.step()\n    def made() -> int:\n        return n\n    return made\n"
        "work = make(read())",
        {},
        "pipeline.py:<closure>.n",
    ),
}


@pytest.mark.parametrize(("pipeline", "files", "name"), FROM_A_FILE.values(), ids=FROM_A_FILE)
def test_data_read_on_import_is_covered_and_checked(load, moved, pipeline, files, name):
    assert moved(pipeline, "111", "222", {**files, "n.json": "111"}) == {f"data {name}"}
    parts = load(pipeline, {**files, "n.json": "111"}).analyse().parts
    assert load(pipeline, {**files, "n.json": "111"}).changed_data(parts) == []
    assert load(pipeline, {**files, "n.json": "222"}).changed_data(parts) == [name]


def test_a_lambda_chosen_by_a_file_is_covered(moved):
    pipeline = step("f(1)", READ + "f = {111: lambda x: x + x, 222: lambda x: x * x}[read()]")
    assert moved(pipeline, " 111 ", " 222 ", {"n.json": " 111 "}) == {"code pipeline.py:<lambda>"}


@pytest.mark.parametrize(
    "made",
    [
        "time.time()",
        "random.Random()",
        "np.random.default_rng().normal(size=3)",
        "datetime.datetime.now().isoformat()",
        "{'id': str(uuid.uuid4())}",
    ],
)
def test_data_drawn_afresh_is_never_a_hit_and_never_an_alarm(load, made):
    pipeline = step("X", f"import datetime, random, time, uuid\nimport numpy as np\nX = {made}")
    parts = load(pipeline).analyse().parts
    again = load(pipeline)
    assert again.analyse().parts != parts
    assert again.changed_data(parts) == []


@pytest.mark.parametrize("made", ["X = random.Random(read())", "X = [time.time(), read()]"])
def test_a_generator_or_clock_does_not_hide_a_changed_file(load, made):
    pipeline = step("X", f"{READ}import random, time\n{made}")
    parts = load(pipeline, {"n.json": "1"}).analyse().parts
    assert load(pipeline, {"n.json": "2"}).changed_data(parts) == ["pipeline.py:X"]


def test_a_new_sample_does_not_move_a_step_that_never_sees_the_list(moved):
    pipeline = step("0", READ + "SAMPLES = read()\ndef group(s): return s\nGROUPS = group(SAMPLES)")
    assert moved(pipeline, "111", "111, 222", {"n.json": "[111]"}) == set()


def test_steps_from_one_factory_are_independent(moved):
    pipeline = """
def make(f):
    @ev.step()
    def made() -> int:
        return f(1)
    return made
work = make(lambda x: x + 111)
other = make(lambda x: x + 333)
"""
    assert moved(pipeline, "111", "222") == {"code pipeline.py:<lambda>"}
    assert moved(pipeline, "333", "444") == set()


@pytest.mark.parametrize(
    ("shared", "decorator"),
    [("ev.step(threads=111)", "@large"), ("partial(ev.step, threads=111)", "@large()")],
)
def test_shared_step_options_are_no_part_of_the_code(moved, shared, decorator):
    pipeline = step("0", f"from functools import partial\nlarge = {shared}").replace("@ev.step()", decorator)
    assert moved(pipeline, "111", "222") == set()


def test_a_step_in_a_module_is_covered_by_definition_with_the_pipeline_s_effects(moved):
    pipeline = "import random\nfrom steps import work\nrandom.Random().seed(555)"
    files = {"steps.py": step("f()", f"import evidence as ev\n{VALUE}\ndef unused(): return 333")}
    assert moved(pipeline, "111", "222", files) == {"code steps.py:f"}
    assert moved(pipeline, "333", "444", files) == set()
    assert moved(pipeline, "555", "666", files) == {"code pipeline.py:<module>"}


def test_a_step_from_a_library_is_covered_by_its_source(load, moved):
    pipeline = "import sys\nsys.path += [sys.path[0] + '/env/site-packages']\nfrom steps import work"
    files = {"env/site-packages/steps.py": step("f()", f"import evidence as ev\n{VALUE}")}
    assert moved(pipeline, "111", "222", files) == {"code <installed>/steps.py:f"}
    analysis = load(pipeline, files).analyse()
    assert "steps" in analysis.imports
    assert analysis.files == ["pipeline.py"]


def test_a_function_without_source_is_refused(load):
    loaded = load("exec('def work(): return 1')")
    with pytest.raises(StepDefinitionError, match="source of step work cannot be found"):
        loaded.code.analyse(loaded.pipeline.work)


def test_a_syntax_error_in_a_module_not_yet_imported_is_named(load):
    with pytest.raises(StepDefinitionError, match=r"u\.py:2: "):
        load(inside("import u", "0"), {"u.py": "\ndef f(:"}).analyse()
