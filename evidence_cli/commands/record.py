"""`evidence record`"""

import os
import sys

import click

from evidence.errors import UsageError
from evidence.recording.request import Recording
from evidence.running.options import RunOptions
from evidence.running.recorder import record
from evidence_cli import options
from evidence_cli.run_display import run_display, show_failures, summary
from evidence_cli.terminal import Reply, replies

_PATH = click.Path(readable=False)


@click.command("record")
@click.argument("words", nargs=-1, metavar="-- COMMAND...")
@click.option("--name", metavar="STEP", help="The step to add or replace. [default: after its first output]")
@click.option("-i", "--input", "inputs", multiple=True, type=_PATH, help="A file or folder that it reads.")
@click.option("-o", "--output", "outputs", multiple=True, type=_PATH, help="A file or folder that it writes.")
@click.option("--stochastic", is_flag=True, help="It draws random numbers. Needs --seed.")
@click.option("--seed", metavar="NAME", help="The parameter that holds its seed: {NAME} in the command.")
@options.settings
@click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Cores it uses: {threads}.")
@click.option("--env", multiple=True, metavar="NAME", help="A variable that it reads.")
@click.option("--secret", "secrets", multiple=True, metavar="NAME", help="One that must not be recorded.")
@options.jobs
@options.store
@options.cache_dir
@options.work_dir
@replies
def command(
    words: tuple[str, ...],
    name: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    stochastic: bool,
    seed: str | None,
    settings: tuple[str, ...],
    threads: int | None,
    env: tuple[str, ...],
    secrets: tuple[str, ...],
    jobs: int | None,
    store: str | None,
    cache_dir: str | None,
    work_dir: str | None,
) -> Reply:
    """Add COMMAND to evidence.toml as a step, and run it.

    It runs in an empty folder that holds only its inputs: those given with -i, and the files that it names.
    For pipes and redirection, quote the whole command.

    \b
    evidence record -i data/ -i R/ -o results/fit.csv -- Rscript R/fit.R
    evidence record -o results/sorted.txt -- 'sort data/a.txt > results/sorted.txt'
    """
    _check_typing(words, outputs)
    given = {"threads": threads, "env": list(env), "secrets": list(secrets)}
    step = Recording(words, inputs, outputs, name, stochastic, seed, {k: v for k, v in given.items() if v})
    chosen = RunOptions(
        settings=options.parse_settings(settings),
        jobs=jobs,
        store=store,
        cache_dir=cache_dir,
        work_dir=work_dir,
        invocation=["evidence", *sys.argv[1:]],
    )
    with run_display() as display:
        report = record(step, chosen, display)
    show_failures(report)
    return Reply(report, summary(report), report.exit_code)


def _check_typing(words: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    """Two things that the user's own shell does to a command line before it gets here."""
    if "--" in sys.argv and len(words) > len(sys.argv[sys.argv.index("--") + 1 :]):
        raise UsageError(
            f"{words[0]} stands before -- with no option",
            "give each path its own -i or -o, or name its folder",
        )
    for output in outputs:
        if os.path.isfile(output) and os.path.samestat(os.stat(output), os.fstat(1)):
            raise UsageError(
                f"your shell took `> {output}` for itself, so it is no part of the command",
                "put the whole command in quotes",
            )
