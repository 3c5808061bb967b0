"""What a live object consists of, in terms that are the same in every process and on every Python."""

import copyreg
import re
import sys
from collections.abc import Iterable, Iterator, MappingView
from enum import Enum
from hashlib import sha256
from itertools import chain
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from evidence.definition.location import is_library_file, is_step, namespace_of

_BOOKKEEPING = r"_\w+_|_abc_impl|_is_protocol|_is_runtime_protocol"
_SHARED_GENERATORS = (("random", "_inst"), ("numpy.random.mtrand", "_rand"))


class State(NamedTuple):
    tag: str
    members: Iterable[object]
    ordered: bool = True


def state_of(value: Any) -> State:
    """Falls back on the type alone for an object that will not give up its state, such as a lock."""
    kind = type(value)
    if kind is list or kind is tuple:
        return State(kind.__name__, value)
    if kind is dict or kind is MappingProxyType:
        return State(kind.__name__, chain.from_iterable(value.items()))
    try:
        return _code_state(value) or _array_state(value) or _object_state(value)
    except Exception:  # any object's own code may run here
        return State("opaque", [kind, _attributes(value)])


def is_users(value: type | FunctionType) -> bool:
    """Whether a class or function was written outside Python, its installed packages and this product."""
    if isinstance(value, FunctionType):
        return not is_library_file(value.__code__.co_filename)
    path = namespace_of(sys.modules.get(value.__module__)).get("__file__")
    return isinstance(path, str) and not is_library_file(path)


def cells(function: FunctionType) -> dict[str, object]:
    """The variables that a function keeps from the function that made it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return dict(sorted(found.items()))


def _reference(value: Any) -> str:
    """Private modules are left out, since they move: `pathlib.Path` is `pathlib._local.Path` on 3.13."""
    first, *rest = str(getattr(value, "__module__", None)).split(".")
    public = [first.lstrip("_"), *(name for name in rest if not name.startswith("_"))]
    return f"{'.'.join(public)}:{value.__qualname__}"


def _attributes(value: object) -> dict[str, object]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _code_state(value: Any) -> State | None:
    if isinstance(value, ModuleType):
        return State("module", [namespace_of(value).get("__name__")])
    if isinstance(value, FunctionType):
        return State("function", [_reference(value), *_function_members(value)])
    if isinstance(value, type):
        return State("class", [_reference(value), *(_class_members(value) if is_users(value) else ())])
    if isinstance(value, MethodType):
        return State("method", [value.__func__, value.__self__])
    if isinstance(value, BuiltinFunctionType):
        owner = value.__self__
        return State("function", [_reference(value), *(() if isinstance(owner, ModuleType) else [owner])])
    if isinstance(value, CodeType):
        return State("bytecode", [value.co_code, value.co_consts, value.co_names])
    if isinstance(value, staticmethod | classmethod) or is_step(value):
        return State("wrapper", [value.__wrapped__])
    return None


def _function_members(function: FunctionType) -> list[object]:
    code = function.__code__
    if not is_users(function):
        if "__wrapped__" in vars(function):
            return [vars(function)["__wrapped__"]]
        return [cells(function)] if "<locals>" in code.co_qualname else []
    attributes = {name: item for name, item in vars(function).items() if not re.fullmatch(_BOOKKEEPING, name)}
    without_source = [code] if code.co_filename.startswith("<") else []
    return [function.__defaults__, function.__kwdefaults__, cells(function), attributes, *without_source]


def _class_members(kind: type) -> Iterator[object]:
    """Its bases, its data, and those of its methods that hold data. Their code is covered as code."""
    yield kind.__bases__
    if issubclass(kind, Enum):
        yield {name: member.value for name, member in kind.__members__.items()}
        return
    for name, member in sorted(vars(kind).items()):
        function = member.__func__ if isinstance(member, staticmethod | classmethod) else member
        if isinstance(function, FunctionType):
            if is_users(function) and not function.__code__.co_filename.startswith("<"):
                yield (name, function)
        elif not re.fullmatch(_BOOKKEEPING, name) and not hasattr(type(member), "__get__"):
            yield (name, member)


def _array_state(value: Any) -> State | None:
    """NumPy and pandas values by their contents, whatever their layout in memory."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.str_):
        return State("array", [str(value)])
    if numpy and type(value) in (numpy.ndarray, numpy.memmap):
        if value.dtype.kind in "biufcmMS" and value.dtype.char not in "gG":  # long doubles have padding
            contents = sha256(numpy.ascontiguousarray(value).reshape(-1).view("u1")).digest()
        else:
            contents = value.astype(str).tolist() if value.dtype.char in "gG" else value.tolist()
        dtype = "text" if value.dtype.kind == "U" else str(value.dtype)  # a width would undo the masking
        return State("array", [dtype, value.shape, contents])
    if pandas and isinstance(value, pandas.DataFrame):
        columns = [_column(column, numpy) for _, column in value.items()]
        return State("frame", [type(value), value.columns, value.index, columns, value.attrs])
    if pandas and isinstance(value, pandas.Series):
        return State("series", [type(value), value.name, value.index, _column(value, numpy), value.attrs])
    if pandas and isinstance(value, pandas.Index):
        return State("index", [list(value.names), getattr(value, "freqstr", None), _column(value, numpy)])
    return None


def _column(column: Any, numpy: Any) -> object:
    dtype = column.dtype
    if isinstance(dtype, numpy.dtype):
        return column.to_numpy()
    return [str(dtype), getattr(dtype, "categories", None), getattr(dtype, "ordered", None), column.tolist()]


def _is_shared_generator(value: object) -> bool:
    """`random.choice` and SciPy's distributions hold one. Like any use of it, they depend on who seeds it."""
    return any(
        value is namespace_of(sys.modules.get(module)).get(name) for module, name in _SHARED_GENERATORS
    )


def _object_state(value: Any) -> State:
    kind = type(value)
    if isinstance(value, set | frozenset):
        return State(_reference(kind), [*value, (kind, _attributes(value))], ordered=False)
    if _is_shared_generator(value):
        return State("shared generator", [kind])
    if isinstance(value, GeneratorType):
        return State("generator", [value.__qualname__, value.gi_frame and dict(value.gi_frame.f_locals)])
    if isinstance(value, Enum):
        return State("enum", [kind, value.name, value.value])
    if isinstance(value, re.Pattern):
        return State("pattern", [value.pattern, int(value.flags)])
    if isinstance(value, MappingView):
        return State("view", [kind, *value])  # type: ignore[misc]
    if isinstance(value, bytearray | memoryview):
        return State("buffer", [kind, bytes(value)])
    if _reference(kind) == "fractions:Fraction":
        return State("fraction", value.as_integer_ratio())
    reducer = copyreg.dispatch_table.get(kind)
    recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        held = _attributes(value) if is_users(kind) else _attributes(value).get("__wrapped__")
        return State("named", [kind if is_users(kind) else kind.__module__, recipe, held])
    maker, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    # A class may leave attributes out of its pickle that a step can still read.
    hidden = _attributes(value) if is_users(kind) else None
    return State("object", [kind, maker, arguments, state, list(items or ()), list(pairs or ()), hidden])
