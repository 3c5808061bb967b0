"""What all commands share: `--json`, errors without tracebacks, and text that is safe to print."""

import errno
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

import click
import msgspec

from evidence.errors import EvidenceError, Refused
from evidence.progress import Progress, silent

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_SCRATCH = re.compile(r"/(tmp/(write|collect)-[^/]+|\.tmp-[^/]+)$")
_FIXES: dict[int | None, str] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT], "free some space, and try again"),
    **dict.fromkeys(
        [errno.EACCES, errno.EPERM, errno.EROFS],
        "get access there, or name another place, as with --store or -o",
    ),
}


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
    with _unless_unread(sys.stderr):
        print(f"{printable(text)}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def _unless_unread(stream: TextIO) -> Iterator[None]:
    """A reader that has left, such as `head`, neither stops the work nor changes the exit code."""
    try:
        yield
    except OSError as error:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError) and stream is sys.stdout:
            raise


def _answer(text: str | bytes) -> None:
    with _unless_unread(sys.stdout):
        click.echo(text, nl=bool(text))


def answer_with_failure(message: str, findings: Iterable[object] = ()) -> None:
    """The document that `--json` gives in place of a command's own."""
    _answer(_json({"ok": False, "error": printable(message), "findings": list(findings)}))


def replies(function: Callable[..., Reply]) -> Callable[..., None]:
    """Turn a function that returns a `Reply` into the body of a command. Put it nearest the function."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @functools.wraps(function)
    def body(as_json: bool, **arguments: Any) -> None:
        try:
            reply = function(**arguments)
            _answer(_json(reply.document) if as_json else printable("\n".join(reply.lines)))
        except (EvidenceError, OSError) as raised:
            error = _explained(raised)
            note(f"{'Refused' if isinstance(error, Refused) else 'Error'}: {error}")
            if as_json:
                answer_with_failure(str(error), error.findings if isinstance(error, Refused) else ())
            sys.exit(error.exit_code)
        sys.exit(reply.exit_code)

    return body


def _json(document: object) -> bytes:
    """UTF-8, whatever the locale."""
    try:
        return msgspec.json.format(msgspec.json.encode(document, enc_hook=os.fspath))
    except UnicodeEncodeError:  # a file name that is not UTF-8, which JSON can hold only as an escape
        import json

        return json.dumps(msgspec.to_builtins(document, enc_hook=os.fspath), indent=2).encode()


def _explained(error: EvidenceError | OSError) -> EvidenceError:
    if isinstance(error, EvidenceError):
        return error
    problem = str(error.strerror or error)
    if error.filename:
        folder, is_scratch = _SCRATCH.subn("", os.path.abspath(str(error.filename)))
        problem = f"cannot write in {folder}: {problem}" if is_scratch else f"{problem}: {error.filename}"
    return EvidenceError(problem, _FIXES.get(error.errno, "check the path and its disk, and try again"))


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
