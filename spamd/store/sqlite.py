"""The store as one SQLite file, for one machine."""

import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from spamd.base.advice import Advice
from spamd.store.interface import (
    SMALL_ROWS,
    TABLES,
    Change,
    Found,
    Rows,
    Store,
    StoreError,
    Table,
    Wanted,
)
from spamd.store.sqlite_files import Files, create_private, inode

_APPLICATION_ID = int.from_bytes(b"spmd")


class SqliteStore(Store):
    def __init__(self, path: Path, timeout: float) -> None:
        self._path = path.absolute()
        self._timeout = timeout
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self.location = str(self._path)

    def read(self, wanted: Wanted) -> Found:
        with self._transaction(writing=False) as db:
            return _read(db, wanted)

    def keys(self, table: Table) -> list[str]:
        with self._transaction(writing=False) as db:
            return [key for (key,) in _query(db, f"SELECT key FROM {table}")] if db else []

    def write(self, change: Change) -> bool:
        with self._transaction(writing=True) as db:
            assert db
            _create_missing_tables(db)
            if not change.is_due(partial(_read, db)):
                return False
            for table, rows in change.replace.items():
                db.execute(f"DELETE FROM {table}")
                db.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows.items())
            for table, keys in change.delete.items():
                db.executemany(f"DELETE FROM {table} WHERE key = ?", zip(keys))
            for table, rows in change.put.items():
                db.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows.items())
            return True

    def risks(self) -> list[Advice]:
        if self._path.exists() and self._path.stat().st_mode & 0o007:
            remedy = f"run chmod 600 {self._path}"
            return [
                Advice("problem", "store", f"any user can read the words of your mail: {remedy}")
            ]
        return []

    def close(self) -> None:
        db, self._connection = self._connection, None
        if db:
            with closing(db), suppress(sqlite3.Error, OSError), self._files.guarded():
                # Without this, a database that was moved away would lack its latest changes.
                if inode(self._files.database) != self._inode:
                    db.execute("PRAGMA wal_checkpoint")
                db.close()

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection | None]:
        """Yields None to a reader when nothing has been stored yet."""
        try:
            with self._lock:
                # The file may have been deleted or replaced under a running proxy.
                if not self._connection or inode(self._path) != self._inode:
                    self.close()
                    self._connect(create=writing)
                if (db := self._connection) is None:
                    yield None
                    return
                with db:
                    db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    yield db
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self._path}: {getattr(error, 'strerror', error)}") from error

    def _connect(self, *, create: bool) -> None:
        if not self._path.exists():
            if not create:
                return
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            create_private(self._path, like=self._path.parent)
        self._files = Files(self._path)
        with self._files.guarded():
            self._inode = inode(self._path)
            db = sqlite3.connect(
                self._path, timeout=self._timeout, isolation_level=None, check_same_thread=False
            )
            try:
                if not self._is_ours(db):
                    if not create:
                        return
                    # With WAL, mail is scored from the old tables while a trainer writes the new
                    # ones.
                    db.execute("PRAGMA journal_mode = WAL")
                    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._connection = db
            finally:
                if not self._connection:
                    db.close()

    def _is_ours(self, db: sqlite3.Connection) -> bool:
        """True if spamd made this database, False if it is empty. Raises for another program's."""
        owner, tables = db.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if tables and owner != _APPLICATION_ID:
            raise StoreError(f"{self._path}: this database belongs to another program")
        return bool(owner == _APPLICATION_ID)


def _create_missing_tables(db: sqlite3.Connection) -> None:
    for table in TABLES:
        # SQLite advises against WITHOUT ROWID for large rows.
        layout = "WITHOUT ROWID" if table in SMALL_ROWS else ""
        columns = "key TEXT PRIMARY KEY, value BLOB"
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns}) {layout}")


def _read(db: sqlite3.Connection | None, wanted: Wanted) -> Found:
    return {table: _select(db, table, keys) if db else {} for table, keys in wanted.items()}


def _select(db: sqlite3.Connection, table: Table, keys: Collection[str] | None) -> Rows:
    if keys is None:
        return dict(_query(db, f"SELECT key, value FROM {table}"))
    if table == "present":
        return {name: b"" for name in keys if list(_query(db, f"SELECT 1 FROM {name} LIMIT 1"))}
    query = f"SELECT t.key, t.value FROM json_each(?) j CROSS JOIN {table} t ON t.key = j.value"
    return dict(_query(db, query, msgspec.json.encode(list(keys)).decode()))


def _query(db: sqlite3.Connection, query: str, *values: str) -> Iterator[Any]:
    """A table that the file lacks is empty, as it is in Redis. The next write creates it."""
    try:
        return db.execute(query, values)
    except sqlite3.OperationalError as error:
        if not str(error).startswith("no such table") or "json_each" in str(error):
            raise
        return iter(())
