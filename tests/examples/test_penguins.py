import os
import subprocess

from tests.support import BIN, ROOT


def test_the_demo_gives_the_published_means_and_replays(tmp_path):
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    demo = subprocess.run([ROOT / "scripts/demo", tmp_path], env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    rows = [
        line.split("\t")[:3]
        for line in (tmp_path / "penguins/results/body_mass.tsv").read_text().splitlines()
    ]
    assert rows[1:] == [
        ["Adelie", "151", "3700.66"],
        ["Chinstrap", "68", "3733.09"],
        ["Gentoo", "123", "5076.02"],
    ]
    assert "seed: 42 → 7" in demo.stdout
    assert "intact, not re-run" in demo.stdout
    assert "equivalent" in demo.stdout
