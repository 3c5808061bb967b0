"""The shell commands and the rules in a Makefile. None of them is run, as even `make -n` would run some."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from glob import glob

from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask

MAX_EXPANSIONS = 12
MAX_LINE_GROWTH = 20_000
"""How many characters variables may add to one line. Any further ones count as unknown."""
MAX_DATABASE_BYTES = 1 << 28

_DEFAULTS = {"MAKE": "make", "RM": "rm -f", "CC": "cc", "CXX": "g++", "AR": "ar", "SHELL": "/bin/sh"}
_ASSIGNMENT = re.compile(r"(?:(?:export|override) ++)?([\w.-]++)[ \t]*+(:{0,3}=|[?+!]=)[ \t]*+(.*)")
_DEFINITION = re.compile(r"^define +([\w.-]+).*\n((?>(?:(?!endef|define ).*\n)*))endef", re.M)
_INLINE_RECIPE = re.compile(r"[^\t#=:][^#=:]*+:[^#=;]*+;(.*)")
_REFERENCE = re.compile(r"\$(?:\(([^()$]*+)\)|\{([^{}$]*+)\}|([^({$]))")
_NEEDS_WORKING_OUT = r"(?m)^ *-?s?include\s|^(?!\t).*\$"
_ACTS_WITHOUT_SHELL = (
    r"(?m)\$[({](?:call\s+)?(?:file|guile)[\s,]|^\s*-?load\s|\boverride\s+(?:\w+\s+)*SHELL\b"
    r"|MAKEFLAGS.*[\s=](?:-?[A-Za-z]*t[A-Za-z]*(?!\S)|--touch)"
)
_MAKEFILE_NAME = r"(?i)(?:\.(?:mk|make?|inc)|makefile[^/]*)$"
_INCLUDE = r"(?m)(?:^[ \t]*|\$[({]eval\s+)[-s]?include[ \t]+([^#\n]*)"
_DOLLAR, _UNKNOWN = "\x01", "\x01\x02"


def shell_commands(makefiles: list[str], overrides: Mapping[str, str]) -> list[str]:
    """Every recipe line, and every `$(shell …)`. What make alone can fill in is left as an expansion."""
    recipes, choices = _recipes_and_variables(makefiles, overrides)
    commands = (command for choice in choices for recipe in recipes for command in _expand(recipe, choice))
    return list(dict.fromkeys(commands))


def rules(makefile: str) -> Iterator[tuple[list[str], list[str]]]:
    """The targets and prerequisites of each rule that has both, with plain variables filled in."""
    _, choices = _recipes_and_variables([makefile], {})
    for line in makefile.replace("\\\n", " ").split("\n"):
        if ":" in line and not line.startswith("\t") and not _ASSIGNMENT.match(line.strip()):
            for choice in choices:
                *_, expanded = _expand(re.split("[#;|]", line)[0], choice)
                parts = [part.split() for part in re.split(":+", expanded)]
                if "=" not in expanded and len(parts) > 1 and parts[-1]:
                    yield parts[0], parts[-1]
                    if len(parts) == 3:  # `targets: pattern: prerequisites`
                        yield parts[1], parts[2]


def worked_out(
    probe: Probe, make: str, folder: str, file: str, settings: Sequence[str], inputs: Iterable[str]
) -> str:
    """The Makefile as GNU make understands it, where reading it is not enough.

    It is asked for a goal that means nothing, with a shell that does nothing. Where even that could do harm,
    this is only the text of the file and of those that it may include.
    """
    if not re.search(_NEEDS_WORKING_OUT, probe.text(os.path.join(folder, file))):
        return ""
    text = "\n".join([*settings, _with_included(probe, folder, file, inputs)])
    if re.search(_ACTS_WITHOUT_SHELL, text):
        return text
    question = [make, "-pqrR", "-C", folder, "-f", file, *settings, "SHELL=true", ".DEFAULT"]
    return re.sub(r"(?m)^#.*\n", "", ask(probe, question, most_bytes=MAX_DATABASE_BYTES).output)


def _with_included(probe: Probe, folder: str, file: str, inputs: Iterable[str]) -> str:
    """A name that has to be worked out may be that of any Makefile among the inputs."""
    candidates = (path for path in inputs if re.search(_MAKEFILE_NAME, path))
    texts: dict[str, str] = {}
    waiting = [file]
    while waiting:
        if (path := os.path.normpath(os.path.join(folder, waiting.pop()))) not in texts:
            texts[path] = probe.text(path)
            for names in re.findall(_INCLUDE, texts[path].replace("\\\n", " ")):
                waiting += (found for name in names.split() for found in glob(name, root_dir=folder))
                waiting += candidates if "$" in names else ()
    return "\n".join(texts.values())


def _recipes_and_variables(
    makefiles: list[str], overrides: Mapping[str, str]
) -> tuple[list[str], list[dict[str, str]]]:
    text = "\n".join(makefiles).replace("\\\n", " ").replace("$$", _DOLLAR)
    values = {name: [body] for name, body in _DEFINITION.findall(text)}
    recipes = ["$(SHELL)"]
    for line in _DEFINITION.sub("", text).split("\n"):
        if line.startswith("\t"):
            recipes.append(line)
        if assignment := _ASSIGNMENT.match(line.strip()):
            name, operator, value = assignment.groups()
            value = value.partition("#")[0].strip()
            if operator == "!=":
                recipes.append(value)
            elif operator != "+=":
                values.setdefault(name, []).append(value)
            if "$(shell " in value:
                recipes.append(f": {value}")
        elif inline := _INLINE_RECIPE.match(line):
            recipes.append(inline[1])
    # A conditional may pick either the first assignment or the last.
    choices = [
        {**_DEFAULTS, **{name: each[at] for name, each in values.items()}, **overrides} for at in (0, -1)
    ]
    return list(dict.fromkeys(recipes)), choices


def _expand(recipe: str, variables: Mapping[str, str]) -> Iterator[str]:
    commands = []
    room = MAX_LINE_GROWTH

    def fill(reference: re.Match[str]) -> str:
        nonlocal room
        name = reference[1] or reference[2] or reference[3] or ""
        if name.startswith("shell "):
            commands.append(name.removeprefix("shell "))
            return name.split()[-1] if name.startswith(("shell which ", "shell command -v ")) else _UNKNOWN
        value = variables.get(name.removeprefix("call ").partition(",")[0].strip(), _UNKNOWN)
        room -= len(value)
        return value if room > 0 else _UNKNOWN

    for _ in range(MAX_EXPANSIONS if "$" in recipe else 0):
        recipe = _REFERENCE.sub(fill, recipe)
    recipe = recipe.replace("$(shell ", "$(")
    for command in [*commands, *recipe.split("\n")]:
        yield command.lstrip("@-+ \t").replace(_UNKNOWN, "${1}").replace(_DOLLAR, "$")
