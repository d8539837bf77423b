"""A site that has been in use for a long time, made from a corpus's mail."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.corpora import Message
from spamd.base.settings import Settings
from spamd.engine.quarantine import Kept, Quarantine
from spamd.learning.lessons import filed, make_lesson
from spamd.learning.trainer import Trainer
from spamd.learning.training_set import TrainingSet
from spamd.message import Digest, digest
from spamd.store import ALL, Change, Store, records
from spamd.store.recent import Outline, Recent, Sighting, new_id
from spamd.store.sqlite import SqliteStore
from spamd.store.statements import Dossier, Statement
from spamd.store.statements import Message as Stored


class Size(NamedTuple):
    lessons: int
    marks: int
    recent: int
    quarantined: int
    mailboxes: int


LARGE = Size(50_000, 5000, 20_000, 1000, 200)
USUAL = Size(*(count // 10 for count in LARGE))


class Mail:
    """An endless supply. Each copy has a new identity and five new words."""

    def __init__(self, messages: list[Message]) -> None:
        self.messages = messages
        self._copies = enumerate(cycle([(each.label, digest(each.raw)) for each in messages]))

    def take(self, count: int, size: Size) -> Iterator[tuple[str, str, Digest]]:
        """The user, the label and the message."""
        for number, (label, message) in islice(self._copies, count):
            words = message.tokens.words | {f"{label}{number}x{n}": 1 for n in range(5)}
            identity = hashlib.sha256(b"%d" % number).hexdigest()[: len(message.identity)]
            copy = message._replace(identity=identity, tokens=replace(message.tokens, words=words))
            yield f"user{number % size.mailboxes}@example.org", label, copy


def fill(store: Store, settings: Settings, mail: Mail, size: Size) -> None:
    def teach(known: TrainingSet) -> None:
        for user, label, message in mail.take(size.lessons, size):
            known.learn(message.identity, make_lesson(message, filed(label, label, user, "synced")))
        for number, (user, label, message) in enumerate(mail.take(size.marks, size)):
            # One mark in 50 disagrees with the other users.
            said = label if number % 50 else "spam"
            mark = Statement("mark", said, user, False, "sync", time.time() - 600 * number)
            known.learn(message.identity, make_lesson(message, mark))

    Trainer(store, settings.training).edit(teach)
    batch = []
    for user, label, message in mail.take(size.recent, size):
        score, about = (9.0 if label == "spam" else -9.0), (message.subject, message.sender)
        seen = Sighting(
            new_id(), time.time(), message.identity, label, score, "", "delivered", *about,
            "sender@example.com", [user], "192.0.2.1", outline=Outline.of(message.facts),
        )  # fmt: skip
        batch.append((seen, message.tokens))
    Recent(store, settings.recent).add(batch)
    quarantine = Quarantine(settings.quarantine)
    for (seen, _), message in zip(batch[: size.quarantined], cycle(mail.messages), strict=False):
        about = seen.subject, seen.author, seen.sender, seen.recipients, seen.client
        quarantine.keep(Kept(seen.id, seen.at, seen.score, *about, ""), [message.raw])


def make_mailboxes(folder: Path, messages: list[Message], size: Size) -> None:
    """They hold as many messages as there are lessons. All are unread, so they teach nothing."""
    originals = [folder / f"{number}.eml" for number in range(len(messages))]
    for user in range(size.mailboxes):
        for name in ("cur", "new", ".Junk/cur", ".Sent/cur", ".Trash/cur"):
            (folder / f"example.org/user{user}" / name).mkdir(parents=True)
    for path, message in zip(originals, messages, strict=True):
        path.write_bytes(message.raw)
    for number, path in enumerate(islice(cycle(originals), size.lessons)):
        user = folder / f"example.org/user{number % size.mailboxes}"
        os.link(path, user / f"cur/{1_700_000_000 + number}.M{number}.mail:2,")


def back_to_format_2(store: Store) -> None:
    """Store the same lessons and marks as the previous release did."""
    rows = store.read({"statements": ALL, "messages": ALL})
    messages, lessons, marks = records.decode(rows["messages"], Stored), {}, {}
    for key, dossier in records.decode(rows["statements"], Dossier).items():
        message, said = messages[key], dossier.statements[-1]
        lesson = {name: getattr(dossier, name) for name in ("subject", "sender", "address")}
        lesson |= {name: getattr(message, name) for name in message.__struct_fields__}
        lesson |= {"label": said.label, "origin": f"sync for <{said.by}>: {said.how}"}
        if said.kind == "mark":
            judgement = {name: getattr(said, name) for name in ("label", "by", "how", "at")}
            marks[key] = {"lesson": lesson, "subject": dossier.subject, "judgements": [judgement]}
        else:
            lessons[key] = lesson
    old = {"lessons": records.encode(lessons), "marks": records.encode(marks)}
    if isinstance(store, SqliteStore):
        with closing(sqlite3.connect(store.location)) as db:
            for table in old:
                db.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value BLOB)")
    store.write(Change(old | {"statements": {}, "messages": {}}, put={"meta": {"format": b"2"}}))
