import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundle.signing import Signer
from evidence.errors import UsageError
from tests.bundles.making import make_key
from verify.bundles import sshsig

pytestmark = pytest.mark.needs("ssh-keygen")

MESSAGE = b"a tag manifest\n"


def openssh_signature(key, namespace=sshsig.NAMESPACE):
    command = ["ssh-keygen", "-Y", "sign", "-f", key, "-n", namespace]
    return subprocess.run(command, input=MESSAGE, capture_output=True, check=True).stdout


def test_signature_and_fingerprint_are_those_of_openssh(key):
    signer = Signer(key)
    assert signer.sign(MESSAGE) == openssh_signature(key)
    assert sshsig.is_signed_by(signer.public_key, MESSAGE, openssh_signature(key))
    assert sshsig.fingerprint(signer.public_key) in subprocess.check_output(
        ["ssh-keygen", "-lf", key], text=True
    )


def test_a_signature_holds_for_one_key_message_and_purpose(key, tmp_path):
    public, signature = Signer(key).public_key, openssh_signature(key)
    assert not sshsig.is_signed_by(public, MESSAGE + b" ", signature)
    assert not sshsig.is_signed_by(Signer(make_key(tmp_path / "other")).public_key, MESSAGE, signature)
    assert not sshsig.is_signed_by(public, MESSAGE, openssh_signature(key, "git"))


def test_every_byte_of_a_signature_counts(key):
    signer = Signer(key)
    good = signer.sign(MESSAGE)
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            assert not sshsig.is_signed_by(signer.public_key, MESSAGE, bad)


@given(at=st.integers(0, 300), removed=st.integers(0, 80), inserted=st.binary(max_size=80))
def test_an_edited_signature_is_never_accepted(key, at, removed, inserted):
    signer = Signer(key)
    good = signer.sign(MESSAGE)
    edited = good[:at] + inserted + good[at + removed :]
    assert sshsig.is_signed_by(signer.public_key, MESSAGE, edited) == (edited == good)


def test_a_key_with_a_passphrase(tmp_path):
    key = make_key(tmp_path / "key", "-N", "öpen sesame", "-a", "1")
    assert [Signer(key, lambda: "öpen sesame").public_key] == sshsig.read_signers(f"{key}.pub")
    with pytest.raises(UsageError, match="needs a passphrase"):
        Signer(key)
    with pytest.raises(UsageError, match="does not open"):
        Signer(key, lambda: "wrong")


def test_the_wrong_kind_of_key_is_explained(key, tmp_path):
    other = make_key(tmp_path / "ecdsa", "-t", "ecdsa")
    for attempt, problem in [
        (lambda: Signer(other), "not an Ed25519 key"),
        (lambda: Signer(f"{key}.pub"), "not a private key"),
        (lambda: Signer(f"{key}.absent"), "cannot read"),
        (lambda: sshsig.read_signers(key), "is a private key"),
        (lambda: sshsig.read_signers(f"{other}.pub"), "no Ed25519 public key"),
    ]:
        with pytest.raises(UsageError, match=problem):
            attempt()


def test_a_list_of_keys_saved_on_windows(key, tmp_path):
    public = Signer(key).public_key
    (tmp_path / "keys").write_text(f"\ufeffssh-rsa AAAA old\r\n\r\n {sshsig.key_text(public)}  me@home \r\n")
    assert sshsig.read_signers(str(tmp_path / "keys")) == [public]
    (tmp_path / "keys").write_text(sshsig.key_text(public) + " " * sshsig.LARGEST_KEY_FILE)
    with pytest.raises(UsageError, match="too large"):
        sshsig.read_signers(str(tmp_path / "keys"))
