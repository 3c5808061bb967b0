"""A script that only starts one program can become that program, which spares bash a fork."""

import re
from functools import lru_cache

from evidence.shell.commands import survey

_LONE_COMMAND = re.compile(r"(\w[\w.+-]*)(?: [^\n;&|()`]*)?", re.ASCII)
_NEED_A_PARENT = ("setsid", "time")
"""One would leave the step behind if it led its process group; the other is a keyword of bash."""


def in_place(script: str) -> str:
    """The script with `exec` before its command, if it is plainly a single one; otherwise as it is."""
    lone = _LONE_COMMAND.fullmatch(command := script.strip(" \n"))
    return script.replace(command, f"exec {command}") if lone and _can_replace_bash(lone[1]) else script


@lru_cache(maxsize=256)
def _can_replace_bash(word: str) -> bool:
    return word not in _NEED_A_PARENT and survey(word).programs == [word]
