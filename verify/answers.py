"""The six questions that a verification answers, as data and in words."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec

from evidence import wording
from evidence.reading.payloads import Payload
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from evidence.records.environment import Environment
from evidence.records.run import MANIFEST, RUN_FILES, STRUCTURE_FILES
from verify.facts import programs_in

_RUN_IDENTITIES = ["run digest", "graph", "planner", "execution", "declared environment"]
_NODE_IDENTITIES = ["cache key", "output identity"]


class Answers(Record, frozen=True, kw_only=True):
    identities: list[str]
    """1. The identity layers that were recomputed and compared."""
    files: list[str]
    nodes: int
    """2. What supports them: these files, and the records of this many nodes."""
    payloads: int = 0
    recomputed: int = 0
    recomputed_bytes: int = 0
    """3. How many payloads the records name, and how many were hashed again."""
    tools: list[str]
    backends: list[str]
    machine: str
    """4. What took part."""
    outside: list[str]
    """5. What the evidence does not reach."""
    mode: str
    absent: dict[str, int] = {}
    supplied: int = 0
    lost: int = 0
    """6. The payloads that are absent, by reason; those from `--from`; and of these, those lost from here."""


def answers_for(run: Run, is_bundle: bool) -> Answers:
    """What whole records answer; `with_payloads` adds the rest."""
    traces = [run.trace(node_id) for node_id in run.recorded()]
    environments = [*run.provenance.environments.values(), *(t.observed for t in traces if t.observed)]
    packages = {(package.ecosystem, package.name) for found in environments for package in found.packages}
    ambient = run.provenance.ambient
    return Answers(
        identities=_RUN_IDENTITIES + (_NODE_IDENTITIES if run.has_nodes else []),
        files=[MANIFEST, *(RUN_FILES if run.has_nodes else STRUCTURE_FILES)],
        nodes=len(traces),
        tools=sorted(programs_in(environments))
        + ([wording.count(len(packages), "package")] if packages else []),
        backends=sorted({trace.proof.backend for trace in traces}),
        machine=f"{ambient.os} {ambient.machine}",
        outside=list(_outside(run, environments, is_bundle)),
        mode=run.reader.mode,
    )


def with_payloads(
    answers: Answers,
    expected: Mapping[Digest, Payload],
    present: Collection[Digest],
    supplied: Collection[Digest],
) -> Answers:
    absences = (payload.absence or "missing" for digest, payload in expected.items() if digest not in present)
    return msgspec.structs.replace(
        answers,
        payloads=len(expected),
        recomputed=len(present),
        recomputed_bytes=sum(expected[digest].entry.size for digest in present),
        absent=dict(Counter(reason.partition(":")[0] for reason in absences)),
        supplied=len(supplied),
        lost=sum(expected[digest].absence is None for digest in supplied),
    )


def _outside(run: Run, environments: Iterable[Environment], is_bundle: bool) -> Iterator[str]:
    yield "whether the steps give these bytes again (`evidence replay` tests that)"
    yield "the tools themselves, the rest of the machine, and anything fetched from the network"
    if files_read := sorted({file.name for found in environments for file in found.files_read}):
        yield f"files that steps read by absolute path: {wording.listing(files_read)}"
    if is_bundle:
        yield "what the README, report and crate say, which only a signature vouches for"
    elif run.reader.mode == "with-files" and run.results:
        yield "the copies of results in your project (`evidence trace FILE` checks one)"
    if attached := len(list(run.reader.attachments())):
        yield f"{wording.count(attached, 'attached audit or replay report')}, made after the run digest"


def in_words(answers: Answers) -> dict[str, str]:
    """One line for each question, by its heading."""
    records = f", and the records of {wording.count(answers.nodes, 'node')}" if answers.nodes else ""
    backends = f"backend {wording.listing(answers.backends)}" if answers.backends else "backend not stated"
    return {
        "Compared": ", ".join(answers.identities) or "no identity; the structure only",
        "Supported by": ", ".join(answers.files) + records,
        "Payloads": _payloads(answers),
        "Environment": "; ".join(
            filter(None, (wording.listing(answers.tools, 8), backends, answers.machine))
        ),
        "Not covered": "; ".join(answers.outside),
        "Artifacts": _artifacts(answers),
    }


def part_in_words(run_id: str, verified: int, total: int) -> str:
    """For a verification that passed over some nodes, and so has no answers."""
    nodes = f"the nodes that this answer rests on ({verified:,} of {total:,})"
    return f"Verified in run {run_id}: its top-level records and {nodes}. `evidence verify` checks all."


def _payloads(answers: Answers) -> str:
    if not answers.recomputed:
        return "not checked: there is none here to hash"
    unchecked = answers.payloads - answers.recomputed
    done = (
        f"{wording.count(answers.recomputed, 'digest')} recomputed ({wording.size(answers.recomputed_bytes)})"
    )
    return f"{done}, and all match" + (f"; {unchecked:,} not checked" if unchecked else "")


def _artifacts(answers: Answers) -> str:
    here = answers.recomputed - answers.supplied
    if answers.mode == "with-files" and here == answers.payloads:
        return "all present"
    parts = [f"{here:,} present"] if here else []
    if answers.supplied:
        lost = f" ({answers.lost:,} of them missing from the evidence itself)" if answers.lost else ""
        parts.append(f"{answers.supplied:,} supplied from outside{lost}")
    parts += [f"{number:,} {reason}" for reason, number in sorted(answers.absent.items())]
    if answers.mode == "without-artifacts":
        parts.append("no record of any output")
    return ", ".join(parts) or f"none ({answers.mode})"
