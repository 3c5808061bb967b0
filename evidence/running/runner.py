"""`evidence run`. It imports little, so that the pipeline is being read while the rest loads."""

from contextlib import ExitStack

from evidence.kinds import PathText
from evidence.running.beginning import begin_reading
from evidence.running.options import RunOptions
from evidence.running.reports import Listener, RunReport


def run(
    pipeline: PathText | None = None, options: RunOptions = RunOptions(), listener: Listener = Listener()
) -> RunReport:
    """Run a pipeline's file. A failed step is not an exception: the report says so, and evidence is left."""
    with ExitStack() as stack:
        reading = begin_reading(pipeline, options.settings, stack)
        from evidence.running.conducting import conduct

        return conduct(reading, options, listener, stack)
