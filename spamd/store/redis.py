"""The store as Redis hashes named `{prefix}:table`, shared by any number of daemons.

Redis runs one command at a time, and mail waits meanwhile. So rows always travel in small pieces,
and two rules keep reads and writes whole:

- A write gives each table that it changes a new random stamp. A read is whole, and a guard still
  holds, if the stamps have stayed the same.
- A large write is loaded aside, and then renamed into place in one step. A new table replaces the
  old one. A list of edits becomes its table's queue, which whoever needs the table works off first.
"""

import re
import secrets
import time
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress, islice
from typing import Any, cast

import redis
from redis.sentinel import MasterNotFoundError

from spamd.base.advice import Advice
from spamd.base.settings.schema import StoreSettings
from spamd.store import redis_room
from spamd.store.interface import (
    ALL,
    EXPENDABLE,
    SMALL_ROWS,
    Change,
    Found,
    Rows,
    Store,
    StoreError,
    Table,
    Wanted,
)
from spamd.store.redis_client import make_client, master_name
from spamd.store.redis_link import Command, Link, with_lengths
from spamd.store.redis_risks import find_risks

Stamps = dict[Table, bytes]
# A reader yields each command and is sent its reply. It yields None when it has all its rows.
Reader = Generator[Command | None, Any, None]

# A piece then has under 4,000 rows, and Lua can pass fewer than 8,000 arguments to a command.
_PIECE_BYTES = 250_000
# A table's edits are queued if they have more pieces than this.
_PIECES_AT_ONCE = 4
# If a writer is killed, what it has loaded aside expires after this time.
_STAGING_SECONDS = 600
_SENTINEL_CAUSE = re.compile(r"\)> - (?>.{0,200}?: )(.{0,300}?)(?=, <redis\.|$)")
_RUN_NEXT_IN_QUEUE = """
local length = redis.call('LPOP', KEYS[1])
if not length then return 0 end
local command = redis.call('LRANGE', KEYS[1], 0, length - 1)
redis.call('LTRIM', KEYS[1], length, -1)
redis.call(unpack(command))
return 1
"""
_SCAN_KEYS = """
local reply, keys = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 500), {}
for at = 1, #reply[2], 2 do keys[#keys + 1] = reply[2][at] end
return {reply[1], keys}
"""


