import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.errors import StepDefinitionError
from evidence.shell.commands import survey
from evidence.toolchain.makefiles import shell_commands
from evidence.toolchain.wrappers import ShellScript


def reach(machine, command, files):
    staged = machine.staged(files)
    programs = survey(command).programs
    tools, packages = machine.ask(lambda toolchain: toolchain.script_packages(programs, command, staged))
    return {tool.name for tool in tools}, {package.name for package in packages}


def notebook(*cells, kernel="python3"):
    cells = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    text = {"cell_type": "markdown", "source": "import pandas"}
    return json.dumps({"cells": [*cells, text], "metadata": {"kernelspec": {"name": kernel}}})


@pytest.mark.parametrize(
    ("command", "files", "tools"),
    [
        ("python fit.py", {"fit.py": "import helper", "lib/helper.py": "import yaml"}, ""),
        ("python -u fit", {"fit": "import yaml"}, ""),
        ("python {script}", {"fit.py": "import yaml"}, ""),
        ("python3 -c 'import sys, yaml; print({x})'", {}, ""),
        ("python -m yaml", {}, ""),
        ("python - <<EOF\nimport yaml\nEOF", {}, ""),
        ("./fit | sort", {"fit": "#!/usr/bin/env python3\nimport yaml"}, "python3"),
        ("bash run", {"run": "PY=python\n$PY fit.py | tr a b", "fit.py": "import yaml"}, "python tr"),
        ("source a.sh", {"a.sh": ". ./b", "b": "cd x; ./c; absent", "x/c": "python -m yaml"}, "python"),
        ("python fit.py", {"fit.py": "\ufeffimport yaml\r\n"}, ""),
        ("python fit.py", {"fit.py": "# old Mac\rimport yaml\r"}, ""),
        ("./a.sh", {"a.sh": "#!/bin/sh\r\npython -m yaml\r\nsort\r\n"}, "/bin/sh python sort"),
    ],
)
def test_what_scripts_start_and_load(machine, command, files, tools):
    assert reach(machine, command, files) == (set(tools.split()), {"pyyaml"})


def test_scripts_that_nothing_interprets_are_data(machine):
    assert reach(machine, "wc fit.py run.sh", {"fit.py": "import yaml", "run.sh": "sort"}) == (set(), set())
    assert machine.started == []


def test_an_edited_script_is_read_again(machine):
    assert reach(machine, "python a.py", {"a.py": "import yaml"})[1] == {"pyyaml"}
    assert reach(machine, "python a.py", {"a.py": "import bcrypt"})[1] == {"bcrypt"}


MAKEFILE = """\
PYTHON ?= python3
ROWS := $(shell wc -l < data.csv)
include rules.mk
define tidy
tr a b < $(1)
endef
all: fit.csv ; @cat $^
fit.csv: fit.py data.csv
\t@$(PYTHON) $< \\
\t  | sort > $@
\t-for f in *.csv; do head $$f; done; echo $$(basename x) $(notdir $@) $(shell touch ran)
\t$(call tidy,$@)
"""


@pytest.mark.needs("make")
@pytest.mark.parametrize(("command", "python"), [("make", "python3"), ("make PYTHON=python all", "python")])
def test_a_makefile_is_read_but_not_run(machine, command, python):
    files = {"Makefile": MAKEFILE, "rules.mk": "x:\n\t${RM} x\n", "fit.py": "import yaml"}
    tools = {python, "/bin/sh", "wc", "tr", "cat", "sort", "head", "basename", "touch", "rm"}
    assert reach(machine, command, files) == (tools, {"pyyaml"})
    assert "make" not in [arguments[0].rpartition("/")[2] for arguments in machine.started]


@pytest.mark.parametrize("runner", ["jupyter nbconvert", "python -m nbconvert"])
def test_a_notebook_brings_its_kernel_imports_and_shell_commands(machine, runner):
    files = {
        "a.ipynb": notebook("%matplotlib inline\nimport bcrypt\n!sort x", "%%bash\ntr a b"),
        "bad.ipynb": "{",
    }
    tools, packages = reach(machine, f"{runner} --execute a.ipynb", files)
    assert tools == {"sort", "tr"}
    assert {"bcrypt", "nbconvert", "ipykernel", "ipython"} <= packages
    assert "pandas" not in packages


def test_a_declared_tool_without_a_command_reads_every_staged_script(machine):
    files = machine.staged({"a.ipynb": notebook("import bcrypt")})
    _, packages = machine.ask(lambda toolchain: toolchain.script_packages(["jupyter"], "", files))
    assert {"bcrypt", "nbconvert"} <= {package.name for package in packages}


def test_a_notebooks_imports_are_those_of_its_own_kernel(machine):
    machine.run("python", "-m", "venv", "--without-pip", "env")
    (site,) = machine.home.glob("env/lib/*/site-packages")
    machine.write(site / "only_there.py", "")
    kernel = {"argv": [f"{machine.home}/env/bin/python", "-m", "ipykernel_launcher"]}
    machine.write(".local/share/jupyter/kernels/lab/kernel.json", json.dumps(kernel))
    files = {"a.ipynb": notebook("import only_there, bcrypt", kernel="lab")}
    tools, packages = reach(machine, "jupyter nbconvert --execute a.ipynb", files)
    assert (tools, "only_there" in packages, "bcrypt" in packages) == ({"python"}, True, False)


@given(
    st.lists(
        st.sampled_from([*"$(){}\t\n:=;\\#'a", "A", "$(A)", "$A", "A=", "$(shell ", "define A\n", "endef"])
    )
)
def test_any_makefile_can_be_read(pieces):
    with suppress(StepDefinitionError):
        for command in shell_commands(["".join(pieces)], {}):
            assert all(ShellScript(command, {}).programs())
