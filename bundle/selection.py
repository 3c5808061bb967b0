"""Which of a run's payloads a bundle carries, and why it does not carry the rest."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import translate
from typing import NamedTuple

from evidence.errors import UsageError, did_you_mean
from evidence.reading.payloads import DROPPED, Payload, payload_entries, payloads
from evidence.reading.reader import Mode
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.names import OUTSIDE
from evidence.records.node import Entry, is_log
from evidence.records.run import node_folder
from verify.bundles.layout import LeftOut, Reason

_URL = re.compile(r"=([A-Za-z][A-Za-z0-9+.-]*:\S+)$")
_CREDENTIALS = re.compile(
    r"(?://[^/]*:|^https?://)[^/]*@|[?&][\w-]*(?:token|signature|sig|key|password)=", re.IGNORECASE
)


class Selection(NamedTuple):
    payloads: Mapping[Digest, Payload]
    """All that the run's records name."""
    carried: dict[Digest, Entry]
    left_out: dict[Digest, LeftOut]
    derived: list[str]
    """What is carried although it was made from something that is left out by reference."""


def select(run: Run, mode: Mode, omit: Sequence[str], by_reference: Sequence[str]) -> Selection:
    """For a run whose records are whole."""
    named = payloads(run)
    within = {d: p.entry for d, p in named.items()}
    if mode == "without-artifacts":
        within = {entry.sha256: entry for entry in run.code if entry.sha256}
    reasons = dict(_inherited(run, named))
    reasons |= {digest: ("omitted", None) for digest in _omitted(run, omit) if digest not in reasons}
    for argument in by_reference:
        pattern, url = _split_url(argument)
        reasons |= dict.fromkeys(_referenced(run, pattern), ("by-reference", url))
    left_out = {
        digest: LeftOut(digest, reason, within[digest].path, within[digest].size, url)
        for digest, (reason, url) in sorted(reasons.items())
        if digest in within
    }
    carried = {} if mode == "manifest-only" else {d: e for d, e in within.items() if d not in left_out}
    private = {digest for digest, item in left_out.items() if item.reason == "by-reference"}
    derived = _derived(run, private, carried) if private and mode != "without-artifacts" else []
    return Selection(named, carried, left_out, derived)


def _inherited(
    run: Run, named: Mapping[Digest, Payload]
) -> Iterator[tuple[Digest, tuple[Reason, str | None]]]:
    """What the run dropped, and what an earlier export left out."""
    for digest, payload in named.items():
        if payload.absence == DROPPED:
            yield digest, ("dropped", None)
        elif digest in run.reader.left_out:
            reason, _, url = run.reader.left_out[digest].partition(": ")
            yield digest, ("omitted" if reason == "omitted" else "by-reference", url or None)


def _omitted(run: Run, patterns: Sequence[str]) -> set[Digest]:
    """Bytes that are also a source, or the output of a node that stays, are still carried."""
    if not patterns:
        return set()
    entries = list(payload_entries(run))
    outputs = {(entry.node_id, entry.path) for entry in entries if entry.node_id}
    chosen: set[tuple[str | None, str]] = set()
    for pattern in patterns:
        matches = re.compile(translate(pattern)).match
        if not (found := {(node, path) for node, path in outputs if matches(node) or matches(path)}):
            advice = did_you_mean(pattern, {node for node, _ in outputs})
            raise UsageError(f"--omit {pattern!r} matches no node or output of this run", advice)
        chosen |= found
    kept = {entry.sha256 for entry in entries if (entry.node_id, entry.path) not in chosen}
    return {entry.sha256 for entry in entries if entry.sha256 and entry.sha256 not in kept}


def _split_url(argument: str) -> tuple[str, str | None]:
    if not (match := _URL.search(argument)):
        return argument, None
    pattern = argument[: match.start()]
    if _CREDENTIALS.search(match[1]):
        raise UsageError(
            f"the address given for {pattern!r} seems to hold a credential, which the bundle would publish",
            "give a public address, such as a DOI or an accession's page",
        )
    return pattern, match[1]


def _referenced(run: Run, pattern: str) -> set[Digest]:
    """A pattern takes a file by its path, by its name, or by a folder above it; companions go with it."""
    glob = pattern.removeprefix("./").rstrip("/")
    if glob.startswith(("/", "../", "~/")):
        glob = f"{OUTSIDE}/{glob.rpartition('/')[2]}"
    anywhere = [] if "/" in glob else [f"*/{glob}", f"*/{glob}/*"]
    matches = re.compile("|".join(map(translate, [glob, f"{glob}/*", *anywhere]))).match
    entries = [*payload_entries(run), *(run.results if run.has_nodes else ())]
    found, owner = set(), None
    for entry in entries:
        if entry.role != "companion":
            owner = entry if matches(entry.path) else None
        if entry.sha256 and (owner or matches(entry.path)):
            found.add(entry.sha256)
    if not found:
        advice = did_you_mean(pattern, {entry.path for entry in entries})
        advice += "; an address starts with its scheme, as in https: or doi:" if "=" in pattern else ""
        raise UsageError(f"--by-reference {pattern!r} matches no file of this run", advice)
    return found


def _derived(run: Run, private: Collection[Digest], carried: Collection[Digest]) -> list[str]:
    """Outputs first, then logs, then audits and replays, which may quote a record that differed."""
    consumers: dict[str | None, set[str]] = defaultdict(set)
    pending = []
    for node_id in run.traced():
        trace = run.trace(node_id)
        for entry in run.inputs(trace):
            consumers[entry.node_id].add(node_id)
            if entry.sha256 in private:
                pending.append(node_id)
        for log in filter(is_log, trace.files):
            if trace.files[log] in private:
                raise UsageError(
                    f"{node_folder(node_id)}/{log} is a copy of a file that --by-reference leaves out",
                    "a log cannot be left out alone: stop the step printing it, or use --without-artifacts",
                )
    reached = set(pending)
    while pending:
        further = consumers[pending.pop()] - reached
        reached |= further
        pending += further
    traces = [run.trace(node_id) for node_id in sorted(reached)]
    outputs = [entry.path for trace in traces for entry in run.outputs(trace) if entry.sha256 in carried]
    logs = [f"{node_folder(trace.node_id)}/{log}" for trace in traces for log in trace.files if is_log(log)]
    return [*outputs, *logs, *sorted(run.reader.attachments())]
