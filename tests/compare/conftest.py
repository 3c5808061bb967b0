import pytest

from verify.compare import compare_files


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    """Compare two byte strings as files of this name."""
    folder = tmp_path_factory.mktemp("judge")

    def compare(name, was, now, declared=None):
        for side, data in (("was", was), ("now", now)):
            (folder / side).write_bytes(data.encode() if isinstance(data, str) else data)
        return compare_files(folder / "was", folder / "now", declared, name=name)

    return compare
