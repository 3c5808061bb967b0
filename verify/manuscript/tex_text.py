"""Just enough of TeX's syntax to find commands and their arguments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_VERBATIM = r"verbatim\*?|Verbatim\*?|lstlisting|minted|comment|filecontents\*?"
_INERT = re.compile(
    r"%[^\n]*+\n?[ \t]*+"
    rf"|\\begin\s*+\{{({_VERBATIM})\}}.*?(?:\\end\{{\1\}}|\Z)"
    r"|\\(?:verb\*?|lstinline)([^a-zA-Z\s{\[])[^\n]*?(?:\2|$)"
    r"|(\\(?:url|href)\{[^{}\n]*+\}|\\.)",
    re.DOTALL | re.MULTILINE,
)
LINE = "\r"
"""Stands for a line end that a comment swallowed: it is counted, but is no part of a name."""

_COMMAND = re.compile(r"\\([a-zA-Z@]++|.)", re.DOTALL)
_SPACE = re.compile(r"\s*+")
_DELIMITER = re.compile(r"\\.|[{}\[\]<>]", re.DOTALL)
_CONDITIONAL = re.compile(
    r"\\(?:(if(?!f\b|thenelse|toggle|bool|defempty)[a-zA-Z@]*+)|(else|fi)(?![a-zA-Z])|.)"
)
_OPENERS = {"]": "[", ">": "<"}
_BARE_NAME = r"[^\s{}\\]++"


class Macro(NamedTuple):
    arity: int
    default: str | None
    body: str

    def longest(self, arguments: list[str]) -> int:
        """A bound on the length of `applied`."""
        return len(self.body) + self.body.count("#") * max(map(len, arguments), default=0)

    def applied(self, arguments: list[str]) -> str:
        def argument(mark: re.Match[str]) -> str:
            return arguments[int(mark[1]) - 1] if int(mark[1]) <= len(arguments) else mark[0]

        return re.sub(r"(?<![\\#])#([1-9])", argument, self.body)


class Cursor:
    """A place in TeX source from which comments and verbatim text are gone."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = self._start = 0
        self._counted, self._line = 0, 1
        self._can_skip = True

    @classmethod
    def over_file(cls, source: str) -> "Cursor":
        return cls(_INERT.sub(lambda match: match[3] or LINE * match[0].count("\n"), source))

    @property
    def line(self) -> int:
        """That of the latest command."""
        self._line += sum(self.text.count(end, self._counted, self._start) for end in ("\n", LINE))
        self._counted = self._start
        return self._line

    def commands(self) -> Iterator[str]:
        while match := _COMMAND.search(self.text, self.at):
            self._start, self.at = match.span()
            yield match[1]

    def finish(self) -> None:
        self.at = len(self.text)

    def take(self, pattern: str) -> str | None:
        match = re.compile(pattern).match(self.text, self._after_space())
        self.at = match.end() if match else self.at
        return match[0] if match else None

    def group(self, opener: str = "{") -> str | None:
        """What is inside the group that comes next, if one does."""
        start = self._after_space()
        if not self.text.startswith(opener, start) or (end := self._closers.get(start)) is None:
            return None
        self.at = end + 1
        return self.text[start + 1 : end]

    @cached_property
    def _closers(self) -> dict[int, int]:
        """Where each group ends. Braces nest; a bracket ends at the next one within the same braces."""
        closers: dict[int, int] = {}
        braces: list[int] = []
        brackets: dict[tuple[int, str], list[int]] = defaultdict(list)
        for match in _DELIMITER.finditer(self.text):
            mark, at, within = match[0], match.start(), braces[-1] if braces else -1
            if mark == "{":
                braces.append(at)
            elif mark == "}" and braces:
                closers[braces.pop()] = at
            elif mark in _OPENERS:
                closers |= dict.fromkeys(brackets.pop((within, _OPENERS[mark]), ()), at)
            elif mark in "[<":
                brackets[within, mark].append(at)
        return closers

    def skip_options(self) -> None:
        """A star, a Beamer overlay, and any optional arguments."""
        self.at += self.text.startswith("*", self.at)
        self.group("<")
        while self.group("[") is not None:
            pass

    def name(self) -> str | None:
        """A file name in braces or, as plain TeX has it, up to the next space."""
        found = self.group()
        return self.take(_BARE_NAME) if found is None else found

    def skip_false_branch(self) -> None:
        """Where its end cannot be told, nothing is skipped: better to read too much than too little."""
        depth = 0
        for match in _CONDITIONAL.finditer(self.text, self.at) if self._can_skip else ():
            if match[2] and depth == 0:
                self.at = match.end()
                return
            depth += bool(match[1]) - (match[2] == "fi")
        self._can_skip = False

    def _after_space(self) -> int:
        match = _SPACE.match(self.text, self.at)
        return match.end() if match else self.at
