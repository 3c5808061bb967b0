"""A small file system that really fills up, mounted where only one process tree can see it."""

import json
import subprocess
import sys

import pytest

from tests.faults.sampling import sample
from tests.support import ROOT

PAGES = range(1, 30)


@pytest.mark.needs("unshare", "mount")
def test_a_run_fails_clearly_and_recovers_at_each_amount_of_free_space(tmp_path, record_property):
    free = sorted({*sample(PAGES, 4), PAGES[-1]})
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        sys.executable,
        "-m",
        "tests.faults.filling",
        tmp_path,
    ]
    done = subprocess.run([*command, *map(str, free)], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    codes = json.loads(done.stdout)
    assert codes == sorted(codes, reverse=True) and set(codes) == {0, 1}
    record_property("runs that really filled the disk, and recovered", sum(codes))
