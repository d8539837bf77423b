"""The record of recent verdicts, by which mail can be explained and corrected once it is gone."""

import os
import re
import time
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from spamd.base.errors import SpamdError
from spamd.base.settings.schema import RecentSettings
from spamd.base.text import printable
from spamd.bayes.score import Label
from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence
from spamd.bayes.verdict import Note, Verdict
from spamd.message import Digest, Tokens
from spamd.message.delivery import without_spam_tag
from spamd.message.facts import Facts
from spamd.store import ALL, Change, Store
from spamd.store.records import (
    decode,
    encode,
    pack_tokens,
    read_checked,
    read_state,
    unpack_tokens,
)

# "refused" means that the mail server refused it. "answered" means that a spamc client got the
# verdict.
Fate = Literal["delivered", "rejected", "refused", "deferred", "answered"]

# People paste whole lines into a search, with what their mail program has put before a subject.
_LEAD_IN = re.compile(
    r"(?:x-spam-id|id|subject|from|to|re|fwd?|aw|wg|sv|tr|rv|回复|回覆|答复|转发|轉寄) ?:", re.I
)
_VERDICT_ID = re.compile(r"\bid:\s*+([0-9a-f]{21})\b")
_BETWEEN_WORDS = re.compile(r"mailto:|[\s<>]")
_AROUND_WORDS = "\"'.,;!?()[]«»「」『』。"
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201a“”„", "'" * 3 + '"' * 3)
# A record keeps only this much of a subject.
_SEARCHED_LENGTH = 200
_OUTLINED, _OUTLINED_LENGTH = 15, 120


class NotRecorded(SpamdError):
    """No recent message has this id."""


class Outline(msgspec.Struct, frozen=True, array_like=True):
    """What a mail client would not readily show of a message. Each field is a list in words."""

    reply_to: str = ""
    link_hosts: str = ""
    attachments: str = ""

    @classmethod
    def of(cls, facts: Facts) -> "Outline":
        files = sorted(facts.attachments, key=lambda file: not file.runs)
        return cls(*map(_listed, (facts.mailboxes("reply-to"), facts.link_hosts, files)))

    @property
    def file_names(self) -> list[str]:
        return re.split(r"\)?(?:, | and [\d,]+ more$|$)| \(in ", self.attachments)


def _listed(items: Sequence[object]) -> str:
    # The end of a name is what tells its type or its site.
    names = [printable(str(item)[-_OUTLINED_LENGTH:]) for item in items[:_OUTLINED]]
    more = len(items) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    """What became of one message. Add new fields last, with defaults, so old records still load."""

    id: str
    at: float
    identity: str
    label: Label
    score: float
    note: Note
    action: Fate
    subject: str
    # `author` is the From header, and `sender` is the envelope sender.
    author: str
    sender: str = ""
    recipients: list[str] = []
    client: str = ""
    queue_id: str = ""
    # The digest's appearance, which a mark made by id needs.
    appearance: str = ""
    # The reply that the sender got, which gives the mail server's reason for a refusal.
    reply: str = ""
    evidence: SenderEvidence = NOTHING_KNOWN
    outline: Outline = Outline()
    # For outgoing spam, the login or the machine that sent it.
    sent_by: str = ""

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.label, self.score, self.note)


def new_id() -> str:
    """Ids sort by time, so the oldest can be dropped without reading any record."""
    return _id_prefix(time.time()) + os.urandom(5).hex()


def _id_prefix(moment: float) -> str:
    return f"{max(int(moment * 1000), 0):011x}"


