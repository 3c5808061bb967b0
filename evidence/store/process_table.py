"""What Linux says of a process."""

from evidence.records.canonical import Record


class ProcessStatus(Record, frozen=True):
    is_dead: bool
    """It has ended, and is listed only because nothing has reaped it."""
    group: int
    started: str
    """In clock ticks since the boot."""


def process_status(pid: int) -> ProcessStatus | None:
    """None if it is gone or hidden, or if there is no /proc."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()  # those of proc(5), from the third on
        return ProcessStatus(fields[0] == b"Z", int(fields[2]), fields[19].decode())
    except (OSError, IndexError):
        return None
