"""Writes the parts of the manual that are generated from the code: `make reference`."""

import inspect
import json
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import get_args

import click
import msgspec

from evidence.records import attachments, cache, node, plan, run
from evidence_cli.main import SECTIONS, main

FUNCTIONS = {
    "Writing a pipeline": [
        f"evidence:{name}"
        for name in "step pipeline sh label sheet branch map ignore_lines tolerance not_compared".split()  # noqa: SIM905
    ],
    "Behind the commands": [
        *(f"evidence:{name}" for name in ("init", "run", "preview", "RunOptions", "record", "Recording")),
        "evidence.cluster.settings:Slurm",
        "evidence.store.collecting:collect_garbage",
        "verify.misses:why_cache_missed",
        "verify.misses:past_decision",
        "verify.cache:verify_cache",
        "verify.cache:cache_stats",
        "verify.browsing:list_runs",
        "verify.browsing:show_run",
        "verify.browsing:show_node",
        "verify.verification:verify",
        "verify.diff:diff",
        "verify.compare:compare_files",
        "verify.tracing.trace:trace",
        "verify.manuscript.check:check_manuscript",
        "bundle.export:export_bundle",
        "bundle.importing:import_bundle",
        "bundle.diagnostics:export_diagnostics",
        "bundle.methods.compose:methods",
        "bundle.report.writing:write_report",
        "replay.replaying:replay",
        "replay.auditing:audit",
        "replay.options:ReplayOptions",
    ],
}


def schemas() -> Iterator[tuple[str, str]]:
    for module in (attachments, cache, node, plan, run):
        for record in vars(module).values():
            if isinstance(record, type) and "schema" in getattr(record, "__struct_fields__", ()):
                (name,) = get_args(record.__annotations__["schema"])
                schema = {
                    "$schema": "https://json-schema.org/draft/2020-12/schema",
                    **msgspec.json.schema(record),
                }
                yield f"spec/schemas/{name.replace('/', '-')}.json", json.dumps(schema, indent=1) + "\n"


def command_lines(name: str, command: click.Command) -> Iterator[str]:
    if isinstance(command, click.Group):
        for inner_name, inner in command.commands.items():
            yield from command_lines(f"{name} {inner_name}", inner)
        return
    context = click.Context(command)
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    yield f"### {' '.join([name, *arguments])}\n"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "") + "\n"
    options = [
        p for p in command.params if isinstance(p, click.Option) and p.name != "as_json" and not p.hidden
    ]
    if options:
        yield "| Option | |\n| --- | --- |"
        for option in options:
            value = "" if option.is_flag else f" {option.make_metavar(context)}"
            cells = (f"`{', '.join(option.opts)}{value}`", option.help or "")
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield ""


def function_lines(address: str) -> Iterator[str]:
    module, name = address.split(":")
    function = getattr(import_module(module), name)
    parameters = inspect.signature(function).parameters.values()
    signature = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    signature = re.sub(r"<function (\w+) .*?>", r"\1", signature)
    signature = re.sub(
        r"<[\w.]*?(\w+) object .*?>|\b([A-Z]\w+)\((?:[^()]|\([^()]*\))*\)", r"\1\2()", signature
    )
    summary = (function.__doc__ or "").strip().partition("\n\n")[0]
    yield f"- `{module}.{name}{signature}`  \n  {' '.join(summary.split())}"


def reference() -> Iterator[str]:
    yield "# Reference\n\nGenerated from the code by `make reference`.\n\n## Commands\n"
    yield inspect.cleandoc(main.help or "").partition("\n\n")[2]
    yield "A run that a signal stopped exits with 128 plus the signal's number."
    yield "With `--json`, a command prints one document on stdout, and its progress on stderr."
    yield "`RUN` is an id, a prefix of an id or of a run digest, a run's folder or a bundle."
    yield "By default it is the latest.\n"
    for name in (name for section in SECTIONS.values() for name in section):
        yield from command_lines(f"evidence {name}", main.get_command(click.Context(main), name))
    yield "## Python\n"
    yield "Errors derive from `evidence.EvidenceError`, and carry `problem`, `fix` and `exit_code`."
    for title, addresses in FUNCTIONS.items():
        yield f"\n### {title}\n"
        for address in addresses:
            yield from function_lines(address)


if __name__ == "__main__":
    docs = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs")
    for path, text in (*schemas(), ("reference.md", "\n".join(reference()) + "\n")):
        (docs / path).parent.mkdir(parents=True, exist_ok=True)
        (docs / path).write_text(text)
