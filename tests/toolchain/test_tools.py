import hashlib
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from evidence.store.memo import Memo
from evidence.toolchain import versions
from evidence.toolchain.ambient import ambient
from evidence.toolchain.toolchain import Toolchain


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def digests(items):
    return {item.name: item.sha256 for item in items}


@pytest.mark.parametrize(
    ("name", "own_words"),
    [
        pytest.param(name, words, marks=pytest.mark.needs(name))
        for name, words in [
            ("seqtk", "seqtk 2>&1 | sed -n 's/^Version: //p'"),
            ("bwa", "bwa 2>&1 | sed -n 's/^Version: //p'"),
            ("samtools", "samtools --version-only | cut -d+ -f1"),
            ("bcftools", "bcftools --version-only | cut -d+ -f1"),
            ("minimap2", "minimap2 --version"),
            ("mafft", "mafft --version 2>&1 | cut -d' ' -f1 | tr -d v"),
            ("iqtree2", "iqtree2 --version | sed -n '1s/.*version \\([^ ]*\\).*/\\1/p'"),
            ("sort", "sort --version | sed -n '1s/.* //p'"),
            ("make", "make --version | sed -n '1s/.* //p'"),
            ("Rscript", "Rscript --default-packages=NULL -e 'cat(format(getRversion()))'"),
        ]
    ],
)
def test_versions_of_real_tools(machine, name, own_words):
    tool = machine.tool(name)
    assert tool.version == machine.run("bash", "-c", own_words).strip() != ""
    assert tool.sha256 == sha256(shutil.which(name, path=machine.env["PATH"]))
    assert machine.tool(name) == tool
    assert machine.started == []


def test_versions_of_python_and_its_commands(machine):
    assert machine.tool("python").version == platform.python_version()
    jupyter = machine.tool("jupyter")
    assert jupyter.version == version("jupyter_core")
    assert {"python", f"python package traitlets {version('traitlets')}"} <= digests(jupyter.helpers).keys()


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("/opt/tool-9.9/bin/tool 1.2.3-rc1, built 2024.01.02", "1.2.3-rc1"),
        ("built 02.01.2024 10:15:01.5\ntool v2.0.", "2.0"),
        ("Warning: locale 1.0 is odd\ntool version 7", "7"),
        ("Sat Jan 2 05:39:35 UTC 2027", ""),
        ("pdfTeX 3.141592653-2.6 (TeX Live 2022/Debian)\nkpathsea version 6.3.4", "3.141592653-2.6"),
        ("", ""),
    ],
)
def test_a_version_holds_no_dates_or_paths(printed, expected):
    assert versions.version_in(printed) == expected


def test_an_absent_tool_is_none_until_it_is_installed(machine):
    assert machine.tool("fit") is None
    path = machine.script("bin/fit", "echo")
    assert machine.tool("fit").sha256 == sha256(path)
    assert machine.ask(lambda toolchain: toolchain.tool(str(path)).sha256) == sha256(path)


def test_a_replaced_or_shadowed_program_is_noticed_though_its_version_stays(machine):
    text = '[ "$1" = --version ] && echo fit 1.0; true '
    machine.env["PATH"] += f":{machine.home}/late"
    path = machine.script("late/fit", text + "a")
    first, status = machine.tool("fit"), path.stat()
    machine.script("late/fit", text + "b")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    second = machine.tool("fit")
    machine.script("bin/fit", text + "c")
    tools = [first, second, machine.tool("fit")]
    assert [tool.version for tool in tools] == ["1.0"] * 3
    assert len({tool.sha256 for tool in tools}) == 3


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\ntouch ~/ran",
        "#!/bin/sh\n# --version 2\necho conversion; sort --version; touch ~/ran",
        "touch ~/ran",
        "#!/usr/bin/env python\nimport os; os.system('sort --version; touch ~/ran')",
    ],
)
def test_a_script_that_does_not_look_for_the_version_option_is_never_run(machine, text):
    machine.write("bin/bwa", text, 0o755)
    assert machine.tool("bwa").version == ""
    assert not (machine.home / "ran").exists()


def test_a_program_is_asked_once_with_no_input_and_outside_the_project(machine):
    path = machine.script("bin/fit", "case $1 in --version) cat; pwd >> ~/asked; echo 2.1;; esac")
    assert machine.tool("fit").version == "2.1"
    path.touch()
    assert machine.tool("fit").version == "2.1"
    (folder,) = (machine.home / "asked").read_text().split()
    assert not os.path.exists(folder)


