"""Reads as much of bash's grammar as shows where commands start and how each word is quoted.

It does not check syntax: that is left to bash. Text that is never closed is noted, and read to its end.
"""

from itertools import pairwise

from evidence.records.canonical import Record
from evidence.shell.syntax import (
    ASSIGNMENT,
    KEYWORDS,
    Command,
    Hazard,
    Place,
    Scan,
    compiled,
    deeper,
    slots_in,
)
from evidence.shell.words import WordReader

_BLANKS = r"(?:[ \t]|\\\n)+"
_COMMENT = r"#[^\n]*"
_LINE = r"[^\n]*\n?"
_JOINED_LINE = r"(?s)(?>(?:[^\n\\]|\\.?)*)\n?"
_REDIRECTION = r"(?:[0-9]*+|\{\w++\})(?:<<<|<<-|<<|<>|<&|>&|>>|>\||[<>](?!\())|&>>?"
_END_OF_CASE = r";;&|;;|;&"
_SEPARATOR = r"&&|\|&?|;"
_TEST_OPERATOR = r"[;&|()]|[<>](?!\()"
_NO_PARAMETERS = r"\([ \t]*\)"
_RESERVED = r"(?:[a-z]+|[!{}]|\[\[)(?![^ \t\n;&|<>()])"
_TIME_OPTION = r"[ \t]+-p\b"
_DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset"})
_ARITHMETIC_TESTS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})


class _Document(Record, frozen=True):
    """A here-document whose body starts on the next line."""

    delimiter: str
    expands: bool
    strips_tabs: bool
    command: Command


def scan(script: str, depth: int = 0) -> Scan:
    found = Scan()
    _Scanner(script, found, depth).commands()
    return found


class Asides(Record, frozen=True):
    """What a script runs beside its main line."""

    substitutions: list[slice]
    """The commands inside each `<(…)` and `>(…)`."""
    jobs: list[int]
    """The position after each `&` that starts one."""
    commands: list[Command]


def asides_in(script: str) -> Asides:
    scanner = _Scanner(script, Scan(), 0)
    scanner.commands()
    return Asides(scanner.substitutions, scanner.jobs, scanner.found.commands)


