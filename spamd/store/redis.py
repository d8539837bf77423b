"""The store as Redis hashes named `{prefix}:table`, shared by any number of daemons.

Redis runs one command at a time, and mail waits meanwhile. So rows always travel in small pieces,
and two rules keep reads and writes whole:

- A write gives each table that it changes a new random stamp. A read is whole, and a guard still
  holds, if the stamps have stayed the same.
- A large write is loaded aside, and then renamed into place in one step. A new table replaces the
  old one. A list of edits becomes its table's queue, which whoever needs the table works off first.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from redis.sentinel import MasterNotFoundError

from spamd.base.advice import Advice
from spamd.base.settings.schema import StoreSettings
from spamd.store import redis_reads, redis_room
from spamd.store.interface import (
    ALL,
    EXPENDABLE,
    Change,
    Found,
    Store,
    StoreError,
    Table,
    Wanted,
)
from spamd.store.redis_client import make_client, master_name
from spamd.store.redis_link import Link
from spamd.store.redis_risks import find_risks
from spamd.store.redis_writes import PIECE_BYTES, Outcome, stage_and_commit

_SENTINEL_CAUSE = re.compile(r"\)> - (?>.{0,200}?: )(.{0,300}?)(?=, <redis\.|$)")


class RedisStore(Store):
    def __init__(self, settings: StoreSettings, timeout: float) -> None:
        scheme, _, rest = settings.url.partition("://")
        self.location = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        if "password=" in rest and "@" in rest.partition("password=")[2]:
            self.location = f"{scheme}://…"
        self._prefix = f"{{{settings.prefix}}}:"
        self._link = Link(make_client(settings, timeout, self.location), self._prefix, timeout)
        self._room = redis_room.Room(self._link)

    def read(self, wanted: Wanted) -> Found:
        with self._errors():
            return redis_reads.read(self._link, wanted, {})

    def keys(self, table: Table) -> list[str]:
        # HKEYS would hold Redis for too long, and HSCAN cannot leave out the values before 7.4.
        with self._errors():
            return list(redis_reads.read(self._link, {table: ALL}, {}, keys_only=True)[table])

    def write(self, change: Change) -> bool:
        if not change.tables:
            return change.is_due(self.read)
        with self._errors():
            for _ in self._link.attempts():
                while change.tables - {*EXPENDABLE} and self._link.is_others_turn():
                    time.sleep(0.02)
                outcome = self._attempt(change)
                if outcome == "queued":
                    redis_reads.work_off(self._link, change.tables)
                elif outcome == "evicted":
                    raise StoreError(f"{self.location}: Redis dropped new data; run spamd check")
                elif outcome != "again":
                    break
            return outcome == "done"

    def _attempt(self, change: Change) -> Outcome:
        if not (change.replace and self._lacking(redis_room.needed(change))):
            return self._make_room_and_write(change, {})
        # There is no room for second copies of the tables, but there may be for what differs.
        with self._link.turn():
            stamps: redis_reads.Stamps = {}
            stored = redis_reads.read(self._link, dict.fromkeys(change.replace, ALL), stamps)
            return self._make_room_and_write(redis_room.as_edits(change, stored), stamps)

    def _lacking(self, need: int) -> int:
        # A small write finds out by trying. A large one would fill Redis for everyone.
        return self._room.lacking(need) if need > PIECE_BYTES else 0

    def _make_room_and_write(self, change: Change, stamps: redis_reads.Stamps) -> Outcome:
        need = redis_room.needed(change)
        lacking = self._lacking(need)
        while not lacking or self._room.make(lacking):
            try:
                return stage_and_commit(self._link, change, dict(stamps), frees=not need)
            except redis.ResponseError as error:
                if "used memory > 'maxmemory'" not in str(error):
                    raise
                lacking = self._room.lacking(need) or need
        if change.tables <= {*EXPENDABLE}:
            self._room.note_dropped(max(map(len, change.put.values()), default=0))
        raise StoreError(
            f"{self.location}: Redis is full, so this change was not stored: raise its maxmemory,"
            " or lower training.max_per_class and run spamd train"
        )

    def shortage(self) -> Advice | None:
        with self._errors():
            return self._room.shortage()

    def risks(self) -> list[Advice]:
        with self._errors():
            return [*find_risks(self._link.client), *filter(None, [self.shortage()])]

    def close(self) -> None:
        self._link.client.connection_pool.disconnect()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except MasterNotFoundError as error:
            # The error's text describes each Sentinel's client at length, so we keep only the
            # causes.
            causes = sorted(set(_SENTINEL_CAUSE.findall(str(error))))
            reason = f"no Sentinel knows a working master named {master_name(self.location)!r}"
            raise StoreError("; ".join([f"{self.location}: {reason}", *causes])) from error
        except (redis.RedisError, OSError) as error:
            raise StoreError(f"{self.location}: {error}") from error
