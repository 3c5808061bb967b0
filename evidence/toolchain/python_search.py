"""Asks a Python interpreter where it would find modules. None of them is imported."""

import json
import os
from collections.abc import Iterable

import msgspec

from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask_interpreter

_MARKER = "evidence-search"
# It must run on any Python 3 that a step may call.
_QUESTION = f"""
import sys
del sys.path[:1 if sys.path[:1] == [""] else 0]
import importlib.util, json, os, site
standard = os.path.dirname(os.__file__) + os.sep
search = [folder for folder in sys.path if os.path.isabs(folder)]
sys.path[:0] = filter(None, sys.argv[1:2])

def places(name):
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    found = spec and (spec.submodule_search_locations or spec.has_location and [spec.origin]) or []
    return [path for path in found if "-packages" in path or not path.startswith(standard)]

finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
print("{_MARKER}" + json.dumps(dict(
    folders=search,
    user_site=site.getusersitepackages(),
    version="%d.%d.%d" % sys.version_info[:3],
    modules=dict((name, places(name)) for name in sys.argv[2:]),
    mapped=[path for finder in finders for path in getattr(finder, "MAPPING", dict()).values()],
)))
"""


class Search(msgspec.Struct):
    folders: list[str]
    user_site: str
    version: str
    modules: dict[str, list[str]]
    """The file or folders of each. None for the standard library, or for what is not installed."""
    mapped: list[str]
    """The sources that setuptools' editable installs point at."""


def search(probe: Probe, interpreter: str, names: Iterable[str], script_folder: str) -> Search:
    """Look for these top-level modules, first in the script's folder if there is one."""
    names = sorted(names)
    answer = ask_interpreter(probe, [interpreter, "-B", "-c", _QUESTION, script_folder, *names], _MARKER)
    found = Search(**json.loads(answer.partition("\n")[0]))
    prefix = os.path.dirname(os.path.dirname(interpreter))
    for path in (interpreter, f"{prefix}/pyvenv.cfg", found.user_site):
        probe.status(path)
    for folder in found.folders:
        for name in probe.names_in(folder):
            if name.endswith(".pth"):
                probe.status(f"{folder}/{name}")
    for name in names if script_folder else []:
        probe.status(f"{script_folder}/{name}")
        probe.status(f"{script_folder}/{name}.py")
    return found
