"""Pointing to files that look as if they hold a credential, this host's name or the home folder's path."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence.privacy import home_folders, private_names
from evidence.records.canonical import Record

SEARCHED_WHOLE = 16 << 20
"""Bytes. Searching is slower than packing, so after this much only the start of each file is searched."""
SEARCHED_START = 4096

_OVERLAP = 512
_SHORTEST_IN_BINARY = 6
"""A shorter name turns up in compressed data by chance."""


class Suspicion(Record, frozen=True):
    subject: str
    holds: str
    """What kind of thing, never the thing itself."""


class _Sign(NamedTuple):
    holds: str
    needle: bytes
    """Every match has it, and it is far quicker to look for."""
    pattern: re.Pattern[bytes]


# Each pattern starts with a literal, and looks behind from there: `re` is several times quicker that way.
_TOKENS = [
    _Sign(holds, needle, re.compile(pattern))
    for holds, needle, pattern in [
        (
            "a credential (an access token)",
            b"_",
            rb"_(?:(?<=gh[pousr]_)\w{30}|(?<=github_pat_)\w{30}|(?<=[sr]k_live_)\w{20}"
            rb"|(?<=\bhf_)[A-Za-z]{34}|(?<=\bnpm_)[A-Za-z0-9]{36})",
        ),
        (
            "a credential (a private key or an access token)",
            b"-",
            rb"-(?:(?<=PRIVATE KEY-)----|(?<=PRIVATE KEY BLOCK-)|(?<=glpat-)[\w-]{20}|(?<=xox[abprs]-)\d{6}"
            rb"|(?<=\bsk-)(?:(?:ant|proj)-[\w-]{30}|[A-Za-z0-9]{32})|(?<=pypi-)AgE[\w-]{30})",
        ),
        # The digit keeps peptides out.
        ("a credential (an AWS key)", b"K", rb"AKIA(?<!\wAKIA)(?=[A-Z]{0,15}\d)[A-Z0-9]{16}\b"),
        ("a credential (a password in an address)", b"@", rb"://[^\s/:@]{1,64}:[^\s/@${<]{3,128}@[\w-]"),
    ]
]
_QUOTED = rb"""["'][^\s"'${<]{8}"""
_BARE_WITH_DIGIT = rb"(?=[a-z/+_-]{0,64}\d)[\w/+-]{8,200}(?![\w(.\[])"
_VALUE = rb"""["']?[ \t]{0,4}(?:[:=]|<-)[ \t]{0,4}(?:%b|%b)""" % (_QUOTED, _BARE_WITH_DIGIT)
_ASSIGNMENTS = [
    re.compile(name + _VALUE)
    for name in (
        rb"passw(?:or)?d",
        b"secret",
        b"token",
        rb"key(?:(?<=apikey)|(?<=api[_-]key)|(?<=(?:access|secret)_key))",
    )
]


class LeakSearch:
    """Watches members go by. Give it the smallest first: configuration and code are small."""

    def __init__(self) -> None:
        self.suspicions: list[Suspicion] = []
        self.unsearched = 0
        """Bytes that went by unread."""
        self._budget = SEARCHED_WHOLE
        homes = {os.fsencode(home.rstrip("/")) for home in home_folders()} - {b""}
        hosts = [os.fsencode(name) for name, token in private_names().items() if token == "<host>"]
        self._names = [_whole_word("the path of your home folder", home) for home in sorted(homes)]
        self._names += [_whole_word("this machine's name", host) for host in hosts]
        self._long_names = [sign for sign in self._names if len(sign.needle) >= _SHORTEST_IN_BINARY]

    def watch(self, subject: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        found: set[str] = set()
        tail, at_least = b"", SEARCHED_START
        for chunk in chunks:
            part = chunk[: max(self._budget, at_least)]
            if part:
                found.update(self._search(tail + part))
            self._budget -= len(part)
            self.unsearched += len(chunk) - len(part)
            tail, at_least = part[-_OVERLAP:], 0
            yield chunk
        self.suspicions += (Suspicion(subject, holds) for holds in sorted(found))

    def _search(self, data: bytes) -> list[str]:
        is_text = b"\0" not in data
        signs = self._names + _TOKENS if is_text else self._long_names
        found = [holds for holds, needle, pattern in signs if needle in data and pattern.search(data)]
        if is_text and (b"=" in data or b":" in data or b"<" in data):
            lowered = data.lower()
            if any(pattern.search(lowered) for pattern in _ASSIGNMENTS):
                found.append("a credential (a value given to a password, secret, token or key)")
        return found


def _whole_word(holds: str, word: bytes) -> _Sign:
    literal = re.escape(word)
    return _Sign(holds, word, re.compile(rb"%b(?<![A-Za-z0-9]%b)(?![A-Za-z0-9])" % (literal, literal)))
