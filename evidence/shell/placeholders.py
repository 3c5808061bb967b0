"""Tells `{name}` and `{name.attribute}` from the braces that belong to the shell."""

import re
from typing import NamedTuple

from evidence.shell.syntax import END, EXPANSION, SLOT

Field = tuple[str, ...]

_NAME = r"[^\W\d]\w*+(?>(?:\.\w++)*)"
_PLACEHOLDER = rf"(?<!\$)\{{({_NAME})\}}"
_BRACES = re.compile(rf"\{{(\{{{_NAME}\}})\}}|{_PLACEHOLDER}")
_WITHOUT_MARKS = dict.fromkeys(map(ord, (SLOT, EXPANSION, END)), "\ufffd")


class Marked(NamedTuple):
    text: str
    """With a numbered slot for each placeholder."""
    fields: list[Field]


def mark(template: str) -> Marked:
    fields: list[Field] = []

    def replace(braces: re.Match[str]) -> str:
        if braces[1]:
            return braces[1]
        fields.append(tuple(braces[2].split(".")))
        return f"{SLOT}{len(fields) - 1}{END}"

    return Marked(_BRACES.sub(replace, template.translate(_WITHOUT_MARKS)), fields)


def escape(text: str) -> str:
    return re.sub(_PLACEHOLDER, r"{\g<0>}", text)
