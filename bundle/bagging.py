"""The files that make a folder a BagIt bag (RFC 8493)."""

from collections.abc import Callable, Mapping

from evidence.records.canonical import Digest, digest_of
from verify.bundles import layout

DECLARATION = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"


def tag_files(
    listing: dict[str, Digest],
    size: int,
    contents: layout.Contents,
    others: Mapping[str, bytes],
    sign: Callable[[bytes], bytes] | None,
) -> dict[str, bytes]:
    """Everything outside `data/`, given the digests and the total size of what is in it."""
    info = {
        "Bag-Software-Agent": contents.producer,
        "External-Identifier": f"sha256:{contents.run_digest}",
        "Payload-Oxum": f"{size}.{len(listing)}",
    }
    tags = {
        layout.DECLARATION: DECLARATION,
        layout.CONTENTS: layout.format_contents(contents),
        layout.INFO: "".join(f"{name}: {value}\n" for name, value in info.items()).encode(),
        **others,
        layout.MANIFEST: layout.format_manifest(listing),
    }
    tags[layout.TAG_MANIFEST] = layout.format_manifest({name: digest_of(data) for name, data in tags.items()})
    if sign:
        tags[layout.SIGNATURE] = sign(tags[layout.TAG_MANIFEST])
    return tags
