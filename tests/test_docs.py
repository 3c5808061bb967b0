"""The manual cannot drift from the product: its transcripts are executed, and its reference is generated."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import click
import jsonschema
import pytest

from evidence_cli.main import main
from tests.support import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
STARTS_IN = {"recording.md": "r-scripts", "coming-from-snakemake-or-make.md": "r-scripts"}
"""The example that a page starts in, less its recorded steps. Others start in an empty folder."""
NEEDS = {
    "bundles.md": ["ssh-keygen"],
    "recording.md": ["Rscript"],
    "coming-from-snakemake-or-make.md": ["Rscript", "make"],
}


def named(pages, needs=None):
    cases = [
        pytest.param(
            page, id=str(page.relative_to(ROOT)), marks=pytest.mark.needs(*(needs or {}).get(page.name, ()))
        )
        for page in pages
    ]
    return pytest.mark.parametrize("page", cases)


@named([page for page in PAGES if "```console" in page.read_text()], NEEDS)
def test_each_transcript_runs_as_shown(page, project):
    """A block with a title is a file. In a `console` block, `…` stands for any text."""
    if example := STARTS_IN.get(page.name):
        (project.copy_example(example).root / "evidence.toml").unlink()
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            project.write(title, body)
        for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = re.split(r"(?<!\\)\n", step.rstrip())
            # The bundle is the page's own, and the host may be unable to isolate it.
            command = re.sub(r"^evidence replay (?=\S+\.(zip|zst))", r"\g<0>--trust ", command)
            done = subprocess.run(
                ["bash", "-c", command], cwd=project.root, env=project.env, capture_output=True, text=True
            )
            expected = int(found[1]) if (found := re.search(r"# exits (\d)", command)) else 0
            assert done.returncode == expected, f"{command}\n{done.stdout}{done.stderr}"
            for line in shown:
                pattern = ".*".join(map(re.escape, line.strip().split("…")))
                assert re.search(pattern, done.stdout + done.stderr), f"{command}\n{done.stdout}{done.stderr}"


def mentioned_commands(text):
    """The words after `evidence` in each line of shell, and in each piece of code in the prose."""
    shell = "\n".join(body for language, _, body in BLOCK.findall(text) if language == "sh")
    lines = re.findall(r"^ *evidence (.+)", shell.replace("\\\n", " "), re.MULTILINE)
    spans = re.findall(r"`evidence ([^`]+)`", BLOCK.sub("", text))
    for line in (*lines, *spans):
        yield shlex.split(re.split(r" \\?[>|] ", line)[0], comments=True)


@named(PAGES)
def test_each_command_that_is_only_mentioned_parses(page):
    for words in mentioned_commands(page.read_text()):
        command, rest = main, words
        while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
            command, rest = command.get_command(click.Context(command), rest[0]), rest[1:]
            assert command, words
        with suppress(click.BadOptionUsage):  # prose may name an option without its value
            _, surplus, _ = command.make_parser(click.Context(command)).parse_args(list(rest))
            assert not surplus, words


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
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "reference.md" in written
    for fresh in written:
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
