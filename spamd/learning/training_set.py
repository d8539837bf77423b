"""The ways in which statements are added and removed. No I/O, and no label is decided here."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from spamd.learning.lessons import DAY, Lesson, preferred
from spamd.store.rulings import Ruling, Site, by_folders, decide
from spamd.store.statements import FILED, Dossier, Message, Statement

FORGOTTEN_DAYS = 30
# Undoing a person's last mark restores their previous one.
_MARKS_PER_PERSON = 3

# It picks statements by the message's identity and their content.
Choice = Callable[[str, Statement], bool]


def is_filed(_: str, said: Statement) -> bool:
    return said.kind in FILED


@dataclass
class TrainingSet:
    """The whole set, or the part of it that concerns some messages."""

    dossiers: dict[str, Dossier]
    messages: dict[str, Message]
    site: Site

    def copy(self) -> "TrainingSet":
        return TrainingSet(dict(self.dossiers), dict(self.messages), self.site)

    def dossier(self, identity: str) -> Dossier:
        return self.dossiers.get(identity, Dossier())

    def lessons(self) -> dict[str, Lesson]:
        return {k: Lesson(v, self.dossier(k)) for k, v in self.messages.items()}

    def ruling(self, identity: str) -> Ruling:
        return decide(self.dossier(identity), self.site)

    def rulings(self) -> dict[str, Ruling]:
        return {identity: decide(each, self.site) for identity, each in self.dossiers.items()}

    def learn(self, identity: str, lesson: Lesson) -> None:
        """Add a lesson's statements, and keep the better copy of its message."""
        for report in lesson.reports:
            self._unwrap(report, identity, lesson)
        if identity not in self.dossiers:
            self.messages[identity] = lesson.message
            self.dossiers[identity] = replace(lesson.dossier, statements=lesson.dossier.live)
            return
        known, said = self.dossiers[identity], lesson.dossier.live
        if not known.address:
            self.dossiers[identity] = replace(lesson.dossier, statements=known.statements)
        self._file(identity, [each for each in said if each.kind in FILED])
        self.say(identity, *(each for each in said if each.kind not in FILED))
        marked = "".join(mark.appearance for mark in self.dossier(identity).marks[-1:])
        stored = self.messages.get(identity, lesson.message)
        self.messages[identity] = preferred(stored, lesson.message, marked)

    def say(self, identity: str, *new: Statement) -> None:
        """Add marks, drops or a forget to a known message. Nobody can push out another's marks."""
        live = list(self.dossiers[identity].live)
        for statement in (each for each in new if each not in live):
            own = [each for each in live if each.kind == "mark" and each.has_author_of(statement)]
            if statement.kind == "mark" and len(own) >= _MARKS_PER_PERSON:
                live.remove(own[0])
            live.append(statement)
        self._put(identity, live)

    def merge(self, identity: str, lesson: Lesson) -> int:
        """Add statements that were made earlier, each in its place in time. Returns how many."""
        if said := lesson.dossier.live:
            self.learn(identity, lesson)
            self._put(identity, sorted(self.dossier(identity).live, key=lambda each: each.at))
        return len(said)

    def withdraw(self, chosen: Choice, identities: Iterable[str] | None = None) -> int:
        count = 0
        for identity in list(self.dossiers if identities is None else identities):
            live = self.dossier(identity).live
            left = [each for each in live if not chosen(identity, each)]
            if len(left) < len(live):
                count += len(live) - len(left)
                self._put(identity, left)
        return count

    def restore(self, identity: str) -> bool:
        """Withdraw the operator's forget. Whatever has been said since still counts."""
        if not (dossier := self.dossier(identity)).forgotten:
            return False
        left = tuple(each for each in dossier.statements if each.kind != "forget")
        self.dossiers[identity] = replace(dossier, statements=left)
        return True

    def trim(self, max_per_class: int, max_marks: int) -> None:
        dated: defaultdict[object, list[tuple[float, str]]] = defaultdict(list)
        by_person: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        forgotten, unreadable = [], self.dossiers.keys() - self.messages.keys()
        for identity, dossier in self.dossiers.items():
            if (label := by_folders(dossier.filed)) and identity not in unreadable:
                dated[label].append((self.messages[identity].delivered_at, identity))
            if marks := dossier.marks:
                by_person[marks[0].person.name].append((-marks[-1].at, identity))
            forgotten += [(each.at, identity) for each in dossier.forgotten[-1:]]
        old = [k for d in dated.values() for _, k in heapq.nsmallest(len(d) - max_per_class, d)]
        self.withdraw(is_filed, [*old, *unreadable])
        # The person with most marks loses their oldest, so nobody can crowd the others out.
        piles = list(map(sorted, by_person.values()))
        old = [max(piles, key=len).pop()[1] for _ in range(sum(map(len, piles)) - max_marks)]
        self.withdraw(lambda _, each: each.kind not in FILED, old)
        for rank, (at, identity) in enumerate(sorted(forgotten, reverse=True)):
            if rank >= max_per_class or at < time.time() - FORGOTTEN_DAYS * DAY:
                live = self.dossiers[identity].live
                self.dossiers[identity] = replace(self.dossiers[identity], statements=())
                self._put(identity, live)

    def _unwrap(self, report: str, original: str, lesson: Lesson) -> None:
        """Move what was said about another filter's report to the message inside it."""
        if said := self.dossier(report).live:
            moved = (replace(each, appearance=lesson.message.appearance) for each in said)
            self.merge(original, Lesson(lesson.message, lesson.dossier.with_live(moved)))
            self._put(report, [])

    def _file(self, identity: str, new: list[Statement]) -> None:
        """A folder's label replaces the one that the same person's folders gave before."""
        dossier = self.dossiers[identity]
        live = list(dossier.live)
        if any(each.kind != "synced" for each in new):
            # `train` replaces the operator's own label, as it may now know whose folder that was.
            # But a message that was named on its own stays so, while the folders agree with it.
            named = [each for each in live if (each.kind, each.label) == ("named", by_folders(new))]
            live = [each for each in live if not (each.is_operator and each.kind in FILED)]
            new = new + named
        for each in new:
            live = [s for s in live if not (s.kind == each.kind and s.has_author_of(each))] + [each]
        if _gist(dossier.with_live(live)) != _gist(dossier):
            self._put(identity, live)

    def _put(self, identity: str, live: Iterable[Statement]) -> None:
        dossier = self.dossiers[identity] = self.dossiers[identity].with_live(live)
        if all(each.kind == "drop" for each in dossier.statements):
            del self.dossiers[identity]


def _gist(dossier: Dossier) -> set[object]:
    """What must differ for a change of the folders' labels to be worth a write."""
    said = {(each.kind, each.person, each.label) for each in dossier.live}
    return {*said, *((each.person, each.label) for each in dossier.filed)}
