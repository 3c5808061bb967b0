"""How a value is written in each place, and which values each hazard lets through."""

import re
from collections.abc import Callable

from evidence.records.canonical import Record
from evidence.shell.syntax import KEYWORDS, Hazard, Place

_PLAIN = r"[A-Za-z0-9_@%+:,./-]+"
_is_plain = re.compile(_PLAIN).fullmatch
_is_inert_in_pattern = re.compile(r"[A-Za-z0-9_]+|-[0-9]+").fullmatch


def _in_single_quotes(text: str) -> str:
    # Not with a backslash, which bash 5.2 misreads in an array inside $(…).
    return text.replace("'", "'\"'\"'")


def _quoted(text: str) -> str:
    return f"'{_in_single_quotes(text)}'"


def _word(text: str) -> str:
    return text if _is_plain(text) and text not in KEYWORDS else _quoted(text)


def _in_pattern(text: str) -> str:
    return text if _is_inert_in_pattern(text) and text not in KEYWORDS else _quoted(text)


def _in_document(text: str) -> str:
    return text.replace("\\", "\\\\").replace("$", "\\$").replace("`", "\\`")


_QUOTERS: dict[Place, Callable[[str], str]] = {
    Place.WORDS: _word,
    Place.PART_OF_WORD: _word,
    Place.ONE_WORD: _word,
    Place.PATTERN: _in_pattern,
    Place.BESIDE_OPERATOR: _quoted,
    Place.SINGLE_QUOTES: _in_single_quotes,
    Place.DOUBLE_QUOTES: lambda text: _in_document(text).replace('"', '\\"'),
    Place.DOLLAR_QUOTES: lambda text: text.replace("\\", "\\\\").replace("'", "\\'"),
    Place.HERE_DOCUMENT: _in_document,
    Place.VERBATIM: str,
    Place.COMMENT: lambda text: text.replace("\n", " ").replace("\\", "/"),
}


def quoter(place: Place) -> Callable[[str], str]:
    return _QUOTERS[place]


def quote_items(items: list[str], place: Place) -> str:
    """Separate words where the shell takes several, and otherwise one text with spaces between them."""
    quote = _QUOTERS[place]
    if place is Place.WORDS or (items and place in (Place.PART_OF_WORD, Place.BESIDE_OPERATOR)):
        return " ".join(map(quote, items))
    return quote(" ".join(items))


class Limit(Record, frozen=True):
    allowed: str | None
    """A pattern for the values that are safe here, if any are."""
    where: str
    fix: str


_THROUGH_VARIABLE = 'assign it first, as in value={name}, and write "$value" here'

LIMITS = {
    Hazard.ARITHMETIC: Limit(r"-?[0-9]+", "in arithmetic", "give it a whole number"),
    Hazard.BACKTICKS: Limit(_PLAIN, "between backticks", "write $(…) instead of `…`"),
    Hazard.BACKSLASH: Limit(
        _PLAIN, "after a backslash", "double the backslash, or write {{name}} to keep the braces as text"
    ),
    Hazard.DEFAULT: Limit(_PLAIN, "inside ${…}", _THROUGH_VARIABLE),
    Hazard.SUBSTITUTION: Limit(r"[A-Za-z0-9_.-]+", "inside ${…} or a subscript", _THROUGH_VARIABLE),
    Hazard.VARIABLE_NAME: Limit(r"[A-Za-z0-9_]+", "in a variable's name", "use letters, digits and _ only"),
    Hazard.OTHER_SHELL: Limit(
        _PLAIN,
        "in text that a shell reads a second time",
        "pass it as an argument, as in bash -c 'tool \"$1\"' _ {name}",
    ),
    Hazard.REPLACED_BRACES: Limit(
        r"(?s)(?!.*\{\}).*", "in a command whose {} find or xargs replaces", "use a for loop instead"
    ),
    Hazard.STRIPPED_TABS: Limit(
        r"(?s)(?!\t)(?!.*\n\t).*", "in a here-document that strips tabs", "write << instead of <<-"
    ),
    Hazard.COMMAND_IN_DOCUMENT: Limit(r"[^\n]*", "in a command inside a here-document", _THROUGH_VARIABLE),
    Hazard.AFTER_VARIABLE: Limit(
        None, "where it would lengthen a variable's name", "close the name first, as in ${variable}{name}"
    ),
    Hazard.OPEN_ESCAPE: Limit(None, "where it would finish an escape in $'…'", "move it out of the quotes"),
    Hazard.DELIMITER: Limit(None, "in a here-document's delimiter", "use a fixed word, such as EOF"),
}
