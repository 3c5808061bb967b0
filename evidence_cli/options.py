"""Options that mean the same in every command."""

import click

run_argument = click.argument("run", required=False)
store = click.option(
    "--store", metavar="DIR", envvar="EVIDENCE_STORE", help="The store. [default: the project's .evidence]"
)
cache_dir = click.option(
    "--cache-dir", metavar="DIR", envvar="EVIDENCE_CACHE_DIR", help="A cache outside the store, to share."
)
work_dir = click.option(
    "--work-dir", metavar="DIR", envvar="EVIDENCE_WORK_DIR", help="Where steps run, such as a scratch disk."
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Cores to use. [default: all]"
)
settings = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Set a parameter of the pipeline."
)
from_dirs = click.option(
    "--from",
    "from_dirs",
    multiple=True,
    type=click.Path(exists=True),
    metavar="DIR",
    help="Look here, by digest, for files that are not in the evidence.",
)
