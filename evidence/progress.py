"""How long work tells a display how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called, from any thread, with what is being done, the units done and the units in all."""


def silent(task: str, done: int, total: int) -> None:
    """Show nothing."""
