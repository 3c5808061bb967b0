"""Comparing two files' content: through their layers of packing, then by the rule for what is inside."""

import os
from functools import partial
from typing import NamedTuple

from evidence.errors import UsageError
from evidence.records.plan import IgnoreLines, Tolerance
from verify.compare.contrast import bytes_difference
from verify.compare.formats import archive
from verify.compare.ignoring import difference_ignoring
from verify.compare.rules import BUILT_IN, Label, Rule, choose
from verify.compare.streams import GZIP_MAGIC, Allowance, NotText, Stream, gunzipped, starts_with, text_lines
from verify.compare.tolerance import Nearness

DEEPEST_PACKING = 8
"""Layers of gzip and zip, one inside another."""

_ALWAYS_GZIPPED = ("bam", "bcf")


class Outcome(NamedTuple):
    rules: list[str]
    difference: str | None


def compare_content(was: str, now: str, label: Label, declared: IgnoreLines | Tolerance | None) -> Outcome:
    """A declaration is called on, and named, only where the format's own rule is not enough."""
    outcome = _Pass(was, now, label, None).outcome()
    if declared is None or outcome.difference is None:
        return outcome
    try:
        return _Pass(was, now, label, declared).outcome()
    except NotText:
        return outcome


def unreadable(error: Exception) -> str:
    return f"cannot be compared: {str(error)[:300] or type(error).__name__}"


class _Pass:
    """One reading of both files."""

    def __init__(self, was: str, now: str, label: Label, declared: IgnoreLines | Tolerance | None) -> None:
        self._paths = was, now
        self._label = label
        self._declared = declared
        self._allowance = Allowance(os.path.getsize(was) + os.path.getsize(now))
        self._used: dict[str, None] = {}

    def outcome(self) -> Outcome:
        with open(self._paths[0], "rb") as was, open(self._paths[1], "rb") as now:
            try:
                difference = self._difference(was, now, self._label, 0)
            except (NotText, UsageError):
                raise
            except Exception as error:  # parsers, users' among them, fail in every way on a hostile file
                difference = unreadable(error)
        return Outcome(list(self._used), difference)

    def _difference(self, was: Stream, now: Stream, label: Label, depth: int) -> str | None:
        if depth > DEEPEST_PACKING:
            raise ValueError(f"it is packed more than {DEEPEST_PACKING} layers deep")
        if starts_with(was, GZIP_MAGIC) != starts_with(now, GZIP_MAGIC):
            return "only one of the two is compressed"
        if starts_with(was, GZIP_MAGIC):
            self._used["gzip"] = None
            was, now = gunzipped(was, self._allowance), gunzipped(now, self._allowance)
            return self._difference(was, now, label, depth + 1)
        rule = choose(label, was, now)
        if self._declared:
            return self._as_declared(was, now, rule, self._declared)
        if archive.is_zip(was, label.name) and (rule is None or rule in BUILT_IN):
            self._used["zip"] = None
            return archive.difference(was, now, self._allowance, partial(self._member, depth=depth + 1))
        if rule is None:
            return bytes_difference(was, now)
        if rule.name in _ALWAYS_GZIPPED and list(self._used) == ["gzip"]:
            self._used.clear()
        self._used[rule.name] = None
        found = rule.difference(was, now)
        return None if found is None else str(found) or "the rule found a difference"

    def _member(self, was: Stream, now: Stream, name: str, depth: int) -> str | None:
        return self._difference(was, now, Label(name), depth)

    def _as_declared(
        self, was: Stream, now: Stream, rule: Rule | None, declared: IgnoreLines | Tolerance
    ) -> str | None:
        if rule and rule.lines:
            self._used[rule.name] = None
            old, new = rule.lines(was), rule.lines(now)
        elif rule:
            raise NotText
        else:
            old, new = text_lines(was), text_lines(now)
        if isinstance(declared, IgnoreLines):
            self._used["ignore_lines"] = None
            return difference_ignoring(declared.pattern, old, new)
        self._used["tolerance"] = None
        name = self._label.name.lower().removesuffix(".gz")
        is_json = name.endswith((".json", ".jsonl", ".ndjson")) or self._label.media_type.endswith("json")
        return Nearness(declared, is_json, rule.exact_columns if rule else 0).difference(old, new)
