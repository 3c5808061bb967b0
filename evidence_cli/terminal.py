"""What all commands share: `--json`, errors without tracebacks, and text that is safe to print."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import click
import msgspec

from evidence.errors import EvidenceError, Refused
from evidence.progress import Progress, silent

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Reply(NamedTuple):
    """A command's answer, for programs and for people."""

    document: object
    lines: Iterable[str]
    """Pass a generator, so that `--json` does not pay for them."""
    exit_code: int = 0


def printable(text: str) -> str:
    """Names and logs may come from a stranger, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def note(text: str) -> None:
    """Say something on the way, on stderr."""
    click.echo(printable(text), err=True)


def replies(function: Callable[..., Reply]) -> Callable[..., None]:
    """Turn a function that returns a `Reply` into the body of a command. Put it nearest the function."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @functools.wraps(function)
    def body(as_json: bool, **arguments: Any) -> None:
        try:
            reply = function(**arguments)
            text = _json(reply.document) if as_json else printable("\n".join(reply.lines))
        except (EvidenceError, OSError) as raised:
            error = _explained(raised)
            note(f"{'Refused' if isinstance(error, Refused) else 'Error'}: {error}")
            findings = error.findings if isinstance(error, Refused) else []
            reply = Reply(
                {"ok": False, "error": printable(str(error)), "findings": findings}, (), error.exit_code
            )
            text = _json(reply.document) if as_json else ""
        if text:
            click.echo(text)
        sys.exit(reply.exit_code)

    return body


def _json(document: object) -> str:
    try:
        return msgspec.json.format(msgspec.json.encode(document, enc_hook=os.fspath)).decode()
    except UnicodeEncodeError:  # a file name that is not UTF-8, which JSON can hold only as an escape
        import json

        return json.dumps(msgspec.to_builtins(document, enc_hook=os.fspath), indent=2)


def _explained(error: EvidenceError | OSError) -> EvidenceError:
    if isinstance(error, EvidenceError):
        return error
    where = f": {error.filename}" if error.filename else ""
    return EvidenceError(
        f"{error.strerror or error}{where}", "free space or mend access there, and try again"
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on stderr while it is a terminal; nothing otherwise."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn()]
    columns += [progress.TaskProgressColumn(), progress.TimeElapsedColumn()]
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        bar = display.add_task("", total=None)
        yield lambda task, done, total: display.update(
            bar, description=printable(task), completed=done, total=total
        )
