"""What `replay` and `audit` share on the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from evidence.progress import Progress
from evidence.records.attachments import Drift
from evidence.wording import listing
from evidence_cli.terminal import note, progress_bar
from replay.options import Listener

MOST_SHOWN = 40


def drift_text(drift: Drift) -> str:
    if drift.field != "cpu features":
        return f"{drift.field}: {drift.was or 'absent'} → {drift.now or 'absent'}"
    sides = (("lacks", drift.was), ("adds", drift.now))
    return "this CPU " + "; ".join(f"{verb} {listing(flags.split())}" for verb, flags in sides if flags)


def sandbox_and_trust(function: Callable[..., None]) -> Callable[..., None]:
    sandbox = click.option(
        "--sandbox/--no-sandbox",
        default=None,
        help="Shield this host and the evidence from the steps. [default: for a bundle or an imported run]",
    )
    trust = click.option(
        "--trust",
        is_flag=True,
        help="Run a stranger's code even without isolation, with the secrets it names.",
    )
    return sandbox(trust(function))


class _Display(Listener):
    def __init__(self, bar: Progress) -> None:
        self._bar = bar

    def notice(self, text: str) -> None:
        note(text)

    def progress(self, task: str, done: int, total: int) -> None:
        self._bar(task, done, total)


@contextmanager
def display() -> Iterator[Listener]:
    with progress_bar() as bar:
        yield _Display(bar)
