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
from spamd.store import Store, open_store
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
        upgrade(store)
        return settings, store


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
