"""People's corrections: making them, listing them and undoing them."""

import time
from collections.abc import Callable, Collection, Mapping
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from spamd.base.settings import Settings
from spamd.base.text import printable
from spamd.bayes.score import Label
from spamd.learning import ledger
from spamd.learning.lessons import Lesson, is_newsletter, make_lesson
from spamd.learning.schedule import is_small
from spamd.learning.trainer import Trainer
from spamd.learning.training_set import Choice, TrainingSet
from spamd.message import Digest
from spamd.store import ALL, Change, Found, Store, Wanted
from spamd.store.marks import read_marks
from spamd.store.pace import Step, bulk_move, earlier_steps, with_step
from spamd.store.recent import Recent
from spamd.store.records import decode, encode, read_checked, read_state
from spamd.store.rulings import Ruling, Standing, WhyWaiting
from spamd.store.statements import Dossier, Kind, Statement, latest

REASONS: dict[WhyWaiting | None, str] = {
    "bulk": "part of a bulk move",
    "sender": "other users keep this sender's mail",
    "taste": "only this user junks this newsletter, which is now blocked for them",
}


class Marked(NamedTuple):
    is_repeat: bool
    standing: Standing
    why_waiting: WhyWaiting | None


class Entry(NamedTuple):
    """One mark, as it is listed."""

    identity: str
    subject: str
    sender: str
    mark: Statement
    # None if the same person has marked the message again since.
    standing: Standing | None
    why_waiting: WhyWaiting | None


