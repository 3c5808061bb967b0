"""What a shell script starts, with its variables filled in as far as its own text allows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from evidence.shell.commands import Script
from evidence.shell.syntax import ASSIGNMENT, END, EXPANSION, Command

MAX_READINGS = 16
"""How many values one word is tried with, where its variables are assigned more than once."""

_MAX_INDIRECTIONS = 6
_MAX_WORD_LENGTH = 4096
_UNKNOWN = EXPANSION + END
_EXPANSIONS = re.compile(f"{EXPANSION}(\\w*){END}")
_LEADING_UNKNOWN = re.compile(f"^{_UNKNOWN}(?=/)")
_LOOP = re.compile(r"\bfor[ \t]++(\w++)[ \t]++in[ \t]++([\w./+ \t-]{1,500}+)(?=[;\n])")


class ShellScript:
    def __init__(self, text: str, env: Mapping[str, str]) -> None:
        self._script = Script(text.partition("\0")[0])  # an archive may be appended to a launcher
        self._values: dict[str, list[str]] = defaultdict(list, {name: [value] for name, value in env.items()})
        for word in dict.fromkeys(self._script.words):
            if assignment := ASSIGNMENT.match(word):
                self._values[assignment[1]].append(word[assignment.end() :])
        for name, items in _LOOP.findall(text):
            self._values[name] += items.split()

    def commands(self) -> list[Command]:
        """With `$python fit.py` given once for each value of `python`."""
        return [
            Command(reading.split() + command.words[1:], command.stdin)
            for command in self._script.commands
            for reading in self._readings(command.words[0])
            if reading.strip()
        ]

    def programs(self) -> list[str]:
        return self._script.programs(self.commands())

    def paths(self, folder: str) -> list[str]:
        """The files that it may name. An unknown start of a path is taken for `folder`, the script's own."""
        return self._paths(map(_without_assignment, self._script.words), folder)

    def patterns(self) -> list[str]:
        """Its words, with `*` for what is not known of them."""
        words = dict.fromkeys(map(_without_assignment, self._script.words))
        return [reading.replace(_UNKNOWN, "*") for word in words for reading in self._readings(word)]

    def sourced(self, folder: str) -> list[str]:
        commands = [command.words for command in self._script.commands]
        return self._paths(
            (words[1] for words in commands if words[0] in ("source", ".") and words[1:]), folder
        )

    def _paths(self, words: Iterable[str], folder: str) -> list[str]:
        readings = (reading for word in dict.fromkeys(words) for reading in self._readings(word))
        paths = (_LEADING_UNKNOWN.sub(lambda _: folder, path).replace(_UNKNOWN, "") for path in readings)
        return [path for path in dict.fromkeys(paths) if path.startswith("/")]

    def _readings(self, word: str) -> list[str]:
        readings = [f"{EXPANSION}HOME{END}{word[1:]}" if word.startswith("~/") else word]
        if EXPANSION not in readings[0]:
            return readings
        for _ in range(_MAX_INDIRECTIONS):
            filled = (new for old in readings for new in self._fill_one(old))
            readings = list(dict.fromkeys(islice(filled, MAX_READINGS)))
        return [_EXPANSIONS.sub(_UNKNOWN, reading) for reading in readings]

    def _fill_one(self, word: str) -> Iterator[str]:
        variable = next((found for found in _EXPANSIONS.finditer(word) if found[1] in self._values), None)
        if variable is None or len(word) > _MAX_WORD_LENGTH:
            yield word
            return
        for value in self._values[variable[1]]:
            yield word[: variable.start()] + value.replace(variable[0], _UNKNOWN) + word[variable.end() :]


def _without_assignment(word: str) -> str:
    return word[assignment.end() :] if (assignment := ASSIGNMENT.match(word)) else word
