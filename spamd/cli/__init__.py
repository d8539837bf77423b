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

# Each command is imported when it is used, which keeps start-up short. The value is its module.
_JOBS = {
    "Set up": {
        "demo": "demo",
        "setup": "setup",
        "train": "train",
        "check": "check",
        "operators": "operators",
        "serve": "serve",
    },
    "Answer a complaint": {
        "recent": "recent",
        "explain": "explain",
        "mark": "mark",
        "quarantine": "quarantine",
        "release": "quarantine",
    },
    "Stop a scam": {"senders": "senders", "phrases": "phrases", "outgoing": "outgoing"},
    "Upgrade and back up": {"export": "backup", "import": "backup", "reset": "backup"},
    "Look after the training": {
        "status": "status",
        "sync": "sync",
        "marks": "mark",
        "waiting": "doubts",
        "doubts": "doubts",
    },
    "Try the filter on files": {
        "classify": "classify",
        "tokens": "explain",
        "evaluate": "evaluate",
    },
    "Textbook classifiers, which the daemon does not use": {"rules": "rules"},
}
_COMMANDS = {name: module for job in _JOBS.values() for name, module in job.items()}


def _load(name: str) -> click.Command:
    members = vars(import_module(f"spamd.cli.{_COMMANDS[name]}")).values()
    return next(m for m in members if isinstance(m, click.Command) and m.name == name)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Reading mail makes many short-lived containers and few cycles, so collect seldom.
        gc.set_threshold(50_000)
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, names in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), _load(name).get_short_help_str(200)) for name in names]
                )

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
    """A learning spam filter for mail servers. Each command has its own --help.

    \b
    Example:
      spamd demo
      sudo spamd setup --domain example.org
    """
    # This saves the collector from searching every object once more at exit.
    atexit.register(gc.freeze)
    ctx.obj = App(config, store)
