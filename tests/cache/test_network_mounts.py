"""On a network file system, neither a file's cached attributes nor its times can be taken at their word."""

import os

from evidence.store import memo
from evidence.store.mounts import network_devices_in


def test_network_mounts_are_recognised():
    lines = [
        "25 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw",
        "90 25 0:52 / /nfs\\040-\\040home rw shared:44 - nfs4 server:/home rw,vers=4.2",
        "91 25 1273:181606 / /scratch rw - lustre 10.0.0.1@o2ib:/scratch rw",
    ]
    assert network_devices_in(lines) == {os.makedev(0, 52), os.makedev(1273, 181606)}


def test_on_a_network_a_digest_is_not_remembered_by_stale_attributes_or_another_clock(tmp_path, monkeypatch):
    path, known = tmp_path / "data", memo.Memo()
    path.write_text("old")
    stale = path.stat()
    known.learn(stale, "digest of the old bytes")
    monkeypatch.setattr(memo, "network_devices", lambda: {stale.st_dev})
    path.write_text("newer")
    assert known.digest(str(path), stale) == memo.Memo().digest(str(path))
    assert not memo.is_settled(path.stat(), path.stat().st_ctime_ns + 3 * 10**9)
