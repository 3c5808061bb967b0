"""Ed25519 signatures in OpenSSH's SSHSIG format, as `ssh-keygen -Y sign` writes them."""

import base64
import struct
from hashlib import sha256, sha512

from evidence.errors import UsageError

NAMESPACE = "evidence-bundle"
KEY_TYPE = "ssh-ed25519"
LARGEST_SIGNATURE = 1 << 12
LARGEST_KEY_FILE = 1 << 20

_BEGIN = b"-----BEGIN SSH SIGNATURE-----\n"
_END = b"-----END SSH SIGNATURE-----\n"
_COLUMNS = 70
_KEY_SIZE = 32
_SIGNATURE_SIZE = 64


def _strings(*parts: bytes) -> bytes:
    return b"".join(struct.pack(">I", len(part)) + part for part in parts)


_SCOPE = _strings(NAMESPACE.encode(), b"", b"sha512")


def key_text(key: bytes) -> str:
    """A raw public key as it stands in a .pub file, without a comment."""
    return f"{KEY_TYPE} {base64.b64encode(_strings(KEY_TYPE.encode(), key)).decode()}"


def parse_key(text: str) -> bytes:
    """The inverse of `key_text`. Raises ValueError."""
    key = base64.b64decode(text.removeprefix(KEY_TYPE))[-_KEY_SIZE:]
    if len(key) != _KEY_SIZE or key_text(key) != text:
        raise ValueError("it is not an Ed25519 public key")
    return key


def fingerprint(key: bytes) -> str:
    """As `ssh-keygen -l` shows it."""
    digest = sha256(_strings(KEY_TYPE.encode(), key)).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def signed_bytes(message: bytes) -> bytes:
    """What Ed25519 is given to sign."""
    return b"SSHSIG" + _SCOPE + _strings(sha512(message).digest())


def armoured(key: bytes, signature: bytes) -> bytes:
    kind = KEY_TYPE.encode()
    blob = b"SSHSIG\0\0\0\1" + _strings(_strings(kind, key)) + _SCOPE + _strings(_strings(kind, signature))
    text = base64.b64encode(blob)
    return _BEGIN + b"".join(text[at : at + _COLUMNS] + b"\n" for at in range(0, len(text), _COLUMNS)) + _END


def is_signed_by(key: bytes, message: bytes, file: bytes) -> bool:
    """All of the file but its last 64 bytes follows from the key, so it is rebuilt rather than parsed."""
    from cryptography.exceptions import InvalidSignature  # only a signed bundle pays for it
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        signature = base64.b64decode(file.removeprefix(_BEGIN).removesuffix(_END))[-_SIGNATURE_SIZE:]
        Ed25519PublicKey.from_public_bytes(key).verify(signature, signed_bytes(message))
    except (ValueError, InvalidSignature):
        return False
    return armoured(key, signature) == file


def read_signers(path: str) -> list[bytes]:
    """The Ed25519 keys in a .pub file, or in a list of them such as a forge publishes for each user."""
    fix = "give the signer's public key: a file with a line that starts with ssh-ed25519"
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(LARGEST_KEY_FILE + 1)
        if len(text) > LARGEST_KEY_FILE:
            raise ValueError("it is too large to be a key")
        lines = [line.split() for line in text.splitlines()]
        keys = [parse_key(" ".join(words[:2])) for words in lines if words[:1] == [KEY_TYPE]]
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the signer's key {path}: {error}", fix) from None
    if not keys:
        kind = "is a private key" if "PRIVATE KEY" in text else "holds no Ed25519 public key"
        raise UsageError(f"{path} {kind}", fix)
    return keys
