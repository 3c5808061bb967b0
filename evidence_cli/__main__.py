"""The entry point: what has to happen before anything slow is imported."""

import atexit
import gc
import io
import os
import sys

_READ_A_PIPELINE = (["run"], ["why-cache-missed"])


def start() -> None:
    # A command builds many small objects and few cycles, so frequent collections would find nothing.
    gc.set_threshold(200_000, 20, 20)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # it is closed, and the next file to be opened would take its place
            setattr(sys, name, stream := open(os.devnull, "r+"))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
    if sys.argv[1:2] in _READ_A_PIPELINE and os.name == "posix":
        from evidence.loading.reader_process import start_ahead

        start_ahead()
    import signal

    from evidence_cli.main import main

    if os.name == "posix":  # whoever started this may have ignored it, which would lose every exit status
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what the locale cannot spell, as on stderr

    try:
        main(prog_name="evidence")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            _leave(ending.code)
        raise


def _leave(status: int) -> None:
    """As the interpreter would, but without taking apart each module and record first."""
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (OSError, AttributeError):
        return  # it is for the interpreter to say what is wrong with them
    os._exit(status)


if __name__ == "__main__":
    start()
