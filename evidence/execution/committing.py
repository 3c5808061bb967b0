"""Puts a node's evidence in the store, in an order that a crash cannot make a lie of."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import EvidenceError
from evidence.execution.job import Job, Outcome
from evidence.records.canonical import Digest, decode, digest_of, encode
from evidence.records.node import INPUTS, OUTPUTS, Entry, Index, Trace, index_of
from evidence.records.run import NodeSummary
from evidence.store.cache_checks import Reusable, reusable
from evidence.store.executions import seal
from evidence.store.store import Scratch, Store


class Committer(NamedTuple):
    store: Store
    scratch: Scratch
    run_id: str

    def executed(self, job: Job, outcome: Outcome) -> Digest:
        """The payloads are in place; next comes the node's folder, and last the entry that names it."""
        assert job.filing
        identity = job.filing.identity
        trace = Trace(
            schema="evidence-trace/1",
            node_id=job.node_id,
            step=job.step.definition.name,
            run=self.run_id,
            status="failed" if outcome.failure else "succeeded",
            key=identity.key,
            proof=identity.proof,
            execution=identity.execution,
            command=outcome.command,
            attempts=outcome.attempts,
            files={},
            observed=outcome.observed,
            placement=outcome.placement,
        )
        inputs = [feed.entry for feed in job.feeds]
        indexes = {INPUTS: encode(index_of(inputs)), OUTPUTS: encode(index_of(outcome.outputs))}
        folder = seal(trace, indexes | outcome.logs)
        self.store.executions.put(folder, self.scratch.store)
        if not outcome.failure and identity.execution.behaviour.cache:
            # A worker may have made an entry that knows nothing of the earlier attempts.
            replaces = job.filing.replaces or len(outcome.attempts) > 1
            made = reusable(folder, outcome.outputs, job.filing.is_dropped)
            self.store.publish(folder, made, self.scratch, replace=replaces)
        return folder.digest

    def ahead(self, job: Job, outcome: Outcome) -> Outcome:
        """For a worker: file a success before the run hears of it, and say so in the outcome."""
        if not outcome.failure:
            with suppress(OSError):  # the run will try too, and can say what is wrong
                return replace(outcome, filed=self.executed(job, outcome))
        return outcome

    def recall(self, summary: NodeSummary) -> Reusable | None:
        """What this run made earlier, whether or not the cache took it."""
        folder = self.store.executions.load(summary.trace or "")
        if folder is None:
            return None
        return reusable(folder, decode(folder.files[OUTPUTS], Index).files, summary.dropped)

    def reused(self, node_id: str, entry: Reusable, inputs: list[Entry]) -> Digest:
        """The digest of the node's folder. The same bytes from a new producer need a true input index."""
        if entry.run == self.run_id or self.store.fetch(entry, self.scratch):
            index = encode(index_of(inputs))
            if digest_of(index) == entry.inputs:
                return entry.trace
            if folder := self.store.executions.load(entry.trace):
                folder = seal(folder.trace, {**folder.files, INPUTS: index})
                self.store.executions.put(folder, self.scratch.store)
                return folder.digest
        raise EvidenceError(f"the cache entry of {node_id} changed while it was being read", "run again")
