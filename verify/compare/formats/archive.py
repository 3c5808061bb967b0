"""Zip files, and the office documents that are made of them."""

import re
import stat
import zipfile
from collections.abc import Callable

from verify.compare.contrast import bytes_difference
from verify.compare.streams import Allowance, Stream, in_memory, read_whole, seekable, starts_with, unpacked

_SUFFIXES = (".zip", ".xlsx", ".xlsm", ".docx", ".pptx", ".npz")
_PROPERTIES = "docProps/core.xml"
_SAVED_AT = re.compile(rb"(<dcterms:(?:created|modified)\b[^<>]*>)[\d:.TZ+-]*(?=</dcterms:)")


def is_zip(stream: Stream, name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and starts_with(stream, b"PK")


def difference(
    was: Stream, now: Stream, allowance: Allowance, compare: Callable[[Stream, Stream, str], str | None]
) -> str | None:
    """`compare` is given each pair of members, with their name."""
    with zipfile.ZipFile(seekable(was)) as old, zipfile.ZipFile(seekable(now)) as new:
        old_members, new_members = _members(old), _members(new)
        if name := min(old_members.keys() ^ new_members.keys(), default=None):
            return f"{name} {'is missing' if name in old_members else 'is new'}"
        if old.comment != new.comment:
            return "the archive's comment differs"
        for name, old_member in old_members.items():
            new_member = new_members[name]
            if _traits(old_member) != _traits(new_member):
                return f"{name} differs in its comment, or in being a link or executable"
            pair = _content(old, old_member, allowance), _content(new, new_member, allowance)
            # A member that is the same to the byte needs no rule, nor one that can parse it.
            if found := bytes_difference(*pair) if old_member.CRC == new_member.CRC else compare(*pair, name):
                return f"in {name}, {found}"
    return None


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    listed = archive.infolist()
    members = {member.orig_filename: member for member in listed}
    if len(members) < len(listed) or "" in members:
        raise ValueError("a member's name is empty or given twice")
    if min((member.header_offset for member in listed), default=archive.start_dir):
        raise ValueError("other data comes before its first member")
    # zipfile unpacks the other methods without any bound on memory.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in listed):
        raise ValueError("a member is compressed with something other than deflate")
    return members


def _traits(member: zipfile.ZipInfo) -> tuple[bytes, bool, bool]:
    mode = member.external_attr >> 16
    return member.comment, stat.S_ISLNK(mode), not member.is_dir() and bool(mode & stat.S_IXUSR)


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo, allowance: Allowance) -> Stream:
    stream = unpacked(archive.open(member), allowance)
    if member.filename == _PROPERTIES:
        return in_memory(_SAVED_AT.sub(rb"\1", read_whole(stream)))
    return stream
