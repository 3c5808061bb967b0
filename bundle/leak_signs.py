"""What a credential, this host's name and the home folder's path look like among a file's bytes."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from evidence.privacy import home_folders, private_names, spellings


class Sign(NamedTuple):
    holds: str
    """What kind of thing, never the thing itself."""
    needle: bytes | int
    """Every match has it, and it is far quicker to look for. Best is one byte that data seldom has."""
    pattern: re.Pattern[bytes]
    repeat: bytes | None = None
    """Every match has this too. Compressed data has every byte, but `rfind` skips through it for these."""


def _signs(holds: str, patterns: Mapping[str, bytes]) -> list[Sign]:
    return [Sign(holds, ord(needle), re.compile(pattern)) for needle, pattern in patterns.items()]


# Each pattern starts with a literal, and looks behind from there: `re` is several times quicker that way.
PRIVATE_KEY = Sign(
    "a private key",
    ord("V"),
    re.compile(rb"PRIVATE KEY(?: BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{64}"),
    repeat=b"-----",
)
"""With a line of the key itself, since code and manuals quote the heading."""

TOKENS = [
    *_signs(
        "a credential (a private key or an access token)",
        {
            "_": rb"_(?:(?<=gh[pousr]_)\w{30}|(?<=github_pat_)\w{30}|(?<=[sr]k_live_)\w{20}"
            rb"|(?<=\bhf_)[A-Za-z]{34}|(?<=\bnpm_)[A-Za-z0-9]{36})",
            "-": rb"-(?:(?<=PRIVATE KEY-)----|(?<=PRIVATE KEY BLOCK-)|(?<=glpat-)[\w-]{20}"
            rb"|(?<=xox[abprs]-)\d{6}|(?<=pypi-)AgE[\w-]{30}"
            rb"|(?<=\bsk-)(?:(?:ant|proj)-[\w-]{30}|[A-Za-z0-9]{32}))",
        },
    ),
    # The digit keeps peptides out.
    *_signs("a credential (an AWS key)", {"K": rb"AKIA(?<!\wAKIA)(?=[A-Z]{0,15}\d)[A-Z0-9]{16}\b"}),
    *_signs("a credential (a password in an address)", {"/": rb"://[^\s/:@]{1,64}:[^\s/@${<]{3,128}@[\w-]"}),
]

_QUOTED = rb"""["'][^\s"'${<]{8}"""
_BARE_WITH_DIGIT = rb"(?=[a-z/+_-]{0,64}\d)[\w/+-]{8,200}(?![\w(.\[])"
_VALUE = rb"""["']?[ \t]{0,4}(?:[:=]|<-)[ \t]{0,4}(?:%b|%b)""" % (_QUOTED, _BARE_WITH_DIGIT)
ASSIGNMENTS = _signs(
    "a credential (a value given to a password, secret, token or key)",
    {
        "w": rb"passw(?:or)?d" + _VALUE,
        "s": rb"secret" + _VALUE,
        "k": rb"token" + _VALUE,
        "y": rb"key(?:(?<=apikey)|(?<=api[_-]key)|(?<=(?:access|secret)_key))" + _VALUE,
    },
)
"""For text in lower case."""


def secret_signs(name: str, value: str) -> list[Sign]:
    needles = sorted(map(os.fsencode, spellings(value)))
    return [Sign(f"the value of the secret {name}", text, re.compile(re.escape(text))) for text in needles]


def name_signs(shortest: int = 1) -> list[Sign]:
    """This machine's name and the home folder's path, as whole words."""
    words = {home.rstrip("/"): "the path of your home folder" for home in home_folders()}
    words |= {name: "this machine's name" for name, token in private_names().items() if token == "<host>"}
    return [_whole_word(holds, os.fsencode(word)) for word, holds in words.items() if len(word) >= shortest]


def _whole_word(holds: str, word: bytes) -> Sign:
    literal = re.escape(word)
    return Sign(holds, word, re.compile(rb"%b(?<![A-Za-z0-9]%b)(?![A-Za-z0-9])" % (literal, literal)))
