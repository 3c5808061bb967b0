"""Sends a job to another machine without its private values, and checks that machine against the key."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from evidence.cluster.spool import Expected, Ticket
from evidence.execution.job import Job, StepFailure
from evidence.execution.observed import observe_again
from evidence.planning.accounts import reason_text
from evidence.planning.differences import environment_differences
from evidence.records.canonical import digest_of
from evidence.records.environment import Environment
from evidence.store.memo import Memo
from evidence.toolchain.toolchain import Toolchain


def expectation(job: Job, project: str, toolchain: Toolchain) -> Expected:
    """For a run, what is in the key. For a replay, what its preflight found, and has reported any drift of.

    A program that a script calls by its path cannot be looked up. It is identified when the step has run.
    """
    wanted = job.environment
    found = _found(Environment(wanted.tools, wanted.packages), job, project, toolchain)
    if job.filing:
        named = {(package.ecosystem, package.name) for package in found.packages}
        found = Environment(
            tools=[tool for tool in wanted.tools if tool in found.tools],
            packages=[package for package in wanted.packages if (package.ecosystem, package.name) in named],
        )
    return Expected(found, dict(toolchain.variables))


def confirm_environment(ticket: Ticket, project: str, toolchain: Toolchain) -> None:
    expected = ticket.expected.environment
    found = _found(expected, ticket.job, project, toolchain)
    if differences := list(environment_differences(expected, found)):
        raise StepFailure(
            "the compute node does not have the software that the submitter found "
            f"({'; '.join(map(reason_text, differences))}); install it where all nodes share it, "
            "or start evidence on a compute node"
        )


def _found(wanted: Environment, job: Job, project: str, toolchain: Toolchain) -> Environment:
    programs = [tool.name for tool in job.environment.tools]
    return observe_again(wanted, programs, project, toolchain, Memo())


def without_private_values(job: Job) -> Job:
    """A declared variable may hold a secret, as a URL holds a password. It travels as secrets do."""
    private = _private(job)
    variables = {n: v for n, v in job.variables.items() if n not in private or os.environ.get(n) != v}
    return replace(job, variables=variables)


def with_private_values(job: Job, known: Mapping[str, str]) -> Job:
    absent = {name: digest for name, digest in _private(job).items() if name not in job.variables}
    for name, digest in absent.items():
        if digest_of(os.fsencode(known.get(name, ""))) != digest:
            raise StepFailure(f"the variable {name} did not reach the compute node unchanged")
    return replace(job, variables=job.variables | {name: known[name] for name in absent})


def _private(job: Job) -> dict[str, str]:
    declared = job.step.definition.env
    return {it.name: it.sha256 for it in job.environment.variables if it.sha256 and it.name in declared}
