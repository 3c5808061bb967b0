"""Reads one word of bash: its quotes, escapes and expansions."""

import re
from abc import ABC, abstractmethod

from evidence.shell.syntax import END, EXPANSION, SLOT, SLOTS, Hazard, Place, Scan, compiled, deeper

_BARE = f"[^ \t\n;&|<>()'\"\\\\$`{SLOT}]+"
_IN_DOUBLE_QUOTES = r'[^"\\$`]+'
_IN_DOCUMENT = r"[^\\$`]+"
_IN_BRACKETS = r"""[^(){}\[\]'"\\$`]+"""
_IN_SINGLE_QUOTES = r"[^']*"
_IN_DOLLAR_QUOTES = r"(?s)(?>(?:[^'\\]|\\.)*)"
_IN_BACKTICKS = r"(?s)(?>(?:[^`\\]|\\.)*)"
_DOLLAR_ESCAPE = r"(?s)\\(x[0-9a-fA-F]?|u[0-9a-fA-F]{0,3}|U[0-9a-fA-F]{0,7}|[0-7]{1,2}|c|)(?=\ud800)|\\(.)"
_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]"
_PARAMETER = r"[#!]?(?:\w+|[@*#?$!-])?"
_DEFAULT_OPERATOR = r":?[-=+?]"
_CONTINUATIONS = r"(?:\\\n)*"
_BEFORE_OPERATOR = f"(?:[0-9]|{SLOTS.pattern}){{0,16}}[<>~(]"
_PARENTHESES = r"""(?s)[()]|\\.|'[^']*'|"[^"]*\""""
_OPENERS = {")": "(", "]": "[", "}": "{"}
_WORD_ENDS = ("", " ", "\t", "\n", ";", "&", "|", ")")


