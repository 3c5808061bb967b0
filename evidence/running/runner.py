"""`evidence run`, from the plan to the results."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress

from evidence.cluster.starting import Archive, Cluster, start_executor
from evidence.errors import Refused
from evidence.execution.bench import Equipment
from evidence.execution.executors import Executor
from evidence.execution.job import Job, Site
from evidence.execution.supervision import Stop
from evidence.kinds import PathText
from evidence.loading.messages import Code
from evidence.loading.snapshot import lay_out_code
from evidence.planning.accounts import one_line, reason_text
from evidence.planning.differences import parameter_differences
from evidence.planning.preparation import Prepared
from evidence.planning.sources import CODE
from evidence.privacy import full_masker
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.cache import Decisions
from evidence.records.canonical import Digest, digest_of, encode
from evidence.records.identities import execution_fingerprint
from evidence.records.names import OUTSIDE
from evidence.records.results import result_entries
from evidence.records.run import Manifest, NodeSummary, RunStatus
from evidence.running.committing import Committer
from evidence.running.leftovers import leftovers
from evidence.running.manifests import Statement, graph_file, is_current, statement_of
from evidence.running.opening import locate, open_pipeline
from evidence.running.options import RunOptions
from evidence.running.reports import Listener, NodeReport, RunReport
from evidence.running.results import Delivery
from evidence.running.scheduler import Scheduler
from evidence.store import leases
from evidence.store.runs import new_id, timestamp
from evidence.toolchain.toolchain import Toolchain


def run(
    pipeline: PathText | None = None, options: RunOptions = RunOptions(), listener: Listener = Listener()
) -> RunReport:
    """Run a pipeline's file. A failed step is not an exception: the report says so, and evidence is left."""
    project, store = locate(pipeline, options)
    with ExitStack() as stack:
        # Entries are checked from the start, so gc must keep off; but a refused first run leaves no store.
        scratch = stack.enter_context(store.lease()) if os.path.isdir(store.root) else None
        prepared = open_pipeline(project, store, options, listener.notice)
        scratch = scratch or stack.enter_context(store.lease())
        stack.callback(prepared.store.memo.save)
        prepared.sources.keep(prepared.store)
        committer = Committer(prepared.store, scratch, new_id())
        return _Running(prepared, options, committer, listener, stack).to_the_end()