class RedisStore(Store):
    def __init__(self, settings: StoreSettings, timeout: float) -> None:
        scheme, _, rest = settings.url.partition("://")
        self.location = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        if "password=" in rest and "@" in rest.partition("password=")[2]:
            self.location = f"{scheme}://…"
        self._prefix = f"{{{settings.prefix}}}:"
        self._link = Link(make_client(settings, timeout, self.location), self._prefix, timeout)
        self._room = redis_room.Room(self._link, self.keys)

    def read(self, wanted: Wanted) -> Found:
        with self._errors():
            return self._read(wanted, {})

    def _read(self, wanted: Wanted, stamps: Stamps) -> Found:
        """Also adds to `stamps` those of the tables that it lacks."""
        present = cast(Collection[Table], wanted.get("present") or ())
        tables = [table for table in (*wanted, *present) if table != "present"]
        if not tables:
            return {table: {} for table in wanted}
        stamping = ("HMGET", self._prefix + "stamps", *tables)
        # Recent verdicts come all the time, and a list of them need not be of one moment.
        steady = [t not in EXPENDABLE or wanted.get(t) is not ALL for t in tables]
        for _ in self._link.attempts():
            found: Found = {table: {} for table in wanted}
            readers = [_probe(self._prefix, table, found["present"]) for table in present]
            readers += [
                _reader(self._prefix, table, keys, found[table])
                for table, keys in wanted.items()
                if table != "present"
            ]
            asked = {reader: command for reader in readers if (command := next(reader, None))}
            first, queued, *replies, last = self._link.ask(
                stamping, self._any_queued(tables), *asked.values(), stamping
            )
            while not queued and list(compress(first, steady)) == list(compress(last, steady)):
                following = zip(asked, replies, strict=True)
                asked = {
                    each: command for each, reply in following if (command := each.send(reply))
                }
                if not asked:
                    for table, stamp in zip(tables, first, strict=True):
                        stamps.setdefault(table, stamp or b"")
                    return found
                *replies, last = self._link.ask(*asked.values(), stamping)
            if queued:
                self._work_off(tables)
        raise AssertionError("the attempts never end")

    def keys(self, table: Table) -> list[str]:
        found: set[bytes] = set()
        with self._errors():
            self._work_off([table])
            cursor = b"0"
            while True:
                ((cursor, keys),) = self._link.ask(
                    ("EVAL", _SCAN_KEYS, 1, self._prefix + table, cursor)
                )
                found.update(keys)
                if cursor == b"0":
                    return [key.decode() for key in found]

    def write(self, change: Change) -> bool:
        if not change.tables:
            return change.is_due(self.read)
        with self._errors():
            for _ in self._link.attempts():
                while self._link.is_others_turn() and change.tables - {*EXPENDABLE}:
                    time.sleep(0.02)
                outcome = self._make_room_and_write(change)
                if outcome == "queued":
                    self._work_off(change.tables)
                elif outcome == "evicted":
                    raise StoreError(f"{self.location}: Redis dropped new data; run spamd check")
                elif outcome != "again":
                    break
            return outcome == "done"

    def _make_room_and_write(self, change: Change) -> str:
        stamps: Stamps = {}
        lean, need = change, redis_room.needed(change)
        # A large write must not find out by trying, since it would fill Redis for everyone.
        lacking = self._room.lacking(need) if need > _PIECE_BYTES else 0
        if lacking and change.replace:
            stored = self._read(dict.fromkeys(change.replace, ALL), stamps)
            lean = redis_room.as_edits(change, stored)
            need = redis_room.needed(lean)
            lacking = need and self._room.lacking(need)
        while not lacking or self._room.make(lacking):
            try:
                return self._stage_and_commit(lean, dict(stamps), frees=not need)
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

    def _stage_and_commit(self, change: Change, stamps: Stamps, *, frees: bool) -> str:
        stamp = secrets.token_hex(8)
        staged: list[str] = []
        checks: list[Command] = [("queued", 0, *self._any_queued(change.tables))]
        commands: list[Command] = []

        def stage(name: str, fill: str, pieces: Iterable[Command], *check: str | int) -> None:
            staged.append(key := f"{self._prefix}staging:{stamp}:{name}")
            for piece in pieces:
                expiry = ("EXPIRE", key, _STAGING_SECONDS)
                self._link.run([(fill, key, *piece), expiry], even_if_full=frees)
            checks.append(("evicted", *check, key))
            commands.extend(
                [("RENAME", key, self._prefix + name), ("PERSIST", self._prefix + name)]
            )

        try:
            for table in change.tables:
                key = self._prefix + table
                commands.append(("HSET", self._prefix + "stamps", table, stamp))
                if table in change.replace:
                    # RENAME alone would block all clients while Redis frees the old table.
                    commands.append(("UNLINK", key))
                if rows := change.replace.get(table):
                    stage(table, "HSET", _pieces(rows.items()), len(rows), "HLEN")
                edits = [
                    ("HDEL", key, *piece) for piece in _pieces(zip(change.delete.get(table, ())))
                ]
                edits += [
                    ("HSET", key, *piece) for piece in _pieces(change.put.get(table, {}).items())
                ]
                if len(edits) <= _PIECES_AT_ONCE:
                    commands += edits
                else:
                    length = sum(len(edit) + 1 for edit in edits)
                    queue = (with_lengths([edit]) for edit in edits)
                    stage(f"queue:{table}", "RPUSH", queue, length, "LLEN")
            if not change.is_due(lambda wanted: self._read(wanted, stamps)):
                return "not due"
            checks += [
                ("again", was, "HGET", self._prefix + "stamps", table)
                for table, was in stamps.items()
            ]
            outcome = self._link.run_once(commands, checks, even_if_full=frees)
        finally:
            if staged:
                # The change is stored or not by now. If this fails, the next reader finishes it.
                with suppress(redis.RedisError):
                    self._link.ask(("UNLINK", *staged))
                    self._work_off(change.tables)
        return outcome

    def _any_queued(self, tables: Iterable[Table]) -> Command:
        return "EXISTS", *(f"{self._prefix}queue:{table}" for table in tables)

    def _work_off(self, tables: Iterable[Table]) -> None:
        for table in tables:
            while self._link.ask(self._any_queued([table])) == [1]:
                queue, key = f"{self._prefix}queue:{table}", self._prefix + table
                self._link.ask(("EVAL", _RUN_NEXT_IN_QUEUE, 2, queue, key))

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


def _probe(prefix: str, table: Table, present: Rows) -> Reader:
    if (yield "EXISTS", prefix + table):
        present[table] = b""
    yield None


def _reader(prefix: str, table: Table, keys: Collection[str] | None, rows: Rows) -> Reader:
    count = 5000 if table in SMALL_ROWS else 250
    if keys is None:
        cursor = None
        while cursor != b"0":
            cursor, flat = yield "HSCAN", prefix + table, cursor or 0, "COUNT", count
            rows.update(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
    else:
        remaining = iter(keys)
        while piece := list(islice(remaining, count)):
            values = yield "HMGET", prefix + table, *piece
            rows.update({k: v for k, v in zip(piece, values, strict=True) if v is not None})
    yield None


def _pieces(rows: Iterable[tuple[str] | tuple[str, bytes]]) -> Iterator[Command]:
    piece: list[str | bytes] = []
    size = 0
    for row in rows:
        piece += row
        size += redis_room.row_size(*row)
        if size >= _PIECE_BYTES:
            yield tuple(piece)
            piece, size = [], 0
    if piece:
        yield tuple(piece)