@pytest.mark.parametrize("work", ["sleep 600", "yes 1.0"])
def test_a_program_that_never_stops_has_no_version(machine, monkeypatch, work):
    monkeypatch.setattr(versions, "TIMEOUT_SECONDS", 0.2)
    machine.script("bin/fit", f"case $1 in --version) {work};; esac")
    assert machine.tool("fit").version == ""


def test_programs_run_only_as_confined(machine):
    machine.script("bin/fit", 'case $1 in --version) echo "$SAID";; esac')
    toolchain = Toolchain(machine.env, Memo(), lambda arguments: ["env", "SAID=3.4", *arguments])
    assert toolchain.tool("fit").version == "3.4"


@pytest.mark.needs("samtools", "ldd")
def test_libraries_are_those_that_the_loader_finds(machine):
    loaded = dict(re.findall(r"(\S+) => (\S+)", machine.run("ldd", shutil.which("samtools"))))
    libraries = digests(machine.tool("samtools").libraries)
    assert libraries == {name: sha256(loaded[name]) for name in libraries}
    assert "libz.so.1" in libraries
    assert "libc.so.6" not in libraries


@pytest.mark.needs("gcc")
@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_changed_library_is_noticed_wherever_the_loader_takes_it_from(machine, tags):
    def build_library(folder, number):
        source = machine.write(f"{folder}/answer.c", f"int answer(void) {{ return {number}; }}")
        machine.run("gcc", "-shared", "-fPIC", "-o", f"{folder}/libanswer.so", source)
        return sha256(machine.home / folder / "libanswer.so")

    def check():
        assert digests(machine.tool("fit").libraries) == {"libanswer.so": built[machine.run("bin/fit")]}

    built = {"1": build_library("lib", 1)}
    main = machine.write(
        "bin/fit.c", '#include <stdio.h>\nint answer(void); int main() { printf("%d", answer()); }'
    )
    machine.run("gcc", main, "-o", "bin/fit", "-Llib", "-lanswer", f"-Wl,{tags},-rpath,$ORIGIN/../lib")
    machine.env["LD_LIBRARY_PATH"] = str(machine.home / "override")
    check()
    built["2"] = build_library("lib", 2)
    check()
    built["3"] = build_library("override", 3)
    check()


