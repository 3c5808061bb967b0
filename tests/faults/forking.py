"""The real command line, in a fork of this process: that spares thousands of interpreter start-ups."""

import faulthandler
import gc
import os
import signal
import sys
import tempfile
import traceback
import warnings
from typing import NamedTuple

from evidence_cli.main import main

CRASHED = 99
_LONGEST_SECONDS = 120


class Ending(NamedTuple):
    code: int
    output: str


class Forked:
    def __init__(self, arguments, project, prepare=lambda: None):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # xdist has a thread
            self.pid = os.fork()
        if self.pid:
            return
        code = CRASHED
        try:
            self._enter(project)
            prepare()
            main(list(map(str, arguments)), prog_name="evidence")
        except SystemExit as ending:
            code = ending.code
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def _enter(self, project):
        gc.disable()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        faulthandler.register(signal.SIGALRM, 2, chain=True)  # a hang ends with every thread's stack
        signal.alarm(_LONGEST_SECONDS)
        for descriptor in (1, 2):
            os.dup2(self._output.fileno(), descriptor)
        sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
        os.chdir(project.root)
        os.environ["PATH"] = project.env["PATH"]

    def wait(self):
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        with self._output as output:
            output.seek(0)
            return Ending(code, output.read().decode(errors="replace"))


def succeed(project, *arguments, prepare=lambda: None):
    code, output = Forked(arguments, project, prepare).wait()
    assert code == 0, output
    return output
