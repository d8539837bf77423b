"""Whom the site's users have written to, and the ids of their messages, as salted hashes.

The first bits of a hash choose a row, and a row keeps only its newest entries. So the tables are
bounded without ever being scanned, and an entry costs 12 bytes where a Redis field costs 80.

    correspondents   day (2 bytes), address (10)
    sent             day (2 bytes), message id (6), recipient's site (2), recipient (2)
    notes            day (2 bytes), key (4), nonce (2), text (40)

A note's text is encrypted with its key, which is stored only as a hash. So notes cannot be listed,
and only someone who has guessed a key can read what is filed under it.
"""

import hashlib
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Literal, NamedTuple

from spamd.message.hosts import site
from spamd.store.addresses import domain_of
from spamd.store.interface import ALL, Change, Found, Rows, Store, Table
from spamd.store.records import parse_state, state_rows

_ROWS = 16_384
_DAY_BYTES, _NOTE_BYTES = 2, 40
_ENTRY_BYTES: dict[Table, int] = {"correspondents": 12, "sent": 12, "notes": 48}
# With these numbers, a full row just fits one of the sizes that Redis allocates.
_ENTRIES_PER_ROW: dict[Table, int] = {"correspondents": 42, "sent": 127, "notes": 31}
_ROWS_PER_WRITE = 200
TABLES = tuple(_ENTRIES_PER_ROW)

# Whether a message went to an address, to someone else at its site, or only to other sites.
Reach = Literal["address", "site", "elsewhere"]


class Note(NamedTuple):
    """A short text, such as a domain. A longer one is not kept."""

    key: str
    text: str


class Sent(NamedTuple):
    """One message that a user sent. The recipients are canonical addresses."""

    message_id: str
    recipients: Collection[str]
    at: float
    notes: Collection[Note] = ()


def salts_in(meta: Rows) -> list[bytes]:
    """The store's own salt, and then those of the backups that were merged into it."""
    return meta.get("salts", b"").split()


