"""A command as it was typed: the template that it becomes, and the files that it seems to name."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from evidence.shell.commands import Script
from evidence.shell.placeholders import mark
from evidence.shell.syntax import is_literal
from evidence.shell.template import literal

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_FOLDER_OF_PATTERN = re.compile(r"([^*?\s]+)/[^/*?\s]*[*?]")
_SEPARATORS = re.compile(r"""["'=,]""")


def template_of(command: str | Sequence[str], placeholders: Collection[str]) -> str:
    """One string is a line for the shell; several are a program and its arguments, each kept as one word."""
    words = [command] if isinstance(command, str) else command
    names = "|".join(map(re.escape, placeholders))

    def quoted(word: str) -> str:
        plain = re.sub(rf"\{{(?:{names})\}}", "x", word)
        return word if shlex.quote(plain) == plain else shlex.quote(word)

    text = words[0] if len(words) == 1 else " ".join(map(quoted, words))
    return re.sub(rf"\{{(\{{(?:{names})\}})\}}", r"\1", literal(text))


def unfilled(template: str) -> list[str]:
    """The names in braces that stand as an argument, and so were perhaps meant as parameters. Not awk's."""
    return re.findall(r"[\s=]'?\{\{(?!print\})(\w+)\}\}'?(?!\S)", template)


def named_paths(template: str) -> list[tuple[str, ...]]:
    """Text that may name an input, from the command's folder. In each tuple, the first found counts."""
    script = Script(mark(template).text)
    written = set(re.findall(r""">\s*["']?([^\s"';&|]+)""", template))
    words = [word for word in script.words if is_literal(word) and word not in written]
    parts = [part for word in words for part in (word, *_SEPARATORS.split(word))]
    parts += [found[1] for word in words if (found := _FOLDER_OF_PATTERN.match(word))]
    implied = [names for command in script.commands for names in _implied(command.words)]
    programs = {command.words[0] for command in script.commands if "/" not in command.words[0]}
    return [*implied, *((part,) for part in dict.fromkeys(parts) if part and part not in programs)]


def _implied(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The files that a program finds by itself."""
    program, values = posixpath.basename(words[0]), dict(pairwise(filter(is_literal, words)))
    if program in ("make", "gmake") and "-f" not in values:
        yield tuple(posixpath.join(values.get("-C", ""), name) for name in MAKEFILES)
    if program.startswith("python") and "-m" in values:
        package = values["-m"].partition(".")[0]
        yield package, f"{package}.py"
