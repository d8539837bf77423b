"""A store that lasts as long as its process, for trying the filter without touching a real one."""

import threading
from collections import defaultdict
from collections.abc import Collection

from spamd.base.advice import Advice
from spamd.store.interface import TABLES, Change, Found, Rows, Store, Table, Wanted


class MemoryStore(Store):
    location = "memory"

    def __init__(self) -> None:
        self._tables: defaultdict[Table, Rows] = defaultdict(dict)
        self._lock = threading.RLock()

    def read(self, wanted: Wanted) -> Found:
        def select(rows: Rows, keys: Collection[str] | None) -> Rows:
            return dict(rows) if keys is None else {key: rows[key] for key in keys if key in rows}

        with self._lock:
            self._tables["present"] = {table: b"" for table in TABLES if self._tables[table]}
            return {table: select(self._tables[table], keys) for table, keys in wanted.items()}

    def keys(self, table: Table) -> list[str]:
        with self._lock:
            return list(self._tables[table])

    def write(self, change: Change) -> bool:
        with self._lock:
            if not change.is_due(self.read):
                return False
            self._tables.update({table: dict(rows) for table, rows in change.replace.items()})
            for table, keys in change.delete.items():
                for key in keys:
                    self._tables[table].pop(key, None)
            for table, rows in change.put.items():
                self._tables[table] |= rows
            return True

    def risks(self) -> list[Advice]:
        return []

    def close(self) -> None:
        pass
