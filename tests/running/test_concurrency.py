"""How many steps run at once."""

import json

import pytest


@pytest.mark.parametrize(
    ("options", "jobs", "most_at_once"),
    [("", 3, 3), ("threads=2", 5, 2), ("threads=8", 2, 1), ("resources={'memory': '900T'}", 3, 1)],
)
def test_threads_and_memory_limit_how_many_steps_run_at_once(project, options, jobs, most_at_once):
    project.pipeline(f"""
        @ev.step({options})
        def nap(n: int) -> list:
            return ev.sh("a=$EPOCHREALTIME; sleep 0.4; echo [$a, $EPOCHREALTIME] > {{out}}")

        @ev.pipeline
        def main():
            return {{"spans": ev.map(nap, over=range(4), as_="n")}}
    """)
    project.run("-j", jobs)
    spans = [json.loads(path.read_text()) for path in (project.root / "results/spans").iterdir()]
    assert max(sum(a <= start < b for a, b in spans) for start, _ in spans) <= most_at_once
    assert len(spans) == 4


def test_steps_run_side_by_side(project, tmp_path):
    project.pipeline(f"""
        @ev.step(timeout=120)
        def meet(n: int) -> None:
            return ev.sh("cd {tmp_path}; touch {{n}}; until [ -e 0 -a -e 1 -a -e 2 ]; do sleep 0.02; done")

        @ev.pipeline
        def main():
            ev.map(meet, over=range(3), as_="n")
    """)
    assert len(project.ran("-j", 3)) == 3
