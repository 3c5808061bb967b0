"""Follows a step's command through its scripts, Makefiles and notebooks, to what they start and load."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from evidence.shell.launchers import program_name
from evidence.shell.syntax import END, Command
from evidence.toolchain.loads import python_imports, r_loads, started_commands
from evidence.toolchain.makefiles import shell_commands
from evidence.toolchain.notebooks import kernel_commands, read_notebook
from evidence.toolchain.probe import Probe
from evidence.toolchain.programs import Language, interpreter_of, language_of, locate, shebang
from evidence.toolchain.wrappers import ShellScript

_SUFFIXES = {
    "python": (".py",),
    "r": (".r", ".rmd", ".rnw", ".qmd", ".rprofile"),
    "shell": (".sh", ".bash"),
    "make": ("makefile", ".mk", ".make"),
    "notebook": (".ipynb",),
}
_NOTEBOOK_RUNNERS = frozenset({"jupyter", "papermill", "nbconvert", "nbclient"})
_JUPYTER_MODULES = {"jupyter": "nbconvert", "execute": "nbclient", "run": "jupyter_client"}
_KERNEL_OPTION = re.compile(r"(?:--[\w.]*kernel(?:_name)?|(?<!\S)-k)[= ]([\w.-]+)")
_MODULE_OPTION = re.compile(r"-[A-Za-z]*?m([\w.]*)")


class Reach:
    """What a step reaches. Scripts include each other in ways that cannot all be read, so once an
    interpreter is started, every staged script in its language counts."""

    def __init__(self, probe: Probe, programs: Sequence[str], command: str, files: Mapping[str, str]) -> None:
        self._probe = probe
        self._files = files
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for staged, path in files.items():
            self._by_name[posixpath.basename(staged)].append(path)
        self._done: set[tuple[str, ...]] = set()
        self._waiting = deque[Command]()
        self.programs: set[str] = set()
        self.loads: dict[tuple[Language, str], set[str]] = defaultdict(set)
        """By language and by the interpreter's path."""
        self._read_shell(command)
        self._waiting += [Command([program], []) for program in programs if program not in self.programs]
        while self._waiting:
            self._follow(self._waiting.popleft())

    def _is_new(self, *key: str) -> bool:
        known = key in self._done
        self._done.add(key)
        return not known

    def _read_shell(self, text: str) -> None:
        if self._is_new("script", text):
            script = ShellScript(text, self._probe.env)
            self.programs.update(script.programs())
            self._waiting += script.commands()

    def _staged(self, word: str) -> list[str]:
        """A relative path is matched by file name alone, since the command may have changed folder."""
        if word.startswith("/") and END not in word:
            return [word]
        return self._by_name.get(posixpath.basename(word), [])

    def _scripts(self, sort: str, named: Sequence[str], reader: str = "") -> Iterator[str]:
        """The text of the named files and of all that are of this sort, once for each reader."""
        paths = [path for word in named for path in self._staged(word)]
        if self._is_new("sort", sort, reader):
            paths += [
                path for staged, path in self._files.items() if staged.lower().endswith(_SUFFIXES[sort])
            ]
        return (self._probe.text(path) for path in paths if self._is_new(sort, reader, path))

    def _follow(self, command: Command) -> None:
        first, *arguments = command.words
        name = program_name(first)
        if first in ("source", ".") or language_of(name) == "shell":
            for text in self._scripts("shell", _script_operand(arguments)):
                self._read_shell(text)
        elif END in first or ("/" in first and not first.startswith(("/", "~"))):
            self._run_staged(name, arguments)
        elif name in ("make", "gmake"):
            self._make(arguments)
        elif language := language_of(name):
            self._interpret(language, command)
        elif name.partition("-")[0] in _NOTEBOOK_RUNNERS:
            program = locate(self._probe, first)
            if program and (python := interpreter_of(self._probe, program, "python")):
                self._jupyter(python, [*name.split("-"), *arguments])

    def _run_staged(self, name: str, arguments: list[str]) -> None:
        for path in self._staged(name):
            if self._is_new("started", path):
                line = shebang(self._probe, path)
                if line:
                    self.programs.add(line.words[0])
                    self._waiting.append(Command([*line.words, name, *arguments], []))
                elif b"\0" not in self._probe.read(path, 64):
                    self._waiting.append(Command(["bash", name], []))

    def _make(self, arguments: list[str]) -> None:
        overrides = dict(word.split("=", 1) for word in arguments if re.match(r"\w+=", word))
        named = [word for option, word in pairwise(arguments) if option == "-f"]
        makefiles = list(self._scripts("make", named, repr((overrides, named))))
        for text in shell_commands(makefiles, overrides) if makefiles else []:
            self._read_shell(text)
        # A recipe may run its prerequisite, `./$<`, whose name only make knows.
        if any(re.search(r"^\t[-@+]*(\./)?\$[<^]", text, re.M) for text in makefiles):
            for word in {word for text in makefiles for word in text.split()}:
                self._run_staged(word, [])

    def _interpret(self, language: Language, command: Command) -> None:
        first, *arguments = command.words
        if (interpreter := locate(self._probe, first)) is None:
            return
        find = python_imports if language == "python" else r_loads
        scripts = self._scripts(language, _script_operand(arguments), interpreter)
        loads = self.loads[language, interpreter]
        for code in [*arguments, *command.stdin, *scripts]:
            loads |= find(code)
            for started in started_commands(code):
                self._read_shell(started)
        if language == "python" and (module := _module_run(arguments)):
            loads.add(module[0])
            if module[0] in _NOTEBOOK_RUNNERS:
                self._jupyter(interpreter, module)

    def _jupyter(self, python: str, words: list[str]) -> None:
        tool = words[1] if words[0] == "jupyter" and words[1:] else words[0]
        self.loads["python", python] |= {"jupyter_core", _JUPYTER_MODULES.get(tool, tool)}
        chosen = _KERNEL_OPTION.findall(" ".join(words))
        for text in self._scripts("notebook", [], repr((python, chosen))):
            if notebook := read_notebook(text):
                for kernel in kernel_commands(self._probe, chosen[-1] if chosen else notebook.kernel, python):
                    if kernel[0] != python:
                        self.programs.add(kernel[0])
                    self._waiting.append(Command(kernel, [notebook.code]))
                for script in notebook.shell_commands:
                    self._read_shell(script)


def _script_operand(arguments: list[str]) -> list[str]:
    """The script that an interpreter is given, whatever its name ends in. Later operands are data."""
    return [] if "-c" in arguments[:1] else [word for word in arguments if not word.startswith("-")][:1]


def _module_run(arguments: list[str]) -> list[str]:
    """The module after Python's `-m`, and its arguments."""
    for at, word in enumerate(arguments):
        if option := _MODULE_OPTION.fullmatch(word):
            return [*filter(None, [option[1]]), *arguments[at + 1 :]]
    return []
