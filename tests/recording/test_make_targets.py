"""make takes any input for up to date, so what it built earlier must not come in with a folder."""

import pytest

pytestmark = pytest.mark.needs("make")

RECORD = ["record", "-i", "data/", "-o", "out.txt", "--", "make"]


@pytest.mark.parametrize(
    "rule",
    [
        "data/a.csv: data/a.raw",
        "DIR = data\n$(DIR)/a.csv: $(DIR)/a.raw",
        "%.csv: %.raw",
        "data/%.csv: data/%.raw",
        "$(addprefix data/,a.csv): data/%.csv: data/%.raw",
    ],
)
def test_a_target_left_in_an_input_folder_is_refused(project, rule):
    project.write("Makefile", f"out.txt: data/a.csv\n\tcp $< $@\n{rule}\n\tcp $< $@\n")
    project.write("data/a.raw", "new")
    project.write("data/made-by-no-rule.csv", "raw")
    stale = project.write("data/a.csv", "old")
    assert "data/a.csv is in an input folder" in project.cli(*RECORD, code=2).stderr
    stale.unlink()
    project.cli(*RECORD)
    assert project.read("out.txt") == "new"
