"""The command group. It knows each command by name only, so that `--help` loads none of them."""

from importlib import import_module
from itertools import takewhile

import click

SECTIONS = {
    "Run": {
        "init": "Start a project with a small working pipeline.",
        "run": "Run the pipeline, reusing what is verified to be unchanged.",
        "record": "Add a command to evidence.toml and run it.",
        "why-cache-missed": "Say why a node would run again, or did.",
        "cache": "Verify, measure or clean the cache.",
    },
    "Inspect": {
        "runs": "List the runs in the store.",
        "show": "Show a run, or the evidence of one node.",
        "diff": "Say what moved between two runs.",
        "trace": "Find the run, code and inputs that made a file.",
    },
    "Check": {
        "verify": "Check that a run or bundle is intact, running nothing.",
        "replay": "Run everything again and compare, file by file.",
        "audit": "Run steps twice to see whether they repeat.",
        "check-manuscript": "Find stale figures and tables in a manuscript.",
    },
    "Publish": {
        "export-bundle": "Pack a run into one file to archive.",
        "import-bundle": "Bring a bundle's run into this store.",
        "export-diagnostics": "Pack what support needs, without your data.",
        "methods": "Write a methods paragraph.",
        "report": "Write a run's report as one HTML file.",
    },
    "Set up": {"completion": "Print the script that completes commands in your shell."},
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"evidence_cli.commands.{cmd_name.replace('-', '_')}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from evidence.errors import did_you_mean

            known = [*COMMANDS, "cache gc", "cache stats", "--help"]
            meant = [name for name in known if args[0] in name.replace("-", " ").split()]
            advice = did_you_mean(args[0], COMMANDS, len(COMMANDS))
            ctx.fail(
                f"no command {args[0]!r}; " + (f"did you mean {' or '.join(meant)}?" if meant else advice)
            )
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        wants_json = "--json" in takewhile("--".__ne__, ctx.args)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:
                from evidence_cli.terminal import answer_with_failure

                answer_with_failure(error.format_message())
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


@click.group("evidence", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evidence-replay", message="evidence %(version)s")
def main() -> None:
    """Run analyses that leave evidence, and let a stranger verify and replay them.

    Exit codes: 0 holds; 1 a step failed or results differ; 2 usage or definition error;
    3 refused, because the evidence is missing, corrupt or unsupported.
    """
