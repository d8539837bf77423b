"""Counts in memory that the supervisor shares with its children.

Each worker writes only its own row, so no lock is needed, and a worker cannot die while holding
one. A worker's replacement carries on in the same row.
"""

import asyncio
import mmap
import time
from bisect import bisect_left
from itertools import product
from typing import get_args

from spamd.base.log import problem_watchers
from spamd.bayes.score import Label
from spamd.bayes.verdict import Verdict
from spamd.store.recent import Fate

OUTCOMES = list(product(get_args(Label), get_args(Fate)))
REPLY_CLASSES = ("2", "4", "5")
PARTS = ("store", "upstream", "recent", "spool", "scan", "quarantine", "dns", "pool", "blocklist")
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, float("inf"))

_KEYS = [*OUTCOMES, *get_args(Label), *REPLY_CLASSES, *PARTS, *BUCKETS]
_KEYS += ["seconds", "unchecked", "alive until", "dns down until"]
_COLUMN: dict[object, int] = {key: column for column, key in enumerate(_KEYS)}
_SILENT_SECONDS = 10
# A worker reports a failing resolver more often than this, even while no mail comes.
_DNS_DOWN_SECONDS = 12
# After its keys, a row has two columns for each minute of a day: which minute, and its deferrals.
_MINUTES = 24 * 60
_COLUMNS = len(_KEYS) + 2 * _MINUTES


class Tally:
    """One worker's row."""

    def __init__(self, row: "memoryview[float]") -> None:
        self._row = row

    def message(self, verdict: Verdict, action: Fate, reply: str, seconds: float) -> None:
        row = self._row
        row[_COLUMN[verdict.label, action]] += 1
        row[_COLUMN[BUCKETS[bisect_left(BUCKETS, seconds)]]] += 1
        row[_COLUMN["seconds"]] += seconds
        row[_COLUMN["unchecked"]] += verdict.note == "unchecked"
        # This count leaves out a deferred message, which will come again, and a verdict with a
        # note, which does not follow from a score.
        row[_COLUMN[verdict.label]] += not verdict.note and action != "deferred"
        if reply[:1] in REPLY_CLASSES:
            row[_COLUMN[reply[0]]] += 1

    def early_deferral(self) -> None:
        """The mail server was down before a message came, so there is no record of the attempt."""
        minute = int(time.time() // 60)
        column = len(_KEYS) + 2 * (minute % _MINUTES)
        self._row[column + 1] = self._row[column + 1] + 1 if self._row[column] == minute else 1
        self._row[column] = minute

    async def keep_watch(self) -> None:
        """Count this process's problems, and show that its event loop is still running."""
        problem_watchers.append(self._problem)
        while True:
            self._row[_COLUMN["alive until"]] = time.monotonic() + _SILENT_SECONDS
            await asyncio.sleep(1)

    def _problem(self, part: str) -> None:
        if part in PARTS:
            self._row[_COLUMN[part]] += 1
        if part == "dns":
            self._row[_COLUMN["dns down until"]] = time.monotonic() + _DNS_DOWN_SECONDS


class Counters:
    """Create this before forking, so that all processes share it."""

    def __init__(self, workers: int) -> None:
        self._rows = [memoryview(mmap.mmap(-1, 8 * _COLUMNS)).cast("d") for _ in range(workers)]
        self.workers = workers

    def tally(self, worker: int) -> Tally:
        return Tally(self._rows[worker])

    def total(self, key: object) -> float:
        return sum(row[_COLUMN[key]] for row in self._rows)

    def early_deferrals(self) -> int:
        """Those of the last 24 hours."""
        start = time.time() // 60 - _MINUTES
        columns = product(self._rows, range(len(_KEYS), _COLUMNS, 2))
        return int(sum(row[at + 1] for row, at in columns if row[at] > start))

    def workers_alive(self) -> int:
        return sum(row[_COLUMN["alive until"]] > time.monotonic() for row in self._rows)

    def dns_is_down(self) -> bool:
        return any(row[_COLUMN["dns down until"]] > time.monotonic() for row in self._rows)
