"""What every command starts from: the global options, and the settings and store they name."""

import getpass
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import click

from spamd.base.settings import Settings, load_settings
from spamd.base.text import printable
from spamd.store import Store, StoreError, open_store
from spamd.store.records import read_state
from spamd.store.upgrade import upgrade


@dataclass(frozen=True)
class App:
    config: Path | None
    store_url: str | None

    def settings(self, options: Mapping[str, object] | None = None) -> Settings:
        return load_settings(self.config, {"store.url": self.store_url or None, **(options or {})})

    def open(self, options: Mapping[str, object] | None = None) -> tuple[Settings, Store]:
        settings = self.settings(options)
        store = open_store(settings.store)
        click.get_current_context().call_on_close(store.close)
        notice(f"store: {store.location}")
        if upgrade(store):
            fit_older_tables(store, settings)
        return settings, store


def fit_older_tables(store: Store, settings: Settings) -> None:
    """There may be no daemon to do this. If it fails, the command still runs."""
    # These are imported late, because most commands never fit.
    from spamd.learning.advice import OLDER_TABLES
    from spamd.learning.trainer import Trainer

    if read_state(store).has_older_formula:
        notice("fitting the tables of an earlier release again")
        try:
            Trainer(store, settings.training).refit()
        except StoreError as error:
            notice(f"{error}; {OLDER_TABLES}")


def notice(text: str) -> None:
    click.echo(printable(text), err=True)


def show(text: str = "") -> None:
    click.echo(printable(text))


def local_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"


def login_name() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
