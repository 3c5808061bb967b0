"""A run, from the plan to the results."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from evidence.clock import new_id, timestamp
from evidence.errors import Refused
from evidence.execution.committing import Committer
from evidence.execution.executors import Executor
from evidence.execution.supervision import Stop
from evidence.planning.accounts import one_line, reason_text
from evidence.planning.differences import parameter_differences
from evidence.planning.preparation import Prepared
from evidence.reading.outline import outline_of
from evidence.records.canonical import Digest, digest_of
from evidence.records.results import result_entries
from evidence.records.run import RunStatus
from evidence.running.beginning import Reading
from evidence.running.leftovers import leftovers
from evidence.running.manifests import Course, Draft, current_run, draft, premises_of
from evidence.running.node_links import NodeLinks
from evidence.running.opening import open_pipeline, store_of
from evidence.running.options import RunOptions
from evidence.running.reports import Listener, NodeReport, RunReport
from evidence.running.results import Delivery
from evidence.running.scheduler import Scheduler
from evidence.running.snapshots import take_snapshots
from evidence.running.wholeness import Wholeness, note_written
from evidence.store.store import Store


class _Filed(NamedTuple):
    run_id: str
    digest: Digest
    is_current: bool
    """It is the last run, and no other was written."""


def conduct(reading: Reading, options: RunOptions, listener: Listener, stack: ExitStack) -> RunReport:
    """What the run needs lasts until `stack` is closed."""
    store = store_of(reading.project, options)
    # Entries are checked from the start, so gc must keep off; but a refused first run leaves no store.
    scratch = stack.enter_context(store.lease()) if os.path.isdir(store.root) else None
    wholeness = Wholeness(store)
    prepared = open_pipeline(reading, store, options, stack, listener.notice, wholeness.check_ahead)
    scratch = scratch or stack.enter_context(store.lease())
    stack.callback(store.memo.save)
    take_snapshots(prepared.sources, prepared.loaded.code.values(), store)
    return _run(prepared, options, Committer(store, scratch, new_id()), wholeness, listener, stack)


def _run(
    prepared: Prepared,
    options: RunOptions,
    committer: Committer,
    wholeness: Wholeness,
    listener: Listener,
    stack: ExitStack,
) -> RunReport:
    run_id, started, stop = committer.run_id, timestamp(), Stop()
    venue = stack.enter_context(ExitStack())
    notices: list[str] = []

    def notify(texts: Iterable[str]) -> None:
        for text in texts:
            notices.append(text)
            listener.notice(text)

    def start_executor() -> Executor:
        from evidence.running.venue import open_venue  # a run of hits starts faster without it

        executor = open_venue(prepared, options, committer, stop, listener.notice, venue)
        prepared.store.runs.begin(run_id)
        return executor

    notify(_changed_parameters(prepared))
    premises = premises_of(prepared)  # first, since the cache's entries are still being checked ahead
    if not premises.last_alike:
        wholeness.call_off()
    scheduler = Scheduler(prepared, options, committer, start_executor, stop, listener)
    stack.callback(scheduler.links.close)
    with stop.on_signals():
        nodes = scheduler.run()
    walk = scheduler.traversal.walk
    notify(walk.problems)
    has_failed = walk.problems or any(node.status == "failed" for node in nodes.values())
    status: RunStatus = "interrupted" if stop.signal else "failed" if has_failed else "succeeded"
    results = result_entries(prepared.loaded.plan.results, walk.resolve)

    course = Course(run_id, started, status, nodes, scheduler.decisions, results)
    if last := current_run(premises, course, wholeness):
        filed = _Filed(last.id, last.digest, is_current=True)
    else:
        drafted = draft(prepared, options, premises, course)
        with stop.on_signals():  # every step has ended, so Ctrl-C must no longer cost the manifest
            clear_up = (lambda: None) if options.slurm else venue.close
            filed = _write(drafted, course, scheduler.links, prepared.store, clear_up)
    notify(_deliver(prepared, options, course, filed))
    return RunReport(
        run=filed.run_id,
        path=prepared.store.runs.path(filed.run_id),
        digest=filed.digest,
        status=status,
        current=filed.is_current,
        nodes={
            name: NodeReport(
                node.status, one_line(course.decisions[name]) if node.status == "ran" else node.reason
            )
            for name, node in nodes.items()
        },
        results=[entry.path for entry in results if entry.role in ("file", "mate", "folder")],
        failures=scheduler.failures,
        notices=notices,
        exit_code=128 + stop.signal if stop.signal else int(status == "failed"),
    )


def _write(
    drafted: Draft, course: Course, links: NodeLinks, store: Store, clear_up: Callable[[], None]
) -> _Filed:
    """`clear_up` waits until what the last steps left is gone, so that it is not flushed with the run."""
    store.runs.begin(course.run_id)
    try:
        store.runs.put_files(course.run_id, drafted.files)
    except OSError:  # it may also be taking the run's room
        clear_up()
        store.runs.put_files(course.run_id, drafted.files)
    clear_up()
    links.finish({node_id: node.trace for node_id, node in course.nodes.items() if node.trace})
    store.runs.finish(course.run_id, drafted.manifest)
    note_written(digest := digest_of(drafted.manifest), store)
    return _Filed(course.run_id, digest, is_current=False)


def _changed_parameters(prepared: Prepared) -> Iterator[str]:
    """A forgotten `--set` silently gives other results, so say so."""
    last, notes = prepared.store.runs.latest, prepared.loaded.notes
    with suppress(Refused):
        then = outline_of(last).notes if last and notes.parameters else notes
        was = then.parameters if then.file == notes.file else notes.parameters
        if changes := list(parameter_differences(was, notes.parameters)):
            yield f"parameters differ from the last run's: {'; '.join(map(reason_text, changes))}"


def _deliver(prepared: Prepared, options: RunOptions, course: Course, filed: _Filed) -> list[str]:
    """Put the results in the project, and give what the user should know of that."""
    store = prepared.store
    delivery = Delivery(prepared.project.root, store, prepared.sources.locations, filed.run_id)
    delivery.deliver(course.results)
    if course.status == "succeeded" and not (filed.is_current or options.until):
        delivery.withdraw(leftovers(store.runs.finished(but={filed.run_id}), prepared.loaded, course.results))
    return delivery.notices
