"""What an interpreter does as it exits, so that no output is left half written.

A step's process never exits in that way: taking apart the libraries that it inherited would take longer than
many a step does.
"""

import atexit
import gc
import io
import sys
import threading
import weakref
from contextlib import suppress
from types import ModuleType

from evidence.authoring.steps import DEFINED

_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)


class _Witness:
    """Lives as long as a module's variables do, which cannot themselves be referred to weakly."""

    def __init__(self, module: ModuleType) -> None:
        self.variables = vars(module)
        self.variables["__evidence__"] = self


def wind_down(project_modules: list[str]) -> None:
    """Raises what a finaliser raises if it had to run without its module's variables."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    # The collector may close a file before the buffer above it, so these are kept from it.
    files = [item for item in gc.get_objects() if type(item) in _FILES]
    modules = (sys.modules.pop(name, None) for name in project_modules)
    witnesses = [weakref.ref(_Witness(module)) for module in modules if isinstance(module, ModuleType)]
    DEFINED.clear()
    gc.collect()

    errors: list[BaseException | None] = []
    sys.unraisablehook = lambda unraisable: errors.append(unraisable.exc_value)
    for reference in witnesses:
        if witness := reference():  # a library still holds something of this module
            witness.variables.clear()
    gc.collect()
    for error in filter(None, errors):
        raise error
    for file in files:
        with suppress(ValueError, BrokenPipeError):  # it is closed, or its reader has gone
            file.flush()
