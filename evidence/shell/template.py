"""Command templates, whose values are quoted for the place where they stand and so stay text."""

import re
from collections.abc import Callable
from functools import lru_cache
from reprlib import repr as brief

from evidence.errors import StepDefinitionError
from evidence.shell import placeholders
from evidence.shell.commands import Script
from evidence.shell.placeholders import Field
from evidence.shell.quoting import LIMITS, Limit, quote_items, quoter
from evidence.shell.syntax import SLOT, SLOTS, Place

MAX_TEMPLATE_LENGTH = 1_000_000
MAX_SHELLS = 4
"""How many shells may parse one value in turn. Each can make it five times as long."""

_NOT_TEXT = "[\0\ud800-\udc7f\udd00-\udfff]"
# Bash marks its own quoting with \x01 and \x7f, and in some places adds to those that it is given.
_NOT_IN_VALUES = f"[\x01\x7f]|{_NOT_TEXT}"


class _Slot:
    """One placeholder, with all that is needed to write a value there."""

    def __init__(self, field: Field, places: list[Place], limits: list[Limit]) -> None:
        self.field = field
        self._name = "{" + ".".join(field) + "}"
        if not 0 < len(places) <= MAX_SHELLS:
            raise StepDefinitionError(
                f"{self._name} is nested too deeply to be quoted", "pass it to the inner shell as an argument"
            )
        self._place = places[-1]
        self._quote = quoter(self._place)
        self._outer_quotes = [quoter(place) for place in reversed(places[:-1])]
        self._checks = []
        for limit in limits:
            if limit.allowed is None:
                raise self._refusal(f"{self._name} stands {limit.where}", limit)
            self._checks.append((re.compile(limit.allowed).fullmatch, limit))

    def write(self, value: str | list[str]) -> str:
        for allows, limit in self._checks:
            for item in [value] if isinstance(value, str) else value or [""]:
                if not allows(item):
                    problem = f"{self._name} stands {limit.where}, where {brief(item)} would not stay text"
                    raise self._refusal(problem, limit)
        text = self._quote(value) if isinstance(value, str) else quote_items(value, self._place)
        if not text.isprintable() and (found := re.search(_NOT_IN_VALUES, text)):
            raise StepDefinitionError(
                f"{self._name} holds {found[0]!r}, which bash cannot pass on intact",
                "pass the data in a file",
            )
        for quote in self._outer_quotes:
            text = quote(text)
        return text

    def _refusal(self, problem: str, limit: Limit) -> StepDefinitionError:
        return StepDefinitionError(problem, limit.fix.replace("{name}", self._name))


class Template:
    fields: list[Field]
    """The placeholders, in order and without repeats: `{reads.r1}` is `("reads", "r1")`."""
    starts_command: bool
    """Whether a placeholder stands in a command word, so that the programs depend on the values."""

    def __init__(self, text: str) -> None:
        _check_text(text)
        marked, fields = placeholders.mark(text)
        script = Script(marked)
        if script.unclosed and fields:
            raise StepDefinitionError(
                f"the command opens {script.unclosed[0]} and never closes it",
                "close it, or put a backslash before it if it is meant as text",
            )
        limits: list[dict[Limit, None]] = [{} for _ in fields]
        for slot, hazard in script.hazards:
            limits[slot][LIMITS[hazard]] = None
        slots = [_Slot(field, script.places.get(at, []), list(limits[at])) for at, field in enumerate(fields)]
        self._head, *tails = SLOTS.split(marked)[::2]
        self._parts = list(zip(slots, tails, strict=True))
        self._delimiters = frozenset(script.delimiters)
        self._document_ends = self._ends_in(marked)
        self.fields = list(dict.fromkeys(fields))
        self.starts_command = any(SLOT in command.words[0] for command in script.commands)

    def render(self, lookup: Callable[[Field], str | list[str]]) -> str:
        """The script. Raises StepDefinitionError for a value that would not stay text where it stands."""
        script = self._head + "".join([slot.write(lookup(slot.field)) + tail for slot, tail in self._parts])
        if self._delimiters and self._ends_in(script) != self._document_ends:
            raise StepDefinitionError(
                f"a value would end the here-document early, as {' or '.join(sorted(self._delimiters))} does",
                "choose a delimiter that no value holds",
            )
        return script

    def _ends_in(self, script: str) -> int:
        """How many lines could end a here-document. Inside `$(…)`, bash also takes `EOF…)` for the end."""
        lines = [line.lstrip("\t") for line in script.split("\n")]
        prefixes = tuple(self._delimiters)
        return sum(line in self._delimiters or (")" in line and line.startswith(prefixes)) for line in lines)


def _check_text(text: str) -> None:
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise StepDefinitionError(
            f"the command is longer than {MAX_TEMPLATE_LENGTH:,} characters",
            "move it to a script and name that in files=",
        )
    if (not text.isascii() or "\0" in text) and (found := re.search(_NOT_TEXT, text)):
        raise StepDefinitionError(
            f"the command holds {found[0]!r}, which bash cannot read", 'write it as a raw string: r"…"'
        )


@lru_cache(maxsize=1024)
def parse(text: str) -> Template:
    """Raises StepDefinitionError if a placeholder stands where no value would be safe."""
    return Template(text)


def literal(text: str) -> str:
    """The template that renders as exactly this text."""
    return placeholders.escape(text)
