"""The other end of `execution.deputies`: a bench in a process of its own."""

import os
import pickle
import sys
from contextlib import closing, suppress

from evidence.execution.bench import Bench, Equipment
from evidence.execution.orders import LARGEST_ORDER, Briefing, Order, framed
from evidence.execution.supervision import Stop
from evidence.store.files import write_all
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain

_CHANNEL = 0


def main() -> None:
    with suppress(EOFError, ConnectionError):  # the run is over
        _serve(pickle.load(sys.stdin.buffer))
    os._exit(0)


def _serve(briefing: Briefing) -> None:
    parent, orders, site, secrets, observes, committer = briefing
    os.set_inheritable(orders, False)
    memo, stop = committer.store.memo if committer else Memo(), Stop()
    toolchains: dict[str, Toolchain] = {}
    observer = (lambda job: toolchains[job.step.definition.name]) if observes else None
    equipment = Equipment(memo, stop, observer, secrets=secrets)
    with stop.on_signals(), closing(Bench(site, equipment, is_alone=True)) as bench:
        os.write(_CHANNEL, b".")
        while message := os.read(orders, LARGEST_ORDER):
            order: Order = pickle.loads(message)
            job, variables = order
            if (step := job.step.definition.name) not in toolchains:
                toolchains[step] = Toolchain(variables, memo, cwd=site.project)
            outcome = bench.attempt(job)
            if os.getppid() != parent:
                return  # its lease died with it, so the step's folder may have been cleared under the step
            if committer:
                outcome = committer.ahead(job, outcome)
            write_all(_CHANNEL, framed((job.node_id, outcome, memo.tell())))
            bench.clear()
            if outcome.failure and not os.read(_CHANNEL, 1):
                return
