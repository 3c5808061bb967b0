"""Verdicts: on each output file, and on a node, which is as good as its weakest file."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from evidence.records.attachments import FileVerdict, NodeVerdict, Verdict
from evidence.records.node import Entry
from evidence.records.plan import Comparison, NotCompared
from evidence.store.hashing import hash_file
from verify.compare.content import Outcome, compare_content
from verify.compare.indexes.judge import data_names, index_difference
from verify.compare.rules import Label

Locate = Callable[[Entry], str | None]

_WEAKEST_FIRST: tuple[Verdict, ...] = ("different", "not-compared", "equal", "identical")


def compare_outputs(
    recorded: Sequence[Entry], replayed: Sequence[Entry], locate: Locate, declared: Mapping[str, Comparison]
) -> NodeVerdict:
    """Judge all the outputs of one node. `declared` is by port.

    `locate` gives a local path that holds an entry's bytes, already checked against its digest, or None when
    they are not to be had. It is asked only about files whose digests differ, and the data of such an index.
    """
    return node_verdict(_Outputs(recorded, replayed, locate, declared).verdicts())


def node_verdict(files: list[FileVerdict]) -> NodeVerdict:
    weakest = min(files, key=lambda file: _WEAKEST_FIRST.index(file.verdict), default=None)
    if weakest is None or weakest.verdict == "identical":
        return NodeVerdict("identical", files=files)
    relied_on = [weakest] if weakest.verdict == "different" else files
    rules = dict.fromkeys(name for file in relied_on if file.rule for name in file.rule.split(", "))
    message = f"{weakest.path}: {weakest.detail}" if weakest.detail else ""
    return NodeVerdict(weakest.verdict, ", ".join(rules) or None, message, files)


def compare_files(
    was: str | os.PathLike[str],
    now: str | os.PathLike[str],
    declared: Comparison | None = None,
    *,
    name: str | None = None,
) -> FileVerdict:
    """Judge two files. The rule is chosen by `name`, which defaults to that of the first.

    An index is judged with the data file that lies beside it.
    """
    name = name or os.path.basename(was)
    paths: dict[Entry, str] = {}

    def entries(path: str) -> Iterator[Entry]:
        beside = [
            pair for pair in zip(data_names(path), data_names(name), strict=False) if os.path.isfile(pair[0])
        ]
        for file, known_as in [(path, name), *beside]:
            entry = Entry(known_as, "file", hash_file(file), os.path.getsize(file), "File", "", "out")
            paths[entry] = file
            yield entry

    old, new = list(entries(os.fspath(was))), list(entries(os.fspath(now)))
    return compare_outputs(old, new, paths.get, {"out": declared} if declared else {}).files[0]


class _Outputs:
    def __init__(
        self,
        recorded: Sequence[Entry],
        replayed: Sequence[Entry],
        locate: Locate,
        declared: Mapping[str, Comparison],
    ) -> None:
        self._was = {(entry.port, entry.path): entry for entry in recorded}
        self._now = {(entry.port, entry.path): entry for entry in replayed}
        self._by_path = {entry.path: entry for entry in recorded if entry.sha256}
        self._locate = locate
        self._declared = declared
        self._judged: dict[tuple[str, str], FileVerdict] = {}

    def verdicts(self) -> list[FileVerdict]:
        return [self._verdict(key) for key in self._was | self._now]

    def _verdict(self, key: tuple[str, str]) -> FileVerdict:
        if key not in self._judged:
            was, now = self._was.get(key), self._now.get(key)
            digests = (was.sha256 if was else None, now.sha256 if now else None)
            self._judged[key] = FileVerdict(key[1], *self._judge(was, now), *digests)
        return self._judged[key]

    def _judge(self, was: Entry | None, now: Entry | None) -> tuple[Verdict, str | None, str]:
        if was is None or now is None:
            return "different", None, "is new" if was is None else "is missing"
        if (was.sha256 is None) != (now.sha256 is None):
            return "different", None, "is a folder on one side and a file on the other"
        if was.executable != now.executable:
            return "different", None, "is now executable" if now.executable else "is no longer executable"
        if was.sha256 == now.sha256:
            return "identical", None, ""
        declared = self._declared.get(was.port)
        if isinstance(declared, NotCompared):
            return "not-compared", "not_compared", declared.reason
        paths = self._paths(was, now)
        if paths is None:
            return "different", None, "the digests differ, and only digests could be compared"
        if data := self._data_of(was):
            outcome = self._compare_indexes(was.path, paths, data)
        else:
            outcome = compare_content(*paths, _label(was), declared)
        rule = ", ".join(outcome.rules) or None
        if rule and outcome.difference is None:
            return "equal", rule, ""
        return "different", rule, outcome.difference or "the digests differ"

    def _data_of(self, index: Entry) -> Entry | None:
        """The output that this one is an index of, going by their names."""
        return next((self._by_path[path] for path in data_names(index.path) if path in self._by_path), None)

    def _compare_indexes(self, name: str, paths: tuple[str, str], data: Entry) -> Outcome:
        key = data.port, data.path
        if self._verdict(key).verdict not in ("identical", "equal"):
            return Outcome([], "the indexed data is not shown to be the same")
        data_paths = self._paths(data, self._now[key])
        if data_paths is None:
            return Outcome([], f"the digests differ, and it cannot be judged without {data.path}")
        return Outcome(["index"], index_difference(name, paths, data_paths))

    def _paths(self, was: Entry, now: Entry) -> tuple[str, str] | None:
        old = self._locate(was)
        new = self._locate(now) if old else None
        return (old, new) if old and new else None


def _label(entry: Entry) -> Label:
    """A companion, or a file in a folder, is not of the kind of its artifact."""
    if entry.role in ("file", "mate"):
        return Label(entry.path, entry.media_type, entry.kind)
    return Label(entry.path)
