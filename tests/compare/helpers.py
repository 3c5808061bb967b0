import subprocess

from hypothesis import strategies as st


def sh(script, cwd=None, stdin=None):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=cwd, input=stdin, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@st.composite
def edits(draw, data, start=0):
    """`data` with one byte from `start` on changed, dropped or added, or cut short there."""
    at = start + draw(st.randoms(use_true_random=True)).randrange(len(data) - start)
    byte = bytes([draw(st.integers(0, 255).filter(lambda value: value != data[at]))])
    rest = draw(st.sampled_from([byte + data[at + 1 :], data[at + 1 :], byte + data[at:], b""]))
    return data[:at] + rest
