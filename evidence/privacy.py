"""Evidence is made to be published, so what is private is masked before it is written."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from evidence.records.names import OUTSIDE

HOME = "<home>"
PROJECT = "<project>"
SHORTEST_SECRET = 8
"""Characters. To find a shorter value somewhere does not show that it leaked."""

_COMMON_NAMES = frozenset({"admin", "data", "localhost", "main", "nobody", "root", "runner", "test", "user"})
_SHORTEST_NAME = 3
_COMMON_FOLDERS = frozenset({"/", "/tmp", "/var/tmp", "/usr", "/dev/shm"})


class Masker:
    """Replaces secrets wherever they occur, and folders and names where they stand whole."""

    def __init__(
        self, folders: Iterable[tuple[str, str]], names: Mapping[str, str], secrets: Mapping[str, str]
    ) -> None:
        """`folders` are (path, token) pairs; `names` and `secrets` map text to its token."""
        self._folders: dict[str, str] = {}
        for path, token in folders:
            for spelling in {os.path.abspath(path), os.path.realpath(path)} - _COMMON_FOLDERS:
                self._folders.setdefault(spelling, token)
        self._tokens = {**names, **self._folders, **secrets}
        self._patterns = [
            *map(re.escape, _longest_first(secrets)),
            *(rf"{re.escape(path)}(?![\w-])" for path in _longest_first(self._folders)),
            *(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])" for name in _longest_first(names)),
        ]

    def text(self, text: str) -> str:
        if not any(private in text for private in self._tokens):
            return text
        return re.sub("|".join(self._patterns), lambda match: self._tokens[match[0]], text)

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=len, reverse=True)


def home_folders() -> list[str]:
    homes = [os.path.expanduser("~")]
    with suppress(ImportError, KeyError):
        import pwd

        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return homes


def private_names() -> dict[str, str]:
    """This user's and this host's names, bar those so common that they identify nobody."""
    users = [os.environ.get("USER", ""), os.environ.get("LOGNAME", "")]
    hosts = [os.environ.get("HOSTNAME", ""), os.environ.get("COMPUTERNAME", "")]
    with suppress(ImportError, KeyError):
        import pwd

        hosts.append(os.uname().nodename)
        users.append(pwd.getpwuid(os.getuid()).pw_name)
    names = dict.fromkeys(users, "<user>")
    names.update({name: "<host>" for host in hosts for name in (host, host.partition(".")[0])})
    return {n: token for n, token in names.items() if len(n) >= _SHORTEST_NAME and n not in _COMMON_NAMES}


def path_masker(project: str) -> Masker:
    """For text that must be usable again: `unmask` undoes it, on this machine or another."""
    return Masker([(project, PROJECT), *((home, HOME) for home in home_folders())], {}, {})


def unmask(text: str, project: str) -> str:
    return text.replace(PROJECT, project).replace(HOME, os.path.expanduser("~")) if "<" in text else text


def full_masker(project: str, folders: Iterable[tuple[str, str]], secrets: Iterable[str] = ()) -> Masker:
    """For logs and other text that is only read. `secrets` are the names of variables."""
    values = {}
    for name in secrets:
        value = os.environ.get(name, "")
        for part in filter(str.strip, (value, *value.splitlines())):
            values.update(dict.fromkeys(spellings(part), f"<secret {name}>"))
    homes = [(home, HOME) for home in home_folders()]
    return Masker([(project, PROJECT), *homes, *folders], private_names(), values)


def spellings(secret: str) -> set[str]:
    """As it is, and as JSON, Python, a URL and a shell escape it."""
    import json  # few runs have secrets
    from urllib.parse import quote, quote_plus

    data = os.fsencode(secret)
    return {
        secret,
        *(json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)),
        repr(secret)[1:-1],
        *(quote(data), quote(data, safe=""), quote_plus(data)),
        *(secret.replace("'", escaped) for escaped in ("'\"'\"'", "'\\''")),
        *(re.sub(special, r"\\\g<0>", secret) for special in (r"[\\$`]", r'[\\$`"]')),
    }


def mask_location(text: str, project: str) -> str:
    """If `text` is a path that leads out of the current folder, keep only what is safe to say of it."""
    if not text.startswith(("/", "~/", "../")) or "\n" in text:
        return text
    path = os.path.normpath(os.path.join(project, os.path.expanduser(text)))
    if path == project or path.startswith(f"{project}/"):
        return os.path.relpath(path, project)
    return HOME if path in home_folders() else f"{OUTSIDE}/{os.path.basename(path)}"


def without_credentials(url: str) -> str | None:
    """A git remote without user, password or query. A remote that is a local path is not given at all."""
    match = re.fullmatch(r"(\w[\w+.-]*://)?(?:.*@)?([^/:@]+[/:][^?#]*).*", url)
    if not match or url.startswith("file:") or not (match[1] or re.match(r"[^/]+:", url)):
        return None
    return (match[1] or "") + match[2]
