"""`evidence completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from evidence_cli.terminal import Reply, replies

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@replies
def command(shell: str) -> Reply:
    """Print the script that completes commands and options in your shell.

    \b
    bash, in ~/.bashrc:                 eval "$(evidence completion bash)"
    zsh, in ~/.zshrc, after compinit:   eval "$(evidence completion zsh)"
    fish, once:   evidence completion fish > ~/.config/fish/completions/evidence.fish
    """
    root = click.get_current_context().find_root().command
    script = _SHELLS[shell](root, {}, "evidence", "_EVIDENCE_COMPLETE").source()
    return Reply({"shell": shell, "script": script}, [script])
