"""A parent that has imported the libraries of a step, but none of the user's code, and forks for each step.

It speaks the protocol of `execution.servers`. Its arguments are the code's folder and the modules to import.
"""

import gc
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from typing import NoReturn

from evidence.authoring.pipelines import pipeline
from evidence.authoring.steps import step
from evidence.execution.supervision import as_in_bash
from evidence.hosting.importer import ProjectImporter
from evidence.hosting.step_process import run_step
from evidence.kinds import File
from evidence.privacy import path_masker
from evidence.records.node import LOGS


def main() -> None:
    root, *modules = sys.argv[1:]
    del sys.argv[1:]
    replies = os.dup(1)
    os.dup2(2, 1)
    importer = warm_up(root, modules)
    while request := os.read(0, 4096):
        if (pid := os.fork()) == 0:
            _child(request.decode().strip(), replies, importer)
        os.write(replies, b"%d\n" % as_in_bash(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    os._exit(0)


def warm_up(root: str, modules: list[str]) -> ProjectImporter:
    for name in modules:
        # The step's own import reports any failure, in the step's own log.
        with suppress(Exception), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            import_module(name)
    importer = ProjectImporter(root)
    for file in os.listdir(root):
        if file.endswith(".py"):
            with suppress(OSError, SyntaxError):
                importer.compile(f"{root}/{file}")
    _rehearse(root)
    gc.freeze()  # so that a child's collections do not touch, and thereby copy, the parent's pages
    return importer


def _rehearse(root: str) -> None:
    """Or each step would load the user database, import what pipelines use, and compile patterns, anew."""

    def example(text: File, parts: list[File], count: int = 0) -> File:
        return text

    pipeline(step(example))
    import_module("evidence.authoring.flow")
    path_masker(root).text(root)


def run_forked(importer: ProjectImporter) -> int:
    if numpy_random := sys.modules.get("numpy.random"):
        # A fork would otherwise hand every step the same draws. Python reseeds `random` by itself.
        numpy_random.seed()
    return run_step(importer)


def _child(folder: str, replies: int, importer: ProjectImporter) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        os.write(replies, b"%d\n" % os.getpid())
        os.close(replies)
        writing = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        for target, (path, flags) in enumerate(
            [(os.devnull, os.O_RDONLY), *((log, writing) for log in LOGS)]
        ):
            descriptor = os.open(path, flags, 0o600)
            os.dup2(descriptor, target)
            os.close(descriptor)
        os.chdir(folder)
        status = run_forked(importer)
    finally:
        os._exit(status)
