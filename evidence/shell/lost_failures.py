"""Makes the failures that bash discards count: in `<(…)` and `>(…)`, and of the jobs behind a bare `wait`."""

import re
from collections.abc import Iterator

from evidence.shell.launchers import launched
from evidence.shell.scanner import Asides, asides_in

WATCHER_FILE, FAILURE_FILE = "watcher.sh", "substitution.failed"
"""Both lie beside the step's folder. The second exists only after a substitution has failed."""

_LONE_INPUT = r"""\s*<\s*(?>'[^']*'|"[^"]*"|[^\s'"])+\s*"""
"""Bash copies the file of `<(< file)` out, but only where nothing else stands with it."""
_CONDITION = r"(?:\s\]\]?|\)\)|\b(?:test|grep -\w*q\w*) [^;&\n]{0,500})\s*&&"
"""`[ -s "$f" ] && cat "$f"` leaves the status 1, though nothing has failed."""
_ABOUT_JOBS = frozenset({"wait", "kill", "pkill", "killall", "disown"})

# 141 is the status of a program that wrote to a pipe which its reader had closed.
WATCHER = rf"""
_evidence_failure=${{PWD%/*}}/{FAILURE_FILE} _evidence_level=$BASH_SUBSHELL
_evidence_watch=_evidence_watch _evidence_note_job=_evidence_note_job

_evidence_watch() {{
    # Bash itself turns errexit off inside $(…).
    [[ -o pipefail && ( -o errexit || $BASH_SUBSHELL -gt $_evidence_level+1 ) ]] || return 0
    _evidence_sort=$1 _evidence_may_end_false=$2 _evidence_resumed=
    set -E
    trap '_evidence_on_error $?' ERR
    trap '_evidence_on_exit $?' EXIT
}}

# The writing end of a pipe polls as ready once its last reader has gone.
_evidence_is_unread() {{ [[ -p /dev/stdout ]] && read -t 0 <&1; }}

# Under errexit, `zcat a | head -1; zcat b` would quietly end halfway. From here on the trap stands in for it.
_evidence_on_error() {{
    if [[ $1 == 141 ]] && ! _evidence_is_unread; then
        set +e
        _evidence_resumed=yes
    else
        _evidence_may_end_false=no
        [[ ! $_evidence_resumed ]] || exit "$1"
    fi
}}

_evidence_on_exit() {{
    [[ $1 == 0 || $1 == 141 || ( $1 == 1 && $_evidence_may_end_false == yes ) ]] && return 0
    # A reader that did not wait for the end has all that it wanted.
    [[ $_evidence_sort == input ]] && _evidence_is_unread && return 0
    : >> "$_evidence_failure"
    echo "exit status $1 in a process substitution" >&2
}}

# A subshell inherits the list, but not the jobs.
_evidence_jobs=
_evidence_note_job() {{
    _evidence_jobs+=" $BASH_SUBSHELL:$!" _evidence_job_may_end_false=$1
    wait() {{
        local IFS=' ' _job _status _failure=0
        for _job in $_evidence_jobs; do
            [[ $_job == "$BASH_SUBSHELL":* ]] || continue
            builtin wait "${{_job#*:}}" && continue || _status=$?
            [[ $_status == 141 || ( $_status == 1 && $_evidence_job_may_end_false == yes ) ]] && continue
            echo "exit status $_status in a background job" >&2
            _failure=$_status
        done
        _evidence_jobs=
        builtin wait "$@"
        return "$_failure"
    }}
    export -fn wait  # `set -a` would hand it to every script that this one starts
}}
"""


def watched(script: str) -> str | None:
    """The script with its watches put in, and its lines in place. None if it needs none."""
    if not ("<(" in script or ">(" in script or ("&" in script and "wait" in script)):
        return None
    asides = asides_in(script)
    insertions = sorted([*_in_substitutions(script, asides), *_after_jobs(script, asides)])
    pieces, at = [f". ../{WATCHER_FILE}; "], 0
    for position, text in insertions:
        pieces += (script[at:position], text)
        at = position
    return "".join([*pieces, script[at:]]) if insertions else None


def _in_substitutions(script: str, asides: Asides) -> Iterator[tuple[int, str]]:
    for body in asides.substitutions:
        if not re.fullmatch(_LONE_INPUT, script[body]):
            sort = "input" if script[body.start - 2] == "<" else "output"
            yield body.start, _call("_evidence_watch", sort, _may_end_false(script[body]))


def _after_jobs(script: str, asides: Asides) -> list[tuple[int, str]]:
    """A script that asks after its jobs, or ends them, is left to judge them."""
    commands = [command.words for command in asides.commands]
    about_jobs = [
        words
        for words in commands
        if any(each[0] in _ABOUT_JOBS for each in (words, *launched(words)) if each)
    ]
    if not about_jobs or any(words != ["wait"] for words in about_jobs):
        return []
    note = " " + _call("_evidence_note_job", _may_end_false(script))
    return [(position, note) for position in asides.jobs]


def _call(function: str, *arguments: str) -> str:
    """Does nothing in a shell that lacks the watcher, where `export -f` may carry it."""
    return f'"${{{function}-:}}" {" ".join(arguments)}; '


def _may_end_false(commands: str) -> str:
    return "yes" if re.search(_CONDITION, commands) else "no"