class Recent:
    def __init__(self, store: Store, settings: RecentSettings) -> None:
        self._store = store
        self._settings = settings

    def add(self, batch: Sequence[tuple[Sighting, Tokens]]) -> None:
        read_state(self._store)  # Refuses a newer format.
        sightings = encode({sighting.id: sighting for sighting, _ in batch})
        tokens = {sighting.id: pack_tokens(tokens) for sighting, tokens in batch}
        self._store.write(Change(put={"recent": sightings, "recent_tokens": tokens}))

    def trim(self) -> None:
        ids, oldest = sorted(self._store.keys("recent"), reverse=True), self._oldest_id()
        dropped = [id for rank, id in enumerate(ids) if rank >= self._settings.keep or id < oldest]
        if dropped:
            self._store.write(Change(delete={"recent": dropped, "recent_tokens": dropped}))

    def search(
        self,
        text: str = "",
        *,
        recipient: str = "",
        label: Label | None = None,
        since: float = 0,
        subject_tag: str = "",
    ) -> list[Sighting]:
        """Newest first. Every word of `text` must be part of some field, in any case.

        Subjects are stored without spam tags, so `text` may begin with one, or with `subject_tag`.
        """
        rows = read_checked(self._store, {"recent": ALL})
        newest = sorted(decode(rows["recent"], Sighting).items(), reverse=True)
        oldest, recipient = self._oldest_id(), _folded(recipient.strip())
        words = search_words(text, subject_tag)
        return [
            sighting
            for id, sighting in newest[: self._settings.keep]
            if id >= oldest
            and sighting.at >= since
            and label in (None, sighting.label)
            and (not recipient or recipient in _folded("\n".join(sighting.recipients)))
            and (not words or has_words(_searched(sighting), words))
        ]

    def get(self, id: str) -> tuple[Sighting, Digest]:
        key = id.strip().lower()
        keys = [key] if key.isascii() and key >= self._oldest_id() else []
        rows = read_checked(self._store, {"recent": keys, "recent_tokens": keys})
        if key not in rows["recent"] or key not in rows["recent_tokens"]:
            kept = f"the last {self._settings.keep:,} are kept, for {self._settings.days:g} days"
            why = kept if self._settings.keep else "recent.keep is 0, so none are kept"
            raise NotRecorded(f"no recent message has the id {id!r} ({why})")
        sighting = decode(rows["recent"], Sighting)[key]
        tokens = unpack_tokens(rows["recent_tokens"][key])
        return sighting, Digest(
            sighting.identity, tokens, sighting.subject, sighting.author, b"", sighting.appearance
        )

    def sighting_of(self, message: Digest) -> Sighting | None:
        """The record of a delivered message, if that is still kept."""
        key = message.stamped_id
        rows = read_checked(self._store, {"recent": [key] if key.isascii() else []})
        seen = decode(rows["recent"], Sighting).get(key)
        return seen if seen and seen.identity == message.identity else None

    def evidence_about(self, message: Digest) -> SenderEvidence | None:
        """What was known about a delivered message's sender when it came."""
        return seen.evidence if (seen := self.sighting_of(message)) else None

    def _oldest_id(self) -> str:
        return _id_prefix(time.time() - self._settings.days * 86400)


def search_words(text: str, subject_tag: str) -> list[str]:
    """The words to look for, without all that a complaint puts around a subject, address or id."""
    if id := _VERDICT_ID.search(_folded(text)):
        return [id[1]]
    rest, before = _straightened(text[: 2 * _SEARCHED_LENGTH]), ""
    while rest != before:
        before, rest = rest, rest.lstrip("\"'«「『 \t")
        rest = without_spam_tag(rest.removeprefix(_straightened(subject_tag).strip()))
        rest = rest[lead.end() :] if (lead := _LEAD_IN.match(rest)) else rest
    pieces = _BETWEEN_WORDS.split(_folded(rest[:_SEARCHED_LENGTH]))
    words = [word for piece in pieces if (word := piece.strip(_AROUND_WORDS))]
    return words or _folded(text).split()


def has_words(fields: Iterable[str], words: Iterable[str]) -> bool:
    text = _folded("\n".join(fields))
    return all(word in text for word in words)


def _searched(seen: Sighting) -> list[str]:
    addresses = [seen.author, seen.sender, *seen.recipients, seen.client, seen.sent_by]
    return [seen.id, seen.queue_id, seen.subject, *addresses]


def _folded(text: str) -> str:
    return _straightened(text).casefold()


def _straightened(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES)
