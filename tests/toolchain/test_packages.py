import json
import shutil
import sys
from importlib.metadata import version

import pytest

from evidence.errors import EvidenceError
from evidence.toolchain.loads import python_imports, r_loads
from tests.support import install_r_package


def versions(packages):
    return {package.name: package.version for package in packages}


def install(machine, name, release, files, requires=(), source=None, site="site-packages"):
    """Lay a distribution out as an installer does."""
    for old in (machine.home / site).glob(f"{name}-*.dist-info"):
        shutil.rmtree(old)
    info = f"{site}/{name}-{release}.dist-info"
    lines = [f"Name: {name}", f"Version: {release}", *(f"Requires-Dist: {line}" for line in requires)]
    machine.write(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *lines]))
    machine.write(f"{info}/RECORD", "".join(f"{file},,\n" for file in files))
    if source:
        machine.write(f"{info}/direct_url.json", json.dumps(source))
    for file, text in files.items():
        machine.write(f"{site}/{file}", text)


@pytest.fixture
def packages(machine):
    machine.env["PYTHONPATH"] = str(machine.home / "site-packages")
    return lambda *modules: machine.ask(lambda toolchain: toolchain.python_packages(modules))


def test_real_distributions_with_their_requirements(packages):
    found = versions(packages("pandas.io", "yaml", "json", "absent"))
    assert {"pandas", "numpy", "python-dateutil", "pyyaml"} <= found.keys()
    assert found == {name: version(name) for name in sorted(found)}


def test_this_product_and_its_requirements_count_only_when_a_step_imports_them(machine, packages):
    install(machine, "plugin", "1", {"plugin.py": ""}, ["evidence-replay"])
    assert versions(packages("evidence.kinds", "bundle", "plugin")) == {"plugin": "1"}
    assert versions(packages("evidence", "msgspec")) == {"msgspec": version("msgspec")}


def test_requirements_follow_extras_and_markers_and_upgrades_are_noticed(machine, packages):
    install(machine, "top", "1", {"top/__init__.py": ""}, ["mid[fast]", "old; python_version < '3'", "top"])
    install(
        machine, "mid", "1", {"mid.py": ""}, ["low; extra == 'fast'", "old; extra == 'slow'", "odd (>=1.*x)"]
    )
    for name in ("low", "old", "odd"):
        install(machine, name, "1", {f"{name}.py": ""})
    assert versions(packages("top")) == {"low": "1", "mid": "1", "odd": "1", "top": "1"}
    assert packages("top") and machine.started == []
    install(machine, "low", "2", {"low.py": ""})
    assert versions(packages("top"))["low"] == "2"
    machine.write("site-packages/low-2.dist-info/METADATA", "Name: low\nVersion: 3\n")
    assert versions(packages("top"))["low"] == "3"


def test_a_namespace_is_split_between_its_distributions(machine, packages):
    install(machine, "lab_a", "1", {"lab/a/__init__.py": ""})
    install(machine, "lab_b", "2", {"lab/b.py": ""})
    assert versions(packages("lab.b.function")) == {"lab-b": "2"}


def test_a_module_without_a_distribution_counts_by_its_source_and_imports(machine, packages):
    assert packages("loose") == []
    machine.write("site-packages/loose/__init__.py", "import yaml")
    before = packages("loose")
    assert versions(before) == {"loose": "", "pyyaml": version("pyyaml")}
    machine.write("site-packages/loose/__pycache__/x.pyc", "")
    assert packages("loose") == before
    assert machine.ask(lambda toolchain: toolchain.package("python", "loose", [])) == before[0]
    machine.write("site-packages/loose/deep/new.py", "")
    assert packages("loose")[0].sha256 != before[0].sha256


def test_a_module_that_shadows_a_distribution_is_not_taken_for_it(machine, packages):
    machine.write("site-packages/yaml.py", "")
    assert versions(packages("yaml")) == {"yaml": ""}


