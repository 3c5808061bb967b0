from contextlib import chdir

import pytest
from click.testing import CliRunner

from evidence_cli.main import main
from tests.faults.scenes import recorded_project


@pytest.fixture(scope="session", autouse=True)
def warm_process(tmp_path_factory):
    """Load now what the commands load late, for every fork to inherit: another user's may not be able to."""
    with chdir(recorded_project(tmp_path_factory.mktemp("warm")).root):
        for command in ("run", "run --json", "export-bundle -o b.zip", "import-bundle b.zip", "cache gc"):
            assert CliRunner().invoke(main, command.split()).exit_code == 0
