"""Asks a program for its version without setting it to work."""

import re

from evidence.shell.commands import Script
from evidence.shell.launchers import program_name
from evidence.toolchain.probe import Probe
from evidence.toolchain.processes import ask
from evidence.toolchain.programs import language_of, shebang

TIMEOUT_SECONDS = 10

# These have no --version. They print theirs, often in a usage text and with a failing status.
_ARGUMENTS: dict[str, list[str]] = {
    "bwa": [],
    "seqtk": [],
    "wgsim": [],
    "bwa-mem2": ["version"],
    "kallisto": ["version"],
    "seqkit": ["version"],
    "csvtk": ["version"],
    "go": ["version"],
    "openssl": ["version"],
    "java": ["-version"],
    "blastn": ["-version"],
    "blastp": ["-version"],
    "blastx": ["-version"],
    "makeblastdb": ["-version"],
    "awk": ["-W", "version"],
    "mawk": ["-W", "version"],
    "unzip": ["-v"],
}
_LINES_READ = 12
_UNSTABLE = re.compile(
    r"\S*/\S*|\d{4}[-.]\d\d[-.]\d\d\S*|\d\d?[-.]\d\d?[-.]\d{4}|\d+:\d\d\S*|(?<!\S)\d{9,}\S*"
)
_NOT_THE_VERSION = re.compile(r"(?i)\W*(?:warning|error|usage|perl: warning)")
_DOTTED = re.compile(r"(?<![\w.])[vV]?(\d+(?:\.\d+)+(?:[-+~_.]?[A-Za-z0-9])*)")
_WHOLE = re.compile(r"(?i)(?:\bversion:? +v?|\bv|^\S+ +|^)(\d\w*)\s*$")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.M)
_ASKS_ANOTHER = re.compile(r"""[\w"'] --version|(?:\[|system2\()["'][^-\s][^"'\s]*+["'], ?["']--version""")


def version_of(probe: Probe, path: str) -> str:
    """Empty if the program does not say, or cannot safely be asked."""
    is_script = shebang(probe, path) is not None or b"\0" not in probe.read(path, 64)
    if is_script and not _answers_version(probe, path):
        return ""
    special = None if is_script else _ARGUMENTS.get(program_name(path))
    reply = ask(probe, [path, *(["--version"] if special is None else special)], TIMEOUT_SECONDS)
    if not reply.succeeded and special is None:
        return ""
    return version_in(reply.output) or version_in(reply.errors)


def _answers_version(probe: Probe, path: str) -> bool:
    """Whether a script itself looks for `--version`. One that does not would do its real work if asked."""
    text = _COMMENT_LINE.sub("", probe.text(path))
    if "--version" not in text:
        return "version_option(" in text
    line = shebang(probe, path)
    if line and language_of(line.words[0]) != "shell":
        return text.count("--version") > len(_ASKS_ANOTHER.findall(text))
    others = [command.words for command in Script(text).commands if command.words[0] not in ("[", "test")]
    return text.count("--version") > sum(word.count("--version") for words in others for word in words)


def version_in(text: str) -> str:
    """The first version number in what a program printed, passing over paths, dates and times."""
    lines = [line[:200] for line in text.strip().splitlines()[:_LINES_READ]]
    lines = [_UNSTABLE.sub("", line).strip() for line in lines if not _NOT_THE_VERSION.match(line)]
    candidates = [*map(_DOTTED.search, lines), *map(_WHOLE.search, lines[:1])]
    return next((match[1] for match in candidates if match), "")
