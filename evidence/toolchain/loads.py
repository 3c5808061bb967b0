"""The packages that Python and R code load, and the commands that it starts, read from its text.

Patterns serve better than parsers here: the code may be for another version of the language, or hold a
notebook's magics. A name too many costs nothing, since only installed packages are recorded.
"""

import re

_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*+(?:from[ \t]++([\w.]++)[ \t]++import\b[ \t]*+(\([^()]*+\)|[\w, \t]*+)"
    r"|import[ \t]++([\w., \t]++))",
    re.M,
)
_DYNAMIC_IMPORT = re.compile(
    r"""(?:(?:import_module|__import__)\(\s*+["']|%(?:re)?load_ext[ \t]++)([\w.]++)"""
)
_COMMENT = re.compile(r"""("(?>(?:[^"\\\n]|\\.)*)"?|'(?>(?:[^'\\\n]|\\.)*)'?)|#.*""")
_R_NAME = r"[A-Za-z][A-Za-z0-9.]*+"
_R_NAMESPACE = re.compile(rf"(?<![\w.])({_R_NAME})[`\"']?::")
_R_LOADERS = r"\b(?:library|require|requireNamespace|loadNamespace|attachNamespace|p_load|shelf|use)"
_R_LOAD = re.compile(rf"{_R_LOADERS}\s*+\(((?>(?:[^()]|\([^()]*+\))*))")
_R_INDIRECT_LOAD = re.compile(
    rf"character\.only|,\s*+(?:FUN\s*+=\s*+)?{_R_LOADERS}\s*+[,)]|Namespace\(\s*+\w"
)
_R_QUOTED_NAME = re.compile(rf"""["']({_R_NAME})["']""")
_STARTED = re.compile(
    r"(?:\bsubprocess\.\w++|\b(?:system2?|[Pp]open|pipe|check_call|check_output))\("
    r"(?:\s*+(?:\w++\s*+=|[\w.]*+\(|\[)){0,3}\s*+[fr]?"  # `args=[`, `paste(`, `shlex.split(`
    r"""(?:"([^"\n]++)"|'([^'\n]++)')"""
)


def _without_comments(code: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", code)


def python_imports(code: str) -> set[str]:
    """Dotted names. `from a import b` gives `a.b`, as `b` may come from a distribution of its own."""
    code = _without_comments(code).replace("\\\n", " ")
    modules = set(_DYNAMIC_IMPORT.findall(code))
    for parent, members, plain in _IMPORT.findall(code):
        names = [item.split()[0] for item in (members.strip("()") or plain).split(",") if item.strip()]
        modules.update(([f"{parent}.{name}" for name in names] or [parent]) if parent else names)
    return {module for module in modules if module.partition(".")[0].isidentifier()}


def r_loads(code: str) -> set[str]:
    """Where packages are loaded through a variable, every quoted name in the code is taken for one."""
    code = _without_comments(code)
    names = set(_R_NAMESPACE.findall(code))
    for arguments in _R_LOAD.findall(code):
        names.update(re.findall(_R_NAME, arguments))
    if _R_INDIRECT_LOAD.search(code):
        names.update(_R_QUOTED_NAME.findall(code))
    return names


def started_commands(code: str) -> list[str]:
    """The start of each command that Python or R code spells out where it runs it."""
    return [double or single for double, single in _STARTED.findall(_without_comments(code))]
