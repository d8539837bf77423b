"""Making a lesson from a message, and one lesson from several copies of it. No I/O."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from spamd.base.text import printable
from spamd.bayes.score import Label
from spamd.message import TOKENISER_VERSION, Digest, Tokens
from spamd.store.marks import author_of
from spamd.store.records import pack_tokens
from spamd.store.statements import Dossier, Kind, Message, Statement

DAY = 86400
# A time before 1980 comes from a clock that was never set.
_EARLIEST_LIKELY = 10 * 365 * DAY


class Lesson(NamedTuple):
    """A message, with what is newly said about it."""

    message: Message
    dossier: Dossier
    # The identities of other filters' reports that the message was found inside.
    reports: tuple[str, ...] = ()


def make_lesson(digest: Digest, said: Statement, stored_at: float | None = None) -> Lesson:
    """`stored_at` is the mailbox's delivery time."""
    delivered_at = delivery_time(digest.received_at, stored_at, time.time())
    return Lesson(
        Message(pack_tokens(digest.tokens), TOKENISER_VERSION, delivered_at, digest.appearance),
        Dossier(digest.subject, digest.sender, author_of(digest), (said,)),
        (digest.wrapper_identity,) if digest.wrapper_identity else (),
    )


def filed(label: Label, folder: str, owner: str = "", kind: Kind = "folder") -> Statement:
    """A folder with no known owner is the operator's."""
    return Statement(kind, label, printable(owner), not owner, printable(folder))


def delivery_time(received_at: float | None, stored_at: float | None, now: float) -> float:
    """Prefer the Received line's time, because copying a mailbox often resets `stored_at`.

    If both lie in the future, our own clock may be the one that is wrong, so `now` is not used.
    """
    known = [moment for moment in (received_at, stored_at) if moment]
    return next((moment for moment in known if moment <= now + DAY), min(known, default=now))


def preferred(one: Message, other: Message, marked: str = "") -> Message:
    """Of two copies, choose the same one whichever came first. `marked` is an appearance."""

    def age(copy: Message) -> tuple[bool, float]:
        return copy.delivered_at < _EARLIEST_LIKELY, copy.delivered_at

    def rank(copy: Message) -> tuple[object, ...]:
        was_seen = bool(marked) and copy.appearance == marked
        return not was_seen, -copy.tokeniser, not copy.appearance, age(copy), copy.packed_tokens

    return replace(min(one, other, key=rank), delivered_at=min(one, other, key=age).delivered_at)


def gather(
    copies: Iterable[tuple[str, Lesson]],
) -> tuple[dict[str, Lesson], Counter[tuple[str, Label]]]:
    """One lesson for each identity, and the number of copies with each identity and label."""
    lessons: dict[str, Lesson] = {}
    seen: Counter[tuple[str, Label]] = Counter()
    repeated: dict[str, list[Statement]] = {}
    for key, copy in copies:
        seen.update((key, each.label) for each in copy.dossier.statements)
        if (known := lessons.setdefault(key, copy)) is not copy:
            repeated.setdefault(key, [*known.dossier.statements]).extend(copy.dossier.statements)
            reports = tuple({*known.reports, *copy.reports})
            lessons[key] = Lesson(preferred(known.message, copy.message), known.dossier, reports)
    for key, said in repeated.items():
        lessons[key] = lessons[key]._replace(
            dossier=lessons[key].dossier.with_live(_one_each(said))
        )
    return lessons, seen


def _one_each(said: list[Statement]) -> Iterable[Statement]:
    """Each person says what most of their folders do. A tie means that it was copied to Junk."""
    folders: defaultdict[tuple[Kind, str], set[Statement]] = defaultdict(set)
    for each in said:
        folders[each.kind, each.by].add(each)
    for _, found in sorted(folders.items()):
        label = "ham" if 2 * sum(each.label == "ham" for each in found) > len(found) else "spam"
        yield min((each for each in found if each.label == label), key=lambda each: each.how)


def is_newsletter(tokens: Tokens) -> bool:
    """This reads the clues, because the record of a verdict keeps no header."""
    return any(clue.startswith("order:") and "list-" in clue for clue in tokens.clues)
