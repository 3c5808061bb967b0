"""Signing with the user's own Ed25519 SSH key."""

from collections.abc import Callable

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_ssh_private_key

from evidence.errors import UsageError
from verify.bundles import sshsig

_MAKE_ONE = "give an OpenSSH private key, such as ~/.ssh/id_ed25519; `ssh-keygen -t ed25519` makes one"


class Signer:
    def __init__(self, path: str, passphrase: Callable[[], str] | None = None) -> None:
        """`passphrase` is called only if the key has one."""
        try:
            with open(path, "rb") as file:
                key = _load(path, file.read(sshsig.LARGEST_KEY_FILE), passphrase)
        except OSError as error:
            raise UsageError(f"cannot read the key {path}: {error.strerror}", _MAKE_ONE) from None
        except (ValueError, UnsupportedAlgorithm):
            raise UsageError(f"{path} is not a private key that can be read", _MAKE_ONE) from None
        if not isinstance(key, Ed25519PrivateKey):
            raise UsageError(f"{path} is not an Ed25519 key", _MAKE_ONE)
        self._key = key
        self.public_key = key.public_key().public_bytes_raw()

    def sign(self, message: bytes) -> bytes:
        return sshsig.armoured(self.public_key, self._key.sign(sshsig.signed_bytes(message)))


def _load(path: str, data: bytes, passphrase: Callable[[], str] | None) -> object:
    try:
        return load_ssh_private_key(data, None)
    except TypeError:  # how the library asks for a passphrase
        phrase = passphrase() if passphrase else ""
    if not phrase:
        raise UsageError(
            f"{path} needs a passphrase", "run this on a terminal, or set EVIDENCE_KEY_PASSPHRASE"
        )
    try:
        return load_ssh_private_key(data, phrase.encode(errors="surrogateescape"))
    except ValueError:
        raise UsageError(f"that passphrase does not open {path}", "try again") from None
