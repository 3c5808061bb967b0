"""A secret reaches its step, and no log or record."""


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


def test_a_secret_reaches_its_step_and_no_record(project):
    project.env["TOKEN"] = "hunter2-hunter2"
    project.pipeline("""
        import os

        @ev.step(secrets="TOKEN")
        def fetch() -> File:
            print("using", os.environ["TOKEN"])
            return ev.sh("echo {token} >&2; echo -n {token} | wc -c > {out}", token=os.environ["TOKEN"])

        @ev.pipeline
        def main():
            return {"length": fetch()}
    """)
    project.run()
    assert project.read("results/length") == "15\n"
    assert project.json("show", "--node", "fetch")["logs"]["stdout.log"] == "using <secret TOKEN>\n"
    assert not [
        path for path in project.store.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ]


def test_a_secret_passed_as_a_parameter_is_refused(project):
    project.env["TOKEN"] = "hunter2-hunter2"
    project.pipeline("""
        @ev.step(secrets="TOKEN")
        def fetch(key: str) -> File:
            return ev.sh("echo {key} > {out}")

        @ev.pipeline
        def main(key: str):
            return fetch(key)
    """)
    told = project.cli("run", "--set", "key=hunter2-hunter2", code=2).stderr
    assert "the secret TOKEN is in a parameter" in told
    assert not project.store.exists()
