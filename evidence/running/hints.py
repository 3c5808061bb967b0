"""Advice for a failed step."""

import os
import re

from evidence.execution.job import Job, Outcome
from evidence.execution.logs import tail
from evidence.records.names import is_relative_path
from evidence.records.node import LOGS
from evidence.running.reports import Failure

_WORD = re.compile(r"""['"‘“`]([^'"‘’“”`\n]+)['"’”]|([\w./+@-]+)""")  # noqa: RUF001
_NOT_FOUND = re.compile(
    r"no such file|not found|cannot (open|find|stat|access)|does not exist|can't open|"
    r"no rule to make|no module named",
    re.IGNORECASE,
)
_ABOVE_CODE = re.compile(r"No such file or directory: '(?:<store>/tmp/[^/]+|<project>/\.\.|\.\.)/([^']+)'")


def failure_of(job: Job, outcome: Outcome, project: str, *, is_recorded: bool) -> Failure:
    log = "\n".join(tail(outcome.logs[name]) for name in LOGS if name in outcome.logs)
    undeclared = _undeclared_file(job, log, project)
    hint = None
    if undeclared:
        remedy = (
            f"add `-i {undeclared}`" if is_recorded else f'pass it as an input, or add files=["{undeclared}"]'
        )
        hint = f"{undeclared} is in the project, but the step sees only its inputs; {remedy}"
    elif (above := _ABOVE_CODE.search(log)) and os.path.exists(f"{project}/../{above[1]}"):
        hint = (
            f"../{above[1]} lies above the pipeline's folder, and a step sees only a copy of that folder's "
            "code; read the file inside the pipeline function, and pass on the values or the file"
        )
    return Failure(job.node_id, outcome.failure or "", outcome.command, log, hint)


def _undeclared_file(job: Job, log: str, project: str) -> str | None:
    """A project file that the log complains of, and that the step was not given."""
    known = {feed.entry.path for feed in job.feeds} | {port.path for port in job.step.definition.outputs}
    known |= {os.path.dirname(path) for path in known if path}
    scripts = sorted(
        {os.path.dirname(feed.entry.path) for feed in job.feeds if feed.entry.path.endswith(".py")}
    )
    for line in filter(_NOT_FOUND.search, reversed(log.splitlines())):
        for quoted, bare in _WORD.findall(line):
            word = os.path.normpath(re.sub(r"^<(?:work>/\d+|project>)/", "", quoted or bare.rstrip(".:")))
            modules = [os.path.join(folder, f"{word}.py") for folder in scripts] if "module" in line else []
            for path in (word, *modules):
                if is_relative_path(path) and path not in known and os.path.exists(f"{project}/{path}"):
                    return path
    return None
