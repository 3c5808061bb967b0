"""The manual cannot drift from the product: its sessions are executed, and its reference is generated."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest

from tests.support import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@named([page for page in PAGES if "```console" in page.read_text()])
def test_each_session_runs_as_shown(page, project):
    """A block with a title is a file. In a `console` block, `…` stands for any text."""
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            project.write(title, body)
        for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = re.split(r"(?<!\\)\n", step.rstrip())
            done = subprocess.run(
                ["bash", "-c", command], cwd=project.root, env=project.env, capture_output=True, text=True
            )
            expected = int(found[1]) if (found := re.search(r"# exits (\d)", command)) else 0
            assert done.returncode == expected, f"{command}\n{done.stdout}{done.stderr}"
            for line in shown:
                pattern = ".*".join(map(re.escape, line.strip().split("…")))
                assert re.search(pattern, done.stdout + done.stderr), f"{command}\n{done.stdout}{done.stderr}"


@named(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", BLOCK.sub("", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}, anchor


def test_the_reference_and_the_schemas_are_those_of_the_code(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", tmp_path], check=True)
    for fresh in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert fresh.read_text() == (ROOT / "docs" / fresh.relative_to(tmp_path)).read_text(), (
            "make reference"
        )


def test_every_record_of_a_store_fits_its_published_schema(project):
    project.cli("init")
    project.run()
    seen = set()
    for path in project.store.rglob("*.json"):
        record = json.loads(path.read_bytes())
        seen.add(name := record["schema"].replace("/", "-"))
        jsonschema.validate(record, json.loads((ROOT / f"docs/spec/schemas/{name}.json").read_bytes()))
    assert len(seen) == 9