class _Running:
    def __init__(
        self,
        prepared: Prepared,
        options: RunOptions,
        committer: Committer,
        listener: Listener,
        stack: ExitStack,
    ) -> None:
        self._prepared, self._options, self._listener, self._stack = prepared, options, listener, stack
        self._runs, self._id, self._scratch = prepared.store.runs, committer.run_id, committer.scratch
        self._started = timestamp()
        self._stop = Stop()
        self._last = self._runs.latest
        self._scheduler = Scheduler(prepared, options, committer, self._start_executor, self._stop, listener)

    def to_the_end(self) -> RunReport:
        prepared, scheduler, last = self._prepared, self._scheduler, self._last
        notices = list(_changed_parameters(last, prepared))
        for notice in notices:
            self._listener.notice(notice)
        with self._stop.on_signals():
            nodes = scheduler.run()
        walk = scheduler.traversal.walk
        results = result_entries(prepared.loaded.plan.results, walk.resolve)
        has_failed = walk.problems or any(node.status == "failed" for node in nodes.values())
        status: RunStatus = "interrupted" if self._stop.signal else "failed" if has_failed else "succeeded"

        statement = statement_of(prepared, results)
        is_quiet = status == "succeeded" and not scheduler.decisions
        current = last if last and is_quiet and is_current(last, self._runs, statement, nodes) else None
        run_id, digest = (
            (current.id, current.digest) if current else (self._id, self._write(statement, nodes, status))
        )
        delivery = Delivery(prepared.project.root, prepared.store, prepared.sources.locations)
        delivery.deliver(results)
        if status == "succeeded" and not (current or self._options.until):
            delivery.withdraw(leftovers(self._runs.finished(but={run_id}), prepared.loaded, results))
        for notice in (later := [*walk.problems, *delivery.notices]):
            self._listener.notice(notice)
        return RunReport(
            run=run_id,
            path=self._runs.path(run_id),
            digest=digest,
            status=status,
            current=current is not None,
            nodes={
                node_id: NodeReport(
                    node.status,
                    one_line(scheduler.decisions[node_id]) if node.status == "ran" else node.reason,
                )
                for node_id, node in nodes.items()
            },
            results=[entry.path for entry in results if entry.role in ("file", "mate", "folder")],
            failures=scheduler.failures,
            notices=notices + later,
            exit_code=128 + self._stop.signal if self._stop.signal else int(status == "failed"),
        )

    def _private_folders(self) -> list[tuple[str, str]]:
        store, outside = self._prepared.store, self._prepared.loaded.outside
        work = [(os.fspath(self._options.work_dir), "<work>")] if self._options.work_dir else []
        sources = [(os.path.dirname(path), OUTSIDE) for path in outside.values()]
        return [(store.root, "<store>"), (store.cache_root, "<cache>"), *work, *sources]

    def _secrets(self) -> list[str]:
        return [name for step in self._prepared.loaded.plan.steps for name in step.definition.secrets]

    def _start_executor(self) -> Executor:
        prepared, options = self._prepared, self._options
        loaded, sources = prepared.loaded, prepared.sources
        work = self._scratch.store
        if options.work_dir and not options.slurm:
            work = self._stack.enter_context(
                leases.lease(f"{os.path.abspath(options.work_dir)}/evidence-work")
            )
        code = Code(f"{os.path.realpath(self._scratch.store)}/code", loaded.notes.file, loaded.search_path)
        if any(step.notes.function for step in prepared.steps.values()):
            lay_out_code(
                code.root,
                sources.entries[CODE],
                loaded.notes.listed,
                lambda entry: open(sources.locations[entry.sha256 or ""], "rb"),  # noqa: SIM115
            )
        site = Site(
            project=prepared.project.root,
            code=code,
            work=work,
            private=self._private_folders(),
            link_inputs=options.link_inputs,
            secrets=self._secrets(),
        )
        equipment = Equipment(prepared.store.memo, self._stop, self._toolchain)
        cluster = None
        if options.slurm:
            archive = Archive(prepared.store.root, prepared.store.cache_root, self._id)
            cluster = Cluster(
                settings=options.slurm,
                project=site.project,
                folder=self._scratch.store,
                toolchain=self._toolchain,
                work_dir=options.work_dir,
                archive=archive,
                notify=self._listener.notice,
            )
        executor = start_executor(site, equipment, options.jobs, cluster)
        self._stack.callback(executor.close)
        self._runs.begin(self._id)
        return executor

    def _toolchain(self, job: Job) -> Toolchain:
        return self._prepared.steps[job.step.definition.name].toolchain

    def _write(self, statement: Statement, nodes: Mapping[str, NodeSummary], status: RunStatus) -> Digest:
        from evidence.running.provenance import provenance_of  # not needed when the last run is current

        prepared = self._prepared
        self._runs.begin(self._id)
        for node_id, node in nodes.items():
            if node.trace:
                self._runs.link_node(self._id, node_id, node.trace)
        masker = full_masker(prepared.project.root, self._private_folders(), self._secrets())
        graph, planner, execution = (
            graph_file(prepared),
            statement.planner_fingerprint,
            execution_fingerprint(nodes),
        )
        decisions = [
            self._scheduler.decisions[name] for name in nodes if nodes[name].status in ("ran", "failed")
        ]
        executor = "slurm" if self._options.slurm else "local"
        files = statement.files | {
            layout.GRAPH: encode(graph),
            layout.DECISIONS: encode(Decisions("evidence-decisions/1", decisions)),
            layout.PROVENANCE: encode(
                provenance_of(prepared, self._options.invocation, executor, masker, planner, execution)
            ),
        }
        manifest = Manifest(
            schema="evidence-run/1",
            run=self._id,
            status=status,
            started=self._started,
            finished=timestamp(),
            graph_fingerprint=graph.graph_fingerprint,
            planner_fingerprint=planner,
            execution_fingerprint=execution,
            files={name: digest_of(data) for name, data in files.items()},
            nodes=dict(nodes),
        )
        self._runs.finish(self._id, files, data := encode(manifest))
        return digest_of(data)


def _changed_parameters(last: Run | None, prepared: Prepared) -> Iterator[str]:
    """A forgotten `--set` silently gives other results, so say so."""
    notes = prepared.loaded.notes
    with suppress(Refused):
        is_comparable = last and notes.parameters and last.notes.file == notes.file
        was = last.notes.parameters if last and is_comparable else notes.parameters
        if changes := list(parameter_differences(was, notes.parameters)):
            yield f"parameters differ from the last run's: {'; '.join(map(reason_text, changes))}"
