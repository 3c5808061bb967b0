"""`evidence verify`: run nothing, recompute everything. The best answer is "intact, not re-run"."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from evidence.errors import Refused, UsageError
from evidence.progress import Progress, silent
from evidence.reading.checks import check_records
from evidence.reading.flow import part_behind
from evidence.reading.payloads import Payload, check_payloads, payloads
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from evidence.records.findings import Finding
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from verify.answers import Answers, answers_for, with_payloads
from verify.bundles import bijux, layout, sshsig
from verify.bundles.bag import BagCheck, check_bag
from verify.bundles.reader import BundleReader
from verify.opening import open_run, place_of
from verify.remembering import RememberingRun
from verify.supplied import SuppliedReader, project_files


class Signature(Record, frozen=True):
    state: Literal["unpinned", "pinned"]
    """Valid either way. Only `pinned` says who signed: the key is one that the caller gave."""
    key: str
    """Its fingerprint, as `ssh-keygen -l` shows it."""


class Verification(NamedTuple):
    findings: list[Finding]
    run: str | None = None
    digest: Digest | None = None
    status: str | None = None
    """How the run ended. The evidence of a failed run can be intact."""
    is_bundle: bool = False
    answers: Answers | None = None
    signature: Signature | None = None
    """These two are given only when there are no findings."""
    present: frozenset[Digest] = frozenset()
    """The payloads that were hashed and match."""
    supplied: Mapping[Digest, str] = {}
    """Those among them that came from `--from`, with their paths."""
    part: frozenset[str] | None = None
    """The only nodes that were checked, if not all were. There are then no answers."""

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def verdict(self) -> str:
        if self.part is not None and self.ok:
            return "intact in the part that was checked, not re-run"
        if self.answers is None or self.findings:
            return "refused"
        if self.answers.mode == "without-artifacts":
            return "structure only: records intact, outputs not checked, not re-run"
        if not self.answers.recomputed and (self.answers.payloads or self.answers.mode != "with-files"):
            return "structure only: records intact, payloads not checked, not re-run"
        if self.answers.absent:
            return "intact as far as it is here, not re-run"
        return "intact, not re-run"


def verify(
    ref: str | None = None,
    *,
    store: str | None = None,
    signer: str | None = None,
    expect: str | None = None,
    from_dirs: Sequence[str] = (),
    progress: Progress = silent,
) -> Verification:
    """Check a run or a bundle. `signer` is the path of a public key, and `expect` a run digest.

    Damage comes back as findings; only a mistake in the arguments raises.
    """
    signers = [sshsig.fingerprint(key) for key in sshsig.read_signers(signer)] if signer is not None else []
    expected_digest = _parse_digest(expect) if expect is not None else None
    try:
        if ref and bijux.is_bijux(ref):
            result = _examine_bijux(ref)
        else:
            with open_run(ref, store, from_dirs) as run:
                result = examine(run, progress)
    except Refused as refusal:
        return Verification(refusal.findings)
    if findings := list(_check_pins(result, signers, expected_digest)):
        return result._replace(findings=result.findings + findings, answers=None, signature=None)
    if signers and result.signature:
        return result._replace(signature=msgspec.structs.replace(result.signature, state="pinned"))
    return result


class _Records(NamedTuple):
    """What the rest of a verification needs of the records, so that a large run's can be let go."""

    findings: list[Finding]
    payloads: dict[Digest, Payload]
    project_files: list[Entry]
    answers: Answers | None
    part: frozenset[str] | None