class Marker:
    def __init__(self, store: Store, settings: Settings, *, fits: bool = True) -> None:
        """Without `fits`, it only asks for each fit, and the daemon's refit process runs it."""
        self._store = store
        self.trainer = Trainer(store, settings.training)
        self._recent = Recent(store, settings.recent)
        self._fits = fits

    def mark(
        self,
        digest: Digest,
        label: Label,
        *,
        by: str,
        how: str,
        verdict_id: str = "",
        operator: bool = False,
    ) -> Marked:
        if self._fits:
            self.trainer.refit_if_lost()
        verdict_id = verdict_id or digest.stamped_id
        mark = Statement(
            "mark", label, printable(by), operator, printable(how), time.time(),
            digest.appearance, printable(verdict_id),
        )  # fmt: skip
        if not operator:
            mark = self._qualified(mark, digest._replace(stamped_id=verdict_id))
        # Every change of statements changes the meta table, which so guards all that is read.
        wanted: Wanted = {"meta": ALL, "people": [mark.person.name]}
        was, now = self._store.update(wanted, lambda rows: self._add(mark, digest, rows))
        if self._fits and is_small(read_state(self._store)):
            self.trainer.refit_if_due()
        own = next(filter(mark.has_author_of, reversed(now.standings)))
        is_repeat = was.marked == label or own in was.standings
        return Marked(is_repeat, now.standings[own], now.why_waiting.get(own))

    def overrule(self, labels: Mapping[str, Label], *, by: str, how: str) -> int:
        """Mark known messages as the operator, to approve marks or answer doubts."""

        def mark(known: TrainingSet, key: str) -> bool:
            if is_known := key in known.messages and bool(known.dossier(key).live):
                said = _by_operator("mark", labels[key], by, how)
                known.say(key, replace(said, appearance=known.messages[key].appearance))
            return is_known

        return self._revise(labels, mark)

    def drop(self, marks: Collection[Entry], *, by: str, how: str) -> int:
        """These marks will never teach. Each still holds for the person who made it."""
        chosen = {(each.identity, each.mark) for each in marks}

        def refuse(known: TrainingSet, key: str) -> int:
            found = [mark for mark in known.dossier(key).marks if (key, mark) in chosen]
            for mark in found:
                known.say(key, replace(_by_operator("drop", mark.label, by, how), whose=mark.by))
            return len(found)

        return self._revise({key for key, _ in chosen}, refuse)

    def forget(self, identities: Collection[str], by: str = "") -> int:
        """The operator's `forget`: set aside all that was said. Returns how many messages."""

        def set_aside(known: TrainingSet, key: str) -> bool:
            if live := known.dossier(key).live:
                label = known.ruling(key).label or live[-1].label
                known.say(key, _by_operator("forget", label, by, "forget"))
            return bool(live)

        return self._revise(identities, set_aside)

    def restore(self, identities: Collection[str]) -> int:
        return self._revise(identities, TrainingSet.restore)

    def withdraw(self, identities: Collection[str], by: str) -> int:
        """A user's `forget`: take back their own marks and labels. Returns how many messages."""

        def is_own(_: str, said: Statement) -> bool:
            return not said.is_operator and said.person.is_called(by)

        return self._revise(identities, lambda known, key: known.withdraw(is_own, [key]) > 0)

    def undo(self, chosen: Choice, identities: Collection[str] | None = ALL) -> int:
        """Withdraw the chosen statements, and return how many. On ALL messages, this runs a fit."""
        if identities is None:
            return self.trainer.edit(lambda known: known.withdraw(chosen))
        return self._revise(identities, lambda known, key: known.withdraw(chosen, [key]))

    def reinstate(self, withdrawn: Mapping[str, Lesson]) -> int:
        return self._revise(withdrawn, lambda known, key: known.merge(key, withdrawn[key]))

    def _revise(self, keys: Collection[str], editor: Callable[[TrainingSet, str], int]) -> int:
        total = ledger.revise(self._store, keys, editor)
        if self._fits:
            self.trainer.refit_if_due()
        return total

    def _qualified(self, mark: Statement, digest: Digest) -> Statement:
        """A user's mark, with what it may mean about the sender."""
        sender = self._recent.evidence_about(digest) if digest.stamped_id else None
        if mark.label == "ham":
            return replace(mark, forwarder=sender.forwarder if sender else "")
        if sender and sender.forged:
            return replace(mark, junks_forgery=True)
        if not is_newsletter(digest.tokens):
            return mark
        # The site's only known user must get the correction at once. Their own rule about the
        # sender gives it to them, but only if mail reaches them under this name.
        state = read_state(self._store)
        is_alone = not state.several_users and mark.person.is_called(state.user or mark.by)
        is_addressed = any(map(mark.person.is_called, digest.facts.recipients))
        return replace(mark, may_be_taste=is_addressed or not is_alone)

    def _add(
        self, mark: Statement, digest: Digest, rows: Found
    ) -> tuple[Change, tuple[Ruling, Ruling]]:
        """The change that adds a mark, and the message's ruling before and after it."""
        identity, name = digest.identity, mark.person.name
        pace = decode(rows["people"], list[Step]).get(name, [])
        steps = [] if mark.is_operator else bulk_move(earlier_steps(pace, mark), mark)
        keys = [identity, digest.wrapper_identity, *(step.identity for step in steps)]
        found = self._store.read({"statements": keys, "messages": [identity]})
        state, before = ledger.load(self._store, rows | found)
        was = before.ruling(identity)
        if _is_repeat(mark, before.dossier(identity)):
            return Change(), (was, was)

        after = before.copy()
        steps = [s for s in steps if s.identity != identity and _stands(s, before)]
        for step in (run := bulk_move(steps, mark)):
            dossier = after.dossiers[step.identity]
            after.dossiers[step.identity] = dossier.with_live(
                replace(each, in_bulk=True) if (each.at, each.by) == step[:2] else each
                for each in dossier.live
            )
        after.learn(identity, make_lesson(digest, replace(mark, in_bulk=bool(run))))
        change = ledger.follow(self._store, state, before, after)
        if not mark.is_operator:
            change.put["people"] = encode({name: with_step(pace, mark, identity)})
        return change, (was, after.ruling(identity))


def entries(store: Store, *, with_replaced: bool = False) -> list[Entry]:
    """Each person's last mark on each message, newest first."""
    found = [
        Entry(key, d.subject, d.sender, mark, r.standings.get(mark), r.why_waiting.get(mark))
        for key, (d, r) in read_marks(store).items()
        for mark in (d.marks if with_replaced else r.standings)
    ]
    return sorted(found, key=lambda entry: -entry.mark.at)


def waiting_marks(store: Store) -> list[Entry]:
    return [entry for entry in entries(store) if entry.standing == "waits"]


def forgotten(store: Store) -> dict[str, Dossier]:
    dossiers = decode(read_checked(store, {"statements": ALL})["statements"], Dossier)
    return {identity: each for identity, each in dossiers.items() if each.forgotten}


def _by_operator(kind: Kind, label: Label, by: str, how: str) -> Statement:
    return Statement(kind, label, printable(by), True, how, time.time())


def _stands(step: Step, known: TrainingSet) -> bool:
    marks = latest(known.dossier(step.identity).marks)
    return any((mark.at, mark.by) == step[:2] for mark in marks)


def _is_repeat(mark: Statement, dossier: Dossier) -> bool:
    """Whether this person has said the same about the same copy, and nobody has disagreed since."""
    agreeing = takewhile(lambda each: each.label == mark.label, reversed(dossier.marks))
    return any(each.has_author_of(mark) and each.appearance == mark.appearance for each in agreeing)
