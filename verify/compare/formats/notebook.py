"""Jupyter notebooks: all of the JSON, bar counters, cell ids and timings."""

import json
from collections.abc import Iterator
from typing import Any

from verify.compare.contrast import MARKUP, lines_difference
from verify.compare.formats import svg
from verify.compare.streams import Line, Stream, in_memory, read_whole

DEEPEST_VALUE = 100

_TIMES = ("start_time", "end_time", "duration")


class _Number(str):
    """Kept as written: as floats, two different numbers could become one."""


def difference(was: Stream, now: Stream) -> str | None:
    return lines_difference(lines(was), lines(now))


def lines(stream: Stream) -> Iterator[Line]:
    notebook = json.loads(
        read_whole(stream), object_pairs_hook=_without_repeats, parse_float=_Number, parse_int=_Number
    )
    if not isinstance(notebook, dict) or notebook.get("nbformat") != "4":
        raise ValueError("it is not a notebook of version 4")
    for number, cell in enumerate(notebook.pop("cells"), 1):
        yield from _flattened(_unstamped(cell), f"cell {number:,}")
    metadata = notebook.get("metadata", {})
    _drop(metadata.get("language_info", {}), "version")
    _drop(metadata.get("papermill", {}), *_TIMES)
    yield from _flattened(notebook, "the notebook's")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("it gives one key twice")
    return mapping


def _drop(mapping: dict[str, Any], *keys: str) -> None:
    for key in keys:
        mapping.pop(key, None)


def _unstamped(cell: dict[str, Any]) -> dict[str, Any]:
    _drop(cell, "id", "execution_count")
    _drop(cell.get("metadata", {}), "execution", "ExecuteTime")
    _drop(cell.get("metadata", {}).get("papermill", {}), *_TIMES)
    if "outputs" in cell:
        cell["outputs"] = _outputs(cell["outputs"])
    return cell


def _outputs(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Where a kernel cuts what is printed into separate outputs depends on timing, so these are joined."""
    joined: list[dict[str, Any]] = []
    for output in outputs:
        _drop(output, "execution_count")
        if drawing := output.get("data", {}).get("image/svg+xml"):
            parts = svg.lines(in_memory("".join(drawing).encode()))
            output["data"]["image/svg+xml"] = b"".join(text for _, text in parts).decode()
        if output.get("output_type") == "stream":
            output["text"] = ["".join(output["text"])]
            if joined and joined[-1] | {"text": None} == output | {"text": None}:
                joined[-1]["text"] += output["text"]
                continue
        joined.append(output)
    for output in joined:
        if output.get("output_type") == "stream":
            output["text"] = "".join(output["text"])
    return joined


def _flattened(value: Any, place: str, depth: int = 0) -> Iterator[Line]:
    """Strings come out line by line, as a reader sees them, and all else as marked lines."""
    if depth > DEEPEST_VALUE:
        raise ValueError(f"it is nested more than {DEEPEST_VALUE} levels deep")
    if isinstance(value, dict):
        yield place, MARKUP + b"{"
        for key in sorted(value):
            yield place, MARKUP + json.dumps(key).encode() + b":"
            yield from _flattened(value[key], f"{place} {key[:40]}", depth + 1)
        yield place, MARKUP + b"}"
    elif isinstance(value, list):
        yield place, MARKUP + b"["
        for item in value:
            yield from _flattened(item, place, depth + 1)
        yield place, MARKUP + b"]"
    elif isinstance(value, _Number):
        yield place, MARKUP + b" " + value.encode()
    elif isinstance(value, str):
        yield from ((place, line) for line in value.encode(errors="surrogatepass").splitlines(keepends=True))
        yield place, MARKUP + b"(end of text)"
    else:
        yield place, MARKUP + json.dumps(value).encode()
