"""Containers by themselves: what we write, what other programs write, and what an attacker writes."""

import hashlib
import io
import os
import random
import stat
import struct
import subprocess
import tarfile
import tracemalloc
import zipfile
import zlib
from contextlib import ExitStack, suppress
from itertools import repeat

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from bundle import tar_writer, zip_writer
from bundle.contents import payload_chunks
from bundle.members import LARGEST_CHUNK, Member, member_of
from bundle.packing import pack
from evidence.errors import Refused
from evidence.records.node import Entry
from evidence.store.folder_reader import FolderReader
from verify.bundles import container, frames, tar_archive, tar_format
from verify.bundles.parallel import map_advancing
from verify.bundles.reader import open_container

ARCHIVES = ["b.tar.zst", "b.zip"]
SMALL = {"a.txt": b"alpha\n" * 9, "empty": b"", "data/résumé 1.tsv": b"x\ty\n", f"data/{'n' * 120}": b"long"}
MIXED = SMALL | {
    "blocks": random.Random(1).randbytes(1 << 16) * 130 + b"tail",
    "exact": b"e" * LARGEST_CHUNK,
    **{f"many/{n}": b"%d" % n * 900 for n in range(200)},
}


def write(path, files):
    pack(str(path), "top", (member_of(name, data) for name, data in files.items()), force=False)
    return path


def digests(path):
    with ExitStack() as cleanup:
        opened = open_container(str(path), cleanup)
        return opened.digests(opened.sizes, lambda _: None)


def expected(files):
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def refusal(path):
    with pytest.raises(Refused) as raised:
        digests(path)
    return raised.value.findings[0]


@pytest.mark.parametrize("name", [*ARCHIVES, "folder"])
def test_members_come_back_in_one_pass_and_in_any_order(tmp_path, name):
    path = write(tmp_path / name, MIXED)
    assert digests(path) == expected(MIXED)
    with ExitStack() as cleanup:
        opened = open_container(str(path), cleanup)
        for member in random.Random(2).sample(sorted(MIXED), len(MIXED)):
            assert opened.open(member).read() == MIXED[member]
        with pytest.raises(Refused, match="larger than the limit"):
            opened.read("blocks", 100)


