"""A bundle in any container, as a `Reader`."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any

from evidence.reading.reader import LARGEST_RECORD
from evidence.reading.run import refuse
from evidence.records.canonical import Digest, digest_of
from evidence.records.run import ATTACHMENTS, MANIFEST
from verify.bundles import frames, layout, tar_archive
from verify.bundles.container import LARGEST_LISTING, Container
from verify.bundles.folder import Folder


def open_container(path: str, cleanup: ExitStack) -> Container[Any]:
    """Told by content, since archives and browsers rename what they serve."""
    if os.path.isdir(path):
        return Folder(path)
    file = cleanup.enter_context(open(path, "rb"))  # noqa: SIM115
    magic = file.read(len(frames.MAGIC))
    if magic == frames.MAGIC:
        return tar_archive.open_tar(file, path, cleanup)
    if magic.startswith(b"PK"):
        from verify.bundles.zip_archive import ZipArchive  # zipfile is slow to load

        return ZipArchive(file, path)
    raise refuse("malformed", path, "is not a bundle: it starts like neither a .tar.zst nor a .zip")


class BundleReader:
    """Opening one checks the way from the tag manifest to the run's manifest; `check_bag` does the rest."""

    def __init__(self, container: Container[Any]) -> None:
        self.container = container
        self._places: dict[Digest, str] | None = None
        data = self.require(layout.CONTENTS)
        self.contents = layout.parse_contents(data)
        self.tag_manifest = self.require(layout.TAG_MANIFEST)
        self.tags = layout.parse_manifest(self.tag_manifest, layout.TAG_MANIFEST)
        self._require_tagged(layout.CONTENTS, data)
        if digest_of(self.require(layout.RUN + MANIFEST)) != self.contents.run_digest:
            raise refuse(
                "altered", layout.RUN + MANIFEST, f"does not match the run digest in {layout.CONTENTS}"
            )
        self.mode = self.contents.export_mode
        self.left_out = {item.sha256: layout.explain(item) for item in self.contents.left_out}

    def require(self, name: str) -> bytes:
        data = self.container.read(name, LARGEST_LISTING)
        if data is None:
            raise refuse("missing", name, "is missing")
        return data

    def _require_tagged(self, name: str, data: bytes) -> None:
        if digest_of(data) != self.tags.get(name):
            raise refuse("altered", name, f"does not match its digest in {layout.TAG_MANIFEST}")

    def read_listing(self) -> dict[str, Digest]:
        """The payload manifest: every file under `data/`. Only `places` is worth keeping of it."""
        data = self.require(layout.MANIFEST)
        self._require_tagged(layout.MANIFEST, data)
        listing = layout.parse_manifest(data, layout.MANIFEST)
        self._places = {digest: name for name, digest in listing.items() if layout.holds_payload(name)}
        return listing

    @property
    def places(self) -> Mapping[Digest, str]:
        """The member that is listed as holding each payload."""
        if self._places is None:
            self.read_listing()
        return self._places or {}

    def _run_files(self) -> Iterator[str]:
        return (name[len(layout.RUN) :] for name in self.container.sizes if name.startswith(layout.RUN))

    def members(self) -> list[str]:
        return [name for name in self._run_files() if not name.startswith(ATTACHMENTS)]

    def attachments(self) -> list[str]:
        return [name for name in self._run_files() if name.startswith(ATTACHMENTS)]

    def read(self, member: str) -> bytes | None:
        return self.container.read(layout.RUN + member, LARGEST_RECORD)

    def open_payload(self, digest: Digest) -> IO[bytes] | None:
        name = self.places.get(digest, "")
        return self.container.open(name) if name in self.container.sizes else None

    def payload_digests(self, digests: Collection[Digest]) -> dict[Digest, Digest]:
        names = {name: d for d in digests if (name := self.places.get(d, "")) in self.container.sizes}
        return {names[name]: found for name, found in self.container.digests(names, lambda _: None).items()}
