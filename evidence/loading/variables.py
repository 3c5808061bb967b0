"""The small environment in which pipelines load and steps run."""

from __future__ import annotations

import os
import site
import sys

from evidence.fixed_variables import FIXED_VARIABLES, THREAD_VARIABLES

TYPE_CHECKING = False  # see `evidence/__init__.py`
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

LOCATING = (
    "CONDA_PREFIX",
    "DYLD_LIBRARY_PATH",
    "JAVA_HOME",
    "JUPYTER_PATH",
    "LD_LIBRARY_PATH",
    "PATH",
    "PERL5LIB",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONPATH",
    "R_HOME",
    "R_LIBS",
    "R_LIBS_SITE",
    "R_LIBS_USER",
    "VIRTUAL_ENV",
)
"""They say where programs and packages are. What they lead to is in the key; their values are not."""


def host_variables(host: Mapping[str, str] = os.environ) -> dict[str, str]:
    """For loading a pipeline and looking up tools. A step gets these, but with a HOME of its own."""
    home = os.path.expanduser("~")
    r_library = "Library/R/%a/%v/library" if sys.platform == "darwin" else "R/%p-library/%v"
    in_the_home = {
        "HOME": home,
        "JUPYTER_DATA_DIR": host.get("JUPYTER_DATA_DIR", f"{home}/.local/share/jupyter"),
        "PYTHONUSERBASE": site.getuserbase(),
        "R_LIBS_USER": f"{home}/{r_library}",
        "XDG_CACHE_HOME": host.get("XDG_CACHE_HOME", f"{home}/.cache"),
    }
    variables = {"PATH": os.defpath, **in_the_home, **{name: host[name] for name in LOCATING if name in host}}
    for name in ("PATH", "PYTHONPATH", "R_LIBS"):
        if variables.get(name):  # a step runs in another folder, where a relative entry would mean nothing
            entries = (
                os.path.abspath(os.path.expanduser(entry)) for entry in variables[name].split(os.pathsep)
            )
            variables[name] = os.pathsep.join(entries)
    return variables | FIXED_VARIABLES | thread_variables(1)


def with_search_path(variables: Mapping[str, str], folders: Sequence[str]) -> Mapping[str, str]:
    """For looking up packages: a Python step also imports from the folders that its pipeline added."""
    search_path = [*folders, *filter(None, [variables.get("PYTHONPATH")])]
    return {**variables, "PYTHONPATH": os.pathsep.join(search_path)} if search_path else variables


def thread_variables(threads: int) -> dict[str, str]:
    """Numerical libraries would otherwise size their pools, and so round their sums, by the host's cores."""
    return dict.fromkeys(THREAD_VARIABLES, str(threads))
