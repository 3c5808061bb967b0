import evidence as ev
from tests.sheets.test_sheet import SAVED

PIPELINE = """
@ev.step()
def note(text: str) -> File:
    return ev.sh("echo {text} > {out}")

@ev.pipeline
def main():
    for row in ev.sheet("samples.csv", columns=["sample", "r1", "r2"]):
        with ev.label(row["sample"]):
            note(row["r1"] + row["r2"])
"""


def test_saving_a_sheet_another_way_gives_the_same_nodes_and_keys(project):
    project.pipeline(PIPELINE)
    for form, status in [("clean", "ran"), ("semicolons", "reused"), ("title", "reused"), ("xlsx", "reused")]:
        project.write("samples.csv", SAVED[form])
        nodes = ev.run(project.root).nodes
        assert {name: node.status for name, node in nodes.items()} == {"note.S1": status, "note.007": status}
