"""A script that only starts one program needs less of bash, or nothing at all."""

import re
from functools import lru_cache
from typing import NamedTuple

from evidence.shell.commands import survey

_PROGRAM = r"\w[\w.+-]*"
_LONE_COMMAND = re.compile(rf"({_PROGRAM})(?: [^\n;&|()`]*)?", re.ASCII)
_WORD = r"(?>(?:[\w@%+=:,./-]++|'[^'\n]*+')+)"
_FILE = rf"(?='?[\w.]){_WORD}"
"""Not empty, and not absolute: bash gives some of those paths a meaning of its own."""
_PLAIN_COMMAND = re.compile(
    rf"({_PROGRAM})((?>(?: ++{_WORD})*))(?: ++< *+({_FILE}))?(?: ++> *+({_FILE}))?", re.ASCII
)
_WORDS = re.compile(_WORD, re.ASCII).findall
_NEED_A_PARENT = ("setsid", "time")
"""One would leave the step behind if it led its process group; the other is a keyword of bash."""


class PlainCommand(NamedTuple):
    words: list[str]
    stdin: str | None
    stdout: str | None


def plain_command(script: str) -> PlainCommand | None:
    """What bash would start, if the script is `program words… < file > file` and has nothing to expand."""
    plain = _PLAIN_COMMAND.fullmatch(script.strip(" \n"))
    if not (plain and _can_replace_bash(plain[1])):
        return None
    stdin, stdout = (file and _unquoted(file) for file in (plain[3], plain[4]))
    return PlainCommand([plain[1], *map(_unquoted, _WORDS(plain[2]))], stdin, stdout)


def in_place(script: str) -> str:
    """The script with `exec` before its command, if it is plainly a single one; otherwise as it is."""
    lone = _LONE_COMMAND.fullmatch(command := script.strip(" \n"))
    return script.replace(command, f"exec {command}") if lone and _can_replace_bash(lone[1]) else script


def _unquoted(word: str) -> str:
    return word.replace("'", "")


@lru_cache(maxsize=256)
def _can_replace_bash(word: str) -> bool:
    return word not in _NEED_A_PARENT and survey(word).programs == [word]
