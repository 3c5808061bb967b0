"""The files that a LaTeX manuscript includes, found as pdfLaTeX finds them, without running it."""

import os
import re

from verify.manuscript.inclusions import NOT_FOLLOWED, Findings, Inclusion, Kind, first_file
from verify.manuscript.tex_text import LINE, Cursor, Macro

GRAPHICS_EXTENSIONS = [".pdf", ".png", ".jpg", ".mps", ".jpeg", ".PDF", ".PNG", ".JPG", ".JPEG", ".eps"]

_GRAPHICS = {"includegraphics", "includepdf", "adjincludegraphics", "pgfimage"}
_INPUTS = {
    "input",
    "include",
    "subfile",
    "includestandalone",
    "InputIfFileExists",
    "@@input",
    "expandableinput",
}
_IMPORTS = {"import", "subimport", "inputfrom", "subinputfrom", "includefrom", "subincludefrom"}
_DATA = {"csvautotabular", "csvautobooktabular", "csvautolongtable", "csvautobooklongtable", "csvreader"}
_DATA |= {"pgfplotstabletypeset", "pgfplotstableread", "lstinputlisting", "verbatiminput", "VerbatimInput"}
_DEFINERS = {"newcommand", "renewcommand", "providecommand", "DeclareRobustCommand", "def", "gdef", "edef"}
_DEFINERS |= {"NewDocumentCommand"}
_INCLUDERS = _GRAPHICS | _INPUTS | _IMPORTS | _DATA | {"includesvg", "DTLloaddb", "addplot", "graphicspath"}
_TABLES = re.compile(r"(?:tabular[x*y]?|longtable|tabu|tblr)")
_TABLE_FILE = re.compile(rf"\\begin\s*\{{{_TABLES.pattern}\}}")
_PROSE = re.compile(r"\\(?:chapter|(?:sub)*section|paragraph|includegraphics|documentclass)\b")
_MACRO_NAME = r"\\[a-zA-Z@]++"
_MACRO_USE = re.compile(r"\\([a-zA-Z@]++)(?:\s*+\{\}|\s*+)")
_MOST_EXPANSIONS = 8
_LONGEST_NAME = 1024
_COST_OF_A_MACRO = 128


