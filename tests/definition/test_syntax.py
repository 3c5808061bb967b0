import ast
import json
import subprocess

import pytest

from evidence.definition.syntax import encode
from tests.support import ROOT

PYTHONS = ("python3.11", "python3.12", "python3.13")

SNIPPETS = [
    *(r"f'{x}'", r"f'{x!r}'", r"f'{x=}'", r"f'{y = :>{w}}'", r"f'{x:{w}.{p}f}'", r"f'{x:{w}}'", r"f'{x:w}'"),
    *(r"'a' f'{x}' '' 'b' f'{{c}}'", r"f'\N{DIGIT ONE}{x}\n'", r"rf'\d{x}\{{'", "f'''{x}\né{f\"{y}\"}'''"),
    *("x = '\\U0001fae8\\U0002ebf0'", "x = '\\ud83d\\ude00'", "x = '\\U0001f600'", "x = 'é'", "x = 'Ã©'"),
    *(
        "x = 1",
        "x = 1.0",
        "x = True",
        "x = '1'",
        "x = b'1'",
        "x = 1j",
        "x = ...",
        "x = None",
        "x = 0",
        "x = ''",
    ),
    *("x = {**a, b: c}", "x = {b: c, **a}", "x[:1]", "x[1:]", "x[::1]", f"x = 0x{'f' * 5000}"),
    *(
        "def f(a, /, b=1, *c, d, e=2, **g): pass",
        "def f(a, /, b=1, *c, d=2, e, **g): pass",
        "class A(B, m=C): x",
    ),
    *(
        "if a:\n b\n c",
        "if a:\n b\nc",
        "if a: pass\nelse: b",
        "if a: b",
        "from . import a",
        "from .. import a",
    ),
    *("try: a\nexcept* B as c: d", "async def f():\n async with a as b: [c async for c in await d]"),
    *("match a:\n case None: b", "match a:\n case False: b", "match a:\n case {1: [b, *c], **d} if e: f"),
]

DATA = """
import collections, dataclasses, datetime, decimal, enum, fractions, functools, logging, operator
import pathlib, random, re, threading, types, typing, uuid, abc

@dataclasses.dataclass(frozen=True, order=True)
class Settings:
    size: int = 1
    names: tuple = dataclasses.field(default_factory=tuple)
    @property
    def twice(self): return 2 * self.size
    @classmethod
    def make(cls, n=1): return super().__new__(cls)

@dataclasses.dataclass(slots=True)
class Slotted:
    x: int

class Pair(typing.NamedTuple):
    a: int
    b: str = "b"

class Mode(enum.Flag):
    A = 1
    B = 2

class Shape(abc.ABC, typing.Generic[typing.TypeVar("T")]):
    sides = 3

class Row(typing.TypedDict):
    a: int

@functools.cache
def cached(x=1): return x

VALUES = [
    {"a", "b", "c", 1.5, ("d", None)}, Settings(), Slotted(1), Pair(1), Mode.A | Mode.B, Shape(), Row, cached,
    re.compile("a+", re.I), pathlib.Path("a"), pathlib.Path, functools.partial(round, ndigits=2),
    random.Random(1), logging.getLogger("a"), threading.Lock(), collections.Counter("aab"),
    collections.OrderedDict(a=1), collections.deque([1], 2), collections.defaultdict(list, a=[1]),
    collections.namedtuple("Point", "x y")(1, 2), datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
    datetime.timedelta(1), decimal.Decimal("1.5"), fractions.Fraction(1, 3), uuid.UUID(int=1), range(3),
    types.SimpleNamespace(a=1), operator.itemgetter(1), str.upper, lambda x: x, dict[str, int], int | None,
    typing.Optional[int], typing.Literal["a"], re.I, slice(1), ValueError("a"), bytearray(1),
]
"""

# Stands in for the package's `__init__`, so that a bare interpreter can load these modules.
SCRIPT = """
import ast, json, pathlib, sys, types
root, folder, snippets = json.load(sys.stdin)
sys.modules["evidence"] = package = types.ModuleType("evidence")
package.__path__ = [root + "/evidence"]
sys.path.append(folder)
from evidence.definition.data import data_digest
from evidence.definition.syntax import code_digest
from values import VALUES
code = [code_digest(ast.parse(text).body) for text in snippets]
print(json.dumps([sys.version_info[:2], code, [data_digest(value, str) for value in VALUES]]))
"""


def encoded(text):
    return encode(ast.parse(text).body)


@pytest.mark.needs(*PYTHONS)
def test_code_and_data_have_the_same_digests_on_every_python(tmp_path):
    (tmp_path / "values.py").write_text(DATA)
    real_code = [path.read_text() for path in sorted((ROOT / "evidence/definition").glob("*.py"))]
    request = json.dumps([str(ROOT), str(tmp_path), SNIPPETS + real_code]).encode()
    replies = [subprocess.check_output([python, "-IB", "-c", SCRIPT], input=request) for python in PYTHONS]
    versions, code, data = zip(*map(json.loads, replies), strict=True)
    assert versions == ([3, 11], [3, 12], [3, 13])
    assert code[0] == code[1] == code[2]
    assert [index for index, found in enumerate(zip(*data, strict=True)) if len(set(found)) > 1] == []


def test_different_code_is_encoded_differently():
    assert len(set(map(encoded, SNIPPETS))) == len(SNIPPETS)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = u'a' 'b'", 'x = (f"ab")  # why'),
        ("x = 1_000", "x = 0x3e8"),
        ("def f():\n 'What for.'", "def f(): pass"),
        ("f'{x=}'", "f'x={x!r}'"),
    ],
)
def test_the_way_code_is_written_does_not_matter(one, other):
    assert encoded(one) == encoded(other)


def test_the_encoding_is_as_documented():
    assert encoded("y = f(1)") == (
        '[Assign(targets=[Name(id="y",),],value=Call(args=[0x1,],func=Name(id="f",),),),]'
    )


def test_a_long_chain_needs_no_deep_stack():
    assert encoded("x = " + " + ".join("a" * 1200)).count("BinOp") == 1199