class _Scanner(WordReader):
    def __init__(self, text: str, found: Scan, depth: int) -> None:
        super().__init__(text, found, depth)
        self._documents: list[_Document] = []
        self.jobs: list[int] = []

    def commands(self, closer: str = "") -> None:
        self.depth = deeper(self.depth)
        outer_documents, self._documents = self._documents, []
        while self._more() and self.peek() != closer:
            if self.take(_END_OF_CASE):
                self._case_patterns()
            elif self.text.startswith("&>", self.at):
                self._simple_command()
            elif self.take(_SEPARATOR) or self.skip(")") or self.arithmetic():
                continue
            elif self.skip("&"):
                self.jobs.append(self.at)
            elif self.skip("("):
                self.commands(")")
            elif not self._keyword():
                self._simple_command()
        self.close(closer, "(")
        self._documents = outer_documents + self._documents
        self.depth -= 1

    def _more(self) -> bool:
        """Pass over blanks, comments, line ends and the here-documents after them."""
        while True:
            self.take(_BLANKS)
            self.found.place(self.take(_COMMENT), Place.COMMENT)
            if not self.skip("\n"):
                return self.at < len(self.text)
            documents, self._documents = self._documents, []
            for document in documents:
                self._document_body(document)

    def _keyword(self) -> bool:
        match = compiled(_RESERVED).match(self.text, self.at)
        if not match or match[0] not in KEYWORDS:
            return False
        self.at = match.end()
        self.take(_BLANKS)
        if match[0] == "[[":
            self._test()
        elif match[0] == "case":
            self._noted_word(Place.ONE_WORD)
            self._more()
            self.skip("in")
            self._case_patterns()
        elif match[0] in ("for", "select") and not self.arithmetic():
            self.found.restrict(self.word(), Hazard.VARIABLE_NAME)
            if self._more() and self.skip("in"):
                while self.take(_BLANKS) and self.peek() != "#":
                    self._noted_word(Place.WORDS)
        elif match[0] == "function":
            self.found.functions.add(self.word())
        elif match[0] == "time":
            self.at = match.end()
            self.take(_TIME_OPTION)
        return True

    def _noted_word(self, place: Place) -> str:
        word = self.word(place)
        self.found.words.append(word)
        return word

    def _case_patterns(self) -> None:
        while self._more() and not self.skip(")"):
            if (reserved := compiled(_RESERVED).match(self.text, self.at)) and reserved[0] == "esac":
                return
            if not self.take(_TEST_OPERATOR):
                self.word(Place.PATTERN)

    def _test(self) -> None:
        words = []
        while self._more() and not self.skip("]]"):
            words.append(self.take(_TEST_OPERATOR) or self._noted_word(Place.PATTERN))
        for left, right in pairwise(words):
            if left in _ARITHMETIC_TESTS or right in _ARITHMETIC_TESTS:
                self.found.restrict(left + right, Hazard.ARITHMETIC)
            elif left == "-v":
                self.found.restrict(right, Hazard.VARIABLE_NAME)

    def _simple_command(self) -> None:
        command = Command([], [])
        words = command.words
        while True:
            self.take(_BLANKS)
            if operator := self.take(_REDIRECTION):
                self._redirection(operator.lstrip("0123456789"), command)
            elif self.peek() in ("", "\n", ";", "&", "|", ")", "#"):
                break
            elif words and self.take(_NO_PARAMETERS):
                self.found.functions.add(words.pop())
                break
            elif self.skip("("):
                self._array()
            elif (not words or words[0] in _DECLARATIONS) and ASSIGNMENT.match(self.text, self.at):
                self._assignment()
            else:
                words.append(self._noted_word(Place.WORDS))
        if words:
            self.found.commands.append(command)

    def _assignment(self) -> None:
        if subscript := ASSIGNMENT.match(self._noted_word(Place.ONE_WORD)):
            self.found.restrict(subscript[2] or "", Hazard.ARITHMETIC)

    def _array(self) -> None:
        self.depth = deeper(self.depth)
        while self._more() and self.peek() != ")":
            if self.skip("("):
                self._array()
            elif not self.take(_TEST_OPERATOR):
                keyed = self.peek() == "["
                item = self._noted_word(Place.WORDS)
                self.found.restrict(item.partition("]=")[0] if keyed else "", Hazard.SUBSTITUTION)
        self.close(")", "(")
        self.depth -= 1

    def _redirection(self, operator: str, command: Command) -> None:
        self.take(_BLANKS)
        start = self.at
        target = self.word(Place.ONE_WORD)
        if operator in ("<<", "<<-"):
            written = self.text[start : self.at]
            self.found.restrict(written, Hazard.DELIMITER)
            quoted = any(quote in written for quote in "'\"\\")
            self._documents.append(
                _Document(target if quoted else written, not quoted, "-" in operator, command)
            )
        elif operator == "<<<":
            command.stdin.append(target)
        else:
            self.found.words.append(target)
            if operator == ">&":  # bash expands this target twice
                self.found.restrict(target, Hazard.OTHER_SHELL)

    def _document_body(self, document: _Document) -> None:
        lines = []
        while line := self.take(_JOINED_LINE if document.expands else _LINE):
            line = line.lstrip("\t") if document.strips_tabs else line
            if line.removesuffix("\n") == document.delimiter:
                break
            if line.startswith(f"{document.delimiter})") and self.depth > 1:
                self.at -= len(line) - len(document.delimiter)
                break
            lines.append(line)
        body = "".join(lines)
        if slots_in(body):
            self.found.delimiters.append(document.delimiter)
        if document.strips_tabs:
            self.found.restrict(body, Hazard.STRIPPED_TABS)
        if document.expands:
            expanded = _Scanner(body, self.found, deeper(self.depth)).document()
            in_commands = sorted({*slots_in(body)} - {*slots_in(expanded)})
            self.found.hazards += [(slot, Hazard.COMMAND_IN_DOCUMENT) for slot in in_commands]
            body = expanded
        else:
            self.found.place(body, Place.VERBATIM)
        document.command.stdin.append(body)
