"""Changes to `evidence.toml` that leave its comments, order and line ends as they were."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Table

_OPENING = "# `evidence record` adds steps here, and `evidence run` runs them. You may edit this file.\n"
_OPENING += "\n[parameters]\n"


def with_step(text: str, name: str, fields: Mapping[str, object], parameters: Mapping[str, object]) -> str:
    """Add or change a step. A field that is None is removed, and those not given are kept."""
    document = tomlkit.parse(
        text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text.strip() else _OPENING
    )
    if parameters:
        if "parameters" not in document:
            document.add(tomlkit.nl()).add("parameters", tomlkit.table())
        _update(document["parameters"], parameters)
    steps = document.setdefault("steps", tomlkit.table(is_super_table=True))
    if name in steps:
        _update(steps[name], fields)
    else:
        steps[name] = {key: _item(value) for key, value in fields.items() if value is not None}
    return document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")


def _update(table: Any, fields: Mapping[str, object]) -> None:
    # tomlkit counts the comments above the next table as the end of this one; new keys belong before them.
    body = table.value.body if isinstance(table, Table) else []
    trailing = []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    for key, value in fields.items():
        old = table.get(key)
        if value is None:
            table.pop(key, None)
        elif isinstance(old, Array) and isinstance(value, list) and key in ("inputs", "outputs"):
            _update_paths(old, value)
        elif old != value:
            table[key] = _item(value)
    body += reversed(trailing)


def _update_paths(written: Array, wanted: list[str]) -> None:
    for position in reversed(range(len(written))):
        if written[position] not in wanted:
            del written[position]
    written.extend([path for path in wanted if path not in written])


def _item(value: Any) -> object:
    """Literal strings, where they can hold the text, spare a command's quotes and backslashes."""
    if isinstance(value, str) and value.replace("\n", "").isprintable() and {'"', "\\", "\n"} & set(value):
        if "'" not in value and "\n" not in value:
            return tomlkit.string(value, literal=True)
        if "'''" not in value and not value.startswith(("'", "\n")) and not value.endswith("'"):
            return tomlkit.string(value, literal=True, multiline=True)
    return value
