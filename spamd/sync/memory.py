"""What was where in an account: one compressed row of the store's sync table."""

import msgspec
import zstandard

from spamd.base.errors import SpamdError
from spamd.bayes.score import Label
from spamd.mailboxes import Role
from spamd.mailboxes.arrival import Arrival
from spamd.store import Change, Found, Store
from spamd.store.records import parse_state, read_checked, state_rows

# Raise this when a sent message teaches more than it did. Sent folders are then read again.
INTRODUCTION = 2


class Place(msgspec.Struct, frozen=True, array_like=True):
    """A folder. One that is deleted and made again, or changes its role, is another place."""

    name: str
    # UIDVALIDITY, or a directory's inode.
    epoch: int
    role: Role
    # It shows the mail of other folders too, as Gmail's All Mail does.
    is_view: bool = False

    @property
    def side(self) -> Label | None:
        if self.role in (Role.TRASH, Role.OTHER):
            return None
        return "spam" if self.role is Role.JUNK else "ham"


class Track(msgspec.Struct, frozen=True, array_like=True):
    """One delivered message, over all its copies."""

    delivered_at: int
    # "spam" if the message last settled in Junk, "ham" if outside Junk. Trash counts as neither.
    side: Label | None = None
    # The number of its copies on that side, and of those on the other side that were there before.
    copies: int = 0
    leftovers: int = 0
    # Where it was last seen.
    home: Place | None = None
    read_at: int | None = None
    # The message will give no folder label, because it has already given a label or a mark, or
    # because its folder proves nothing.
    spent: bool = False
    missing_since: int | None = None
    # False only if it is known that the filter did not call it spam.
    tagged: bool = True
    # For tagged mail that was first seen in Junk or in the Inbox: whether it was in Junk.
    filed: bool | None = None
    # This is tagged mail in the Inbox. Once it has been read, we decide whether it was rescued.
    undecided: bool = False
    # The INTRODUCTION under which it was read in a Sent folder, if it was. True counts as 1.
    introduced: bool | int = False


class Headers(msgspec.Struct, frozen=True, array_like=True):
    """What has been read of new messages, so that no header is fetched twice."""

    # Fingerprints by UID or file name, for each place.
    folders: dict[Place, dict[str, int]] = {}
    arrivals: dict[int, Arrival] = {}


class Memory(msgspec.Struct, frozen=True, array_like=True):
    first_synced_at: int
    # Each place's fingerprints, by UID or file name.
    folders: list[tuple[Place, dict[str, int]]] = []
    tracks: dict[int, Track] = {}
    # A run that was cut short leaves these for the next one.
    unjudged: Headers = msgspec.field(default_factory=Headers)


def pack(memory: Memory) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(memory), 1)


def unpack(row: bytes) -> Memory:
    try:
        return msgspec.msgpack.decode(zstandard.decompress(row), type=Memory)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise SpamdError(f"the store's record of this account is damaged: {error}") from None


def load(store: Store, account: str) -> bytes | None:
    rows = read_checked(store, {"sync": [account]})
    return rows["sync"].get(account)


def save(store: Store, account: str, row: bytes, *, over: bytes | None) -> None:
    """Does nothing if another sync, a reset or an import has replaced the row `over`."""

    def replace_row(found: Found) -> tuple[Change, None]:
        parse_state(store, found["meta"])
        if found["sync"].get(account) != over:
            return Change(), None
        return Change(put={"sync": {account: row}, "meta": state_rows()}), None

    store.update({"meta": ["format"], "sync": [account]}, replace_row)
