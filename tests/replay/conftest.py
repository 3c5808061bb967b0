import pytest

from tests.bundles.making import small_project
from tests.replay.helpers import export, run
from tests.support import Project


@pytest.fixture(autouse=True)
def reviewer(project, tmp_path, monkeypatch):
    """The current folder: an empty one, on a host that has the project's tools."""
    (folder := tmp_path / "reviewer").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", project.env["PATH"])
    return folder


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """A project that has run once, with its bundle. Tests only read it."""
    project = small_project(Project(tmp_path_factory.mktemp("words") / "project"))
    project.outcome = run(project)
    project.bundle = export(project, "words.zip")
    return project


@pytest.fixture
def no_bubblewrap(project):
    project.tool("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
