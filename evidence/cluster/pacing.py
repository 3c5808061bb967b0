"""How many SLURM jobs to ask for, and how often to ask anything."""

from collections.abc import Mapping
from typing import TypeVar

K = TypeVar("K")

LARGEST_ARRAY = 1000
"""SLURM's default MaxArraySize allows no more."""
LONGEST_WINDOW = 60.0


def window(minutes: int | None) -> float:
    """For how many seconds a worker begins further jobs: each still has nine tenths of the wall time."""
    return min(LONGEST_WINDOW, minutes * 60 / 10) if minutes else LONGEST_WINDOW


def pause_between_calls(age: float, *, is_urgent: bool) -> float:
    """Seconds between calls of squeue, or of sbatch for one queue, in a run that is `age` seconds old."""
    return min(max(age / 10, 0.5), 10.0) if is_urgent else min(max(age / 4, 1.0), 60.0)


def pause_between_looks(quiet: float) -> float:
    """Seconds between listings of the spool, when there has been no news for `quiet` seconds."""
    return min(0.005 + quiet / 10, 1.0)


def shares(wanted: Mapping[K, int], room: int) -> dict[K, int]:
    """Divide the room evenly, so that one large fan-out does not keep every other step waiting."""
    given = {}
    for position, key in enumerate(sorted(wanted, key=wanted.__getitem__)):
        fair = -(-room // (len(wanted) - position))
        given[key] = min(wanted[key], fair, LARGEST_ARRAY)
        room -= given[key]
    return {key: count for key, count in given.items() if count > 0}
