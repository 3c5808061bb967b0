"""A lease lasts as long as the very process that took it."""

import os
import subprocess
import sys

from evidence.store import leases
from tests.support import wait_until


def test_a_lease_whose_process_id_was_given_to_another_is_dead(tmp_path):
    with leases.lease(str(tmp_path), "collect") as folder:
        *front, started, unique = folder.split("-")
        os.mkdir("-".join([*front, str(int(started) - 1), unique]))
        assert leases.holders(str(tmp_path), "collect") == [folder]


def test_a_lease_is_dead_though_its_killed_process_is_not_yet_reaped(tmp_path):
    hold = f"from evidence.store.leases import lease\nwith lease({str(tmp_path)!r}, 'collect'): input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE) as holder:
        wait_until(lambda: leases.holders(str(tmp_path), "collect"))
        holder.kill()
        os.waitid(os.P_PID, holder.pid, os.WEXITED | os.WNOWAIT)
        assert leases.holders(str(tmp_path), "collect") == []
