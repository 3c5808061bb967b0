"""What a step's log may not hold, and what is said of a failed one."""

import pytest


def test_a_secret_is_masked_however_it_is_escaped_and_whichever_step_logs_it(project):
    project.env["TOKEN"] = "opening'\"$ /\\é+closing"
    project.pipeline(
        """
        import json, os, urllib.parse
        @ev.step(secrets=["TOKEN"])
        def log_in() -> File:
            token = os.environ["TOKEN"]
            print(json.dumps(token), [token], urllib.parse.urlencode({"token": token}))
            return ev.sh('set -x; : "{token}"; echo {token} > {out}', token=token)
        @ev.step()
        def use(session: File) -> File:
            return ev.sh("cat {session}; touch {out}")
        @ev.pipeline
        def main():
            return use(log_in())
        """
    )
    project.run()
    records = [path for path in (project.store / "executions").rglob("*") if path.is_file()]
    assert sum(b"<secret TOKEN>" in path.read_bytes() for path in records) == 4
    assert not [path for path in records if b"closing" in path.read_bytes()]


@pytest.mark.parametrize("folder", ["Path(__file__).parent.parent", "Path(__file__).parent / '..'", "'..'"])
def test_a_file_above_the_project_that_is_read_on_import(project, folder):
    project.write("../settings.txt", "1")
    project.pipeline(
        f"""
        from pathlib import Path
        SETTINGS = Path({folder}, "settings.txt").read_text()
        @ev.step()
        def show() -> str:
            return SETTINGS
        @ev.pipeline
        def main():
            return show()
        """
    )
    assert "hint: ../settings.txt lies above" in project.cli("run", code=1).stderr
