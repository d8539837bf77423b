"""Bring a store of format 1 or 2 to format 3. No other module knows the old records.

First the format is raised, so that no older spamd writes any more. Then each batch of messages
moves to the new tables in one step. So it can be killed and run again, and several may run at once.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from zstandard import ZstdError

from spamd.bayes.score import Label
from spamd.store.interface import ALL, RETIRED, Change, Found, Rows, Store
from spamd.store.marks import sender_rows
from spamd.store.pace import Step, with_step
from spamd.store.records import (
    OlderFormat,
    decode,
    encode,
    parse_state,
    state_rows,
    unpack_tokens,
)
from spamd.store.rulings import Site, count, decide
from spamd.store.statements import Dossier, Message, Statement

_BATCH = 200
_SYNCED = "sync for <"


class _Lesson(msgspec.Struct):
    label: Label
    delivered_at: float
    tokeniser: int
    packed_tokens: bytes
    origin: str
    subject: str = ""
    sender: str = ""
    address: str = ""
    appearance: str = ""
    # The user, the label, and whether sync gave it.
    votes: list[tuple[str, Label, bool]] = []
    certain: bool = False


class _Judgement(msgspec.Struct):
    label: Label
    by: str
    how: str
    at: float
    by_operator: bool | None = None
    appearance: str = ""
    verdict_id: str = ""
    hold: str = ""
    may_be_taste: bool = False
    junks_forgery: bool = False


class _Mark(msgspec.Struct):
    lesson: _Lesson
    subject: str
    judgements: list[_Judgement]
    standing: str = "holds"


class _Forgotten(msgspec.Struct):
    lesson: _Lesson | None
    mark: _Mark | None
    by: str
    at: float


_Record = TypeVar("_Record", _Lesson, _Mark, _Forgotten)


def upgrade(store: Store) -> bool:
    """True if this call finished an upgrade. If none is needed, it costs one small read."""

    def begin(rows: Found) -> tuple[Change, bool]:
        try:
            parse_state(store, rows["meta"])
        except OlderFormat:
            if "upgrading" in rows["meta"]:
                return Change(), True
            # The new revision stops a write that an older spamd has already begun.
            meta = state_rows(upgrading=True, revision=int(rows["meta"].get("revision", 0)) + 1)
            return Change(put={"meta": meta, "recent": _with_proofs(store)}, only_moves=True), True
        return Change(), False

    if not store.update({"meta": ["format", "upgrading", "revision"]}, begin):
        return False
    identities = sorted({key for table in RETIRED for key in store.keys(table)})
    for start in range(0, len(identities), _BATCH):
        for row in store.update(dict.fromkeys(RETIRED, identities[start : start + _BATCH]), _move):
            logging.getLogger(__name__).warning("the upgrade left out a damaged record: %s", row)
    return store.update({"meta": ALL}, partial(_finish, store))


def _with_proofs(store: Store) -> Rows:
    """Format 2 showed that an author was proved only by the signs that need a proof."""
    # This is imported late, because every command imports this module.
    from spamd.store.recent import Sighting

    mended = {}
    for key, row in store.read({"recent": ALL})["recent"].items():
        with suppress(msgspec.DecodeError, UnicodeError):
            seen = msgspec.msgpack.decode(row, type=Sighting)
            signs = {sign.token for sign in seen.evidence.signs}
            if seen.evidence.proved is None and signs & {"sign:allowed", "sign:correspondent"}:
                mended[key] = replace(seen, evidence=replace(seen.evidence, proved=True))
    return encode(mended)


def _readable(rows: Rows, kind: type[_Record]) -> dict[str, _Record]:
    """No release could use the other rows, and they must not keep the whole store shut."""
    records = {}
    for key, row in rows.items():
        with suppress(msgspec.DecodeError, UnicodeError, ZstdError):
            record = msgspec.msgpack.decode(row, type=kind)
            if [unpack_tokens(each.packed_tokens) for each in _copies(record)]:
                records[key] = record
    return records


def _copies(record: _Lesson | _Mark | _Forgotten | None) -> list[_Lesson]:
    if isinstance(record, _Forgotten):
        return _copies(record.mark) + _copies(record.lesson)
    return [record.lesson] if isinstance(record, _Mark) else [record] if record else []


def _move(rows: Found) -> tuple[Change, list[str]]:
    """The change, and the names of the damaged rows."""
    lessons, marks = _readable(rows["lessons"], _Lesson), _readable(rows["marks"], _Mark)
    forgotten = _readable(rows["forgotten"], _Forgotten)
    readable = zip(RETIRED, (set(lessons), set(marks), set(forgotten)), strict=True)
    damaged = [f"{table} {key!r}" for table, keys in readable for key in rows[table].keys() - keys]
    messages, dossiers = {}, {}
    for key in {*lessons, *marks, *forgotten}:
        lesson, mark, gone = lessons.get(key), marks.get(key), forgotten.get(key)
        said = [*_filed(lesson), *_marked(mark)]
        # The copy that was learned comes first.
        records = (mark, lesson) if mark and mark.standing == "holds" else (lesson, mark)
        copies = [each for record in (*records, gone) for each in _copies(record)]
        if gone:
            forget = Statement("forget", _copies(gone)[0].label, gone.by, True, "forget", gone.at)
            said = [*_filed(gone.lesson), *_marked(gone.mark), forget, *said]
        best, mark = copies[0], mark or (gone.mark if gone else None)
        delivered_at = (lesson or best).delivered_at
        messages[key] = Message(best.packed_tokens, best.tokeniser, delivered_at, best.appearance)
        named = next((each for each in copies if each.subject or each.sender), best)
        subject, sender = _subject_and_sender(named)
        subject = mark.subject if mark and mark.subject else subject
        dossiers[key] = Dossier(subject, sender, named.address, tuple(said))
    return Change(
        delete={table: list(rows[table]) for table in RETIRED if rows[table]},
        put={"messages": encode(messages), "statements": encode(dossiers)},
        only_moves=True,
    ), damaged


def _filed(lesson: _Lesson | None) -> Iterator[Statement]:
    if not lesson:
        return
    is_synced, user, folder = lesson.origin.startswith(_SYNCED), "", lesson.origin
    if is_synced:
        user, _, folder = folder.removeprefix(_SYNCED).partition(">: ")
    votes = lesson.votes or [(user, lesson.label, is_synced)]
    for by, label, synced in votes:
        if by or not lesson.certain:
            yield Statement("synced" if synced else "folder", label, by, not by, folder)
    if lesson.certain:
        yield Statement("named", lesson.label, "", True, folder)


def _marked(mark: _Mark | None) -> Iterator[Statement]:
    for each in mark.judgements if mark else ():
        is_operator = each.by_operator
        if is_operator is None:
            is_operator = each.how in ("command", "id", "web", "release")
        yield Statement(
            "mark", each.label, each.by, is_operator, each.how, each.at, each.appearance,
            each.verdict_id, each.hold == "bulk", each.may_be_taste, each.junks_forgery,
        )  # fmt: skip
        # A user's spam mark on trusted mail taught nothing, and must not start to.
        was_trusted = mark and mark.standing == "trusted" and each.label == "spam"
        if each.hold == "dropped" or (was_trusted and not is_operator):
            yield Statement("drop", each.label, "", True, "upgrade", each.at, whose=each.by)


def _subject_and_sender(lesson: _Lesson) -> tuple[str, str]:
    """Format 1 kept neither, but the clues hold their words."""
    if lesson.subject or lesson.sender:
        return lesson.subject, lesson.sender
    clues = [clue.partition(":") for clue in unpack_tokens(lesson.packed_tokens).clues]
    subject, sender = (
        " ".join(word for kind, _, word in clues if kind == wanted and word.isalnum())
        for wanted in ("subject", "from")
    )
    return subject, sender


def _finish(store: Store, rows: Found) -> tuple[Change, bool]:
    """Derive what a mark needs to know of the others."""
    if "upgrading" not in rows["meta"]:
        return Change(), False
    dossiers = decode(store.read({"statements": ALL})["statements"], Dossier)
    site = Site.of(dossiers.values(), len(store.keys("sync")))
    marks = chain.from_iterable(((m, key) for m in d.marks) for key, d in dossiers.items())
    people: dict[str, list[Step]] = {}
    for mark, identity in sorted(marks, key=lambda each: each[0].at):
        if not mark.is_operator:
            name = mark.person.name
            people[name] = with_step(people.get(name, []), mark, identity)
    counts = count(decide(dossier, site) for dossier in dossiers.values())
    meta = state_rows(several_users=site.several_users, user=site.user, **counts)
    return Change(
        delete={"meta": ["upgrading", "reports"], "fit": ["users"]},
        put={"meta": meta, "fit": sender_rows(site.senders), "people": encode(people)},
        only_moves=True,
    ), True