@pytest.mark.needs("tar", "zstd", "unzip")
@pytest.mark.parametrize(("name", "command"), [("b.tar.zst", ["tar", "-xf"]), ("b.zip", ["unzip", "-q"])])
def test_standard_tools_unpack_what_we_write(tmp_path, name, command):
    script = Member("run.sh", 2, [b"ls"], executable=True)
    pack(str(tmp_path / name), "top", [script, *(member_of(*item) for item in MIXED.items())], force=False)
    env = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run([*command, name], cwd=tmp_path, env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert digests(tmp_path / "top") == expected(MIXED | {"run.sh": b"ls"})
    assert os.access(tmp_path / "top/run.sh", os.X_OK)
    assert not os.access(tmp_path / "top/a.txt", os.X_OK)


@pytest.mark.needs("tar", "zstd")
@pytest.mark.parametrize("form", ["gnu", "posix"])
def test_a_bundle_repacked_by_gnu_tar_is_read(tmp_path, form):
    write(tmp_path / "top", MIXED)
    subprocess.run(
        ["tar", f"--format={form}", "--zstd", "-cf", "b.tar.zst", "./top"], cwd=tmp_path, check=True
    )
    assert digests(tmp_path / "b.tar.zst") == expected(MIXED)


class Pipe(io.BytesIO):
    """Makes zipfile write each member's sizes after its data."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("sink", [io.BytesIO, Pipe])
def test_a_bundle_repacked_by_zipfile_is_read(tmp_path, method, sink):
    with zipfile.ZipFile(buffer := sink(), "w", method) as archive:
        archive.writestr("top/", b"")
        for name, data in SMALL.items():
            archive.writestr(f"top/{name}", data)
    (tmp_path / "b.zip").write_bytes(buffer.getvalue())
    assert digests(tmp_path / "b.zip") == expected(SMALL)


def test_one_member_is_read_without_touching_the_rest(tmp_path):
    files = {"first": random.Random(3).randbytes(2 * LARGEST_CHUNK), "last": b"wanted"}
    data = bytearray(write(tmp_path / "b.tar.zst", files).read_bytes())
    data[1000 : len(data) - 1000] = bytes(len(data) - 2000)
    (tmp_path / "b.tar.zst").write_bytes(data)
    with ExitStack() as cleanup:
        assert open_container(str(tmp_path / "b.tar.zst"), cleanup).read("last", 100) == b"wanted"
    assert "holds first" in refusal(tmp_path / "b.tar.zst").message


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_cut_at_any_byte_is_refused(tmp_path, name):
    path = write(tmp_path / name, SMALL)
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        assert refusal(path).code in ("truncated", "malformed"), size


def test_a_cut_at_any_frame_boundary_is_refused(tmp_path):
    path = write(tmp_path / "b.tar.zst", MIXED)
    with open(path, "rb") as file:
        table = frames.seek_table(container.SharedFile(file, ""))
    assert len(table) > 5
    for kept in range(len(table), 0, -1):
        os.truncate(path, sum(frame.packed_size for frame in table[:kept]))
        assert refusal(path).code in ("truncated", "malformed"), kept


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_flip_of_any_byte_is_refused_or_changes_nothing(tmp_path, name):
    path = write(tmp_path / name, SMALL)
    original, chance, refused = path.read_bytes(), random.Random(4), 0
    for at, byte in enumerate(original):
        path.write_bytes(original[:at] + bytes([byte ^ 1 << chance.randrange(8)]) + original[at + 1 :])
        try:
            assert digests(path) == expected(SMALL), at
        except Refused:
            refused += 1
    assert refused > len(original) * 0.8


def plain_tar(*members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, kind in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size = kind, "a", 2 * (kind == tarfile.REGTYPE)
            archive.addfile(info, io.BytesIO(b"hi"))
    return buffer.getvalue()


def plain_zip(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member in members:
            archive.writestr(member, b"hi")
    return buffer.getvalue()


def saved(tmp_path, data):
    (tmp_path / "given").write_bytes(data)
    return tmp_path / "given"


edits = st.lists(
    st.tuples(st.integers(0, 1 << 12), st.integers(0, 8), st.binary(max_size=8)), min_size=1, max_size=4
)


def edited(data, changes):
    for at, removed, inserted in changes:
        at %= len(data)
        data = data[:at] + inserted + data[at + removed :]
    return data


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    return folder, [write(folder / name, SMALL).read_bytes() for name in ARCHIVES]


@given(changes=edits)
def test_edited_framing_is_refused_or_changes_no_bytes(originals, changes):
    folder, archives = originals
    for data in archives:
        try:
            assert digests(saved(folder, edited(data, changes))) == expected(SMALL)
        except Refused as error:
            assert error.findings[0].message


@given(
    at=st.integers(0, 3071),
    text=st.binary(min_size=1, max_size=12)
    | st.sampled_from([b"x", b"L", b"S", b"g", b"\xff" * 12, b"7" * 11]),
)
def test_tar_headers_with_valid_checksums_never_crash_the_scan(originals, at, text):
    tar = bytearray(plain_tar(("top/é", tarfile.REGTYPE), ("top/b", tarfile.REGTYPE)))
    tar[at : at + len(text)] = text
    for start in (0, 1024, 2048):
        tar[start + 148 : start + 156] = b" " * 8
        tar[start + 148 : start + 155] = b"%06o\0" % sum(tar[start : start + 512])
    try:
        assert len(digests(saved(originals[0], zstandard.compress(bytes(tar))))) <= 2
    except Refused as error:
        assert error.findings[0].message


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "names",
    [
        ["top/../../evil"],
        ["/top/evil"],
        ["top/a\\..\\..\\evil"],
        ["C:/evil"],
        ["top//a"],
        ["loose"],
        ["top/a", "other/b"],
        ["top/a", "top/a"],
        ["top/a", "./top/a"],
        ["top/caf\u00e9", "top/cafe\u0301"],
    ],
)
def test_escaping_and_duplicate_names_are_refused(tmp_path, names):
    tar = plain_tar(*((name, tarfile.REGTYPE) for name in names))
    assert refusal(saved(tmp_path, zstandard.compress(tar))).code == "unsafe"
    assert refusal(saved(tmp_path, plain_zip(*names))).code == "unsafe"


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_links_and_devices_in_a_tar_are_refused(tmp_path, kind):
    finding = refusal(saved(tmp_path, zstandard.compress(plain_tar(("top/odd", kind)))))
    assert (finding.code, finding.subject) == ("unsafe", "odd")


def test_links_in_a_zip_or_a_folder_are_refused(tmp_path):
    link = zipfile.ZipInfo("top/odd")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert refusal(saved(tmp_path, plain_zip(link))).code == "unsafe"
    folder = write(tmp_path / "top", SMALL)
    (folder / "odd").symlink_to("a.txt")
    assert refusal(folder).subject == "odd"


def test_a_zip_member_with_a_second_name_is_refused(tmp_path):
    info = zipfile.ZipInfo("top/a")
    info.extra = struct.pack("<HHBI", 0x7075, 10, 1, zlib.crc32(b"top/a")) + b"top/b"
    assert "second name" in refusal(saved(tmp_path, plain_zip(info))).message


def test_a_zip_member_larger_than_declared_is_refused(tmp_path):
    """With the checksum of its declared part, which is all that `zipfile` looks at."""
    data = plain_zip("top/a")
    lie = data.replace(
        struct.pack("<III", zlib.crc32(b"hi"), 4, 2), struct.pack("<III", zlib.crc32(b"h"), 4, 1)
    )
    assert zipfile.ZipFile(io.BytesIO(lie)).read("top/a") == b"h"
    assert refusal(saved(tmp_path, lie)).code == "oversized"


def test_a_zip_member_that_the_directory_hides_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("top/a", b"shown")
        archive.writestr("top/hidden", b"seen only by a streaming reader")
        archive.filelist.pop()
    assert refusal(tmp_path / "b.zip").code == "malformed"


def test_a_tar_cut_between_members_or_continued_after_its_end_is_refused(tmp_path):
    tar = plain_tar(("top/a", tarfile.REGTYPE), ("top/b", tarfile.REGTYPE))
    for data in (tar[:1024], tar[:1536], tar[:2048], tar + tar):
        assert refusal(saved(tmp_path, zstandard.compress(data))).code in ("truncated", "malformed")
    assert refusal(saved(tmp_path, zstandard.compress(tar)[:-1])).code == "truncated"


@pytest.mark.parametrize("worth_a_core", [0, 5, 1000, 1 << 22])
def test_members_are_the_same_however_they_are_shared_among_cores(tmp_path, monkeypatch, worth_a_core):
    monkeypatch.setattr(tar_archive, "_WORTH_A_CORE", worth_a_core)
    assert digests(write(tmp_path / "b.tar.zst", MIXED)) == expected(MIXED)


@pytest.mark.parametrize("worth_a_core", [0, 1000])
def test_no_byte_of_the_tar_falls_between_the_cores(tmp_path, monkeypatch, worth_a_core):
    monkeypatch.setattr(tar_archive, "_WORTH_A_CORE", worth_a_core)
    files, honest = {"a": b"alpha", "empty": b"", "b": b"b" * 512}, tar_writer._compress
    path = write(tmp_path / "b.tar.zst", files)
    with ExitStack() as cleanup:
        size = open_container(str(path), cleanup)._frames.starts[1]
    for at in range(0, size, 7):

        def flipped(block, at=at):
            is_members = len(block) == size
            return honest(block[:at] + bytes([block[at] ^ 1]) + block[at + 1 :] if is_members else block)

        monkeypatch.setattr(tar_writer, "_compress", flipped)
        path.unlink()
        with suppress(Refused):
            assert digests(write(path, files)) != expected(files), at


def test_the_other_cores_stop_once_one_has_failed():
    def work(item, advance):
        while item:
            advance(1)
        raise KeyError

    with pytest.raises(KeyError):
        map_advancing(work, [0, 1, 2], lambda amount: None)


def test_an_index_that_belies_the_tar_headers_is_refused(tmp_path, monkeypatch):
    honest = tar_format.header
    with monkeypatch.context() as patch:
        patch.setattr(tar_format, "header", lambda top, name, *rest: honest(top, "../evil", *rest))
        write(tmp_path / "b.tar.zst", {"a.txt": b"hi"})
    assert refusal(tmp_path / "b.tar.zst").subject == "a.txt"


def test_limits_are_enforced(tmp_path, monkeypatch):
    long_name = plain_tar((f"top/{'n' * container.LONGEST_NAME}", tarfile.REGTYPE))
    huge_header = plain_tar((f"top/{'n' * 70_000}", tarfile.REGTYPE))
    for data in (long_name, huge_header):
        assert refusal(saved(tmp_path, zstandard.compress(data))).code == "too-large"
    bomb = zstandard.compress(bytes(1 << 24)) * 64
    assert "expands past" in refusal(saved(tmp_path, bomb)).message
    monkeypatch.setattr(container, "MOST_MEMBERS", len(SMALL) - 1)
    for name in (*ARCHIVES, "folder"):
        assert refusal(write(tmp_path / name, SMALL)).code == "too-large"


@pytest.mark.needs("tar", "zstd", "unzip")
@pytest.mark.parametrize(("name", "command"), [("b.tar.zst", ["tar", "-tf"]), ("b.zip", ["unzip", "-Z1"])])
def test_more_than_65535_members(tmp_path, name, command):
    path = write(tmp_path / name, {f"m{n}": b"x" for n in range(66_000)})
    assert subprocess.run([*command, path], capture_output=True, check=True).stdout.count(b"\n") == 66_000
    with ExitStack() as cleanup:
        opened = open_container(str(path), cleanup)
        assert (len(opened.sizes), opened.read("m65999", 1)) == (66_000, b"x")


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_member_over_4_gib_in_bounded_memory(tmp_path, name):
    chunks = (1 << 32) // LARGEST_CHUNK + 1
    huge = Member("huge", chunks * LARGEST_CHUNK, repeat(bytes(LARGEST_CHUNK), chunks))
    tracemalloc.start()
    try:
        pack(str(tmp_path / name), "top", [huge, member_of("after", b"end")], force=False)
        with ExitStack() as cleanup:
            opened = open_container(str(tmp_path / name), cleanup)
            assert sum(map(len, opened.chunks("huge"))) == huge.size > 1 << 32
            assert opened.read("after", 3) == b"end"
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    if name.endswith(".zip"):
        assert zipfile.ZipFile(tmp_path / name).getinfo("top/huge").file_size == huge.size


@pytest.mark.needs("unzip")
def test_unzip_reads_members_that_lie_beyond_32_bit_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(zip_writer, "_LARGEST_32", 50)
    path = write(tmp_path / "b.zip", SMALL)
    assert b"PK\x06\x06" in path.read_bytes()
    subprocess.run(["unzip", "-tq", path], check=True)
    assert digests(path) == expected(SMALL)


@pytest.mark.parametrize("size", [8**11 - 1, 8**11, 1 << 50])
def test_tarfile_reads_the_header_of_a_member_of_any_size(size):
    with tarfile.open(fileobj=io.BytesIO(tar_format.header("top", "huge", size, False))) as archive:
        info = archive.next()
    assert (info.name, info.size) == ("top/huge", size)


@pytest.mark.parametrize(
    "size", [0, 5, LARGEST_CHUNK - 1, LARGEST_CHUNK, LARGEST_CHUNK + 1, 7 * LARGEST_CHUNK]
)
def test_a_payload_is_packed_only_at_its_recorded_size(tmp_path, size):
    data = random.Random(size).randbytes(size)
    entry = Entry("a", "file", hashlib.sha256(data).hexdigest(), size, "File", "text/plain", "a")
    reader, path = FolderReader(str(tmp_path), str(tmp_path)), tmp_path / "located" / entry.sha256
    path.parent.mkdir()
    path.write_bytes(data)
    assert b"".join(payload_chunks(reader, entry)) == data
    for other in {data + b"x", data[:-1]} - {data}:
        path.write_bytes(other)
        with pytest.raises(Refused, match="does not match"):
            list(payload_chunks(reader, entry))
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(Refused, match="is missing"):
        list(payload_chunks(reader, entry))
