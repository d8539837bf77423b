"""spamd export, spamd import and spamd reset"""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from spamd.cli.app import App, fit_older_tables, notice, show
from spamd.learning import backup
from spamd.learning.trainer import Trainer
from spamd.store.records import parse_state, read_state


@click.command()
@click.argument("file", default="-")
@click.pass_obj
def export(app: App, file: str) -> None:
    """Write all that was learned to FILE, or to standard output.

    \b
    Example:
      spamd export spamd.backup
    """
    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("give FILE, or redirect the output")
    _, store = app.open()
    snapshot = backup.take(store)
    if file == "-":
        sys.stdout.buffer.writelines(backup.pack(snapshot))
    else:
        backup.save(snapshot, Path(file))
    state = parse_state(store, snapshot["meta"])
    notice(f"exported {state.ham} ham and {state.spam} spam")


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--merge", is_flag=True, help="Add it to what the store has learned.")
@click.option("--replace", is_flag=True, help="Put it in place of what the store has learned.")
@click.pass_obj
def import_backup(app: App, file: BinaryIO, merge: bool, replace: bool) -> None:
    """Read back what export wrote. A running proxy follows at once.

    \b
    Example:
      spamd --store redis://127.0.0.1:6379/0 import --replace spamd.backup
    """
    if merge == replace:
        raise click.UsageError("choose either --merge or --replace")
    settings, store = app.open()
    snapshot = backup.parse(file.read(), getattr(file, "name", "-"))
    if merge:
        backup.merge(Trainer(store, settings.training), snapshot)
    else:
        backup.replace(store, snapshot)
    fit_older_tables(store, settings)
    state = read_state(store)
    show(f"{state.ham} ham and {state.spam} spam in all, {state.fitted_method}")


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.pass_obj
def reset(app: App, yes: bool) -> None:
    """Erase all that was learned, the sender lists and the recent verdicts. Asks first.

    \b
    Example:
      spamd export spamd.backup && spamd reset
    """
    _, store = app.open()
    state = read_state(store)
    if backup.is_empty(store):
        show("the store is already empty")
        return
    if not yes:
        learned = f"{state.ham} ham and {state.spam} spam"
        click.confirm(f"Erase {learned}, and all else in the store?", abort=True, err=True)
    backup.reset(store)
    show("erased")
