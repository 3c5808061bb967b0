"""Changes one field of one record, and recomputes the hash chain as a forger would."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from evidence.records.canonical import decode, digest_of, encode, fingerprint
from evidence.records.identities import execution_fingerprint, graph_of, lineage_fingerprint
from evidence.records.node import Index, Trace
from evidence.records.plan import GraphFile, PlanFile
from evidence.records.run import Manifest, Provenance

CHANGES = ("delete", "retype", "revalue")
_BY_NAME = ("nodes", "steps", "environments", "origins", "left_out", "compare")
_MOST_WORDS = 4
_DIGEST = re.compile(rb"[0-9a-f]{64}")
_OTHER_WORD = {
    "succeeded": "failed",
    "failed": "succeeded",
    "ran": "reused",
    "reused": "ran",
    "skipped": "ran",
    "file": "folder",
    "folder": "file",
    "shell": "python",
    "python": "shell",
    "int": "str",
    "output": "gather",
    "gather": "output",
    "with-files": "manifest-only",
    "miss": "hit",
}
"""Where a field takes one of a few words, another of them gets past the schema."""


class Mutation(NamedTuple):
    file: str
    path: tuple
    field: str
    """The path without the names and positions of particular nodes, steps and entries."""
    change: str

    def apply(self, data):
        holder = record = json.loads(data)
        *parents, key = self.path
        for parent in parents:
            holder = holder[parent]
        if self.change == "delete":
            del holder[key]
        elif self.change == "retype":
            holder[key] = 7 if isinstance(holder[key], str | list | dict) else "7"
        else:
            holder[key] = _other(holder[key])
        return json.dumps(record).encode()


def _other(value):
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 1
        case str():
            return _OTHER_WORD.get(value, value[:-1] + "01"[value.endswith("0")])
        case list():
            return [*value, value[0] if value else "x"]
        case dict():
            return {} if value else {"x": "x"}
    return "x"


def mutations(files):
    for file, data in files.items():
        kind = re.sub("^nodes/[^/]+", "node", file)
        for path, field in _fields(json.loads(data), (), f"{kind}:"):
            yield from (Mutation(file, path, field, change) for change in CHANGES)


def _fields(value, path, field):
    """Of a list of plain words, such as the processor's features, only the first few."""
    if isinstance(value, list):
        is_words = all(isinstance(item, str) for item in value)
        items = enumerate(value[:_MOST_WORDS] if is_words else value)
    else:
        items = value.items() if isinstance(value, dict) else ()
    for key, item in items:
        is_particular = isinstance(item, dict) if isinstance(value, list) else path and path[-1] in _BY_NAME
        name = f"{field}/{'*' if is_particular else key}"
        yield (*path, key), name
        yield from _fields(item, (*path, key), name)


def resealed(files, changed):
    """A run's files with these changed, and every digest and fingerprint that depends on them made anew."""
    before, files = _derived(files), files | changed
    if "plan.json" in changed:
        with suppress(ValueError, LookupError, TypeError):
            old = decode(files["graph.snapshot.json"], GraphFile)
            graph = graph_of(decode(files["plan.json"], PlanFile).plan)
            files["graph.snapshot.json"] = encode(
                GraphFile(schema=old.schema, graph_fingerprint=old.graph_fingerprint, graph=graph)
            )
    while True:
        after = before | _derived(files)
        moved = {
            before[name].encode(): after[name].encode() for name in before if before[name] != after[name]
        }
        if not moved:
            return files
        files = {name: _replaced(data, moved) for name, data in files.items()}
        before = after


def _replaced(data, digests):
    return _DIGEST.sub(lambda found: digests.get(found[0], found[0]), data)


def _derived(files):
    found = {}
    for name, data in files.items():
        found[name] = digest_of(data)
        with suppress(ValueError):
            found |= {(name, n): digest for n, digest in enumerate(_fingerprints(name, data))}
    return found


def _fingerprints(name, data):
    if name == "manifest.json":
        return [execution_fingerprint(decode(data, Manifest).nodes)]
    if name.endswith("inputs/index.json"):
        return [lineage_fingerprint(decode(data, Index).files)]
    records = []
    if name == "plan.json":
        plan = decode(data, PlanFile).plan
        records = [plan, *(step.definition for step in plan.steps)]
    elif name == "graph.snapshot.json":
        records = [decode(data, GraphFile).graph]
    elif name == "provenance.json":
        provenance = decode(data, Provenance)
        records = [provenance.contract, provenance.policy, *provenance.environments.values()]
    elif name.endswith("/trace.json"):
        trace = decode(data, Trace)
        records = [trace.execution, trace.proof]
    return map(fingerprint, records)
