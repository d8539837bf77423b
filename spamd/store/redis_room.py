"""Make room in a full Redis by dropping the oldest recent verdicts, and keep count of them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import ceil

import redis

from spamd.base.advice import Advice
from spamd.base.log import log_problem
from spamd.store.interface import ALL, EXPENDABLE, Change, Rows, Table
from spamd.store.redis_link import Link
from spamd.store.redis_reads import read

_WARNING_DAYS = 3
# Dropping this share more than is needed spares the next writes from doing it again.
_MARGIN = 0.1
_KEYS_PER_COMMAND = 2000


def size(rows: int, length: int) -> int:
    """About how much memory rows of this total length take. Redis's allocator rounds sizes up."""
    return length * 9 // 8 + 72 * rows


def needed(change: Change) -> int:
    """The memory that a change needs. It is 0 for one that surely frees more than it adds."""
    written = [*change.replace.items(), *change.put.items()]
    added = sum(
        size(len(rows), sum(map(len, chain(rows, rows.values()))))
        for table, rows in written
        if table != "meta"
    )
    freed = sum(size(len(keys), sum(map(len, keys))) for keys in change.delete.values())
    is_free = change.only_moves or (added <= freed and (freed or change.replace))
    return 0 if is_free else max(added, 1)


def as_edits(change: Change, stored: Mapping[Table, Rows]) -> Change:
    """The same change, but a table that is mostly as `stored` is edited and not replaced."""
    edits = replace(
        change, replace=dict(change.replace), delete=dict(change.delete), put=dict(change.put)
    )
    for table, old in stored.items():
        new = change.replace[table]
        differing = {key: value for key, value in new.items() if old.get(key) != value}
        if len(differing) < len(new) / 2 and table not in {*change.delete, *change.put}:
            del edits.replace[table]
            edits.delete[table], edits.put[table] = list(old.keys() - new.keys()), differing
    return edits


class Room:
    def __init__(self, link: Link) -> None:
        self._link = link

    def lacking(self, need: int) -> int:
        """How many of these bytes do not fit. It is 0 if Redis does not tell."""
        with suppress(redis.ResponseError):
            info = self._link.client.info("memory")
            if limit := info.get("maxmemory"):
                used = info["used_memory"] - info.get("mem_not_counted_for_evict", 0)
                return int(max(used + need - limit, 0))
        return 0

    def make(self, lacking: int) -> bool:
        """Free this many bytes. If the records do not hold as many, keep them and return False."""
        tables = [self._link.prefix + table for table in EXPENDABLE]
        sizes = self._link.ask(*(("MEMORY", "USAGE", key, "SAMPLES", 1000) for key in tables))
        share = lacking / max(sum(filter(None, sizes)), 1) + _MARGIN
        ids = sorted(read(self._link, {"recent": ALL}, {})["recent"])
        if share > 1 or not ids:
            return False
        del ids[ceil(share * len(ids)) :]
        for start in range(0, len(ids), _KEYS_PER_COMMAND):
            oldest = ids[start : start + _KEYS_PER_COMMAND]
            self._link.ask(*(("HDEL", key, *oldest) for key in tables))
        self.note_dropped(len(ids))
        return True

    def note_dropped(self, count: int) -> None:
        key = self._link.prefix + "dropped"
        log_problem("recent", _about_dropping(count))
        commands = [("INCRBY", key, count), ("EXPIRE", key, _WARNING_DAYS * 86400)]
        self._link.run(commands, even_if_full=True)

    def shortage(self) -> Advice | None:
        (count,) = self._link.ask(("GET", self._link.prefix + "dropped"))
        return Advice("warning", "store", _about_dropping(int(count))) if count else None


def _about_dropping(count: int) -> str:
    verdicts = "1 recent verdict was" if count == 1 else f"{count:,} recent verdicts were"
    return f"Redis was full, so {verdicts} dropped: raise its maxmemory"
