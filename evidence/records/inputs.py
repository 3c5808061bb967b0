"""Where each of a node's inputs is staged, and its parameters with those paths filled in."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from evidence.records.node import Entry
from evidence.records.plan import Node
from evidence.records.values import SEQUENCES, Arguments, Value


class Artifact(NamedTuple):
    """A source, or one output of a node."""

    entries: list[Entry]
    build: str


Resolution = Artifact | Value | None
"""What a reference stands for: an artifact, another value, or nothing if its node did not succeed."""


class Inputs(NamedTuple):
    parameters: Arguments
    entries: list[Entry]


def lay_out(node: Node, resolve: Callable[[Value], Resolution]) -> Inputs:
    """Inputs keep their names: `in/<name>`, or `in/<n>/<name>` where that is taken."""
    layout = _Layout(resolve)
    parameters = [(name, layout.fill(value) or ["none"]) for name, value in node.arguments]
    for path, value in node.files:
        if isinstance(artifact := resolve(value), Artifact):
            layout.place_at(path, artifact.entries)
    return Inputs(parameters, list(layout.staged.values()))


class _Layout:
    def __init__(self, resolve: Callable[[Value], Resolution]) -> None:
        self.staged: dict[str, Entry] = {}
        self._resolve = resolve
        self._placed: dict[tuple[str | None, str], Value] = {}
        self._uses: dict[str, int] = {}

    def fill(self, value: Value) -> Value | None:
        """An input that is absent is left out of a list or dict."""
        form = value[0]
        if form in SEQUENCES:
            return [form, [item for item in map(self.fill, value[1]) if item]]
        if form == "dict":
            return [form, [[key, filled] for key, item in value[1] if (filled := self.fill(item))]]
        if form not in ("source", "output", "gather", "choice"):
            return value
        resolved = self._resolve(value)
        if not isinstance(resolved, Artifact):
            return resolved and self.fill(resolved)
        first = resolved.entries[0]
        if (first.node_id, first.port) not in self._placed:
            paths = [self._place(piece) for piece in pieces(resolved.entries)]
            self._placed[first.node_id, first.port] = ["input", first.kind, paths, resolved.build]
        return self._placed[first.node_id, first.port]

    def _place(self, piece: Sequence[Entry]) -> str:
        cut = piece[0].path.rfind("/") + 1
        names = {entry.path[cut:].partition("/")[0].casefold() for entry in piece}
        # A name of digits alone could be mistaken for one of the numbered folders.
        number = max([self._uses.get(name) or name.isdigit() for name in names])
        self._uses.update(dict.fromkeys(names, number + 1))
        folder = f"in/{number + 1}/" if number else "in/"
        for entry in piece:
            self._add(folder + entry.path[cut:], entry)
        return folder + piece[0].path[cut:]

    def place_at(self, path: str, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._add(path + entry.path[len(entries[0].path) :], entry)

    def _add(self, path: str, entry: Entry) -> None:
        self.staged[path] = renamed(entry, path)


def renamed(entry: Entry, path: str) -> Entry:
    """The same file under another path, remembering the one that its producer gave it."""
    return Entry(
        path,
        entry.role,
        entry.sha256,
        entry.size,
        entry.kind,
        entry.media_type,
        entry.port,
        entry.node_id,
        entry.node_fingerprint,
        entry.path,
        entry.executable,
    )


def pieces(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """A file or folder with all that goes with it: one piece, or two for a pair of reads."""
    mate = next((n for n, entry in enumerate(entries) if entry.role == "mate"), 0) if len(entries) > 1 else 0
    return iter([entries[:mate], entries[mate:]] if mate else [entries])
