"""A replay's own evidence: its record, the steps' logs, and both sides of each file that differs."""

import os
import shutil
from collections.abc import Mapping

from evidence.records.attachments import NodeVerdict, Replay
from evidence.records.canonical import Record, encode
from evidence.records.node import Entry
from evidence.records.run import node_folder
from evidence.store.files import write_atomically
from replay.classes import DIGEST_ONLY
from verify.compare.outputs import Locate

RECORD = "replay.json"


class KeptFile(Record, frozen=True):
    """An output that differs, or may. A side is None where it has no such file, or its bytes are left out."""

    node: str
    path: str
    recorded: str | None
    replayed: str | None


class Keeper:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files: list[KeptFile] = []
        self.logs: dict[str, list[str]] = {}

    def keep_logs(self, node_id: str, logs: Mapping[str, bytes]) -> None:
        for name, log in logs.items():
            write_atomically(path := self._place(node_id, name), log)
            self.logs.setdefault(node_id, []).append(path)

    def keep_differing(
        self,
        node_id: str,
        verdict: NodeVerdict,
        sides: tuple[list[Entry], list[Entry]],
        locate: Locate,
    ) -> None:
        was, now = ({entry.path: entry for entry in side if entry.sha256} for side in sides)

        def copy(side: str, entry: Entry | None) -> str | None:
            if entry is None or (source := locate(entry)) is None:
                return None
            return shutil.copyfile(source, self._place(node_id, f"{side}/{entry.path}"))

        differing = [file.path for file in verdict.files if file.verdict == "different"]
        for name in differing + [file.path for file in verdict.files if file.rule == DIGEST_ONLY]:
            self.files.append(
                KeptFile(node_id, name, copy("recorded", was.get(name)), copy("replayed", now.get(name)))
            )

    def keep_record(self, record: Replay) -> None:
        os.makedirs(self.folder, exist_ok=True)
        write_atomically(f"{self.folder}/{RECORD}", encode(record), durably=True)

    def _place(self, node_id: str, name: str) -> str:
        path = f"{self.folder}/{node_folder(node_id)}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path
