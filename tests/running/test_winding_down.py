"""What a Python step leaves to be written as its process ends is part of its output."""

import gzip

import pytest

WRITER = """
    LAST = "last"

    class Writer:
        def __init__(self, file):
            self.file = file
            print("first", file=file)

        def __del__(self):
            print(LAST, file=self.file)
"""


def leave(project, body, imports="state, writer"):
    project.write("state.py", "def helper(): pass")
    project.write("writer.py", WRITER)
    project.pipeline(f"""
        import gzip, logging, {imports}

        @ev.step()
        def write() -> File:
            {body}
            return File("out")

        @ev.pipeline
        def main():
            return {{"out": write()}}
    """)


@pytest.mark.parametrize("imports", ["state, writer", "writer, state"])
@pytest.mark.parametrize(
    "body",
    [
        "state.held = writer.Writer(open('out', 'w'))",
        "loop = [writer.Writer(open('out', 'w'))]; loop.append(loop)",
        "state.file = open('out', 'w'); print('first\\nlast', file=state.file)",
        "logging.kept = open('out', 'w'); print('first\\nlast', file=logging.kept)",
        "logging.kept = state.helper; state.held = writer.Writer(open('out', 'w'))",
    ],
)
def test_buffers_and_finalisers_are_seen_to_or_the_step_fails(project, body, imports):
    leave(project, body, imports)
    report = project.run(code=None)
    if "helper" in body and report["failures"]:  # a library keeps both modules alive, so one is cleared first
        assert "NameError" in report["failures"][0]["log"]
    else:
        assert project.read("results/out") == "first\nlast\n"


def test_a_compressed_file_that_was_left_open_gets_its_end(project):
    leave(project, "state.file = gzip.open('out', 'wt'); print('whole', file=state.file)")
    project.run()
    assert gzip.decompress((project.root / "results/out").read_bytes()) == b"whole\n"
