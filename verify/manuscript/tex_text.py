"""Just enough of TeX's syntax to find commands and their arguments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_ARGUMENT = 4096
"""Characters. A longer group is passed through as ordinary text, so the commands in it are still seen."""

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
_DELIMITER = re.compile(r"\\.|[{}\]>]", re.DOTALL)
_CONDITIONAL = re.compile(
    r"\\(?:(if(?!f\b|thenelse|toggle|bool|defempty)[a-zA-Z@]*+)|(else|fi)(?![a-zA-Z])|.)"
)
_CLOSERS = {"{": "}", "[": "]", "<": ">"}
_BARE_NAME = re.compile(r"[^\s{}\\]++")


class Macro(NamedTuple):
    arity: int
    default: str | None
    body: str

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

    def take(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self.text, self._after_space())
        self.at = match.end() if match else self.at
        return match[0] if match else None

    def group(self, opener: str = "{") -> str | None:
        """What is inside the group that comes next, if one does."""
        start, depth = self._after_space(), 0
        if not self.text.startswith(opener, start):
            return None
        for match in _DELIMITER.finditer(self.text, start + 1, start + LONGEST_ARGUMENT):
            if depth == 0 and match[0] == _CLOSERS[opener]:
                self.at = match.end()
                return self.text[start + 1 : match.start()]
            depth += (match[0] == "{") - (match[0] == "}")
        self.at = start + 1
        return None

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
        depth = 0
        for match in _CONDITIONAL.finditer(self.text, self.at):
            if match[2] and depth == 0:
                self.at = match.end()
                return
            depth += bool(match[1]) - (match[2] == "fi")

    def _after_space(self) -> int:
        match = _SPACE.match(self.text, self.at)
        return match.end() if match else self.at
