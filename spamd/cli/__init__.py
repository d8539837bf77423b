"""The `spamd` command. Results go to standard output; progress and notices to standard error."""

import atexit
import gc
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from spamd.base.errors import SpamdError
from spamd.base.text import printable
from spamd.cli.app import App

# Each is imported when it is used, which keeps start-up short. The value is its module.
_COMMANDS = {
    "demo": "demo",
    "setup": "setup",
    "train": "train",
    "classify": "classify",
    "explain": "explain",
    "tokens": "explain",
    "serve": "serve",
    "check": "check",
    "status": "status",
    "mark": "mark",
    "marks": "mark",
    "doubts": "doubts",
    "waiting": "doubts",
    "sync": "sync",
    "recent": "recent",
    "senders": "senders",
    "phrases": "phrases",
    "outgoing": "outgoing",
    "operators": "operators",
    "quarantine": "quarantine",
    "release": "quarantine",
    "evaluate": "evaluate",
    "rules": "rules",
    "export": "backup",
    "import": "backup",
    "reset": "backup",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        # Reading mail makes many short-lived containers and few cycles, so collect seldom.
        gc.set_threshold(50_000)
        members = vars(import_module(f"spamd.cli.{_COMMANDS[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SpamdError as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    envvar="SPAMD_CONFIG",
    metavar="FILE",
    help="Settings in TOML. Default: $SPAMD_CONFIG, or /etc/spamd/spamd.toml if it exists.",
)
@click.option(
    "--store",
    envvar="SPAMD_STORE",
    metavar="URL",
    help="redis://, rediss://, unix:// or a SQLite file. Default: $SPAMD_STORE, the config"
    " file's, or a file in your data directory.",
)
@click.version_option(package_name="spamd")
@click.pass_context
def main(ctx: click.Context, config: Path | None, store: str | None) -> None:
    """A learning spam filter that runs in front of a mail server.

    \b
    Example:
      spamd train --ham ~/Maildir --spam ~/Maildir/.Junk
      spamd serve --listen 127.0.0.1:10025 --upstream 127.0.0.1:10026
    """
    # This saves the collector from searching every object once more at exit.
    atexit.register(gc.freeze)
    ctx.obj = App(config, store)