def test_a_damaged_program_still_has_an_identity(machine):
    path = machine.write("bin/fit", "", 0o755)
    whole = Path(shutil.which("sort")).read_bytes()
    for length in (4, 30, 100, 1000, len(whole) // 2):
        path.write_bytes(whole[:length])
        assert machine.tool("fit").sha256 == sha256(path)


@pytest.mark.needs("mafft", "Rscript")
def test_real_wrappers_name_the_programs_that_do_the_work(machine):
    assert {"disttbfast", "tbfast", "awk"} <= digests(machine.tool("mafft").helpers).keys()
    assert "R" in digests(machine.tool("Rscript").helpers)


def test_a_wrapper_covers_what_it_starts_and_sources_but_not_what_it_writes(machine):
    machine.script(
        "bin/fit",
        """
        here=$(dirname "$0"); engine="$here/../libexec/engine"
        . "$here/settings"; echo >> ~/log; "$engine" | second
        """,
    )
    parts = ["libexec/engine", "bin/second", "bin/settings", "bin/third"]
    for part in parts:
        machine.script(part, "third; fit")
    before = machine.tool("fit")
    machine.write("log", "ran")
    assert machine.tool("fit") == before
    for part in parts:
        path = machine.script(part, "third # edited")
        assert digests(machine.tool("fit").helpers)[path.name] == sha256(path)


def test_a_wrapper_covers_the_packages_of_the_code_that_it_starts(machine):
    machine.write("share/main.py", "import yaml")
    machine.script("bin/fit", 'exec python "$(dirname "$0")/../share/main.py" "$@"\n\0' + "(" * 1000)
    assert {"main.py", f"python package pyyaml {version('pyyaml')}"} <= digests(
        machine.tool("fit").helpers
    ).keys()


def test_a_forwarding_shim_is_the_program_behind_it(machine):
    machine.script("bin/order", f'exec {shutil.which("sort")} "$@"')
    shim, real = machine.tool("order"), machine.tool("sort")
    assert (shim.sha256, shim.version, shim.helpers) == (real.sha256, real.version, [])


@pytest.mark.parametrize("choice", ["-n lab", "--no-capture-output -p {home}/conda/envs/lab"])
def test_a_conda_shim_is_the_program_in_its_environment(machine, choice):
    conda = machine.script("conda/bin/conda", "exit 1")
    real = machine.script("conda/envs/lab/bin/fit", "echo fitted")
    machine.script("bin/fit", f'exec "{conda}" run {choice.format(home=machine.home)} fit "$@"')
    assert machine.tool("fit").sha256 == sha256(real)


def test_a_shim_that_adds_an_option_is_a_wrapper(machine):
    wrapper = machine.script("bin/order", f'exec {shutil.which("sort")} -r "$@"')
    assert machine.tool("order").sha256 == sha256(wrapper)
    assert "sort" in digests(machine.tool("order").helpers)


def test_a_version_managers_shim_follows_the_projects_choice(machine):
    manager = machine.script(
        ".pyenv/libexec/pyenv", 'echo "$HOME/.pyenv/versions/$(cat .python-version)/bin/$2"'
    )
    machine.script(".pyenv/shims/fit", f'program="${{0##*/}}"\nexec "{manager}" exec "$program" "$@"')
    machine.env["PATH"] += f":{machine.home}/.pyenv/shims"
    real = {
        name: machine.script(f".pyenv/versions/{name}/bin/fit", f"echo {name}") for name in ("old", "new")
    }
    for name, path in real.items():
        machine.write("project/.python-version", name)
        assert machine.tool("fit").sha256 == sha256(path)
    machine.write("project/.python-version", "absent")
    assert machine.tool("fit") is None


def test_an_installed_command_is_the_same_in_any_folder(machine, other_machine):
    for each, start in [
        (machine, "#!{}"),
        (other_machine, "#!/bin/sh\n'''exec' \"{}\" \"$0\" \"$@\"\n' '''"),
    ]:
        python = each.script("env/bin/python3", f'exec {sys.executable} "$@"')
        each.write("bin/fit", f"{start.format(python)}\nimport yaml\n", 0o755)
    assert machine.tool("fit") == other_machine.tool("fit")
    assert f"python package pyyaml {version('pyyaml')}" in digests(machine.tool("fit").helpers)


@pytest.mark.needs("dpkg-query", "bwa")
def test_origins(machine):
    machine.script("conda/bin/fit", "echo")
    machine.script("bin/own", "echo")
    machine.write(
        "conda/conda-meta/fitter-1.2-h1_0.json",
        '{"name": "fitter", "version": "1.2", "build": "h1_0", "files": ["bin/fit"]}',
    )
    machine.env["PATH"] += f":{machine.home}/conda/bin"
    for _ in range(2):
        origins = machine.ask(lambda toolchain: toolchain.origins(["gzip", "bwa", "fit", "own", "absent"]))
    assert machine.started == []
    assert {name: (it.manager, it.package) for name, it in origins.items()} == {
        "bwa": ("debian", "bwa"),
        "gzip": ("debian", "gzip"),
        "fit": ("conda", "fitter"),
    }
    assert origins["bwa"].version == machine.run("dpkg-query", "-W", "-f", "${Version}", "bwa")


def test_ambient_names_the_system_but_not_the_host(machine):
    facts = machine.ask(ambient)
    assert facts.python == platform.python_version()
    assert machine.run("bash", "-c", "echo $BASH_VERSION").startswith(f"{facts.bash}(")
    assert socket.gethostname() not in re.findall(r"[\w.-]+", repr(facts))


def test_remembered_answers_import_nothing_heavy(machine):
    code = f"""if True:
        import sys
        from evidence.store.memo import Memo
        from evidence.toolchain.toolchain import Toolchain
        memo = Memo({str(machine.memo_file)!r})
        toolchain = Toolchain({machine.env!r}, memo)
        toolchain.tool("sort"), toolchain.python_packages(["yaml"])
        toolchain.script_packages(["python"], "python -c 'import click'", {{}})
        memo.save()
        print(sorted({{"elftools", "importlib.metadata", "packaging", "subprocess"}} & sys.modules.keys()))
    """
    first, second = (subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2))
    assert ("elftools" in first, second) == (True, "[]\n")
