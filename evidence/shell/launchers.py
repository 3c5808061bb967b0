"""Programs whose arguments are another command (`xargs`, `timeout`) or a script (`bash -c`, `eval`)."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from evidence.records.canonical import Record
from evidence.shell.syntax import compiled, is_literal

SHELLS = frozenset({"bash", "sh", "dash", "ksh", "zsh"})

_SCRIPT_OPTION = r"-[a-zA-Z]*c[a-zA-Z]*"
_SHELL_OPTION_WITH_VALUE = r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file"
_FIND_ACTIONS = frozenset({"-exec", "-execdir", "-ok", "-okdir"})
_REMOTE_SHELLS = frozenset({"ssh", "su", "watch"})


class _Launcher(Record, frozen=True):
    options_with_value: str = ""
    operands: int = 0
    """How many come before the command."""


_LAUNCHERS = {
    "builtin": _Launcher(),
    "command": _Launcher(),
    "env": _Launcher("-u -C --unset --chdir"),
    "exec": _Launcher("-a"),
    "flock": _Launcher("-w -E --timeout", 1),
    "ionice": _Launcher("-c -n"),
    "nice": _Launcher("-n --adjustment"),
    "nohup": _Launcher(),
    "parallel": _Launcher("-j -P -a -n -N -L -I -S -C -d --jobs --colsep --joblog --halt --tmpdir --results"),
    "setsid": _Launcher(),
    "stdbuf": _Launcher("-i -o -e"),
    "taskset": _Launcher("", 1),
    "time": _Launcher("-f -o --format --output"),
    "timeout": _Launcher("-k -s --kill-after --signal", 1),
    "xargs": _Launcher("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "xvfb-run": _Launcher("-e -f -n -p -s"),
}


def program_name(word: str) -> str:
    return word.rpartition("/")[2]


def launched(words: Sequence[str]) -> Iterator[list[str]]:
    """The commands that this one starts."""
    name = program_name(words[0])
    if name == "find":
        rest = iter(words)
        for word in rest:
            if word in _FIND_ACTIONS:
                yield list(takewhile(lambda part: part not in (";", "+"), rest))
    elif name == "command" and words[1:2] in (["-v"], ["-V"]):
        return
    elif name in _LAUNCHERS and name != "parallel":
        yield _after_options(words, _LAUNCHERS[name])
    elif words[0].startswith("-"):  # the keyword `time` was meant as the program, and took its name along
        yield _after_options(["time", *words], _LAUNCHERS["time"])


def _after_options(words: Sequence[str], launcher: _Launcher) -> list[str]:
    with_value = launcher.options_with_value.split()
    at = 1
    while at < len(words) and (words[at].startswith("-") or "=" in words[at]):
        at += 2 if words[at] in with_value else 1
    return list(words[at + launcher.operands :])


def inline_script(words: Sequence[str]) -> str | None:
    """The text that this command certainly has a shell parse."""
    name = program_name(words[0])
    if name == "eval":
        return " ".join(words[1:])
    if name == "trap":
        return next((word for word in words[1:] if word not in ("--", "-l", "-p")), None)
    if name == "parallel":
        return " ".join(_before_inputs(_after_options(words, _LAUNCHERS[name])))
    if name in SHELLS:
        options, operands = shell_arguments(words)
        if operands and any(map(compiled(_SCRIPT_OPTION).fullmatch, options)):
            return operands[0]
    return None


def _before_inputs(words: Sequence[str]) -> Iterator[str]:
    return takewhile(lambda word: not word.startswith(":::"), words)


def shell_arguments(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """A shell's options, and its operands."""
    at = 1
    while at < len(words) and words[at].startswith(("-", "+")):
        at += 2 if compiled(_SHELL_OPTION_WITH_VALUE).fullmatch(words[at]) else 1
    return words[1:at], words[at:]


def runs_its_input(words: Sequence[str]) -> bool:
    """Whether this is a shell that takes its script from standard input."""
    name = program_name(words[0])
    if name == "parallel":
        return not inline_script(words)
    if name not in SHELLS:
        return name in ("source", ".") and words[1:2] == ["/dev/stdin"]
    options, operands = shell_arguments(words)
    return "-s" in options or (not operands and "--version" not in options) or "/dev/stdin" in operands[:1]


def possible_scripts(words: Sequence[str]) -> Sequence[str]:
    """The words that some shell may parse in a way that cannot be followed from here."""
    name = program_name(words[0])
    if name in _REMOTE_SHELLS or name == "alias" or (name == "env" and "-S" in words):
        return words[1:]
    if name == "parallel":  # it has a language of its own on top of the shell's
        return list(_before_inputs(words))
    if name in SHELLS or any(launched(words)):
        return []
    if name == "flock" or not is_literal(name):
        return _after_script_option(words)
    at = next((at for at, word in enumerate(words) if program_name(word) in SHELLS), len(words))
    return _after_script_option(words[at:])


def _after_script_option(words: Sequence[str]) -> Sequence[str]:
    at = next((at for at, word in enumerate(words) if compiled(_SCRIPT_OPTION).fullmatch(word)), len(words))
    return words[at + 1 : at + 2]
