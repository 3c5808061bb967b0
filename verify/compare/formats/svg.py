"""SVG: the XML's elements, attributes, text and comments, bar the date and with generated ids renumbered."""

import re
from collections.abc import Iterator
from html import escape
from xml.parsers import expat

from evidence.wording import size
from verify.compare.contrast import lines_difference
from verify.compare.streams import LONGEST_RECORD, Line, Stream

DEEPEST_ELEMENT = 1000

# What matplotlib hashes from a random salt, and the counter in cairo's surface names.
_GENERATED = r"(?:[hmp]|(?:Im_)?image|C[0-9a-f]+_[0-9a-f]+_)[0-9a-f]{10}|surface\d+"
_ID = re.compile(_GENERATED)
_REFERENCE = re.compile(rf"(?<=#)(?:{_GENERATED})(?![\w-])")
_WRITER = re.compile(r"Matplotlib v[\w.+]+, https://matplotlib\.org/")
# Where a DTD is named, expat silently drops an entity that it does not know.
_UNKNOWN_ENTITY = re.compile(rb"&(?!lt;|gt;|amp;|quot;|apos;)[A-Za-z_:\x80-\xff].{4}", re.DOTALL)
_NEEDS_ESCAPING = re.compile("[&<>\"']").search
_ATTRIBUTE = ' %s="%s"'


def difference(was: Stream, now: Stream) -> str | None:
    return lines_difference(lines(was), lines(now))


def lines(stream: Stream) -> Iterator[Line]:
    return _Drawing().read(stream)


class _Drawing:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._parser = parser = expat.ParserCreate()
        parser.ordered_attributes = parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text.append
        parser.CommentHandler = lambda text: self._emit(f"<!--{text}-->")
        parser.ProcessingInstructionHandler = lambda target, text: self._emit(f"<?{target} {text}?>")
        parser.StartDoctypeDeclHandler = self._doctype
        self._lines: list[Line] = []
        self._open: list[str] = []
        self._numbers: dict[str, str] = {}
        self._defined: set[str] = set()
        self._markup_at = 0

    def read(self, stream: Stream) -> Iterator[Line]:
        fed, block = 0, b""
        while True:
            overlap = block[-5:]
            # expat scans an unfinished token anew with each block, so blocks grow with the token.
            block = stream.read(min(max(1 << 16, fed - self._markup_at), LONGEST_RECORD // 4))
            if b"\0" in block or _UNKNOWN_ENTITY.search(overlap + block):
                raise ValueError("it uses XML entities of its own, or UTF-16")
            self._parser.Parse(block, not block)
            fed += len(block)
            if fed - self._markup_at > LONGEST_RECORD:
                raise ValueError(f"it has a tag or text longer than {size(LONGEST_RECORD)}")
            yield from self._lines
            self._lines.clear()
            if not block:
                break
        # A name that no element bears only looked like a generated id.
        yield from (("a link", name.encode()) for name in self._numbers if name not in self._defined)

    def _doctype(self, name: str, system: str | None, public: str | None, has_subset: bool) -> None:
        if has_subset:
            raise ValueError("it declares XML entities or defaults of its own")
        self._emit(f"<!DOCTYPE {name} {public} {system}>")

    def _start(self, name: str, attributes: list[str]) -> None:
        if not self._open and name.rpartition(":")[2] != "svg":
            raise ValueError("it is not SVG")
        if len(self._open) == DEEPEST_ELEMENT:
            raise ValueError(f"it is nested more than {DEEPEST_ELEMENT:,} elements deep")
        if _NEEDS_ESCAPING("".join(attributes)):
            attributes = list(map(escape, attributes))
        for at in range(0, len(attributes), 2):
            key, value = attributes[at], attributes[at + 1]
            if key == "id" and _ID.fullmatch(value):
                self._defined.add(value)
                attributes[at + 1] = self._number(value)
            elif "#" in value and ("url(#" in value or (value[0] == "#" and key.endswith("href"))):
                known = value[0] == "#" and self._numbers.get(
                    value[1:]
                )  # each marker of a plot is such a link
                attributes[at + 1] = f"#{known}" if known else self._renumbered(value)
        self._emit(f"<{name}{_ATTRIBUTE * (len(attributes) // 2) % tuple(attributes)}>")
        self._open.append(name)

    def _number(self, name: str) -> str:
        return self._numbers.setdefault(name, f"<id{len(self._numbers)}>")

    def _renumbered(self, text: str) -> str:
        return _REFERENCE.sub(lambda match: self._number(match[0]), text)

    def _end(self, name: str) -> None:
        self._emit(f"</{name}>")
        self._open.pop()

    def _emit(self, markup: str) -> None:
        line, self._markup_at = self._parser.CurrentLineNumber, self._parser.CurrentByteIndex
        if self._text:
            text = "".join(self._text)
            self._text.clear()
            if text.isspace() and self._open[-1] != "dc:date":  # most text is only indentation
                self._lines.append((line, text.encode()))
            elif not self._is_stamp(text):
                text = escape(text, quote=False)
                text = self._renumbered(text) if self._open[-1] in ("style", "script") else text
                self._lines.append((line, text.encode()))
        self._lines.append((line, markup.encode()))

    def _is_stamp(self, text: str) -> bool:
        if not self._open[-1].startswith("dc:") or "metadata" not in self._open:
            return False
        return self._open[-1] == "dc:date" or bool(_WRITER.fullmatch(text))
