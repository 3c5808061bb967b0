"""What one process learns or forgets of digests, the next finds so."""

import os

import pytest

from evidence.store.memo import Memo


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / str(n) for n in range(220)]
    for path in paths:
        path.touch()
    return paths


def learn(file, paths):
    memo = Memo(str(file))
    for path in paths:
        memo.learn(path.stat(), f"digest of {path.name}")
    memo.save()


def remembered(file, paths):
    memo = Memo(str(file))
    return [path for path in paths if memo.remembered(path.stat()) == f"digest of {path.name}"]


def test_a_few_new_digests_leave_the_others_unwritten_until_they_add_up(tmp_path, files):
    learn(file := tmp_path / "memo/host", files[:200])
    rewritten = []
    for count in range(201, len(files) + 1):
        before = file.read_bytes()
        learn(file, [files[count - 1]])
        rewritten.append(file.read_bytes() != before)
        assert remembered(file, files) == files[:count]
    assert sum(rewritten) == 1


@pytest.mark.parametrize("position", [0, 200])
def test_what_is_forgotten_stays_so_however_lately_it_was_learned(tmp_path, files, position):
    learn(file := tmp_path / "memo/host", files[:200])
    learn(file, files[200:202])
    memo = Memo(str(file))
    memo.forget(str(gone := files[position]))
    memo.save()
    assert remembered(file, files) == [path for path in files[:202] if path != gone]


def test_damage_to_the_newest_digests_costs_only_those(tmp_path, files):
    learn(file := tmp_path / "memo/host", files[:200])
    learn(file, files[200:202])
    (recent,) = set(file.parent.iterdir()) - {file}
    os.truncate(recent, 70)
    assert remembered(file, files) == files[:200]
