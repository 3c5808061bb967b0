"""Sets up the place where a run's jobs are done: their code, their folders and their executor."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from evidence.cluster.starting import Archive, Cluster, start_executor
from evidence.execution.bench import Equipment
from evidence.execution.committing import Committer
from evidence.execution.executors import Executor
from evidence.execution.job import Job, Site
from evidence.execution.supervision import Stop
from evidence.loading.messages import Code
from evidence.loading.snapshot import lay_out_code
from evidence.planning.preparation import Prepared
from evidence.planning.sources import CODE
from evidence.records.plan import secret_names
from evidence.running.options import RunOptions
from evidence.running.privacy import private_folders
from evidence.running.provenance import looking_ahead
from evidence.store import leases
from evidence.toolchain.toolchain import Toolchain


def open_venue(
    prepared: Prepared,
    options: RunOptions,
    committer: Committer,
    stop: Stop,
    notify: Callable[[str], None],
    stack: ExitStack,
) -> Executor:
    """The executor, and all that it needs, last until `stack` is closed."""

    def toolchain(job: Job) -> Toolchain:
        return prepared.steps[job.step.definition.name].toolchain

    stack.enter_context(looking_ahead(prepared))
    store, scratch = committer.store, committer.scratch.store
    work = scratch
    if options.work_dir and not options.slurm:
        work = stack.enter_context(leases.lease(f"{os.path.abspath(options.work_dir)}/evidence-work"))
    site = Site(
        project=prepared.project.root,
        code=_snapshot(prepared, f"{os.path.realpath(scratch)}/code"),
        work=work,
        private=private_folders(prepared, options),
        link_inputs=options.link_inputs,
        secrets=secret_names(prepared.loaded.plan.steps),
    )
    cluster = None
    if options.slurm:
        cluster = Cluster(
            settings=options.slurm,
            project=site.project,
            folder=scratch,
            toolchain=toolchain,
            work_dir=options.work_dir,
            archive=Archive(store.root, store.cache_root, committer.run_id),
            notify=notify,
        )
    executor = start_executor(site, Equipment(store.memo, stop, toolchain), options.jobs, cluster, committer)
    stack.callback(executor.close)
    return executor


def _snapshot(prepared: Prepared, root: str) -> Code:
    notes, sources = prepared.loaded.notes, prepared.sources
    if any(step.function for step in notes.steps.values()):
        lay_out_code(
            root,
            sources.entries[CODE],
            notes.listed,
            lambda entry: open(sources.locations[entry.sha256 or ""], "rb"),  # noqa: SIM115
        )
    return Code(root, notes.file, prepared.loaded.search_path)
