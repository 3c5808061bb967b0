"""The paths that a command or a script spells out, and that may lead out of the step's folder."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from evidence.errors import StepDefinitionError
from evidence.store.trees import companions_of
from evidence.toolchain.wrappers import ShellScript

SCRIPTS = (".py", ".r", ".rmd", ".rnw", ".qmd", ".rprofile", ".sh", ".bash", ".ipynb", ".mk", "makefile")
"""How their names end, in lower case."""

_LARGEST_SCRIPT = 32 << 20
# As in `/a`, `-I/a` and `../`. It looks behind from the slash, since `re` is far quicker to find a literal.
_MIGHT_LEAD_OUT = re.compile(r"/(?:(?<![\w.}]/)(?!dev/)\w|(?<=\s-[A-Za-z]/)\w|(?<=\.\./))")
_IN_WORD = re.compile(r"(?:-[A-Za-z]|[\w.-]+=)?((?:\./)?(?:\.\.)?/[^\n]+)")
# In code one part alone, `"/data"`, is likely a suffix.
_IN_QUOTES = re.compile(r"""["']((?:/[\w.-]+|\.\.)/[^"'\\\n\0]{1,250})\\?["']""")
_IN_MAKEFILE = re.compile(r"""[\s=<]((?:/[\w.-]+|\.\.)/[^\s"'\\\0;:|&<>()]{1,250})""")
# As in awk '/root/ {print $1}' and sed '/data/,$d', which would otherwise stand for all of /root and /data.
_ADDRESS = re.compile(r"/[\w.-]+/(?:[\s,!&|]|\{(?:print|next|[^}]*[\s$;+=]))")
_AS_OUTPUT = r"""(?:>\|?|[\s']-o|--out\w*)[\s'"=]*{}(?![\w./-])"""
_PATTERN = re.compile(r"[^/]*[*?\[{$]")


def in_command(command: str, variables: Mapping[str, str]) -> list[str]:
    """`$DATA/x` counts by itself, since its folder does not if the step also writes there."""
    if not (_MIGHT_LEAD_OUT.search(command) or (variables and "$" in command)):
        return []
    words = ShellScript(command, {**variables, "PWD": "."}).patterns()
    paths = (found[1] for word in words if (found := _IN_WORD.fullmatch(word)))
    return [path for path in paths if ":*" not in path]  # as in PATH=/opt/bin:$PATH


def in_script(name: str, location: str, variables: Mapping[str, str]) -> list[str]:
    with open(location, "rb") as file:
        lines = [
            line for line in file.readlines(_LARGEST_SCRIPT) if not line.lstrip(b' \t"').startswith(b"#")
        ]
    code, name = os.fsdecode(b"".join(lines)), name.lower()
    paths = _IN_QUOTES.findall(code)
    if name.endswith((".mk", "makefile")):
        paths += (path.replace("%", "*") for path in _IN_MAKEFILE.findall(code))
    elif name.endswith((".sh", ".bash")):
        with suppress(StepDefinitionError):  # it may be data, and never run
            paths += in_command(code, variables)
    return paths


def is_output_of(command: str, path: str) -> bool:
    return bool(re.search(_AS_OUTPUT.format(re.escape(path)), command))


def meant_by(path: str) -> Iterator[str]:
    """A pattern stands for its folder. A path also stands for its companions, as an index's prefix does."""
    if _ADDRESS.match(path) and not os.path.exists(path):
        return
    if (pattern := _PATTERN.search(path)) and not os.path.exists(path):
        yield os.path.normpath(path[: pattern.start()])
        return
    yield (path := os.path.normpath(path))
    with suppress(OSError, ValueError):
        yield from (path + suffix for suffix in companions_of(path))
