"""The first frozen run, in memory, so that a test of one check takes a millisecond or two.

`lower` (dropped, with a log) feeds `split` (a folder), which feeds `count`.
`wanted` made a branch skip `spare`.
"""

import io
import json

from evidence.reading.run import Run
from tests.bundles.making import files_of, sha256
from tests.second_reader.forging import put, rewritten, run_files
from tests.support import ROOT

FROZEN = ROOT / "fixtures/0.1.0"
SIGNED = FROZEN / "with-files.tar.zst"
MEMBERS = files_of(SIGNED)
FILES = run_files(MEMBERS)
CHAINED = [name for name in FILES if name != "manifest.json" and not name.startswith("attachments/")]
PAYLOADS = {
    sha256(d): d for name, d in MEMBERS.items() if name.startswith(("data/project/", "data/objects/"))
}
OTHER = "0" * 64


class MemoryReader:
    def __init__(self, files, mode="with-files", left_out=None, payloads=PAYLOADS):
        self.files, self.mode, self.left_out, self.payloads = files, mode, left_out or {}, payloads

    def members(self):
        return [name for name in self.files if not name.startswith("attachments/")]

    def attachments(self):
        return [name for name in self.files if name.startswith("attachments/")]

    def read(self, member):
        return self.files.get(member)

    def open_payload(self, digest):
        return io.BytesIO(self.payloads[digest]) if digest in self.payloads else None

    def payload_digests(self, digests):
        return {digest: sha256(self.payloads[digest]) for digest in digests if digest in self.payloads}


def run_of(files=FILES, **options):
    return Run(MemoryReader(files, **options))


def record(name):
    return json.loads(FILES[name])


def digest_made_by(node):
    return record(f"nodes/{node}/outputs/index.json")["files"][-1]["sha256"]


def changed(name, field, value, files=FILES):
    return rewritten(files, name, put(field, value))


def without(*names, files=FILES):
    return {name: data for name, data in files.items() if name not in names}


def told(findings):
    return [f"{finding.code} {finding}" for finding in findings]
