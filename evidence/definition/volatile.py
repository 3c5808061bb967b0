"""Data that is drawn afresh at each import, from the clock or from the system's randomness."""

from pathlib import Path

from evidence.definition.source import SourceFile
from evidence.definition.uses import dotted

# Only draws that do not repeat: `date.today()` and `random.choice(…)` give values that come back.
_DRAWS = frozenset({
    "Random", "RandomState", "SeedSequence", "TemporaryDirectory", "default_rng", "mkdtemp", "monotonic",
    "monotonic_ns", "normal", "now", "perf_counter", "perf_counter_ns", "process_time", "rand", "randn",
    "random", "time", "time_ns", "token_bytes", "token_hex", "uniform", "urandom", "utcnow", "uuid1", "uuid4",
})  # fmt: skip
_DRAWING_MODULES = ("datetime.", "numpy.random.", "os.", "random.", "secrets.", "tempfile.", "time.", "uuid.")
_HARMLESS_MODULES = ("dataclasses.", "math.", "numpy.random.", "pathlib.Path", "random.")
_HARMLESS_CALLS = frozenset({"dict", "float", "isoformat", "list", "range", "str", "timestamp", "tuple"})


def is_volatile(path: str, name: str) -> bool:
    """Whether the code that makes `name` draws such a value, and calls nothing that might read a file."""
    source = SourceFile(path, Path(path).read_bytes(), {})
    names, draws = [name], False
    for current in names:
        for unit in source.definitions.get(current, ()):
            names += sorted(unit.uses.names.difference(names))
            for call in unit.uses.calls:
                called = source.resolve(call.func)
                last = called.rpartition(".")[2]
                if last in _DRAWS and called.startswith(_DRAWING_MODULES):
                    draws = True
                elif not (
                    last in _DRAWS | _HARMLESS_CALLS
                    or called.startswith(_HARMLESS_MODULES)
                    or _is_defined_in(source, dotted(call.func))
                ):
                    return False
    return draws


def _is_defined_in(source: SourceFile, name: str) -> bool:
    return any(not unit.is_import for unit in source.definitions.get(name, ()))
