"""A report is made to be sent, so it shows no file that holds a secret."""

from base64 import b64encode

import pytest

SECRET = "s3cr3t-of-this-lab"


@pytest.mark.needs("ssh-keygen")
def test_neither_a_result_nor_a_figure_nor_code_gives_a_secret_away(project):
    project.env["TOKEN"] = SECRET
    project.pipeline(f"""
        @ev.step(secrets="TOKEN")
        def table() -> Table:
            return ev.sh("printf 'key\\\\tvalue\\\\ntoken\\\\t%s\\\\n' $TOKEN > {{out}}")

        @ev.step(secrets="TOKEN", out="plot.svg")
        def figure() -> Figure:
            return ev.sh('echo "<svg><text>$TOKEN</text></svg>" > {{out}}')

        @ev.step()
        def length() -> int:
            return len("{SECRET}") + 1000

        @ev.step()
        def key() -> File:
            return ev.sh("ssh-keygen -q -t ed25519 -N '' -f {{out}}; rm {{out}}.pub")

        @ev.pipeline
        def main():
            return {{"table.tsv": table(), "plot.svg": figure(), "length": length(), "key": key()}}
    """)
    project.run()
    project.cli("report", "-o", "report.html")
    page = project.read("report.html")
    assert str(len(SECRET) + 1000) in page
    assert "results/table.tsv" in page
    assert SECRET not in page
    assert b64encode(project.read("results/plot.svg").encode()).decode() not in page
    assert project.read("results/key").splitlines()[1] not in page
