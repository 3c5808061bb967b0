"""`pathlib`, imported only by a pipeline that uses it: it takes a twentieth of a small run."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from pathlib import Path, PurePath


def as_path(text: str) -> Path:
    from pathlib import Path

    return Path(text)


def is_path(value: object) -> TypeGuard[PurePath]:
    return "pathlib" in sys.modules and issubclass(type(value), sys.modules["pathlib"].PurePath)
