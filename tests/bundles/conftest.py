import pytest

from tests.bundles.making import CONTAINERS, make_key, small_project
from tests.support import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has run once. Tests only read it."""
    project = small_project(Project(tmp_path_factory.mktemp("finished") / "project"))
    project.outcome = project.run()
    return project


@pytest.fixture(params=CONTAINERS)
def out(request, tmp_path):
    """Where to write a bundle, once for each container."""
    return tmp_path / request.param


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys") / "key")
