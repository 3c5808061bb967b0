"""The decisions that need no cluster."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.cluster import endings, pacing
from evidence.cluster.configuration import configured
from evidence.cluster.settings import Slurm
from evidence.cluster.slurm import Request, State
from evidence.errors import UsageError
from tests.cluster.helpers import needs_slurm


@given(st.dictionaries(st.text(max_size=2), st.integers(1, 3000), max_size=6), st.integers(0, 5000))
def test_room_is_used_up_and_never_exceeded(wanted, room):
    given = pacing.shares(wanted, room)
    possible = {key: min(count, pacing.LARGEST_ARRAY) for key, count in wanted.items()}
    assert all(0 < count <= possible[key] for key, count in given.items())
    assert sum(given.values()) == min(room, sum(possible.values()))
    assert len(given) == min(room, len(wanted))


def test_a_run_of_a_day_asks_slurm_about_once_a_minute():
    age = calls = 0
    while age < 86_400:
        age, calls = age + pacing.pause_between_calls(age, is_urgent=False), calls + 1
    assert 1440 <= calls < 1500


@pytest.mark.parametrize(
    ("state", "log", "words"),
    [
        ("TIMEOUT", "", "ran out of wall time (5 min)"),
        (
            "VANISHED",
            "*** JOB 7 ON <host> CANCELLED AT 2027-01-02T06:10:00 DUE TO TIME LIMIT ***",
            "wall time",
        ),
        ("OUT_OF_MEMORY", None, "ran out of memory (the cluster's default)"),
        ("FAILED", "error: Detected 1 oom_kill event in StepId=7.batch.", "ran out of memory"),
        ("NODE_FAIL", None, "was lost with its node"),
        ("COMPLETED", "", "ended without a result"),
    ],
)
def test_endings_are_told_by_their_cause(state, log, words):
    assert endings.has_ended(State(state))
    assert words in endings.explain("7", endings.cause_of(State(state), log), Request(1, None, 5, None))


@needs_slurm
def test_flags_win_over_settings_however_the_file_was_saved(tmp_path):
    text = '[tool.evidence.slurm]\naccount = "lab"\nmax-jobs = 3\nsbatch = {mail_type = "FAIL"}\n'
    (tmp_path / "pyproject.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert configured(Slurm(max_jobs=9), tmp_path) == Slurm(
        account="lab", max_jobs=9, sbatch={"mail-type": "FAIL"}
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("max_jobs = 3", "did you mean max-jobs"),
        ("max-jobs = 0", ">= 1"),
        ("account = lab", "line 2"),
        ('sbatch = {"--qos" = "x"}', "without its dashes"),
        ('sbatch = {array = "1-9"}', "evidence sets itself"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, line, words):
    (tmp_path / "pyproject.toml").write_text(f"[tool.evidence.slurm]\n{line}\n")
    with pytest.raises(UsageError, match=words):
        configured(Slurm(), tmp_path)


def test_a_cluster_flag_without_the_executor_is_refused(project):
    assert "need --executor slurm" in project.cli("run", "--partition", "long", code=2).stderr
