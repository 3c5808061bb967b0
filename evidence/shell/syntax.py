"""What reading a script yields: its commands, and where each placeholder stands.

A word is its text with the quotes removed. What is not yet known stays in it between lone surrogates,
which no script can hold: a placeholder by its number, an expansion by its variable's name if it has one.
"""

import re
from enum import Enum, auto
from functools import cache

from evidence.errors import StepDefinitionError
from evidence.records.canonical import Record

MAX_NESTING = 64

SLOT, EXPANSION, END = "\ud800", "\ud801", "\ud802"
SLOTS = re.compile(f"{SLOT}([0-9]+){END}")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^\]]*\])?\+?=")
KEYWORDS = frozenset(
    {"!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for"}
    | {"function", "if", "in", "select", "then", "time", "until", "while"}
)


class Place(Enum):
    """Decides how a value is quoted."""

    WORDS = auto()
    PART_OF_WORD = auto()
    ONE_WORD = auto()
    PATTERN = auto()
    BESIDE_OPERATOR = auto()
    SINGLE_QUOTES = auto()
    DOUBLE_QUOTES = auto()
    DOLLAR_QUOTES = auto()
    HERE_DOCUMENT = auto()
    VERBATIM = auto()
    COMMENT = auto()


class Hazard(Enum):
    """Narrows the values that may stand somewhere, because quoting cannot protect the rest."""

    ARITHMETIC = auto()
    BACKTICKS = auto()
    BACKSLASH = auto()
    DEFAULT = auto()
    SUBSTITUTION = auto()
    VARIABLE_NAME = auto()
    OTHER_SHELL = auto()
    REPLACED_BRACES = auto()
    STRIPPED_TABS = auto()
    COMMAND_IN_DOCUMENT = auto()
    AFTER_VARIABLE = auto()
    OPEN_ESCAPE = auto()
    DELIMITER = auto()


class Command(Record, frozen=True):
    words: list[str]
    stdin: list[str]
    """Its here-documents and here-strings."""


class Scan:
    """Filled in by the scanner."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.words: list[str] = []
        self.functions: set[str] = set()
        self.places: dict[int, Place] = {}
        self.hazards: list[tuple[int, Hazard]] = []
        self.delimiters: list[str] = []
        self.unclosed: list[str] = []

    def place(self, text: str, place: Place) -> None:
        self.places.update(dict.fromkeys(slots_in(text), place))

    def restrict(self, text: str, hazard: Hazard) -> None:
        self.hazards += [(slot, hazard) for slot in slots_in(text)]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiling every pattern at import would take longer than reading a pipeline's commands does."""
    return re.compile(pattern)


def slots_in(text: str) -> list[int]:
    return [int(number) for number in SLOTS.findall(text)]


def is_literal(word: str) -> bool:
    return END not in word


def deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise StepDefinitionError(
            f"the command is nested more than {MAX_NESTING} levels deep", "split it into simpler commands"
        )
    return depth + 1
