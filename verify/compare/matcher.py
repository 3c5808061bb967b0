"""A script that is sent a pattern, then batches of lines, and answers with a byte for each: 1 to keep it.

It ends itself when one message takes longer than the seconds given as its argument.
"""

import faulthandler
import re
import sys
from collections.abc import Iterator


def messages(seconds: float) -> Iterator[str]:
    while size := sys.stdin.buffer.readline():
        message = sys.stdin.buffer.read(int(size))
        faulthandler.dump_traceback_later(seconds, exit=True)
        yield message.decode(errors="surrogateescape")
        faulthandler.cancel_dump_traceback_later()


def answer(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    received = messages(float(sys.argv[1]))
    search = re.compile(next(received)).search
    answer(b"\1")
    for batch in received:
        answer(bytes([not search(line.rstrip("\r\n")) for line in batch.split("\0")]))
