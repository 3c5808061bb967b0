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
        "$(addprefix data/,a.csv): data/a.raw",
        "MADE = none\nMADE += data/a.csv\n$(MADE): data/a.raw",
        "RAW := $(wildcard data/*.raw)\n$(RAW:.raw=.csv): $(RAW)",
        "-include $(wildcard *.d)\n$(addprefix data/,a.csv): data/a.raw",
        "$(foreach name,a,$(eval data/$(name).csv: data/$(name).raw; cp $$< $$@))\nother:",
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


@pytest.mark.parametrize(
    ("makefile", "command"),
    [
        ("Makefile", "make NAME=a"),
        ("build.mk", "make -f build.mk NAME=a"),
        ("sub/Makefile", "make -C sub NAME=a"),
    ],
)
def test_a_target_that_an_included_file_names(project, makefile, command):
    top = "../" * makefile.count("/")
    project.write(makefile, f"{top}out.txt: {top}data/a.csv\n\tcp $< $@\ninclude {top}rules.mk\n")
    project.write("rules.mk", f"{top}data/$(NAME).csv: {top}data/a.raw\n\tcp $< $@\n")
    project.write("data/a.raw", "new")
    project.write("data/a.csv", "old")
    refusal = project.cli(*RECORD[:-2], "-i", "rules.mk", "--", command, code=2)
    assert "data/a.csv is in an input folder" in refusal.stderr


@pytest.mark.parametrize(
    "line",
    [
        "X := $(shell touch made)",
        "-include made\nmade:\n\t+touch made",
        "$(file >made,text)",
        "$(call file,>made,text)",
        "include data/rules.make",
        "AT = data\ninclude $(AT)/*.make",
        "include $(addprefix data/,rules.make)",
        "PARTS =\nPARTS += data/rules.make\ninclude $(PARTS)",
    ],
)
def test_learning_the_targets_leaves_the_project_alone(project, line):
    project.write("Makefile", f"out.txt: data/a.raw\n\tcp $< $@\n{line}\n")
    project.write("data/a.raw", "new")
    project.write("data/rules.make", "$(file >made,text)\n")
    project.cli(*RECORD)
    assert not (project.root / "made").exists()
