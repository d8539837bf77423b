"""The store as Redis hashes named `{prefix}:table`, shared by any number of proxies."""

import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

import hiredis
import redis
from redis.client import Pipeline
from redis.sentinel import MasterNotFoundError

from spamd.base.advice import Advice
from spamd.base.settings.schema import StoreSettings
from spamd.store.interface import EXPENDABLE, Change, Found, Rows, Store, StoreError, Table, Wanted
from spamd.store.redis_client import make_client, master_name
from spamd.store.redis_risks import find_risks

Command = tuple[str | bytes, ...]

# Lua can pass fewer than 8,000 arguments to a command.
_ROWS_PER_COMMAND = 3000
# If a trainer is killed, its half-built tables expire after this time.
_STAGING_SECONDS = 600
_SENTINEL_CAUSE = re.compile(r"\)> - (?>.{0,200}?: )(.{0,300}?)(?=, <redis\.|$)")
# ARGV holds the commands, each preceded by its length. EXPECT is our own command, which checks a
# value in a hash.
_RUN_COMMANDS = """
local at = 1
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  if ARGV[at + 1] ~= 'EXPECT' then
    redis.call(unpack(ARGV, at + 1, last))
  elseif (redis.call('HGET', ARGV[at + 2], ARGV[at + 3]) or '') ~= ARGV[last] then
    return 0
  end
  at = last + 1
end
return 1
"""


