"""People's corrections: making them, listing them and undoing them."""

import time
from collections.abc import Callable, Collection, Mapping
from itertools import takewhile
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from spamd.base.settings import Settings
from spamd.base.text import printable
from spamd.bayes.score import Label
from spamd.bayes.verdict import Verdict
from spamd.filter import Filter
from spamd.learning import ledger
from spamd.learning.lessons import is_newsletter, make_lesson
from spamd.learning.schedule import is_small, survey
from spamd.learning.trainer import Trainer
from spamd.learning.training_set import Choice, TrainingSet
from spamd.message import Digest
from spamd.store import ALL, Change, Found, Store, Wanted
from spamd.store.marks import read_marks
from spamd.store.pace import Step, bulk_move, earlier_steps, with_step
from spamd.store.people import Person
from spamd.store.recent import Recent
from spamd.store.records import decode, encode, read_checked, read_state
from spamd.store.rulings import Ruling, Standing, WhyWaiting
from spamd.store.statements import Dossier, Kind, Statement, latest

Result = TypeVar("Result")

REASONS: dict[WhyWaiting | None, str] = {
    "bulk": "part of a bulk move",
    "sender": "other users keep this sender's mail",
    "taste": "only this user junks this newsletter, which is now blocked for them",
}


class Marked(NamedTuple):
    is_repeat: bool
    before: Verdict
    after: Verdict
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
        self._filter = Filter(store, settings.filter)
        self._trainer = Trainer(store, settings.training)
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
        if self._fits and survey(self._store)[1]:
            self._trainer.refit()
        (before,) = self._filter.judge([digest])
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
            self._trainer.refit_if_due()
        own = next(filter(mark.has_author_of, reversed(now.standings)))
        return Marked(
            was.marked == label or own in was.standings,
            before,
            self._filter.judge([digest])[0],
            now.standings[own],
            now.why_waiting.get(own),
        )

    def overrule(self, labels: Mapping[str, Label], *, by: str, how: str) -> int:
        """Mark known messages as the operator, to approve marks or answer doubts."""

        def mark(known: TrainingSet) -> int:
            for identity, message in known.messages.items():
                said = _by_operator("mark", labels[identity], by, how)
                if known.dossier(identity).live:
                    known.say(identity, replace(said, appearance=message.appearance))
            return len(known.dossiers)

        return self._revise(labels, mark)

    def drop(self, marks: Collection[Entry], *, by: str, how: str) -> int:
        """These marks will never teach. Each still holds for the person who made it."""

        def refuse(known: TrainingSet) -> int:
            found = [each for each in marks if each.mark in known.dossier(each.identity).marks]
            for each in found:
                said = _by_operator("drop", each.mark.label, by, how)
                known.say(each.identity, replace(said, whose=each.mark.by))
            return len(found)

        return self._revise({each.identity for each in marks}, refuse)

    def forget(self, identities: Collection[str], by: str = "") -> int:
        """The operator's `forget`: set aside all that was said. Returns how many messages."""

        def set_aside(known: TrainingSet) -> int:
            found = {key: each.live for key, each in known.dossiers.items() if each.live}
            for identity, live in found.items():
                label = known.ruling(identity).label or live[-1].label
                known.say(identity, _by_operator("forget", label, by, "forget"))
            return len(found)

        return self._revise(identities, set_aside)

    def restore(self, identities: Collection[str]) -> int:
        return self._revise(identities, lambda known: sum(map(known.restore, identities)))

    def withdraw(self, identities: Collection[str], by: str) -> int:
        """A user's `forget`: take back their own marks and labels. Returns how many messages."""

        def is_own(_: str, said: Statement) -> bool:
            return not said.is_operator and Person.called(by).is_called(said.by)

        return self._revise(
            identities, lambda known: sum(known.withdraw(is_own, [k]) > 0 for k in identities)
        )

    def undo(self, chosen: Choice, identities: Collection[str] | None = ALL) -> int:
        """Withdraw the chosen statements, and return how many. On ALL messages, this runs a fit."""
        if identities is None:
            return self._trainer.edit(lambda known: known.withdraw(chosen))
        return self._revise(identities, lambda known: known.withdraw(chosen))

    def reinstate(self, withdrawn: TrainingSet) -> None:
        self._revise(withdrawn.dossiers, lambda known: known.merge(withdrawn))

    def refit_if_due(self) -> None:
        self._trainer.refit_if_due()

    def _revise(
        self, identities: Collection[str], editor: Callable[[TrainingSet], Result]
    ) -> Result:
        result = ledger.revise(self._store, identities, editor)
        if self._fits:
            self._trainer.refit_if_due()
        return result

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
        steps = [] if mark.is_operator else earlier_steps(pace, mark)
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
        lesson = make_lesson(digest, replace(mark, in_bulk=bool(run)))
        after.unwrap(digest.wrapper_identity, identity, lesson)
        after.learn(identity, lesson)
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
