import json
import sys

import nbformat
import pytest
from hypothesis import given

from evidence.records.plan import IgnoreLines, Tolerance
from tests.compare.helpers import edits, sh
from verify.compare import compare_files, streams
from verify.compare.formats.notebook import DEEPEST_VALUE


def notebook(*printed, count=1, data=None):
    outputs = [{"output_type": "stream", "name": "stdout", "text": [text]} for text in printed]
    outputs.append({"output_type": "execute_result", "execution_count": count, "data": data or {}})
    cell = {"id": f"c{count}", "execution_count": count, "source": ["fit()"], "outputs": outputs}
    return json.dumps({"nbformat": 4, "cells": [cell], "metadata": {}})


def test_a_notebook_executed_twice(tmp_path):
    for name in "ab":
        cells = [nbformat.v4.new_code_cell("print(1, flush=True); print(2); 3")]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / f"{name}.ipynb")
    sh(f"{sys.executable} -m nbconvert --execute --inplace a.ipynb b.ipynb", tmp_path)
    found = compare_files(tmp_path / "a.ipynb", tmp_path / "b.ipynb")
    assert (found.verdict, found.rule) == ("equal", "notebook"), found.detail


def test_counters_ids_and_the_splitting_of_prints_are_not_content(judge):
    assert judge("a.ipynb", notebook("a\nb\n"), notebook("a", "\nb\n", count=7)).verdict == "equal"
    assert judge("a.ipynb", notebook("a\nb\n"), notebook("a\nc\n")).detail == "cell 1 outputs text\n- b\n+ c"


def test_an_embedded_svg_is_read_by_its_rule(judge):
    was, now, moved = (
        notebook(data={"image/svg+xml": [f'<svg id="p000000000{salt}"\n', f'x="{x}"/>']})
        for salt, x in [(1, 1), (2, 1), (2, 2)]
    )
    assert [judge("a.ipynb", was, other).verdict for other in (now, moved)] == ["equal", "different"]


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("1", "true"),
        ("1", '"1"'),
        ("1e-400", "1e-500"),
        ('{"id": 1}', '{"id": 2}'),
        ('{"a": 1, "a": 3}', '{"a": 2, "a": 3}'),
        ('["a", "b"]', '["ab"]'),
    ],
)
def test_values_that_a_careless_parser_would_confuse(judge, was, now):
    template = notebook(data={"application/json": "@"})
    assert judge("a.ipynb", template.replace('"@"', was), template.replace('"@"', now)).verdict == "different"


def test_declarations_reach_what_cells_print(judge):
    was, now = notebook("took 1 s\nmean 0.5\n"), notebook("took 2 s\nmean 0.5\n", count=2)
    assert judge("a.ipynb", was, now, IgnoreLines("^took")).rule == "notebook, ignore_lines"
    assert judge("a.ipynb", was, now, IgnoreLines("^took")).verdict == "equal"
    assert judge("a.ipynb", was, was.replace("0.5", "0.50001"), Tolerance(1e-3, 0)).verdict == "equal"


@given(edits(notebook("mean 0.5\n").encode()))
def test_an_edited_notebook_is_equal_only_if_its_stamps_or_spacing_were_hit(judge, edited):
    def content(text):
        parsed = json.loads(text)
        del parsed["cells"][0]["id"], parsed["cells"][0]["execution_count"]
        del parsed["cells"][0]["outputs"][1]["execution_count"]
        return parsed

    was = notebook("mean 0.5\n")
    assert judge("a.ipynb", was, edited).verdict == "different" or content(edited) == content(was)


def test_a_notebook_too_deep_or_too_large_is_different(judge, monkeypatch):
    for depth, verdict in [(DEEPEST_VALUE, "equal"), (DEEPEST_VALUE + 1, "different"), (10**6, "different")]:
        deep = '{"nbformat": 4, "cells": [], "x": ' + "[" * depth + "]" * depth + "}"
        assert judge("a.ipynb", deep, deep + "\n").verdict == verdict
    monkeypatch.setattr(streams, "LARGEST_DOCUMENT", len(notebook()))
    assert judge("a.ipynb", notebook(), notebook(count=2)).verdict == "equal"
    assert "larger than" in judge("a.ipynb", notebook(), notebook(count=10)).detail
