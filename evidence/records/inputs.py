"""Where each of a node's inputs is staged, and its parameters with those paths filled in."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from evidence.records.canonical import Record
from evidence.records.node import Entry
from evidence.records.plan import Node
from evidence.records.values import REFERENCES, SEQUENCES, Arguments, Value

_IN_A_PLAN = REFERENCES - {"input"}


class Artifact(Record, frozen=True):
    """A source, or one output of a node."""

    entries: list[Entry]
    build: str


Resolution = Artifact | Value | None
"""What a reference stands for: an artifact, another value, or nothing if its node did not succeed."""


class Inputs(Record, frozen=True):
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
    __slots__ = ("_placed", "_resolve", "_uses", "staged")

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
        if form not in _IN_A_PLAN:
            return value
        resolved = self._resolve(value)
        if not isinstance(resolved, Artifact):
            return resolved and self.fill(resolved)
        entries = resolved.entries
        placed = self._placed.get(origin := (entries[0].node_id, entries[0].port))
        if placed is None:
            paths = list(map(self._place, pieces(entries))) if len(entries) > 1 else [self._place(entries)]
            placed = self._placed[origin] = ["input", entries[0].kind, paths, resolved.build]
        return placed

    def _place(self, piece: Sequence[Entry]) -> str:
        cut = piece[0].path.rfind("/") + 1
        names, number = [], 0
        for entry in piece:
            names.append(name := entry.path[cut:].partition("/")[0].casefold())
            # A name of digits alone could be mistaken for one of the numbered folders.
            if name in self._uses or name.isdigit():
                number = max(number, self._uses.get(name, 1))
        folder = f"in/{number + 1}/" if number else "in/"
        for name in names:
            self._uses[name] = number + 1
        for entry in piece:
            path = folder + entry.path[cut:]
            self.staged[path] = renamed(entry, path)
        return folder + piece[0].path[cut:]

    def place_at(self, place: str, entries: Sequence[Entry]) -> None:
        for entry in entries:
            path = place + entry.path[len(entries[0].path) :]
            self.staged[path] = renamed(entry, path)


def renamed(entry: Entry, path: str) -> Entry:
    """The same file under another path, remembering the one that its producer gave it."""
    return replace(entry, path=path, origin=entry.path)


def pieces(entries: Sequence[Entry]) -> list[Sequence[Entry]]:
    """A file or folder with all that goes with it: one piece, or two for a pair of reads."""
    for position, entry in enumerate(entries):
        if entry.role == "mate" and position:
            return [entries[:position], entries[position:]]
    return [entries]
