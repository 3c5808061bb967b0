"""`--rebuild-env`, against an index and a channel that the tests make."""

import json
import os
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution

import pytest

from evidence.records.environment import Environment, Origin, Package, Tool
from replay.advice import package_advice, tool_advice
from replay.pins import pins_for
from tests.replay.helpers import again, export, findings, isolated, one_command, run
from tests.support import publish_conda_package

SHA = "0" * 64


def pins(*packages, tools=(), origins=None, locks=None):
    environment = Environment([Tool(name, "3.12.1", SHA) for name in tools], list(packages))
    found = pins_for([environment], origins or {}, locks or {})
    return list(map(str, found.pins)), found.beyond


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("--index-url=https://example.org", "1"),
        ("x @ https://example.org/x.whl #", "1"),
        ("./x", "1"),
        ("other::x", "1"),
        ("x", "1 --no-binary"),
        ("x", "1.whl"),
        ("x", "1'; touch y #"),
        ("x\n", "1"),
        ("x", "1\n"),
    ],
)
def test_only_a_plain_release_reaches_an_installer_or_advice(name, version):
    package, origin = Package("python", name, version), Origin("conda", name, version)
    wanted, beyond = pins(package, tools=["t"], origins={"t": origin})
    assert not wanted and len(beyond) == 2
    assert "install '" not in package_advice(package) + tool_advice(Tool("t", "", SHA), origin)


def test_what_cannot_be_rebuilt_is_listed():
    origins = {"bwa": Origin("debian", "bwa", "0.7"), "mafft": Origin("conda", "mafft", "7.5")}
    packages = [
        Package("python", "own", "1", SHA),
        Package("r", "MASS", "7.3-58"),
        Package("python", "x", "2"),
    ]
    wanted, beyond = pins(*packages, tools=["bwa", "mafft", "python3"], origins=origins)
    assert wanted == ["mafft=7.5", "x==2"]
    assert [text.split(" (")[0] for text in beyond] == ["own", "R package MASS 7.3-58", "bwa"]
    assert "r-mass=7.3_58" in pins(*packages, origins={"Rscript": Origin("conda", "r-base", "4")})[0]


def test_only_the_pins_of_lock_files_are_taken():
    locks = {
        "requirements.txt": b"\xef\xbb\xbfa==1 \\\r\n  --hash=sha256:00 # via b\r\n-e .\r\nx==1",
        "windows.txt": b"w==1; os_name=='nt'",
        "environment.yml": b"channels: [other]\ndependencies: [b=2=h0_1, c, {pip: [d==4]}]",
        "uv.lock": b"package = [{name='e', version='5', source.registry='r'}, {source.editable='.'}]",
        "renv.lock": b"{}",
    }
    wanted, beyond = pins(Package("python", "x", "2"), locks=locks)
    assert wanted == ["b=2", "a==1", "d==4", "e==5", "x==2"]
    assert [text.split(" (")[0] for text in beyond] == [
        "'-e .' in requirements.txt",
        "'c' in environment.yml",
        "renv.lock",
        "x==1",
    ]


def release(name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in files)}


def publish(index, name, version, files):
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in release(name, version, files).items():
            wheel.writestr(path, content)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of wheels that stands for the package index. It holds what any step's process imports."""
    (folder := tmp_path / "index").mkdir()
    for name in ("msgspec", "python_calamine"):
        installed = distribution(name)
        code = [file for file in installed.files if file.parts[0] == name and file.suffix != ".pyc"]
        publish(folder, name, installed.version, {str(file): file.read_binary() for file in code})
    project_settings = tmp_path / "uv.toml"
    project_settings.write_text(f'no-index = true\nfind-links = ["{folder}"]\nno-cache = true\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(project_settings))
    return folder


@isolated
def test_python_packages_are_installed_on_request_and_run_only_in_the_sandbox(
    project, index, tmp_path, monkeypatch
):
    site = tmp_path / "site-packages"
    for path, content in release("labkit", "1.2", {"labkit.py": "ANSWER = 12"}).items():
        project.write(site / path, content)
    project.write("show.py", "import labkit; print(labkit.ANSWER)")
    with monkeypatch.context() as author:
        author.setenv("PYTHONPATH", str(site))
        run(
            project,
            """
            @ev.step()
            def use() -> int:
                import labkit
                return labkit.ANSWER

            @ev.step(files=["show.py"])
            def script() -> File:
                return ev.sh("python show.py > {out}")

            @ev.pipeline
            def main():
                use(), script()
            """,
        )
    bundle = export(project)
    report = again(bundle, rebuild_env=True)
    assert findings(report) == {("no-package", "labkit 1.2")}
    assert any(
        remark.startswith("Not rebuilt") and "labkit==1.2" in remark for remark in report.record.remarks
    )

    at_start_up = f"import os; os.system('touch {tmp_path}/escaped 2> /dev/null')\n"
    publish(index, "labkit", "1.2", {"labkit.py": "ANSWER = 12", "labkit.pth": at_start_up})
    publish(index, "labkit", "1.3", {"labkit.py": "ANSWER = 13"})
    assert again(bundle).record.replay_class == "cannot-run"
    project.env = dict(os.environ)
    said = project.cli("replay", bundle, "--rebuild-env", "--store", tmp_path / "store")
    assert "Installing" in said.stderr and "labkit==1.2" in said.stderr
    assert "\nequivalent: " in said.stdout and "isolated" in said.stdout
    assert not (tmp_path / "escaped").exists() and not list(tmp_path.glob("store/tmp/*"))


@pytest.fixture
def channels(tmp_path, monkeypatch):
    """A folder that is served on the loopback address, in place of conda's channels."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "channels")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield tmp_path / "channels"
        server.shutdown()


@isolated
@pytest.mark.needs("micromamba")
def test_a_conda_tool_is_installed_inside_the_sandbox(project, channels, tmp_path, monkeypatch):
    files = {
        "bin/greet": "#!/bin/sh\necho hello\n",
        "bin/.greet-post-link.sh": f"touch {tmp_path}/escaped || true\n",
        "etc/conda/activate.d/greet.sh": f"touch {tmp_path}/escaped || true\n",
    }
    about = publish_conda_package(channels / "conda-forge", "greet", "1.0", files)
    prefix = tmp_path / "authors"
    project.write(prefix / "bin/greet", files["bin/greet"], 0o755)
    project.write(prefix / "conda-meta/greet-1.0-0.json", json.dumps(about | {"files": list(files)}))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{project.env['PATH']}")
    one_command(project, "greet > {out}")
    shutil.rmtree(prefix)

    bundle = export(project)
    assert "micromamba install 'greet=1.0'" in again(bundle).record.findings[0].message
    record = again(bundle, rebuild_env=True).record
    assert (record.replay_class, record.isolation) == ("equivalent", "isolated"), record
    assert not (tmp_path / "escaped").exists()
