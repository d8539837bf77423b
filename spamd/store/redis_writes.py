"""Make one attempt at a write: load its large parts aside, and then commit it in one step."""

import secrets
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any, Literal, cast

import redis

from spamd.store.interface import Change
from spamd.store.redis_link import Command, Link, with_lengths
from spamd.store.redis_reads import Stamps, any_queued, read, work_off
from spamd.store.redis_room import size

# "again": a table that was read has a new stamp. "queued": an earlier write must be finished first.
# "evicted": something that was loaded aside is gone.
Outcome = Literal["done", "not due", "again", "queued", "evicted"]

# A piece then has under 4,000 rows, and Lua can pass fewer than 8,000 arguments to a command.
PIECE_BYTES = 250_000
# A table's edits are queued if they have more pieces than this.
_PIECES_AT_ONCE = 4
# If a writer is killed, what it has loaded aside expires after this time.
_STAGING_SECONDS = 600


def stage_and_commit(link: Link, change: Change, stamps: Stamps, *, frees: bool) -> Outcome:
    """`stamps` has the tables that were read to make the change, besides those of its guard."""
    stamp = secrets.token_hex(8)
    staged: list[str] = []
    checks: list[Command] = [("queued", 0, *any_queued(link, change.tables))]
    commands: list[Command] = []

    def stage(name: str, fill: str, pieces: Iterable[Command], *check: str | int) -> None:
        staged.append(key := f"{link.prefix}staging:{stamp}:{name}")
        for piece in pieces:
            expiry = ("EXPIRE", key, _STAGING_SECONDS)
            if frees:
                link.run([(fill, key, *piece), expiry], even_if_full=True)
            else:
                # Passing a table through Lua would take Redis more than twice as long.
                link.ask(("MULTI",), (fill, key, *piece), expiry, ("EXEC",))
        checks.append(("evicted", *check, key))
        commands.extend([("RENAME", key, link.prefix + name), ("PERSIST", link.prefix + name)])

    try:
        for table in change.tables:
            key = link.prefix + table
            commands.append(("HSET", link.prefix + "stamps", table, stamp))
            if table in change.replace:
                # RENAME alone would block all clients while Redis frees the old table.
                commands.append(("UNLINK", key))
            if rows := change.replace.get(table):
                stage(table, "HSET", _pieces(rows, rows.values()), len(rows), "HLEN")
            edits = [("HDEL", key, *piece) for piece in _pieces(change.delete.get(table, ()))]
            put = change.put.get(table, {})
            edits += [("HSET", key, *piece) for piece in _pieces(put, put.values())]
            if len(edits) <= _PIECES_AT_ONCE:
                commands += edits
            else:
                length = sum(len(edit) + 1 for edit in edits)
                queue = (with_lengths([edit]) for edit in edits)
                stage(f"queue:{table}", "RPUSH", queue, length, "LLEN")
        if not change.is_due(lambda wanted: read(link, wanted, stamps)):
            return "not due"
        checks += [
            ("again", was, "HGET", link.prefix + "stamps", table) for table, was in stamps.items()
        ]
        return cast(Outcome, link.run_once(commands, checks, even_if_full=frees))
    finally:
        if staged:
            # The change is stored or not by now. If this fails, the next reader finishes it.
            with suppress(redis.RedisError):
                link.ask(("UNLINK", *staged))
                work_off(link, change.tables)


def _pieces(*columns: Collection[str] | Collection[bytes]) -> Iterator[Command]:
    """The keys, or the keys and values in turn, in pieces that each just reach PIECE_BYTES."""
    flat: tuple[Any, ...] = tuple(chain.from_iterable(zip(*columns, strict=True)))
    width, lengths = len(columns), [0, *accumulate(map(len, flat))][:: len(columns)]
    start, places = 0, range(len(lengths))
    while start < places[-1]:
        limit = size(start, lengths[start]) + PIECE_BYTES
        end = bisect_left(places, limit, key=lambda place: size(place, lengths[place]))
        yield flat[start * width : end * width]
        start = end
