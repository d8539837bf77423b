"""Where the tables and the training set live: Redis, or a SQLite file."""

from os.path import expanduser
from pathlib import Path

from spamd.base.errors import SpamdError
from spamd.base.folders import data_folder
from spamd.base.network import looks_like_url
from spamd.base.settings.schema import StoreSettings
from spamd.store.interface import (
    ALL,
    EXPENDABLE,
    TABLES,
    Change,
    Found,
    Rows,
    Store,
    StoreError,
    Table,
    Wanted,
)

__all__ = [
    "ALL",
    "EXPENDABLE",
    "TABLES",
    "Change",
    "Found",
    "Rows",
    "Store",
    "StoreError",
    "Table",
    "Wanted",
    "is_redis",
    "open_store",
]

# Commands get a long timeout, because they move whole tables and no mail waits for them.
PATIENT_SECONDS = 30.0


def is_redis(settings: StoreSettings) -> bool:
    return settings.url.startswith(("redis://", "rediss://", "unix://"))


def open_store(settings: StoreSettings, timeout: float = PATIENT_SECONDS) -> Store:
    """Nothing is contacted or created until the store is used."""
    # Imported late: the Redis client alone is much of a command's start-up time.
    if is_redis(settings):
        from spamd.store.redis import RedisStore

        return RedisStore(settings, timeout)
    if looks_like_url(settings.url):
        # The URL is not quoted back, as it may hold a password.
        raise SpamdError(
            "store.url: expected redis://HOST:PORT, rediss://…, unix:///PATH or a file's path"
        )
    from spamd.store.sqlite import SqliteStore

    path = Path(expanduser(settings.url)) if settings.url else data_folder() / "spamd.sqlite"
    return SqliteStore(path, timeout)
