"""A tool's identity: its file, its version, and what it runs on."""

from evidence.errors import EvidenceError
from evidence.records.environment import NamedDigest, Tool
from evidence.toolchain.libraries import linked_libraries
from evidence.toolchain.probe import Probe
from evidence.toolchain.programs import language_of, locate, program_digest, shebang
from evidence.toolchain.versions import version_of


def identify(probe: Probe, name: str) -> Tool | None:
    if (path := locate(probe, name)) is None:
        return None
    try:
        libraries, helpers, version = _parts(probe, path)
        sha256 = program_digest(probe, path)
    except OSError as error:
        raise EvidenceError(
            f"{name} cannot be identified, as {error.filename} cannot be read: {error.strerror}",
            "make it readable, or put a readable copy earlier on PATH",
        ) from error
    # Filed by content, so that a program is asked once however often its files are touched.
    key = probe.key(("version", path, sha256, libraries, helpers))
    version = version or probe.machine.memo.fact(key, lambda: version_of(probe, path))
    return Tool(name, version, sha256, libraries, helpers)


def _parts(probe: Probe, path: str) -> tuple[list[NamedDigest], list[NamedDigest], str]:
    """Its libraries, its helpers, and its version if that is known without asking."""
    if not (language_of(path) == "r" or shebang(probe, path) or path.endswith(".sh")):
        return _in_order(set(linked_libraries(probe, path))), [], ""
    from evidence.toolchain.helpers import Parts  # slow to import, and most tools are compiled

    parts = Parts(probe, path)
    return _in_order(parts.libraries), _in_order(parts.helpers), parts.version


def _in_order(items: set[NamedDigest]) -> list[NamedDigest]:
    return sorted(items, key=lambda item: (item.name, item.sha256))
