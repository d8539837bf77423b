"""A store that keeps count of the time that its reads take."""

import time

from spamd.base.advice import Advice
from spamd.store.interface import Change, Found, Store, Table, Wanted


class TimedStore(Store):
    """One thread reads, and any thread may ask for the time."""

    def __init__(self, store: Store) -> None:
        self._store, self.location = store, store.location
        # The seconds of the finished reads, and when the present one began.
        self._clock: tuple[float, float | None] = 0.0, None

    @property
    def seconds_read(self) -> float:
        finished, began = self._clock
        return finished if began is None else finished + time.monotonic() - began

    def read(self, wanted: Wanted) -> Found:
        self._clock = self.seconds_read, time.monotonic()
        try:
            return self._store.read(wanted)
        finally:
            self._clock = self.seconds_read, None

    def keys(self, table: Table) -> list[str]:
        return self._store.keys(table)

    def write(self, change: Change) -> bool:
        return self._store.write(change)

    def risks(self) -> list[Advice]:
        return self._store.risks()

    def close(self) -> None:
        self._store.close()
