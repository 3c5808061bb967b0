"""Makes a failure inside `<(…)` or `>(…)` count, as one in a pipe does. Bash discards their statuses."""

import re

from evidence.shell.scanner import substitutions_in

WATCHER_FILE, FAILURE_FILE = "substitutions.sh", "substitution.failed"
"""Both lie beside the step's folder. The second exists only after a failure."""

_LONE_INPUT = r"""\s*<\s*(?>'[^']*'|"[^"]*"|[^\s'"])+\s*"""
"""Bash copies the file of `<(< file)` out, but only where nothing else stands with it."""
_CONDITION = r"(?:\s\]\]?|\)\)|\b(?:test|grep -\w*q\w*) [^;&\n]{0,500})\s*&&"
"""`[ -s "$f" ] && cat "$f"` leaves the status 1, though nothing has failed."""

# 141 is the status of a program that wrote to a pipe which its reader had closed.
WATCHER = rf"""
_evidence_failure=${{PWD%/*}}/{FAILURE_FILE} _evidence_level=$BASH_SUBSHELL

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
"""


def watched(script: str) -> str | None:
    """The script with a watch on each process substitution, and its lines in place. None if it has none."""
    if "<(" not in script and ">(" not in script:
        return None
    pieces, at = list[str](), 0
    for body in substitutions_in(script):
        if not re.fullmatch(_LONE_INPUT, script[body]):
            sort = "input" if script[body.start - 2] == "<" else "output"
            may_end_false = "yes" if re.search(_CONDITION, script[body]) else "no"
            pieces += (script[at : body.start], f"_evidence_watch {sort} {may_end_false}; ")
            at = body.start
    return "".join([f". ../{WATCHER_FILE}; ", *pieces, script[at:]]) if pieces else None