def test_an_editable_install_in_the_user_site_counts_by_its_source(machine, other_machine):
    def look(each):
        return each.ask(
            lambda toolchain: toolchain.script_packages(["python"], "python -c 'import app'", {})
        )[1]

    for each in (machine, other_machine):
        each.script("bin/python", f'exec {sys._base_executable} "$@"')
        site = each.run("python", "-c", "import site; print(site.USER_SITE)").strip()
        source = {"url": (each.home / "lab").as_uri(), "dir_info": {"editable": True}}
        install(each, "app", "1", {"app.py": ""}, ["lab-tools"], site=site)
        install(each, "lab_tools", "0.1", {"lab.pth": str(each.home / "lab")}, source=source, site=site)
        each.write("lab/labkit/__init__.py", "x = 1")
    before = look(machine)
    machine.write("lab/notes.py", "")
    assert look(machine) == before == look(other_machine)
    machine.write("lab/labkit/__init__.py", "x = 2")
    assert versions(look(machine)) == {"app": "1", "lab-tools": "0.1"}
    assert look(machine) != before


def test_a_distribution_built_from_a_folder_counts_by_its_files(machine, packages):
    found = []
    for text in ("x = 1", "x = 2"):
        install(machine, "lab", "1", {"lab.py": text}, source={"url": "file:///src", "dir_info": {}})
        found += packages("lab")
    assert found[0].sha256 != found[1].sha256


def test_one_package_is_looked_up_for_the_interpreter_that_is_meant(machine):
    machine.run(sys.executable, "-m", "venv", "--without-pip", "env")
    (site,) = machine.home.glob("env/lib/*/site-packages")
    install(machine, "PyYAML", "0.1", {"yaml.py": ""}, site=site)
    machine.env["PATH"] = f"{machine.home}/env/bin:{machine.env['PATH']}"

    def look(name, programs):
        return machine.ask(lambda toolchain: toolchain.package("python", name, programs))

    assert look("pyyaml", ["sort", "python3"]).version == "0.1"
    assert look("pyyaml", ["sort"]).version == version("pyyaml")
    assert look("pandas", ["python3"]) is None


def test_an_interpreter_that_cannot_answer_is_an_error_not_an_empty_list(machine):
    machine.script("bin/python", "echo broken >&2; exit 1")
    with pytest.raises(EvidenceError, match="could not say where its packages are: broken"):
        machine.ask(lambda toolchain: toolchain.script_packages(["python"], "python -c 'import yaml'", {}))


@pytest.mark.needs("R", "Rscript")
def test_r_packages_and_their_upgrades(machine, other_machine):
    files = machine.staged({"R/fit.R": "source('R/helper.R')", "R/helper.R": "library(upper)"})

    def look(program="Rscript"):
        return machine.ask(
            lambda toolchain: toolchain.script_packages([program], f"{program} R/fit.R", files)
        )[1]

    machine.env |= {"R_LIBS": f"{machine.home}/first", "R_LIBS_USER": f"{machine.home}/library"}
    assert look() == []
    install_r_package(machine.home / "library", "lower", "1.0", "f <- function() 1")
    install_r_package(
        machine.home / "library", "upper", "1.0", "f <- function() 1", imports="utils,\n  lower (>= 0.5)"
    )
    before = look()
    assert versions(before) == {"lower": "1.0", "upper": "1.0"}
    assert look("R") == before == look()
    assert machine.started == []

    other_machine.env["R_LIBS"] = f"{other_machine.home}/another"
    install_r_package(other_machine.home / "another", "lower", "1.0", "f <- function() 1")
    assert other_machine.ask(lambda toolchain: toolchain.package("r", "lower", ["Rscript"])) == before[0]

    install_r_package(machine.home / "library", "lower", "1.0", "f <- function() 2")
    assert look()[0].sha256 != before[0].sha256
    install_r_package(machine.home / "first", "lower", "1.1", "f <- function() 1")
    assert versions(look()) == {"lower": "1.1", "upper": "1.0"}


@pytest.mark.parametrize(
    ("code", "modules"),
    [
        ("import a.b as c, d  # import e", "a.b d"),
        ("from a import (\n  b,  # (note)\n  c as d,\n)\nfrom . import e\nfrom f import *", "a.b a.c f"),
        ("x = '#'; import a\nif x: import b\ntry:\n\timport c, \\\n d", "a b c d"),
        ("importlib.import_module('a.b')\n%load_ext c", "a.b c"),
    ],
)
def test_python_imports(code, modules):
    assert python_imports(code) == set(modules.split())


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("library(a); require('b.c')\n# library(x)", "a b.c"),
        ('suppressMessages(library( "a" )); y <- "#"; b::f(c:::g)', "a b c"),
        ("pacman::p_load(a,\n  b)", "pacman a b"),
        ("lapply(c('a', 'b'), library, character.only = TRUE)", "a b"),
    ],
)
def test_r_loads(code, names):
    assert r_loads(code) == set(names.split())
