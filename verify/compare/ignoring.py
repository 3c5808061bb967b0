"""`ev.ignore_lines`: comparing two texts without the lines in which a pattern is found."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress
from pathlib import Path

from verify.compare.contrast import lines_difference
from verify.compare.streams import Line

PATTERN_SECONDS = 10.0
"""How long a declared pattern may take over one batch of lines."""
_BATCH_BYTES = 1 << 18
_MATCHER = Path(__file__).with_name("matcher.py")


def difference_ignoring(pattern: str, was: Iterable[Line], now: Iterable[Line]) -> str | None:
    """A pattern may be a stranger's, and `re` cannot be interrupted, so another process does the matching."""
    command = [sys.executable, "-I", "-S", str(_MATCHER), str(PATTERN_SECONDS)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere) as matcher:

        def ask(message: bytes, answer_size: int) -> bytes:
            assert matcher.stdin and matcher.stdout
            with suppress(BrokenPipeError):
                matcher.stdin.write(b"%d\n%b" % (len(message), message))
                matcher.stdin.flush()
            answer: bytes = matcher.stdout.read(answer_size)
            if len(answer) < answer_size:
                raise ValueError(f"the pattern is invalid, or takes more than {PATTERN_SECONDS:g} s to match")
            return answer

        def kept(lines: Iterable[Line]) -> Iterator[Line]:
            for batch in _batches(lines):
                texts = b"\0".join([text for _, text in batch])
                if texts.count(b"\0") >= len(batch):
                    raise ValueError("it is not text")
                yield from compress(batch, ask(texts, len(batch)))

        ask(pattern.encode(), 1)
        return lines_difference(kept(was), kept(now))


def _batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1]) + 1
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