class LatexReader:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._macros: dict[str, Macro] = {}
        self._aliases: dict[str, str] = {}
        self._graphics_folders: list[str] = []
        self._extensions = GRAPHICS_EXTENSIONS
        self._folders = [findings.folder]
        """Where names are looked for: the main file's folder, after those of `\\import` and `\\subfile`."""
        self._in_preamble = self._in_table_file = False
        self._tabulars = 0
        self._expanding: set[str] = set()

    def read(self, path: str) -> None:
        with self._findings.reading(path) as text:
            self._scan(Cursor.over_file(text), path, None)

    def read_fragment(self, text: str, where: str) -> None:
        self._scan(Cursor(text), "", where)

    def _scan(self, cursor: Cursor, path: str, where: str | None) -> None:
        for written in cursor.commands():
            command = self._aliases.get(written, written)
            if command in _INCLUDERS or command == "begin" or command in self._macros:
                self._include(command, cursor, where or f"{path}:{cursor.line}")
            elif command in _DEFINERS:
                self._define(command, cursor)
            elif command == "iffalse":
                cursor.skip_false_branch()
            elif command == "let":
                self._let(cursor)
            elif command == "documentclass":
                self._in_preamble = True
            elif command == "DeclareGraphicsExtensions":
                self._extensions = self._plain(cursor.group() or "").replace(" ", "").split(",")
            elif command == "end":
                self._end(cursor)

    def _let(self, cursor: Cursor) -> None:
        alias, _, meaning = ((cursor.take(each) or "")[1:] for each in (_MACRO_NAME, "=", _MACRO_NAME))
        meaning = self._aliases.get(meaning, meaning)
        if meaning in _INCLUDERS:
            self._aliases[alias] = meaning
        elif meaning in self._macros:
            self._macros[alias] = self._macros[meaning]

    def _end(self, cursor: Cursor) -> None:
        environment = cursor.group() or ""
        if environment == "document":
            cursor.finish()
        elif _TABLES.fullmatch(environment):
            self._tabulars = max(0, self._tabulars - 1)

    def _include(self, command: str, cursor: Cursor, where: str) -> None:
        if command == "begin":
            self._begin(cursor, where)
        elif command not in _INCLUDERS:
            self._expand(command, cursor, where)
        elif command == "graphicspath":
            folders = Cursor(cursor.group() or "")
            self._graphics_folders = [self._plain(name) for name in iter(folders.group, None)]
        else:
            cursor.skip_options()
            self._file(command, cursor, where)

    def _begin(self, cursor: Cursor, where: str) -> None:
        environment = cursor.group() or ""
        if environment == "document":
            self._in_preamble = False
        elif environment == "overpic":
            cursor.skip_options()
            self._file("includegraphics", cursor, where)
        elif _TABLES.fullmatch(environment):
            if not (self._in_table_file or self._tabulars):
                self._findings.unchecked["typed table"] += 1
            self._tabulars += 1

    def _file(self, command: str, cursor: Cursor, where: str) -> None:
        folder = self._plain(cursor.group() or "") if command in _IMPORTS else None
        if command == "DTLloaddb":
            cursor.group()
        if command == "addplot":
            cursor.take(r"3?\+?")
            cursor.skip_options()
            if not cursor.take("table|file"):
                return
            cursor.skip_options()
        written = cursor.name() if command in _INPUTS else cursor.group()
        if written is None or "#" in written:  # in a definition of a kind that is not followed
            self._findings.unchecked[NOT_FOLLOWED] += 1
            return
        name = self._plain(written)
        if command in _GRAPHICS or command == "includesvg":
            extensions = [".svg"] if command == "includesvg" else self._extensions
            self._findings.add(Inclusion("figure", name, where, self._graphic(name, extensions)))
        elif command in _INPUTS or command in _IMPORTS:
            self._input(command, name, folder, where)
        elif not re.search(r"[\\\n]", name):  # else the data itself, or a table that was read earlier
            self._findings.add(Inclusion("table", name, where, self._find([name])))

    def _graphic(self, name: str, extensions: list[str]) -> str | None:
        names = [name] * bool(os.path.splitext(name)[1]) + [name + extension for extension in extensions]
        return self._find([folder + each for each in names for folder in ("", *self._graphics_folders)])

    def _find(self, names: list[str]) -> str | None:
        return first_file(os.path.join(folder, name) for name in names for folder in self._folders)

    def _input(self, command: str, name: str, folder: str | None, where: str) -> None:
        outer = self._folders, self._in_table_file
        if folder is not None:
            base = self._folders[0] if command.startswith("sub") else self._findings.folder
            self._folders = [os.path.join(base, folder), *self._folders]
        path = self._find([f"{name}.tex", name])
        if path is None:
            if command != "InputIfFileExists" and not self._in_preamble:  # else part of TeX's own tree
                self._findings.add(Inclusion("text", name, where, None))
        else:
            if command == "subfile":
                self._folders = [os.path.dirname(path), *self._folders]
            with self._findings.reading(path) as text:
                cursor = Cursor.over_file(text)
                kind = self._kind(path, cursor.text)
                self._findings.add(Inclusion(kind, name, where, path))
                self._in_table_file |= kind == "table"
                self._scan(cursor, path, None)
        self._folders, self._in_table_file = outer

    def _kind(self, path: str, text: str) -> Kind:
        if path.endswith((".pgf", ".tikz", ".pdf_tex")):
            return "figure"
        return "table" if self._tabulars or (_TABLE_FILE.search(text) and not _PROSE.search(text)) else "text"

    def _define(self, command: str, cursor: Cursor) -> None:
        cursor.take(r"\*")
        name = (cursor.group() or cursor.take(_MACRO_NAME) or "").strip().removeprefix("\\")
        if command.endswith("def"):
            arity, default = (cursor.take(r"(?:#\d)*") or "").count("#"), None
        elif command == "NewDocumentCommand":
            form = re.fullmatch(r"(o|O\{([^{}]*)\})?(m*)", (cursor.group() or "").replace(" ", ""))
            if form is None:
                return
            arity, default = bool(form[1]) + len(form[3]), (form[2] or "") if form[1] else None
        else:
            count, default = (cursor.group("[") or "").strip(), cursor.group("[")
            arity = int(count) if re.fullmatch("[0-9]", count) else 0
        body = cursor.group()
        if body is not None and not (command == "providecommand" and name in self._macros):
            self._macros[name] = Macro(arity, default, body)

    def _expand(self, name: str, cursor: Cursor, where: str) -> None:
        macro, start = self._macros[name], cursor.at
        if name in self._expanding or not (macro.arity or "\\" in macro.body):
            return
        optional = [] if macro.default is None else [cursor.group("[") or macro.default]
        given = [cursor.group() for _ in range(macro.arity - len(optional))]
        if None in given:
            cursor.at = start
        # With arguments that are not plain groups, the body is still read, and so is what follows.
        arguments = [] if None in given else [*optional, *map(str, given)]
        self._findings.spend(macro.longest(arguments) + _COST_OF_A_MACRO)
        nested = any(re.search(rf"\\{re.escape(name)}\b", argument or "") for argument in given)
        self._expanding |= set() if nested else {name}
        with self._findings.deeper():
            self._scan(Cursor(macro.applied(arguments)), "", where)
        self._expanding.discard(name)

    def _plain(self, written: str) -> str:
        """A name with its macros expanded, and without the braces and quotes that protect it."""

        def expanded(use: re.Match[str]) -> str:
            macro = self._macros.get(use[1])
            if use[1] in ("detokenize", "string", "subfix"):
                return ""
            return macro.body[:_LONGEST_NAME] if macro and not macro.arity else use[0]

        for _ in range(_MOST_EXPANSIONS if "\\" in written else 0):
            written = _MACRO_USE.sub(expanded, written[:_LONGEST_NAME])
            self._findings.spend(len(written))
        return re.sub(rf'[{{}}"{LINE}]|\\(?=[_&%])', "", written).strip()
