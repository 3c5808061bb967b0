"""Data that is drawn afresh at each import, from the clock or the system's randomness, and never recurs.

This is judged from the code that makes the value. When in doubt, the answer is no.
"""

import ast
from pathlib import Path

from evidence.definition.source import SourceFile
from evidence.definition.uses import dotted

_CLOCK_MODULES = ("datetime.", "time.", "pandas.Timestamp.")
_CLOCKS = frozenset({
    "monotonic", "monotonic_ns", "now", "perf_counter", "perf_counter_ns", "process_time", "strftime", "time",
    "time_ns", "today", "utcnow",
})  # fmt: skip
_RANDOM_MODULES = ("numpy.random.", "os.", "random.", "secrets.", "tempfile.", "uuid.")
# Not `choice`, `randint` and the like, whose few values come back.
_DRAWS = frozenset({
    "PCG64", "Random", "RandomState", "SeedSequence", "TemporaryDirectory", "default_rng", "mkdtemp",
    "normal", "rand", "randn", "random", "token_bytes", "token_hex", "uniform", "urandom", "uuid1", "uuid4",
})  # fmt: skip
_CONVERSIONS = frozenset({
    "Generator", "Path", "astimezone", "dataclass", "date", "dict", "field", "float", "hex", "int",
    "isoformat", "list", "range", "round", "str", "strftime", "timestamp", "tuple",
})  # fmt: skip
_SMALLEST_UNIQUE_INTEGER = 2**24


def is_volatile(path: str, name: str, value: object) -> bool:
    """Whether the code that makes `name` draws such a value, and calls nothing that might read a file."""
    if value is None or (isinstance(value, int) and abs(value) < _SMALLEST_UNIQUE_INTEGER):
        return False
    source = SourceFile(path, Path(path).read_bytes(), {})
    is_seeded = any(source.resolve(call.func).endswith("random.seed") for call in _calls(source))
    names, draws = [name], False
    for current in names:
        for unit in source.definitions.get(current, ()):
            names += sorted(unit.uses.names.difference(names))
            for call in unit.uses.calls:
                called = source.resolve(call.func)
                last = called.rpartition(".")[2]
                if not (last in _CLOCKS | _DRAWS | _CONVERSIONS or _is_defined_in(source, call)):
                    return False
                draws |= last in _CLOCKS and called.startswith(_CLOCK_MODULES)
                draws |= last in _DRAWS and called.startswith(_RANDOM_MODULES) and not is_seeded
    return draws


def _calls(source: SourceFile) -> list[ast.Call]:
    """Those outside functions and classes."""
    at_top = (unit for unit in source.units if not isinstance(unit.node, ast.FunctionDef | ast.ClassDef))
    return [call for unit in at_top for call in unit.uses.calls]


def _is_defined_in(source: SourceFile, call: ast.Call) -> bool:
    units = source.definitions.get(dotted(call.func), ())
    return any(isinstance(unit.node, ast.FunctionDef | ast.ClassDef) for unit in units)
