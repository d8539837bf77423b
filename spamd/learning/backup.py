"""A snapshot of all that a store has learned, and putting one back."""

import gzip
import os
import secrets
import tempfile
import zlib
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

import msgspec
import zstandard

from spamd.base.errors import SpamdError
from spamd.learning import ledger
from spamd.learning.trainer import Trainer
from spamd.store import (
    ALL,
    EXPENDABLE,
    TABLES,
    Change,
    Found,
    Rows,
    Store,
    Table,
    correspondents,
    sender_rules,
)
from spamd.store.memory import MemoryStore
from spamd.store.records import (
    FORMAT,
    SCORING_TABLES,
    decode_tables,
    parse_state,
    read_checked,
    state_rows,
    unpack_tokens,
)
from spamd.store.upgrade import upgrade

MAGIC = b"spamd backup "
# The token tables are saved too, because marks have changed them since the last fit.
_SAVED = [table for table in TABLES if table not in EXPENDABLE]
_LEARNED: tuple[Table, ...] = ("messages", "statements")
# These only make sense together, so a merge takes all of them or works them out again.
_TRAINING: tuple[Table, ...] = (
    *_LEARNED,
    *SCORING_TABLES,
    "meta",
    "fit",
    "people",
    "tastes",
    "sync",
)
# The others can fill before anything is learned. Most are merged row by row.
_OTHERS = [table for table in _SAVED if table not in _TRAINING]
_WITH_OWN_MERGE = ("lists", *correspondents.TABLES)

Snapshot = dict[Table, Rows]


def take(store: Store) -> Snapshot:
    snapshot = read_checked(store, dict.fromkeys(_SAVED, ALL))
    if not (_has_learned(snapshot) or any(snapshot[table] for table in _OTHERS)):
        raise SpamdError(f"{store.location} has learned nothing, so there is nothing to export")
    return snapshot


def pack(snapshot: Snapshot) -> Iterator[bytes]:
    """One MessagePack map, in which each table is a gzip member of its own."""
    yield b"%b%d\n%b" % (MAGIC, FORMAT, gzip.compress(b"\xde" + len(snapshot).to_bytes(2)))
    for table, rows in snapshot.items():
        # The messages are most of a backup, and are compressed already.
        level = 0 if table == "messages" else 1
        yield gzip.compress(msgspec.msgpack.encode(table) + msgspec.msgpack.encode(rows), level)


def save(snapshot: Snapshot, path: Path) -> None:
    """Only its owner can read the file. An earlier backup stays until the new one is whole."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(b"".join(pack(snapshot)))  # It is a pipe or a device.
            return
        path = path.resolve()
        if path.exists():
            _check_overwriting(path, snapshot)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as new:
                new.writelines(pack(snapshot))
                new.flush()
                os.fsync(new.fileno())
            draft.replace(path)
    except OSError as error:
        raise SpamdError(f"{path}: {error.strerror}") from None


def _check_overwriting(path: Path, snapshot: Snapshot) -> None:
    with path.open("rb") as old:
        start = old.read(len(MAGIC))
    if start not in (MAGIC, b""):
        raise SpamdError(f"{path} exists and is not a backup, so it was left as it is")
    # A wiped store soon has correspondents again, but its backup must not replace a good one.
    if start and not _has_learned(snapshot) and _has_learned(parse(path.read_bytes(), str(path))):
        raise SpamdError(f"the store has learned nothing, so the backup {path} was left as it is")


def parse(backup: bytes, name: str) -> Snapshot:
    """Read a backup and check all of it, so that a damaged backup replaces nothing."""
    first_line, _, packed = backup.partition(b"\n")
    version = first_line.removeprefix(MAGIC)
    if not first_line.startswith(MAGIC) or not version.isdigit():
        raise SpamdError(f"{name}: not a file that spamd export wrote")
    if int(version) > FORMAT:
        raise SpamdError(f"{name}: has format {int(version)}, and needs a newer spamd")
    try:
        found = msgspec.msgpack.decode(gzip.decompress(packed), type=Snapshot)
        saved = _as_store(found)
        upgrade(saved)
        snapshot = saved.read(dict.fromkeys(_SAVED, ALL))
        decode_tables(snapshot)
        sender_rules.SenderRules(snapshot)
        for message in ledger.read(saved)[1].messages.values():
            unpack_tokens(message.packed_tokens)
    except (OSError, EOFError, ValueError, KeyError, zlib.error, zstandard.ZstdError, SpamdError):
        raise SpamdError(f"{name}: the backup is damaged or cut short") from None
    return snapshot


def replace(store: Store, snapshot: Snapshot) -> None:
    store.update({"meta": ["format", "revision"]}, lambda now: (_swap(store, snapshot, now), None))


def merge(trainer: Trainer, snapshot: Snapshot) -> None:
    """If folders disagree, the backup's label wins. If marks disagree, the later one wins."""
    store = trainer.store
    learned = {table: snapshot[table] for table in _TRAINING}

    def adopt(now: Found) -> tuple[Change, bool]:
        # A store that has learned nothing takes the tables as they are, so that no score changes.
        meta = snapshot["meta"] | {"salts": now["meta"].get("salts", b"")}
        change = Change() if now["present"] else _swap(store, learned | {"meta": meta}, now)
        return change, not now["present"]

    if not store.update({"meta": ALL, "present": _LEARNED}, adopt):
        _, incoming = ledger.read(_as_store(snapshot))
        trainer.edit(lambda known: sum(starmap(known.merge, incoming.lessons().items())))
    store.write(Change(put={t: snapshot[t] for t in _OTHERS if t not in _WITH_OWN_MERGE}))
    correspondents.merge(store, snapshot)
    sender_rules.merge(store, snapshot)


def is_empty(store: Store) -> bool:
    rows = store.read({"meta": ALL, "present": TABLES})
    state = parse_state(store, rows["meta"])
    return not (state.ham + state.spam or rows["present"].keys() - {"meta"})


def reset(store: Store) -> None:
    replace(store, {table: {} for table in TABLES})


def _has_learned(snapshot: Snapshot) -> bool:
    return any(snapshot[table] for table in _LEARNED)


def _as_store(snapshot: Snapshot) -> Store:
    store = MemoryStore()
    store.write(Change(replace=snapshot))
    return store


def _swap(store: Store, snapshot: Snapshot, found: Found) -> Change:
    now, saved = parse_state(store, found["meta"]), parse_state(store, snapshot["meta"])
    # The new revision is above both, so that a fit that is still running cannot replace the tables.
    revision = max(now.revision, saved.revision) + 1
    new_meta = snapshot["meta"] | state_rows(
        generation=secrets.token_hex(8),
        fitted_revision=revision,
        revision=revision + saved.needs_fit,
    )
    return Change(replace=snapshot | {"meta": new_meta})