def examine(run: Run, progress: Progress = silent, behind: Collection[str] | None = None) -> Verification:
    """Check a run that is already open: its records, its payloads, and the bundle around it.

    Give it a `RememberingRun` to keep the records that it parses. Give it the nodes that a question is about
    as `behind`, and it passes over the nodes that those do not rest on. A bundle is checked whole even so,
    since only that shows it to be what its signature and manifests say.
    """
    place = place_of(run)
    bag = place if isinstance(place, BundleReader) else None
    result = Verification([], run.id, run.digest, run.manifest.status, bag is not None)
    try:
        records = _read_records(run, result.is_bundle, None if bag else behind)
        result = result._replace(part=records.part)
        result.findings.extend(map(_located, records.findings) if bag else records.findings)
        if bag:
            blamed = {finding.subject for finding in result.findings}
            checked = check_bag(bag, run.id, records.project_files, records.payloads, blamed, progress)
        else:
            checked = BagCheck([], {}, dict(place.payload_digests(records.payloads)))
            if isinstance(place, FolderReader):
                result.findings.extend(_check_sizes(place, records.payloads, checked.found))
        result = _judge_payloads(result, run, records.payloads, checked)
    except Refused as refusal:
        result.findings.extend(refusal.findings)
    if result.findings or records.answers is None:
        return result._replace(findings=list(dict.fromkeys(result.findings)))
    if bag and bag.contents.signed_by:
        key = sshsig.fingerprint(sshsig.parse_key(bag.contents.signed_by))
        result = result._replace(signature=Signature("unpinned", key))
    return result._replace(
        answers=with_payloads(records.answers, records.payloads, result.present, result.supplied)
    )


def _read_records(opened: Run, is_bundle: bool, behind: Collection[str] | None) -> _Records:
    run = opened if isinstance(opened, RememberingRun) else RememberingRun(opened.reader, opened)
    part = None if behind is None else part_behind(run, behind)
    findings = list(check_records(run, part))
    run.have_read_all()
    answers = answers_for(run, is_bundle) if part is None and not findings else None
    return _Records(findings, payloads(run, part), project_files(run), answers, part)


def _check_sizes(
    place: FolderReader, expected: Mapping[Digest, Payload], found: Mapping[Digest, Digest]
) -> Iterator[Finding]:
    """The right bytes under a wrong size. In a bundle, sizes are compared before anything is hashed."""
    for digest, actual in found.items():
        if digest == actual and place.payload_sizes[digest] != (payload := expected[digest]).entry.size:
            yield Finding("inconsistent", payload.subject, "does not have the size that the run records")


def _located(finding: Finding) -> Finding:
    """Name a record by its place in the bundle."""
    return Finding(finding.code, layout.RUN + finding.subject.removeprefix(layout.RUN), finding.message)


def _judge_payloads(
    result: Verification, run: Run, expected: Mapping[Digest, Payload], checked: BagCheck
) -> Verification:
    findings, found, supplied = result.findings + checked.findings, checked.found, {}
    if isinstance(outside := run.reader, SuppliedReader):
        found = outside.complete(expected, found)
        supplied = {digest: path for digest, path in outside.supplied.items() if digest in expected}
        findings += outside.differing(expected.keys() - found.keys())
    findings += [f for digest, f in checked.damaged.items() if f.code != "missing" or digest not in supplied]
    findings += check_payloads({d: p for d, p in expected.items() if d not in checked.damaged}, found)
    present = frozenset(digest for digest, actual in found.items() if digest == actual)
    return result._replace(findings=findings, present=present, supplied=supplied)


def _examine_bijux(path: str) -> Verification:
    bundle = bijux.load(path)
    findings = list(bijux.check(bundle))
    answers = None if findings else bijux.answers_for(bundle)
    return Verification(findings, bundle.manifest.run_id, None, bundle.manifest.status, True, answers)


def _parse_digest(text: str) -> Digest:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise UsageError(
            f"{text!r} is not a run digest", "give all 64 hexadecimal digits: a prefix can be forged"
        )
    return digest


def _check_pins(result: Verification, signers: list[str], digest: Digest | None) -> Iterator[Finding]:
    subject = f"run {result.run}"
    if digest and result.digest != digest:
        actual = f"has the digest {result.digest}" if result.digest else "has no run digest"
        yield Finding("unexpected", subject, f"{actual}, where {digest} was expected")
    if signers and result.ok:
        if result.signature is None:
            yield Finding("unsigned", subject, "is not signed, though a signer was required")
        elif result.signature.key not in signers:
            message = f"is signed by {result.signature.key}, not by {' or '.join(signers)}"
            yield Finding("wrong-signer", subject, message)