class RedisStore(Store):
    def __init__(self, settings: StoreSettings, timeout: float) -> None:
        scheme, _, rest = settings.url.partition("://")
        self.location = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        if "password=" in rest and "@" in rest.partition("password=")[2]:
            self.location = f"{scheme}://…"
        self._prefix = f"{{{settings.prefix}}}:"
        self._redis = make_client(settings, timeout, self.location)

    def read(self, wanted: Wanted) -> Found:
        commands: list[Command] = []
        for table, keys in wanted.items():
            if keys is None:
                commands.append(("HGETALL", self._prefix + table))
            elif table == "present":
                commands += [("EXISTS", self._prefix + name) for name in keys]
            elif keys:
                commands.append(("HMGET", self._prefix + table, *keys))
        with self._errors():
            replies = iter(self._at_once(commands))
        found: dict[Table, Rows] = {}
        for table, keys in wanted.items():
            if keys is None:
                found[table] = _whole_hash(next(replies))
            elif table == "present":
                found[table] = {name: b"" for name in keys if next(replies)}
            else:
                found[table] = _found(keys, next(replies)) if keys else {}
        return found

    def _at_once(self, reads: list[Command]) -> list[Any]:
        """Read in one round trip, and read again if a writer came in between.

        A full Redis before 7.4 refuses even reads inside MULTI. So the reads go before an empty
        transaction, which only tells whether the watched tables have changed.
        """
        if not reads:
            return []
        watch = ("WATCH", *(read[1] for read in reads))
        commands: list[Any] = [watch, *reads, ("MULTI",), ("EXEC",)]
        # Every message comes through here, and a Pipeline costs more.
        packed = b"".join(map(hiredis.pack_command, commands))
        pool = self._redis.connection_pool
        connection = pool.get_connection()
        try:
            while True:
                connection.send_packed_command([packed])
                replies = [connection.read_response() for _ in commands]
                if replies[-1] is not None:
                    return replies[1:-2]
        except BaseException:
            # Replies left unread would be taken for the next caller's.
            connection.disconnect()
            raise
        finally:
            pool.release(connection)

    def keys(self, table: Table) -> list[str]:
        with self._errors():
            keys: Any = self._redis.hkeys(self._prefix + table)
        return [key.decode() for key in keys]

    def write(self, change: Change) -> bool:
        with self._errors():
            while True:
                try:
                    return self._stage_and_commit(change)
                except redis.ResponseError as error:
                    if "used memory > 'maxmemory'" not in str(error):
                        raise
                if not self._make_room():
                    return self._write_when_full(change)

    def _stage_and_commit(self, change: Change) -> bool:
        # New tables are built aside and then renamed, so lookups do not wait while they load.
        staging = f"{self._prefix}staging:{secrets.token_hex(8)}:"
        staged = {table: staging + table for table, rows in change.replace.items() if rows}
        try:
            for table, key in staged.items():
                for command in _put(key, change.replace[table]):
                    with self._redis.pipeline() as transaction:
                        transaction.execute_command(*command)
                        transaction.expire(key, _STAGING_SECONDS)
                        transaction.execute()
            return self._commit(change, staged)
        finally:
            if staged:
                with suppress(redis.RedisError):
                    self._redis.delete(*staged.values())

    def _commit(self, change: Change, staged: Mapping[Table, str]) -> bool:
        while True:
            with self._redis.pipeline() as transaction:
                if (change.guarded or staged) and not self._watch(transaction, change, staged):
                    return False
                transaction.multi()
                for command in self._commands(change, staged):
                    transaction.execute_command(*command)
                with suppress(redis.WatchError):
                    transaction.execute()
                    return True

    def _watch(self, transaction: Pipeline, change: Change, staged: Mapping[Table, str]) -> bool:
        tables = [*change.guarded, *(change.guarded.get("present") or ())]
        transaction.watch(*[self._prefix + table for table in tables], *staged.values())
        if not change.is_due(self.read):
            return False
        for table, key in staged.items():
            length: Any = transaction.hlen(key)
            if length != len(change.replace[table]):
                raise StoreError(f"{self.location}: Redis dropped new data; run spamd check")
        return True

    def _commands(self, change: Change, staged: Mapping[Table, str]) -> Iterator[Command]:
        for table, rows in change.replace.items():
            key = self._prefix + table
            # RENAME alone would block all clients while Redis frees the old table.
            yield "UNLINK", key
            if table in staged:
                yield "RENAME", staged[table], key
                yield "PERSIST", key
            else:
                yield from _put(key, rows)
        for table, keys in change.delete.items():
            for start in range(0, len(keys), _ROWS_PER_COMMAND):
                yield "HDEL", self._prefix + table, *keys[start : start + _ROWS_PER_COMMAND]
        for table, rows in change.put.items():
            yield from _put(self._prefix + table, rows)

    def _make_room(self) -> bool:
        """Drop the older half of the expendable rows. False if there were none."""
        keys = sorted({key for table in EXPENDABLE for key in self.keys(table)})
        older = Change(delete=dict.fromkeys(EXPENDABLE, keys[: len(keys) // 2 + 1]))
        for command in self._commands(older, {}):
            self._redis.execute_command(*command)
        return bool(keys)

    def _write_when_full(self, change: Change) -> bool:
        """Apply a change that removes rows, and adds none outside the meta table.

        A full Redis refuses a transaction, but it runs a script that starts by deleting.
        """
        written = chain(change.replace.items(), change.put.items())
        adds = any(rows for table, rows in written if table != "meta")
        if adds or not (change.replace or any(change.delete.values())):
            raise StoreError(
                f"{self.location}: Redis is full: raise its maxmemory, or lower"
                " training.max_per_class and run spamd train"
            )
        found = self.read(change.guarded)
        if not change.is_due(lambda _: found):
            return False
        expected = [
            ("EXPECT", self._prefix + table, key, found[table].get(key, b""))
            for table, keys in change.guarded.items()
            for key in (found[table] if keys is None else keys)
        ]
        commands = [*expected, *self._commands(change, {})]
        arguments = [part for command in commands for part in (str(len(command)), *command)]
        return bool(self._redis.eval(_RUN_COMMANDS, 1, self._prefix + "meta", *arguments))

    def risks(self) -> list[Advice]:
        with self._errors():
            return list(find_risks(self._redis))

    def close(self) -> None:
        self._redis.connection_pool.disconnect()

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
            # An error inside a transaction quotes the command, which holds words of mail.
            reason = str(error).rpartition("caused error: ")[2]
            raise StoreError(f"{self.location}: {reason}") from error


def _found(keys: Collection[str], values: Any) -> Rows:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


def _whole_hash(reply: Any) -> Rows:
    # The reply is a map in RESP3, and a flat list in RESP2.
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {key.decode(): value for key, value in pairs}


def _put(key: str, rows: Rows) -> Iterator[Command]:
    flat: Iterator[str | bytes] = chain.from_iterable(rows.items())
    while batch := list(islice(flat, 2 * _ROWS_PER_COMMAND)):
        yield "HSET", key, *batch
