"""An export is the same, and refuses the same, however far the fork that loads ahead has got."""

import os
import time
from contextlib import ExitStack

import pytest

from bundle import loading
from evidence.errors import Refused
from evidence.reading.payloads import payloads
from evidence.store.objects import TINY
from tests.bundles.making import export, files_of, sha256
from tests.support import Project, overwrite_quietly
from verify.opening import open_run

PIPELINE = """
    @ev.step()
    def count(data: Directory) -> File:
        return ev.sh("ls {data} | wc -l > {out}")


    @ev.pipeline
    def main():
        return {"count": count(Directory("data"))}
"""
FILES = {f"{n:04}": (b"%04d\n" % n) * (n % 700) for n in range(loading.FEWEST_WORTH_A_FORK + 100)}
FILES["large"] = b"x" * (TINY + 1)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("many") / "project")
    project.pipeline(PIPELINE)
    for name, data in FILES.items():
        project.write(f"data/{name}", data)
    project.run()
    return project


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(loading, "cores", lambda: 2)


@pytest.fixture
def head_start(monkeypatch):
    """The fork has ended before the first payload is asked for."""
    start = loading.Forks.start

    def start_and_wait(forks, *arguments):
        start(forks, *arguments)
        os.waitid(os.P_PID, forks._ids[-1], os.WEXITED | os.WNOWAIT)

    monkeypatch.setattr(loading.Forks, "start", start_and_wait)


@pytest.mark.parametrize("most", [loading.MOST_AHEAD, 1_700_000])
def test_what_the_fork_has_loaded_is_not_opened_again(many, head_start, monkeypatch, most):
    monkeypatch.setattr(loading, "MOST_AHEAD", most)
    with open_run(None, str(many.store)) as run, ExitStack() as stack:
        (loader := loading.Loader(run)).get_ahead(stack)
        entries = [payload.entry for payload in payloads(run).values()]
        opened, open_payload = [], run.reader.open_payload
        run.reader.open_payload = lambda digest: opened.append(digest) or open_payload(digest)
        loaded = {entry.sha256: b"".join(loader.chunks(entry)) for entry in entries}
    assert loaded.items() >= {(sha256(data), data) for data in FILES.values()}
    ahead = [entry.size for entry in entries if entry.sha256 not in opened]
    assert len(ahead) >= loading.FEWEST_WORTH_A_FORK
    assert sum(ahead) <= most
    assert 0 < min(ahead) <= max(ahead) <= TINY


def stuck(*arguments):
    time.sleep(600)


def cut_short(spool, data, offset, pwrite=os.pwrite):
    return pwrite(spool, data[:-7], offset)


def without_room(*arguments, **options):
    raise OSError("no room")


@pytest.mark.parametrize(
    ("target", "mishap"),
    [
        ("os.pwrite", stuck),
        ("os.pwrite", cut_short),
        ("os.fork", without_room),
        ("tempfile.TemporaryFile", without_room),
    ],
)
def test_the_bundle_is_the_same_whatever_befalls_the_fork(many, tmp_path, monkeypatch, target, mishap):
    export(many, usual := tmp_path / "usual.tar.zst")
    assert set(FILES.values()) <= set(files_of(usual).values())
    monkeypatch.setattr(target, mishap)
    export(many, other := tmp_path / "other.tar.zst")
    assert other.read_bytes() == usual.read_bytes()


@pytest.mark.parametrize("name", ["0001", "0500", "0699"])
def test_damage_that_the_fork_meets_is_refused(many, tmp_path, head_start, name):
    stored = many.stored(FILES[name])
    overwrite_quietly(stored, FILES[name].replace(b"\n", b" "))
    try:
        with pytest.raises(Refused) as refusal:
            export(many, tmp_path / "b.tar.zst")
    finally:
        overwrite_quietly(stored, FILES[name])
    assert [(found.code, found.subject) for found in refusal.value.findings] == [("altered", f"data/{name}")]
    assert not list(tmp_path.iterdir())


def test_a_record_that_comes_too_late_for_the_fork_has_its_payloads_packed(many, tmp_path, monkeypatch):
    export(many, usual := tmp_path / "usual.tar.zst")
    trace, get_ahead = many.latest_run / "nodes/count/trace.json", loading.Loader.get_ahead

    def without_the_record(*arguments):
        trace.rename(tmp_path / "aside")
        try:
            get_ahead(*arguments)
        finally:
            (tmp_path / "aside").rename(trace)

    monkeypatch.setattr(loading.Loader, "get_ahead", without_the_record)
    export(many, other := tmp_path / "other.tar.zst")
    assert other.read_bytes() == usual.read_bytes()


def test_nothing_is_loaded_ahead_where_a_file_is_to_be_kept_private(many, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("forked"))
    export(many, out := tmp_path / "b.tar.zst", by_reference=["data/0001"])
    assert FILES["0001"] not in files_of(out).values()
