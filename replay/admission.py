"""The checks that stand between a run's records and the running of any of its code."""

from evidence.errors import Refused
from evidence.execution.supervision import INTERRUPTED
from evidence.reading.run import Run, refuse
from evidence.store.folder_reader import FolderReader
from replay.classes import NO_PAYLOADS, NOTHING_EXECUTED
from replay.options import Listener, ReplayOptions
from replay.protection import is_strangers, wants_sandbox
from replay.scope import Scope, chosen_nodes, scope_of
from replay.vetting import vet
from verify.answers import part_in_words
from verify.opening import place_of
from verify.verification import Verification, examine


def verified(run: Run, options: ReplayOptions, listener: Listener) -> Verification:
    """Named nodes need only what they rest on. A sandbox answers for the whole source, so that needs all."""
    is_narrow = options.nodes and not wants_sandbox(is_strangers(run), options)
    behind = chosen_nodes(run, options.nodes) if is_narrow else None
    # The check of a bundle needs much room, so its records are let go before that, and read again after.
    is_stored = isinstance(place_of(run), FolderReader)
    verification = examine(run if is_stored else Run(run.reader, run), listener.progress, behind)
    if not verification.ok:
        raise Refused(verification.findings)
    return verification


def unverified(run: Run, verification: Verification) -> list[str]:
    """A remark, if some nodes were passed over."""
    part = verification.part
    return [] if part is None else [part_in_words(run.id, len(part), len(run.traced()))]


def admitted_scope(run: Run, verification: Verification, options: ReplayOptions) -> Scope:
    """Raises `Refused` if these records, intact as they are, cannot be run."""
    mode, subject = run.reader.mode, f"run {run.id}"
    if mode == "without-artifacts" or (
        mode == "manifest-only" and not verification.present and not options.from_dirs
    ):
        mend = "supply its code and inputs with --from DIR, or " if mode == "manifest-only" else ""
        raise refuse(NO_PAYLOADS, subject, f"was exported {mode}; {mend}ask for a bundle with its files")
    scope = scope_of(run, chosen_nodes(run, options.nodes), verification.present, verification.part)
    if not scope.nodes:
        raise refuse(NOTHING_EXECUTED, subject, "executed no node, so there is nothing to run again")
    if run.manifest.status == "interrupted" and not (options.nodes and _have_finished(scope)):
        problem = "was interrupted, so it has no whole result to repeat; name nodes that finished with --node"
        raise refuse("unfinished", subject, problem)
    if findings := vet(run, scope):
        raise Refused(findings)
    return scope


def _have_finished(scope: Scope) -> bool:
    return all(node.trace.attempts[-1].failure != INTERRUPTED for node in scope.nodes.values())