def remember(store: Store, messages: Iterable[Sent]) -> None:
    """Remembering a message twice changes nothing."""
    if not (messages := list(messages)):
        return
    salt = _add_salts(store, [])[0]
    new: dict[Table, defaultdict[str, bytes]] = {table: defaultdict(bytes) for table in TABLES}
    noted: dict[Note, bytes] = {}
    for message_id, recipients, at, notes in messages:
        day = int(max(min(at, time.time()), 0) // 86400).to_bytes(_DAY_BYTES)
        noted |= {note: max(day, noted.get(note, day)) for note in notes}
        id_row, id_hash = _place(salt, message_id)
        for address in recipients:
            row, address_hash = _place(salt, address)
            new["correspondents"][row] += day + address_hash
            if message_id:
                new["sent"][id_row] += day + id_hash[:6] + _recipient_hash(salt, address)
    for (key, text), day in noted.items():
        if len(plain := text.encode().ljust(_NOTE_BYTES, b"\0")) == _NOTE_BYTES:
            (row, key_hash), nonce = _place(salt, key), _place(salt, f"{key} {text}")[1][:2]
            new["notes"][row] += day + key_hash[:4] + nonce + _crypt(salt, key, nonce, plain)
    _add_entries(store, new, salt)


def merge(store: Store, backup: Mapping[Table, Rows]) -> None:
    """Merge a backup's entries. Their hashes cannot be redone, so its salts are kept too."""
    if salts := salts_in(backup["meta"]):
        _add_salts(store, salts)
        _add_entries(store, backup, salts[0])


def forget(store: Store, addresses: Collection[str]) -> set[str]:
    """Remove canonical addresses and the ids of mail to them. Returns those that were known."""
    found = store.read({"meta": ["salts"], "correspondents": ALL, "sent": ALL})
    salts = salts_in(found["meta"])
    lookup = Lookup(salts, addresses, (), ())
    # An entry ends with the hash of its address.
    endings: dict[Table, tuple[bytes, ...]] = {
        "correspondents": tuple(_place(salt, to)[1] for salt in salts for to in addresses),
        "sent": tuple(_recipient_hash(salt, to) for salt in salts for to in addresses),
    }

    def remove(table: Table, now: Found) -> tuple[Change, None]:
        kept = {
            key: b"".join(
                each for each in _entries(table, row) if not each.endswith(endings[table])
            )
            for key, row in now[table].items()
        }
        return Change(put={table: kept}), None

    for table, hashes in endings.items():
        keys = [key for key, row in found[table].items() if any(each in row for each in hashes)]
        store.update({table: keys}, partial(remove, table))
    return {address for address in addresses if lookup.is_correspondent(found, address)}


class Lookup:
    """The rows to read for some addresses, message ids and keys of notes, and what they say."""

    def __init__(
        self,
        salts: list[bytes],
        addresses: Collection[str],
        ids: Collection[str],
        keys: Collection[str],
    ):
        self._keys = {key: [(salt, *_place(salt, key)) for salt in salts] for key in keys}
        self._addresses = {text: [_place(salt, text) for salt in salts] for text in addresses}
        self._ids = {id: [(salt, *_place(salt, id)) for salt in salts] for id in ids}
        self.wanted: dict[Table, Collection[str]] = {
            "correspondents": {row for places in self._addresses.values() for row, _ in places},
            "sent": {row for places in self._ids.values() for _, row, _ in places},
            "notes": {row for places in self._keys.values() for _, row, _ in places},
        }

    def notes(self, rows: Mapping[Table, Rows], keys: Iterable[str]) -> frozenset[str]:
        texts = (
            _crypt(salt, key, entry[4:6], entry[6:])
            for key in keys
            for salt, row, key_hash in self._keys[key]
            if row in rows["notes"]
            for entry in _starting_with(key_hash[:4], rows, "notes", row)
        )
        return frozenset(text.rstrip(b"\0").decode(errors="replace") for text in texts)

    def is_correspondent(self, rows: Mapping[Table, Rows], address: str) -> bool:
        return any(
            _starting_with(address_hash, rows, "correspondents", row)
            for row, address_hash in self._addresses[address]
        )

    def written_at(self, rows: Mapping[Table, Rows], address: str) -> float:
        """The start of the last day on which a user wrote to a correspondent."""
        return 86400 * max(
            int.from_bytes(entry[:_DAY_BYTES])
            for row, address_hash in self._addresses[address]
            for entry in _entries("correspondents", rows["correspondents"].get(row, b""))
            if entry.endswith(address_hash)
        )

    def reach(self, rows: Mapping[Table, Rows], address: str, ids: Iterable[str]) -> Reach | None:
        """How near to `address` any of these messages went. None if no user sent any of them."""
        found = [
            (entry[6:], _recipient_hash(salt, address))
            for id in ids
            for salt, row, id_hash in self._ids[id]
            for entry in _starting_with(id_hash[:6], rows, "sent", row)
        ]
        if any(recipient == asked for recipient, asked in found):
            return "address"
        if any(recipient[:2] == asked[:2] for recipient, asked in found):
            return "site"
        return "elsewhere" if found else None


@lru_cache(maxsize=8192)
def _place(salt: bytes, text: str) -> tuple[str, bytes]:
    """The key of a row, and ten more bytes of hash."""
    hashed = hashlib.blake2b(text.encode(errors="replace"), key=salt, digest_size=12).digest()
    return f"{int.from_bytes(hashed[:2]) % _ROWS:04x}", hashed[2:]


def _recipient_hash(salt: bytes, address: str) -> bytes:
    return _place(salt, site(domain_of(address)))[1][:2] + _place(salt, address)[1][:2]


def _crypt(salt: bytes, key: str, nonce: bytes, text: bytes) -> bytes:
    """Encrypts, and decrypts."""
    stream = hashlib.blake2b(key.encode(), key=salt, salt=nonce, digest_size=_NOTE_BYTES).digest()
    return (int.from_bytes(text) ^ int.from_bytes(stream)).to_bytes(_NOTE_BYTES)


def _entries(table: Table, row: bytes) -> Iterator[bytes]:
    size = _ENTRY_BYTES[table]
    return (row[start : start + size] for start in range(0, len(row), size))


def _starting_with(
    prefix: bytes, rows: Mapping[Table, Rows], table: Table, key: str
) -> list[bytes]:
    """The hashes of the entries that match, without their days."""
    row = rows[table].get(key, b"")
    entries = _entries(table, row) if prefix in row else ()
    return [entry[_DAY_BYTES:] for entry in entries if entry.startswith(prefix, _DAY_BYTES)]


def _add_salts(store: Store, more: list[bytes]) -> list[bytes]:
    """Add salts, and return all that the store then has. A store with none gets a random one."""

    def add(found: Found) -> tuple[Change, list[bytes]]:
        parse_state(store, found["meta"])  # Refuses a newer format.
        known = salts_in(found["meta"])
        salts = list(dict.fromkeys(known + more)) or [secrets.token_hex(16).encode()]
        put = state_rows(salts=b" ".join(salts).decode()) if salts != known else {}
        return Change(put={"meta": put}), salts

    return store.update({"meta": ["format", "salts"]}, add)


def _add_entries(store: Store, new: Mapping[Table, Rows], salt: bytes) -> None:
    def add(table: Table, keys: list[str], found: Found) -> tuple[Change, None]:
        if salt not in salts_in(found["meta"]):
            return Change(), None  # The store was reset or replaced meanwhile.
        old = found[table]
        rows = {key: _newest(table, old.get(key, b"") + new[table][key]) for key in keys}
        return Change(put={table: rows} if rows != old else {}), None

    for table in TABLES:
        remaining = iter(new[table])
        while keys := list(islice(remaining, _ROWS_PER_WRITE)):
            store.update({"meta": ["salts"], table: keys}, partial(add, table, keys))


def _newest(table: Table, row: bytes) -> bytes:
    """Keep the newest entries. Each entry starts with its day, so sorting orders them by age."""
    latest = {entry[_DAY_BYTES:]: entry for entry in sorted(_entries(table, row))}
    return b"".join(sorted(latest.values())[-_ENTRIES_PER_ROW[table] :])
