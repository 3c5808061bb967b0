"""One installed Python distribution, read from its metadata folder."""

import json
import os
import re
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from evidence.toolchain.probe import Probe

_FIRST_COLUMN = re.compile(r'^"?([^\n]+?)"?,[^,\n]*,[^,\n]*$', re.M)


class Distribution:
    def __init__(self, probe: Probe, path: str) -> None:
        self._probe = probe
        self.path = path
        self.folder, name = os.path.split(path)
        self.name: str = canonicalize_name(name.rpartition(".")[0].partition("-")[0])

    @cached_property
    def _metadata(self) -> Message:
        files = (f"{self.path}/METADATA", f"{self.path}/PKG-INFO", self.path)
        return HeaderParser().parsestr(next(filter(None, map(self._probe.text, files)), ""))

    @property
    def version(self) -> str:
        return self._metadata.get("Version", "").strip()

    def _unwatched(self, name: str) -> str:
        """Every distribution's files are searched, but an installer that rewrites them changes the folder."""
        return PathDistribution(Path(self.path)).read_text(name) or ""

    @cached_property
    def _record(self) -> str:
        listed = "".join(f"{name}/,,\n" for name in self._unwatched("top_level.txt").split())
        return "\n" + (self._unwatched("RECORD") or listed)

    def files(self) -> list[str]:
        return _FIRST_COLUMN.findall(self._record)

    def provides(self, module: str) -> bool:
        start = "\n" + module.replace(".", "/")
        return f"{start}/" in self._record or any(
            f"{start}{suffix}" in self._record for suffix in (".py,", ".so,", ".abi3.", ".cpython-")
        )

    @cached_property
    def _source(self) -> dict[str, object]:
        try:
            return dict(json.loads(self._unwatched("direct_url.json") or "{}"))
        except (ValueError, TypeError):
            return {}

    @cached_property
    def project(self) -> str | None:
        """The folder that an editable install points at."""
        if self.path.endswith(".egg-info") and not self.folder.endswith("-packages"):
            return os.path.realpath(self.folder)
        folder = self._source.get("dir_info")
        if isinstance(folder, dict) and folder.get("editable"):
            return os.path.realpath(unquote(urlsplit(str(self._source.get("url"))).path))
        return None

    @property
    def is_release(self) -> bool:
        """False if it was built from a folder or a repository, where code changes under one version."""
        return not (self.project or "dir_info" in self._source or "vcs_info" in self._source)

    def has_command(self, name: str) -> bool:
        points = PathDistribution(Path(self.path)).entry_points
        return any(point.name == name and point.group == "console_scripts" for point in points)

    def requirements(self, extra: str, python: str) -> Iterator[Requirement]:
        """Those that apply with this extra, on this version of Python."""
        markers = {"extra": extra, "python_full_version": python, "python_version": python.rpartition(".")[0]}
        lines = self._metadata.get_all("Requires-Dist") or PathDistribution(Path(self.path)).requires
        for line in lines or []:
            try:
                requirement = Requirement(line)
            except InvalidRequirement:  # old releases have such lines; the name is enough to cover them
                if name := re.match(r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?", line):
                    yield Requirement(name[0])
                continue
            if requirement.marker is None or requirement.marker.evaluate(markers):
                yield requirement
