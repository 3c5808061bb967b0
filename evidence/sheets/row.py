"""One row of a sheet."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from evidence.errors import UsageError

_SEPARATORS = re.compile(r"[\s_-]+")


def column_key(name: str) -> str:
    """What the spellings of one column share: `Sample ID `, `sample_id` and `#sample-id` are the same."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", name).lstrip("#").strip()).casefold()


class NoSuchColumn(UsageError, KeyError):
    """Also a KeyError, so that code written for any mapping can catch it."""

    __str__ = UsageError.__str__


class Row(dict[str, str]):
    """Trimmed text by column. A column is found under any spelling of its name."""

    def __init__(self, cells: Mapping[str, str], sheet: str, number: int) -> None:
        super().__init__(cells)
        self.sheet = sheet
        self.number = number
        """As a spreadsheet program numbers it."""

    def _spelling(self, column: object) -> str | None:
        if not isinstance(column, str):
            return None
        if super().__contains__(column):
            return column
        found = [name for name in self if column_key(name) == column_key(column)]
        return found[0] if len(found) == 1 else None

    def __missing__(self, column: str) -> str:
        if (name := self._spelling(column)) is None:
            raise NoSuchColumn(
                f"{self.sheet}, row {self.number}: no column {column!r}", f"use one of {', '.join(self)}"
            )
        return self[name]

    def __contains__(self, column: object) -> bool:
        return self._spelling(column) is not None

    def get(self, column: str, default: Any = None, /) -> Any:
        name = self._spelling(column)
        return default if name is None else self[name]
