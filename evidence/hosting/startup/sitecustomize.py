"""Writes what a Python script opens, lists and starts to its step's journal.

Any Python 3 that a step calls loads this, so it keeps to old syntax and to the standard library.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_STARTS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1, "os.spawn": 2}
_IMPORTERS = ("<frozen importlib", "/importlib/metadata", "/importlib_metadata/", "/pkg_resources/")
EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect", "os.system", *_STARTS})


def meaning(event: str, details: "tuple[Any, ...]") -> "tuple[str, str]":
    """One of `EVENTS` as read, written, listed or started, with its path or command. That may be empty."""
    if event == "os.system":
        return "started", os.fsdecode(details[0])
    if event in _STARTS:
        words = details[_STARTS[event]]
        words = words if isinstance(words, (list, tuple)) else [words]
        return "started", " ".join("'" + os.fsdecode(word).replace("'", "'\"'\"'") + "'" for word in words)
    path = "" if isinstance(details[0], int) else _absolute(os.fsdecode(details[0] or "."))
    if event == "sqlite3.connect" and str(details[0]).startswith("file:"):
        path = _absolute(details[0][len("file:") :].partition("?")[0].replace("///", "/", 1))
    if event in ("os.listdir", "os.scandir"):
        return "listed", path
    return "written" if event == "open" and details[2] & _WRITING else "read", path


def is_importing() -> bool:
    """Whether the event that the calling hook is hearing comes from a search for modules or packages."""
    caller = sys._getframe(1).f_back
    return caller is not None and any(name in caller.f_code.co_filename for name in _IMPORTERS)


def _absolute(path: str) -> str:
    try:
        return os.path.abspath(path)
    except OSError:  # the current folder is gone
        return ""


def _listen(journal: str) -> None:
    folders = {os.path.dirname(journal), sys.prefix, sys.base_prefix} - {"/", "/usr"}
    own = (*(folder + "/" for folder in folders), "'" + sys.executable + "'")
    noted = set()
    open_file = open  # a finaliser may open a file after the builtin has been taken away

    def hear(event: str, details: "tuple[Any, ...]") -> None:
        if event not in EVENTS or is_importing():
            return
        sort, text = meaning(event, details)
        if text and not (text + "/").startswith(own) and "\0" not in text and (sort, text) not in noted:
            noted.add((sort, text))
            with open_file(journal, "ab", 0) as file:  # anew each time, as a script may close all files
                file.write(os.fsencode(sort + " " + text + "\0"))

    sys.addaudithook(hear)


def _give_way() -> None:
    """Load the `sitecustomize` that this one hides, if there is one."""
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _journal = os.environ.get("EVIDENCE_JOURNAL", "")
    # Its folder is not there in a container, or on another machine.
    if os.path.isdir(os.path.dirname(_journal)) and hasattr(sys, "addaudithook"):
        _listen(_journal)
    _give_way()
