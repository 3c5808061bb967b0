"""Whether an argument fits its parameter: the check of kinds along every edge."""

from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Any, get_args, get_origin

from evidence.authoring.pending import Pending
from evidence.authoring.signatures import Kind, alternatives, is_kind, mentions_kind
from evidence.kinds import File

_PLAIN = (str, int, float, bool, bytes, NoneType)


def fits(value: object, annotation: object) -> bool:
    """Files must be of the kind asked for, and only files may stand for a kind. Plain data is not checked."""
    if type(annotation) is type:
        return type(value) is annotation or _fits(value, annotation)
    return any(_fits(value, option) for option in alternatives(annotation))


def _fits(value: object, annotation: object) -> bool:
    if annotation in (Any, object):
        return True
    if isinstance(value, File):
        return _kind_fits(type(value), annotation)
    if annotation is NoneType or value is None:
        return value is None and not mentions_kind(annotation)
    if isinstance(value, Pending):
        if value.reference[0] != "gather":
            return all(_kind_fits(kind, annotation) for kind in value.kinds)
        origin = get_origin(annotation) or annotation
        if not (isinstance(origin, type) and issubclass(origin, Mapping)):
            return False
        items = alternatives(_item_annotation(annotation))
        return all(any(_kind_fits(kind, item) for item in items) for kind in value.kinds)
    if isinstance(value, Mapping | list | tuple | set | frozenset) and not is_kind(annotation):
        if annotation in _PLAIN:
            return False
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is tuple and arguments[-1:] != (...,) and len(arguments) == len(value):
            return all(map(fits, value, arguments))
        item = _item_annotation(annotation)
        return all(
            fits(each, item) for each in _unlike(value.values() if isinstance(value, Mapping) else value)
        )
    return not mentions_kind(annotation)


def _unlike(items: Iterable[object]) -> Iterable[object]:
    """Results of one form and kind fit alike, so one stands for the thousands that a merge may take."""
    return {
        (item.reference[0], *item.kinds) if isinstance(item, Pending) else position: item
        for position, item in enumerate(items)
    }.values()


def _item_annotation(annotation: object) -> object:
    arguments = [argument for argument in get_args(annotation) if argument is not ...]
    return arguments[-1] if arguments else Any


def _kind_fits(kind: Kind | None, annotation: Any) -> bool:
    if annotation in (Any, object):
        return True
    if kind is None:
        return not mentions_kind(annotation) and annotation is not NoneType
    return is_kind(annotation) and issubclass(kind, annotation)


def describe(value: object) -> str:
    """An argument, for a message about it."""
    if isinstance(value, Pending):
        kinds = " or ".join(dict.fromkeys(kind.__name__ if kind else "a value" for kind in value.kinds))
        return f"{'a dict of ' if value.reference[0] == 'gather' else ''}{kinds} from {value.name}"
    if isinstance(value, Mapping | list | tuple):
        items = dict.fromkeys(map(describe, value.values() if isinstance(value, Mapping) else value))
        return f"a {type(value).__name__} of {', '.join(list(items)[:3]) or 'nothing'}"
    return repr(value) if isinstance(value, (File, *_PLAIN)) else f"a {type(value).__name__}"
