"""Digests of live module-level data, and the check that a step's process sees the data that was keyed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from evidence.definition.location import loaded_modules
from evidence.definition.state import cells, is_users, state_of
from evidence.errors import StepDefinitionError

if TYPE_CHECKING:
    from evidence.records.canonical import Digest
    from evidence.records.plan import Part

Mask = Callable[[str], str]
Code = FunctionType | type | ModuleType

DEEPEST_DATA = 100_000
"""Far past what Python itself can compare or pickle. It stops an object that unfolds without end."""

CLOSURE = "<closure>."
"""Starts the name of a variable that a step keeps from its factory."""
WRAPPER = "<wrapper>"
"""Names what the decorators under `@ev.step` made of the step's function."""


class Survey(NamedTuple):
    digest: Digest
    code: list[Code]
    """The modules, and the user's own functions and classes, that the value refers to."""
    paths: set[str]


def data_digest(value: object, mask: Mask) -> Digest:
    return survey(value, mask).digest


def survey(value: object, mask: Mask) -> Survey:
    return _Surveyor(mask).survey(value)


def kept_values(function: Callable[..., object]) -> dict[str, object]:
    """The data that a step's function carries with it, by the names that its parts take."""
    inner = unwrap(function)
    closure = cells(inner) if isinstance(inner, FunctionType) else {}
    kept = {CLOSURE + name: value for name, value in closure.items()}
    return kept if inner is function else {**kept, WRAPPER: function}


def unwrap(function: Callable[..., object]) -> Callable[..., object]:
    seen = {id(function)}
    while (inner := getattr(function, "__wrapped__", None)) is not None and id(inner) not in seen:
        seen.add(id(function := inner))
    return function


def changed_data(
    parts: Iterable[Part], root: str, mask: Mask, function: Callable[..., object] | None = None
) -> list[str]:
    """The names of the data parts that this process sees with another value than the one that was keyed.

    A value drawn afresh at each import is not named: its digest never comes back, so nothing that is
    cached under it is ever served. With the step's `function`, the values in its closure are checked too.
    """
    data = [part for part in parts if part.kind == "data"]
    if not data:
        return []
    modules = dict(loaded_modules(root))
    kept = kept_values(function) if function else None
    changed = []
    for part in data:
        path, _, name = part.name.rpartition(":")
        values = kept if name.startswith((CLOSURE, WRAPPER)) else modules.get(path)
        if values is None or (name in values and data_digest(values[name], mask) == part.sha256):
            continue
        from evidence.definition.volatile import is_volatile  # parses, so kept off the usual path

        if values is kept or not is_volatile(os.path.join(root, path), name, values.get(name)):
            changed.append(part.name)
    return changed


class _Frame(NamedTuple):
    value: object
    tag: str
    members: Iterator[object]
    ordered: bool
    encoded: list[bytes]


class _Surveyor:
    """Hashes each object once, from the digests of its members. It keeps its own stack: data may be deep."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._code: list[Code] = []
        self._paths: set[str] = set()
        self._lambdas: dict[int, int] = {}
        self._stack: list[_Frame] = []
        self._depths: dict[int, int] = {}
        self._done: dict[int, tuple[bytes, object]] = {}  # holds each object, so that its id is not reused

    def survey(self, value: object) -> Survey:
        self._stack.append(_Frame(None, "evidence/data/1", iter([value]), True, []))
        while True:
            frame = self._stack[-1]
            for member in frame.members:
                encoded = self._encode(member)
                if encoded is None:
                    self._open(member)
                    break
                frame.encoded.append(encoded)
            else:
                digest = self._close()
                if not self._stack:
                    return Survey(digest.hex(), self._code, self._paths)
                self._stack[-1].encoded.append(b"#" + digest)

    def _encode(self, value: object) -> bytes | None:
        """None for an object whose members are still to be hashed."""
        if type(value) is str:
            return self._text(b"s", value)
        if type(value) is int:
            return b"i%x;" % value
        if type(value) is float:
            return b"f%s;" % value.hex().encode()
        if value is None or type(value) in (bool, complex):
            return b"c%r;" % (value,)
        if type(value) is bytes:
            return b"b" + sha256(value).digest()
        if issubclass(type(value), PurePath):
            return self._text(b"p", str(value))
        if id(value) in self._done:
            return b"#" + self._done[id(value)][0]
        if id(value) in self._depths:
            return b"^%d;" % (len(self._stack) - self._depths[id(value)])
        return None

    def _text(self, tag: bytes, text: str) -> bytes:
        if text.startswith(("/", "~/")):
            self._paths.add(text)
        encoded = self._mask(text).encode("utf-8", "surrogatepass")
        return b"%s%d:%s" % (tag, len(encoded), encoded)

    def _open(self, value: object) -> None:
        if len(self._stack) > DEEPEST_DATA:
            raise StepDefinitionError(
                f"a step uses module-level data that is nested more than {DEEPEST_DATA:,} levels deep",
                "build that value inside the step",
            )
        tag, members, ordered = state_of(value)
        if tag in ("module", "function", "class") and _is_followed(value):
            self._code.append(value)
            if isinstance(value, FunctionType) and value.__name__ == "<lambda>":  # no name tells these apart
                tag += str(self._lambdas.setdefault(id(value.__code__), len(self._lambdas)))
        self._depths[id(value)] = len(self._stack)
        self._stack.append(_Frame(value, tag, iter(members), ordered, []))

    def _close(self) -> bytes:
        frame = self._stack.pop()
        members = frame.encoded if frame.ordered else sorted(frame.encoded)
        digest = sha256(b"%s\n%s" % (frame.tag.encode(), b"".join(members))).digest()
        self._depths.pop(id(frame.value), None)
        self._done[id(frame.value)] = (digest, frame.value)
        return digest


def _is_followed(value: object) -> TypeGuard[Code]:
    return isinstance(value, ModuleType) or (isinstance(value, type | FunctionType) and is_users(value))
