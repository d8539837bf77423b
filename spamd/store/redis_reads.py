"""Read Redis in pieces, and start again if a writer came in between."""

from collections.abc import Collection, Generator, Iterable
from itertools import compress, islice, repeat
from typing import Any, cast

from spamd.store.interface import ALL, EXPENDABLE, SMALL_ROWS, Found, Rows, Table, Wanted
from spamd.store.redis_link import Command, Link

Stamps = dict[Table, bytes]
# A reader yields each command and is sent its reply. It yields None when it has all its rows.
Reader = Generator[Command | None, Any, None]

_RUN_NEXT_IN_QUEUE = """
local length = redis.call('LPOP', KEYS[1])
if not length then return 0 end
local command = redis.call('LRANGE', KEYS[1], 0, length - 1)
redis.call('LTRIM', KEYS[1], length, -1)
redis.call(unpack(command))
return 1
"""


def read(link: Link, wanted: Wanted, stamps: Stamps, *, keys_only: bool = False) -> Found:
    """Also notes each table's stamp in `stamps`, unless an earlier read has done so."""
    present = cast(Collection[Table], wanted.get("present") or ())
    tables = [table for table in (*wanted, *present) if table != "present"]
    if not tables:
        return {table: {} for table in wanted}
    stamping = ("HMGET", link.prefix + "stamps", *tables)
    # Recent verdicts come all the time, and a list of them need not be of one moment.
    steady = [t not in EXPENDABLE or wanted.get(t) is not ALL for t in tables]
    for _ in link.attempts():
        found: Found = {table: {} for table in wanted}
        readers = [_probe(link.prefix, table, found["present"]) for table in present]
        readers += [
            _reader(link.prefix, table, keys, found[table], keys_only)
            for table, keys in wanted.items()
            if table != "present" and (keys is ALL or keys)
        ]
        asked = {reader: command for reader in readers if (command := next(reader, None))}
        first, queued, *replies, last = link.ask(
            stamping, any_queued(link, tables), *asked.values(), stamping
        )
        while not queued and list(compress(first, steady)) == list(compress(last, steady)):
            following = zip(asked, replies, strict=True)
            asked = {each: command for each, reply in following if (command := each.send(reply))}
            if not asked:
                for table, stamp in zip(tables, first, strict=True):
                    stamps.setdefault(table, stamp or b"")
                return found
            *replies, last = link.ask(*asked.values(), stamping)
        if queued:
            work_off(link, tables)
    raise AssertionError("the attempts never end")


def any_queued(link: Link, tables: Iterable[Table]) -> Command:
    return "EXISTS", *(f"{link.prefix}queue:{table}" for table in tables)


def work_off(link: Link, tables: Iterable[Table]) -> None:
    for table in tables:
        while link.ask(any_queued(link, [table])) == [1]:
            queue, key = f"{link.prefix}queue:{table}", link.prefix + table
            link.ask(("EVAL", _RUN_NEXT_IN_QUEUE, 2, queue, key))


def _probe(prefix: str, table: Table, present: Rows) -> Reader:
    if (yield "EXISTS", prefix + table):
        present[table] = b""
    yield None


def _reader(
    prefix: str, table: Table, keys: Collection[str] | None, rows: Rows, keys_only: bool
) -> Reader:
    count = 5000 if table in SMALL_ROWS else 250
    if keys is None:
        cursor = None
        while cursor != b"0":
            cursor, flat = yield "HSCAN", prefix + table, cursor or 0, "COUNT", count
            values = repeat(b"") if keys_only else flat[1::2]
            rows.update(zip(map(bytes.decode, flat[::2]), values, strict=False))
    else:
        remaining = iter(keys)
        while piece := list(islice(remaining, count)):
            values = yield "HMGET", prefix + table, *piece
            rows.update({k: v for k, v in zip(piece, values, strict=True) if v is not None})
    yield None
