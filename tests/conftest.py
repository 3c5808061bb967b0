import ctypes.util
import os
import resource
import shutil
import subprocess
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED, Project

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@cache
def is_there(program):
    """Being on PATH is not enough for an unselected shim, or for bubblewrap where it is forbidden."""
    if ".so" in program:
        return ctypes.util.find_library(program.removeprefix("lib").partition(".")[0]) == program
    path = shutil.which(program)
    if path and (program == "bwrap" or "/shims/" in path):
        trial = ["--unshare-all", "--ro-bind", "/", "/", "true"] if program == "bwrap" else ["--version"]
        return subprocess.run([path, *trial], capture_output=True).returncode == 0
    return bool(path)


def pytest_runtest_setup(item):
    absent = [name for mark in item.iter_markers("needs") for name in mark.args if not is_there(name)]
    for mark in item.iter_markers("shared"):
        absent += [f"../shared/{path}" for path in mark.args if not (SHARED / path).exists()]
    if absent:
        pytest.skip(f"needs {', '.join(absent)}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def memory_cap(request):
    """A fuzzed input that makes a parser ask for gigabytes fails its test. pytest-timeout caps the time."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if request.node.get_closest_marker("hypothesis") and before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and workers that collect in different seconds would disagree on the ids."""
    return argname if isinstance(val, bytes) and not val.isascii() else None
