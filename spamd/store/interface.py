"""A store is a few named tables of text keys and byte values, read and changed atomically.

It knows nothing of mail, so what the tables mean is written once, above both stores.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, TypeVar, get_args

from spamd.base.advice import Advice
from spamd.base.errors import SpamdError

Table = Literal[
    "meta", "good", "bad", "probability", "fit", "messages", "statements", "people", "sync",
    "recent", "recent_tokens", "correspondents", "sent", "notes", "lists", "tastes", "outgoing",
    "lessons", "marks", "forgotten",
    # This one is not stored, and can only be read by key. Its keys are the names of the tables
    # that have any rows, so a reader can learn cheaply that a table has gone missing.
    "present",
]  # fmt: skip
# Formats 1 and 2 had these, and the upgrade empties them.
RETIRED: tuple[Table, ...] = ("lessons", "marks", "forgotten")
TABLES: tuple[Table, ...] = tuple(t for t in get_args(Table) if t not in ("present", *RETIRED))
# When Redis is full, these tables lose their lowest keys, which are their oldest, to make room.
EXPENDABLE: tuple[Table, ...] = ("recent", "recent_tokens")
SMALL_ROWS: tuple[Table, ...] = ("meta", "good", "bad", "probability", "statements", "people")
Rows = dict[str, bytes]

# Give this in place of a list of keys to read the whole table.
ALL = None
Wanted = Mapping[Table, Collection[str] | None]
Found = dict[Table, Rows]

Result = TypeVar("Result")


class StoreError(SpamdError):
    """The store could not be reached, refused, or holds what this version cannot read."""


class Guard(NamedTuple):
    """What a read asked for, and what it found."""

    wanted: Wanted
    found: Found

    @staticmethod
    def of(part: Wanted, found: Found, also: "Guard | None" = None) -> "Guard":
        """Guard only some of the rows that were read, and `also` those of other tables."""
        wanted, rows = also or Guard({}, {})
        own = {t: {k: found[t][k] for k in keys or () if k in found[t]} for t, keys in part.items()}
        return Guard({**wanted, **part}, rows | own)


@dataclass(slots=True)
class Change:
    """A change is applied whole or not at all: first `replace`, then `delete`, then `put`."""

    replace: dict[Table, Rows] = field(default_factory=dict)
    delete: dict[Table, list[str]] = field(default_factory=dict)
    put: dict[Table, Rows] = field(default_factory=dict)
    # It stores about as much as it deletes, so even a full store must take it.
    only_moves: bool = False
    # Unless a change has its own, `Store.update` guards all that it has read.
    guard: Guard | None = None

    @property
    def tables(self) -> set[Table]:
        """The tables that it changes."""
        edited = [*self.delete.items(), *self.put.items()]
        return {*self.replace, *(table for table, rows in edited if rows)}

    def is_due(self, read: Callable[[Wanted], Found]) -> bool:
        """Whether the rows that it was made from are still as they were."""
        return not self.guard or read(self.guard.wanted) == self.guard.found


class Store(Protocol):
    """Safe to share between threads. Only `write` creates anything."""

    # This is safe to show, because it has no password in it.
    location: str

    def read(self, wanted: Wanted) -> Found:
        """The rows with these keys, all as of one moment. Absent keys are left out.

        Only an expendable table that is read whole may change while it is read.
        """

    def keys(self, table: Table) -> list[str]: ...

    def write(self, change: Change) -> bool:
        """Apply the change. If it is no longer due, change nothing and return False."""

    def update(self, wanted: Wanted, decide: Callable[[Found], tuple[Change, Result]]) -> Result:
        """Read rows, write the change that `decide` makes of them, and return its result.

        If another writer changes any of these rows first, or adds one that was absent, it all
        starts again. So `decide` must have no side effects, and must leave the rows as they are.
        """
        while True:
            found = self.read(wanted)
            change, result = decide(found)
            guard = change.guard or Guard(wanted, found)
            if not change.tables or self.write(replace(change, guard=guard)):
                return result

    def shortage(self) -> Advice | None:
        """A warning, if rows were lately dropped for lack of room."""
        return None

    def risks(self) -> list[Advice]:
        """The ways in which this store could lose or leak data."""

    def close(self) -> None: ...
