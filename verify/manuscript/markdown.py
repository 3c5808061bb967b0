"""The files that a Markdown, Quarto or R Markdown manuscript includes."""

import os
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from verify.manuscript.inclusions import Findings, Inclusion, Kind, first_file
from verify.manuscript.latex import LatexReader

_EXTENSIONS = (".png", ".pdf", ".svg", ".jpg")
_INCLUDE = re.compile(r"""(?<!\{)\{\{<\s*+(include|embed)\s++(?:"([^"\n]++)"|'([^'\n]++)'|([^\s>]++))""")
_SPACED_IMAGE = re.compile(r"""(!\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]\()([^()<>"'\n]*+)(?=[)"'])""")
"""Pandoc, unlike CommonMark, allows spaces in a path."""
_SHOWN_BY_CODE = re.compile(r"^[^#\n]*?\b(?:include_graphics|Image|SVG)\(([^\n]*+\n?[^\n)]*+)", re.MULTILINE)
_LITERALS = re.compile(
    r"""\s*+(?:\w+\s*+=\s*+)?(?:c\(|(here\(|here::here\(|file\.path\())?((?:["'][^"']++["'],?\s*+)++)"""
)
_DISPLAYED = re.compile(r"^\s*+\|?[ :]*+-[-: ]*+\|[-:| ]*+$", re.MULTILINE)
_ADDRESS = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:|//")


class MarkdownReader:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._latex = LatexReader(findings)
        # Indented text is read as prose: Pandoc has lists, notes and divs that CommonMark takes for code.
        self._parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable("code")
        self._in_table_file = False

    def read(self, path: str) -> None:
        with self._findings.reading(path) as text:
            self._scan(text, path)

    def _scan(self, text: str, path: str) -> None:
        text = _SPACED_IMAGE.sub(lambda image: image[1] + _without_spaces(image[2]), text)
        for block in self._parser.parse(text):
            line = (block.map or [0])[0] + 1
            if block.type == "fence":
                self._fence(block, f"{path}:{line}")
            elif block.type == "html_block":
                self._html(block.content, f"{path}:{line}")
            elif block.type == "inline":
                if not self._in_table_file:
                    self._findings.unchecked["typed table"] += len(_DISPLAYED.findall(block.content))
                self._inline(block, path, line)

    def _inline(self, block: Token, path: str, line: int) -> None:
        prose, where = [], f"{path}:{line}"
        for token in block.children or ():
            line += token.type in ("softbreak", "hardbreak")
            if token.type == "image":
                self._figure(unquote(str(token.attrs["src"])), f"{path}:{line}")
            elif token.type == "html_inline":
                self._html(token.content, f"{path}:{line}")
            prose.append(token.content if token.type == "text" else "\n" * (token.type == "softbreak"))
        # Emphasis may have eaten part of a name, so commands are read from the source, less its code spans.
        if any("\\" in text or "{{" in text for text in prose):
            self._commands(re.sub(r"(?s)(`++).*?(?:\1|\Z)|<!--.*?(?:-->|\Z)", "", block.content), where)

    def _commands(self, source: str, where: str) -> None:
        self._latex.read_fragment(source, where)
        for shortcode, *names in _INCLUDE.findall(source):
            if shortcode == "embed":
                self._findings.unchecked["embedded notebook cell"] += 1
            else:
                self._include("".join(names), where)

    def _fence(self, block: Token, where: str) -> None:
        info = block.info.strip()
        if info in ("{=latex}", "{=tex}"):
            self._latex.read_fragment(re.sub(r"(?<!\\)%.*", "", block.content), where)
        elif info == "{=html}":
            self._html(block.content, where)
        elif re.match(r"\{[a-zA-Z]", info):
            names = list(_shown_by_code(block.content))
            self._findings.unchecked["code chunk"] += not names
            for name in names:
                self._figure(name, where)

    def _html(self, text: str, where: str) -> None:
        page = _Images()
        page.feed(text)
        page.close()
        for name in page.names:
            self._figure(unquote(name), where)
        self._findings.unchecked["typed table"] += 0 if self._in_table_file else page.tables
        if "![" in (prose := "".join(page.prose)) or "{{<" in text:  # Pandoc reads Markdown inside HTML
            for block in self._parser.parseInline(prose):
                self._inline(block, *_place(where))

    def _figure(self, name: str, where: str) -> None:
        if _ADDRESS.match(name):
            self._findings.unchecked["image given by address"] += 1
            return
        bare = re.split("[?#]", name)[0]
        names = [name, bare, *(bare + extension for extension in _EXTENSIONS)]
        self._findings.add(Inclusion("figure", name, where, self._find(names)))

    def _include(self, name: str, where: str) -> None:
        if (path := self._find([name])) is None:
            self._findings.add(Inclusion("text", name, where, None))
            return
        with self._findings.reading(path) as text:
            is_table = text.lstrip().startswith(("|", "<table", "\\begin{tab")) or bool(
                _DISPLAYED.search("\n".join(text.lstrip().split("\n", 2)[:2]))
            )
            kind: Kind = "table" if is_table else "text"
            self._findings.add(Inclusion(kind, name, where, path))
            outer, self._in_table_file = self._in_table_file, is_table
            self._scan(text, path)
            self._in_table_file = outer

    def _find(self, names: list[str]) -> str | None:
        """From the main file's folder, even in an included file; `/` may be the Quarto project's folder."""
        folder = self._findings.folder
        paths = [os.path.join(folder, name) for name in names]
        if names[0].startswith("/"):
            above = Path(folder, "_").absolute().parents
            root = next((each for each in above if (each / "_quarto.yml").exists()), folder)
            paths = [os.path.join(root, name.lstrip("/")) for name in names] + paths
        return first_file(paths)


def _without_spaces(path: str) -> str:
    name = path.strip()
    return name.replace("\\ ", " ").replace(" ", "%20") + " " * path.endswith(" ")


def _place(where: str) -> tuple[str, int]:
    path, _, line = where.rpartition(":")
    return path, int(line)


def _shown_by_code(code: str) -> Iterator[str]:
    for arguments in _SHOWN_BY_CODE.findall(code):
        if literals := _LITERALS.match(arguments):
            names = re.findall(r"""["']([^"']+)["']""", literals[2])
            yield from ["/".join(names)] if literals[1] else names


class _Images(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.prose: list[str] = []
        self.tables = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attribute = {"img": "src", "embed": "src", "object": "data"}.get(tag)
        self.names += [value for name, value in attrs if name == attribute and value]
        self.tables += tag == "table"

    def handle_data(self, data: str) -> None:
        self.prose.append(data)
