"""The files that a Markdown, Quarto or R Markdown manuscript includes."""

import os
import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

from verify.manuscript.inclusions import Findings, Inclusion, Kind, first_file
from verify.manuscript.latex import LatexReader

_EXTENSIONS = (".png", ".pdf", ".svg", ".jpg")
_INCLUDE = re.compile(r"""(?<!\{)\{\{<\s*+(include|embed)\s++(?:"([^"\n]++)"|'([^'\n]++)'|([^\s>]++))""")
_SPACED_IMAGE = re.compile(r"""(!\[(?>(?:[^\[\]]|\[[^\[\]]*+\])*)\]\()([^()<>"'\n]*+)(?=[)"'])""")
"""Pandoc, unlike CommonMark, allows spaces in a path."""
_SHOWN_BY_CODE = re.compile(r"^[^#\n]*?\b(?:include_graphics|Image|SVG)\(([^\n]*+\n?[^\n)]*+)", re.MULTILINE)
_LITERALS = re.compile(
    r"""\s*+(?:\w+\s*+=\s*+)?(?:c\(|(here\(|here::here\(|file\.path\())?((?>(?:["'][^"']++["'],?\s*+)+))"""
)
_TABLE_RULE = re.compile(r"^[ \t]*+\|?[ :]*+-[-: ]*+\|[-:| ]*+$", re.MULTILINE)
_UNSEEN = re.compile(r"\\`|(?<!`)(`++).*?(?<!`)\1(?!`)|<!--(?>(?:(?!<!--|-->).)*)-->", re.DOTALL)
"""Code spans and comments."""
_TAG = re.compile(r"""<(img|embed|object|table)\b((?>(?:[^<>"']|"[^"]*+"|'[^']*+')*))""", re.IGNORECASE)
_SOURCE = re.compile(r"""\s(?:src|data)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++))""", re.IGNORECASE)
_COST_OF_A_BRACKET = 200
"""In bytes of the limit on a manuscript's size: the parser goes back over each."""
_ADDRESS = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:|//")


class MarkdownReader:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._latex = LatexReader(findings)
        # Indented text is read as prose: Pandoc has lists, notes and divs that CommonMark takes for code.
        self._blocks = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["code", "inline"])
        self._images = MarkdownIt("zero").enable(["entity", "escape", "image", "newline"])
        self._references: dict[str, object] = {}
        self._in_table_file = False

    def read(self, path: str) -> None:
        with self._findings.reading(path) as text:
            self._scan(text, path)

    def _scan(self, text: str, path: str) -> None:
        text = _SPACED_IMAGE.sub(lambda image: image[1] + _without_spaces(image[2]), text)
        for block in self._blocks.parse(text, self._references):
            line = (block.map or [0])[0] + 1
            if block.type == "fence":
                self._fence(block.info.strip(), block.content, path, line)
            elif block.type in ("html_block", "inline"):
                self._prose(block.content, path, line)

    def _prose(self, source: str, path: str, line: int) -> None:
        """Pandoc reads Markdown, HTML and LaTeX inside one another, so a block is searched for all three."""
        source, where = _UNSEEN.sub(lambda unseen: "\n" * unseen[0].count("\n"), source), f"{path}:{line}"
        tables = len(_TABLE_RULE.findall(source))
        for tag, attributes in _TAG.findall(source):
            if tag.lower() == "table":
                tables += 1
            elif found := _SOURCE.search(attributes):
                self._figure(unquote(unescape("".join(found.groups("")))), where)
        self._findings.unchecked["typed table"] += 0 if self._in_table_file else tables
        if "![" in source:
            self._findings.spend(source.count("[") * _COST_OF_A_BRACKET)
            for token in self._images.parseInline(source, self._references)[0].children or ():
                line += token.type in ("softbreak", "hardbreak")
                if token.type == "image":
                    self._figure(unquote(str(token.attrs["src"])), f"{path}:{line}")
        self._latex.read_fragment(source, where)
        for shortcode, *names in _INCLUDE.findall(source):
            if shortcode == "embed":
                self._findings.unchecked["embedded notebook cell"] += 1
            else:
                self._include("".join(names), where)

    def _fence(self, info: str, content: str, path: str, line: int) -> None:
        if info in ("{=latex}", "{=tex}"):
            self._latex.read_fragment(re.sub(r"(?<!\\)%.*", "", content), f"{path}:{line}")
        elif info == "{=html}":
            self._prose(content, path, line)
        elif re.match(r"\{[a-zA-Z]", info):
            names = list(_shown_by_code(content))
            self._findings.unchecked["code chunk"] += not names
            for name in names:
                self._figure(name, f"{path}:{line}")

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
                _TABLE_RULE.search("\n".join(text.lstrip().split("\n", 2)[:2]))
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


def _shown_by_code(code: str) -> Iterator[str]:
    for arguments in _SHOWN_BY_CODE.findall(code):
        if literals := _LITERALS.match(arguments):
            names = re.findall(r"""["']([^"']+)["']""", literals[2])
            yield from ["/".join(names)] if literals[1] else names
