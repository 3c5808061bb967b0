import pytest

from tests.manuscript.studies import copy_of, two_runs


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Shared, so tests add nothing to it but bundles and manuscripts of their own."""
    return two_runs(tmp_path_factory.mktemp("study") / "project")


@pytest.fixture
def own(study, tmp_path):
    return copy_of(study, tmp_path / "own")