class WordReader(ABC):
    """A position in a script. Every method leaves it after what it has read."""

    def __init__(self, text: str, found: Scan, depth: int) -> None:
        self.text = text
        self.at = 0
        self.found = found
        self.depth = depth
        self.substitutions: list[slice] = []
        """The commands inside each `<(…)` and `>(…)`."""

    @abstractmethod
    def commands(self, closer: str = "") -> None:
        """Read commands up to the closer, or to the end."""

    def take(self, pattern: str) -> str:
        if match := compiled(pattern).match(self.text, self.at):
            self.at = match.end()
            return match[0]
        return ""

    def skip(self, expected: str) -> bool:
        if present := self.text.startswith(expected, self.at):
            self.at += len(expected)
        return present

    def close(self, closer: str, opener: str = "") -> None:
        if not self.skip(closer):
            self.found.unclosed.append(opener or closer)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def word(self, place: Place = Place.WORDS) -> str:
        """`place` is where a bare placeholder stands, unless its neighbours call for more care."""
        parts: list[str] = []
        in_pattern = False
        while True:
            if text := self.take(_BARE):
                in_pattern = in_pattern or "{" in text or "[" in text
            elif text := self.take(SLOTS.pattern):
                self.found.place(text, self._bare_place(Place.PATTERN if in_pattern else place, parts))
            elif self.skip("'"):
                text = self._single_quotes()
            elif self.skip('"') or self.skip('$"'):
                text = self._double_quotes()
            elif self.skip("$'"):
                text = self._dollar_quotes()
            elif self.skip("<(") or self.skip(">("):
                start, text = self.at, self._substitution()
                self.substitutions.append(slice(start, self.at - 1))
            elif self.skip("\\"):
                text = self._escape(None)
            elif self.peek() in ("$", "`"):
                text = self._expansion()
            else:
                return "".join(parts)
            parts.append(text)

    def _bare_place(self, place: Place, before: list[str]) -> Place:
        if compiled(_BEFORE_OPERATOR).match(self.text, self.at) or (before and before[-1].endswith("~")):
            return Place.BESIDE_OPERATOR
        if place is Place.WORDS and (before or self.peek() not in _WORD_ENDS):
            return Place.PART_OF_WORD
        return place

    def _single_quotes(self) -> str:
        text = self.take(_IN_SINGLE_QUOTES)
        self.close("'")
        self.found.place(text, Place.SINGLE_QUOTES)
        return text

    def _dollar_quotes(self) -> str:
        text = self.take(_IN_DOLLAR_QUOTES)
        self.close("'", "$'")
        self.found.place(text, Place.DOLLAR_QUOTES)

        def decode(escape: re.Match[str]) -> str:
            if (letter := escape[2]) is None:
                self.found.restrict(text[escape.end() : text.find(END, escape.end()) + 1], Hazard.OPEN_ESCAPE)
                return ""
            return {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}.get(letter, EXPANSION + END)

        return compiled(_DOLLAR_ESCAPE).sub(decode, text)

    def _double_quotes(self) -> str:
        text = self._expanded(_IN_DOUBLE_QUOTES, Place.DOUBLE_QUOTES, '\\$`"')
        self.close('"')
        return text

    def document(self) -> str:
        """Read the whole text as the body of a here-document that bash expands."""
        return self._expanded(_IN_DOCUMENT, Place.HERE_DOCUMENT, "\\$`")

    def _expanded(self, ordinary: str, place: Place, escapable: str) -> str:
        parts: list[str] = []
        while True:
            if text := self.take(ordinary):
                self.found.place(text, place)
            elif self.skip("\\"):
                text = self._escape(escapable)
            elif self.peek() in ("$", "`"):
                text = self._expansion()
            else:
                return "".join(parts)
            parts.append(text)

    def _escape(self, escapable: str | None) -> str:
        """What follows a backslash, which outside quotes escapes anything."""
        if text := self.take(SLOTS.pattern):
            self.found.place(text, Place.VERBATIM)
            self.found.restrict(text, Hazard.BACKSLASH)
        elif self.skip("\n"):
            return ""
        else:
            text = self.peek()
            self.at += len(text)
        return text if escapable is None or text in escapable else "\\" + text

    def _expansion(self) -> str:
        if self.skip("`"):
            return self._backticks()
        self.skip("$")
        self.take(_CONTINUATIONS)
        if self.arithmetic():
            return EXPANSION + END
        if self.skip("("):
            return self._substitution()
        if self.skip("{"):
            return self._parameter()
        if self.skip("["):
            self._bracketed("]", Hazard.ARITHMETIC)
            return EXPANSION + END
        name = self.take(_VARIABLE)
        self.take(_CONTINUATIONS)
        if (not name or name.isidentifier()) and (slot := SLOTS.match(self.text, self.at)):
            self.found.restrict(slot[0], Hazard.AFTER_VARIABLE)
        return f"{EXPANSION}{name if name.isidentifier() else ''}{END}" if name else "$"

    def _substitution(self) -> str:
        self.commands(")")
        return EXPANSION + END

    def _backticks(self) -> str:
        text = self.take(_IN_BACKTICKS)
        self.close("`")
        self.found.restrict(text, Hazard.BACKTICKS)
        type(self)(re.sub(r"\\([\\$`])", r"\1", text), self.found, deeper(self.depth)).commands()
        return EXPANSION + END

    def _parameter(self) -> str:
        name = self.take(_PARAMETER)
        if self.skip("["):
            self._bracketed("]", Hazard.ARITHMETIC)
        if self.take(_DEFAULT_OPERATOR):
            hazard = Hazard.DEFAULT
        else:
            hazards = {":": Hazard.ARITHMETIC, SLOT: Hazard.AFTER_VARIABLE}
            hazard = hazards.get(self.peek(), Hazard.SUBSTITUTION)
        self._bracketed("}", hazard)
        return f"{EXPANSION}{name if name.isidentifier() else ''}{END}"

    def arithmetic(self) -> bool:
        """Read `((…))` if it is here. As in bash, `((a) | b)` is two subshells instead."""
        if not self.text.startswith("((", self.at):
            return False
        level = 0
        for token in compiled(_PARENTHESES).finditer(self.text, self.at + 1):
            level += (token[0] == "(") - (token[0] == ")")
            deeper(level)
            if level == 0:
                if not self.text.startswith(")", token.end()):
                    return False
                break
        self.skip("(")
        self._bracketed(")", Hazard.ARITHMETIC)
        return True

    def _bracketed(self, closer: str, hazard: Hazard) -> None:
        """Read to the closing bracket, through text where quotes do not protect a value."""
        self.depth = deeper(self.depth)
        while (next_up := self.peek()) and next_up != closer:
            if next_up in "$`":
                self._expansion()
            elif closer != "}" and self.skip(_OPENERS[closer]):
                self._bracketed(closer, hazard)
            else:
                text = self._bracketed_text()
                self.found.place(text, Place.VERBATIM)
                self.found.restrict(text, hazard)
        self.close(closer, _OPENERS[closer])
        self.depth -= 1

    def _bracketed_text(self) -> str:
        if text := self.take(_IN_BRACKETS):
            return text
        first = self.peek()
        self.at += 1
        if first == "'":
            return self._single_quotes()
        if first == '"':
            return self._double_quotes()
        return self._escape(None) if first == "\\" else first
