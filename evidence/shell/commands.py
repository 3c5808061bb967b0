"""What a script starts and names, learned without running it."""

import re
from collections.abc import Iterable
from itertools import chain

from evidence.records.canonical import Record
from evidence.shell import launchers
from evidence.shell.placeholders import mark
from evidence.shell.scanner import scan
from evidence.shell.syntax import KEYWORDS, Command, Hazard, Place, Scan, deeper, is_literal

_BUILTINS = frozenset(
    """. : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs
    disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout
    mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times
    trap true type typeset ulimit umask unalias unset wait""".split()  # noqa: SIM905
)
_NAME_THEIR_VARIABLES = frozenset({"declare", "export", "local", "readonly", "typeset", "unset"})
_PATH = r"(?:-[A-Za-z]|[\w.-]+=)?(~?/[^\n]+)"
_PROGRAM = r"[^-\s*?{}][^\n*?{}]*"


class Survey(Record, frozen=True):
    """Each list is in order of appearance, without repeats."""

    programs: list[str]
    """The words that start a command, bar builtins, keywords, functions and words that hold expansions."""
    paths: list[str]
    """Literal text that looks like an absolute or `~/` path. So does sed's `/x/d`: see whether it exists."""


class Script:
    """A script together with those that it hands to other shells."""

    def __init__(self, text: str) -> None:
        self.commands: list[Command] = []
        self.words: list[str] = []
        self.functions: set[str] = set()
        self.places: dict[int, list[Place]] = {}
        """For each placeholder, where it stands for each shell that parses it, outermost first."""
        self.hazards: list[tuple[int, Hazard]] = []
        self.delimiters: list[str] = []
        self.unclosed = self._read(text, 0).unclosed

    def _read(self, text: str, depth: int) -> Scan:
        found = scan(text, depth)
        for slot, place in found.places.items():
            self.places.setdefault(slot, []).append(place)
        self.words += found.words
        self.functions |= found.functions
        self.delimiters += found.delimiters
        reads_input = [self._follow(command, found, depth) for command in found.commands]
        if any(reads_input):  # any command could be what writes that script
            found.restrict(text, Hazard.OTHER_SHELL)
        if depth and (found.unclosed or found.delimiters):
            found.restrict(text, Hazard.OTHER_SHELL)
        self.hazards += found.hazards
        return found

    def _follow(self, command: Command, found: Scan, depth: int) -> bool:
        """Note this command and those that it starts. True if one of them runs a script from a pipe."""
        self.commands.append(command)
        words = command.words
        _restrict_arguments(words, found)
        if script := launchers.inline_script(words):
            self._read(script, deeper(depth))
        elif launchers.runs_its_input(words):
            for script in command.stdin:
                self._read(script, deeper(depth))
            return not command.stdin
        started = [Command(inner, command.stdin) for inner in launchers.launched(words) if inner]
        reads_input = [self._follow(inner, found, deeper(depth)) for inner in started]
        return any(reads_input)

    def programs(self, commands: Iterable[Command]) -> list[str]:
        first_words = dict.fromkeys(command.words[0] for command in commands)
        own = _BUILTINS | self.functions | (KEYWORDS - {"time"})
        return [
            word
            for word in first_words
            if is_literal(word) and word not in own and re.fullmatch(_PROGRAM, word)
        ]


def _restrict_arguments(words: list[str], found: Scan) -> None:
    found.restrict(" ".join(launchers.possible_scripts(words)), Hazard.OTHER_SHELL)
    if launchers.program_name(words[0]) in ("find", "xargs"):
        found.restrict(" ".join(chain(*launchers.launched(words))), Hazard.REPLACED_BRACES)
    elif words[0] == "let":
        found.restrict(" ".join(words), Hazard.ARITHMETIC)
    elif words[0] in _NAME_THEIR_VARIABLES:
        found.restrict(" ".join(word.partition("=")[0] for word in words), Hazard.VARIABLE_NAME)
    elif words[0] in ("printf", "test", "[") and "-v" in words[1:2]:
        found.restrict(" ".join(words[2:3]), Hazard.VARIABLE_NAME)


def survey(script: str) -> Survey:
    """Survey a script or a template, whose placeholders count as unknown words."""
    found = Script(mark(script).text)
    words = [word for word in dict.fromkeys(found.words) if word and is_literal(word)]
    paths = dict.fromkeys(path[1] for word in words if (path := re.fullmatch(_PATH, word)))
    return Survey(found.programs(found.commands), list(paths))
