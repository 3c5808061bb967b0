"""The entry point: what has to happen before anything slow is imported."""

import gc
import io
import os
import sys

_READ_A_PIPELINE = (["run"], ["why-cache-missed"])


def start() -> None:
    # A command builds many small objects and few cycles, so frequent collections would find nothing.
    gc.set_threshold(200_000, 20, 20)
    if sys.argv[1:2] in _READ_A_PIPELINE and os.name == "posix":
        from evidence.loading.reader_process import start_ahead

        start_ahead()
    from evidence_cli.main import main

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what the locale cannot spell, as on stderr

    try:
        main(prog_name="evidence")
    finally:
        gc.freeze()  # spares the interpreter one last search for cycles


if __name__ == "__main__":
    start()
