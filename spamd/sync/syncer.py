"""Carry out a pass: survey an account, make its marks, and gather its folder labels."""

import copy
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from msgspec.structs import replace

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.bayes.score import Label
from spamd.filter import still_needed
from spamd.learning.lessons import Lesson, filed, make_lesson
from spamd.learning.marks import Marker
from spamd.learning.trainer import Trainer
from spamd.mailboxes import Mail
from spamd.message import Digest, digest
from spamd.senders.outgoing import from_sent_folder
from spamd.store import Store
from spamd.store.correspondents import remember
from spamd.store.marks import read_marks
from spamd.store.records import read_state
from spamd.sync import memory
from spamd.sync.memory import INTRODUCTION, Headers, Memory, Place, Track
from spamd.sync.rules import Finding, Plan, decide
from spamd.sync.source import Account, Part, Source
from spamd.sync.survey import Copy, Survey, take_survey

HOW = "sync"
_MAX_SURVEYS = 6
# Each batch costs a fit, so batches are large. This bounds the memory that one takes.
_LESSONS_PER_FIT = 20_000
_SENT_PER_WRITE = 500


@dataclass
class Report:
    survey: Survey
    plan: Plan
    marks: Counter[Label] = field(default_factory=Counter)
    labels: Counter[Label] = field(default_factory=Counter)


class Syncer:
    def __init__(self, store: Store, settings: Settings, *, tagged_goes_to_junk: bool) -> None:
        self._store = store
        self._marker = Marker(store, settings)
        self._trainer = Trainer(store, settings.training)
        self._settings = settings
        self._tagged_goes_to_junk = tagged_goes_to_junk
        # Several users may each have a copy of one message, and every copy is a vote.
        self._lessons: list[tuple[str, Lesson]] = []
        # For each account, the row that is stored now, and the row to store once its lessons are
        # learned.
        self._waiting: dict[str, tuple[bytes, bytes]] = {}

    def preview(self, account: Account) -> Report:
        before = _remembered(memory.load(self._store, account.name))
        with account.open() as source:
            survey, plan = self._plan(source, before, before.unjudged)
        marks, labels = (Counter(f.label for f in d.values()) for d in (plan.marks, plan.labels))
        return Report(survey, plan, marks, labels)

    def sync(self, account: Account, *, with_labels: bool = True) -> Report:
        """Marks take effect at once, and folder labels wait for `learn_labels`.

        If the account fails part of the way through, the work done so far is kept.
        """
        row = memory.load(self._store, account.name)
        before = _remembered(row)
        headers = copy.deepcopy(before.unjudged)
        with account.open() as source:
            after = replace(before, unjudged=headers)
            try:
                survey, plan = self._plan(source, before, headers)
                report = Report(survey, plan)
                unlearned = {k: f.meanwhile for k, f in (plan.marks | plan.labels).items()}
                folders = list(survey.folders.items())
                after = Memory(before.first_synced_at, folders, plan.tracks | unlearned)
                for fingerprint, mail in _fetch(source, _copies(plan.marks), survey, "whole"):
                    label = plan.marks[fingerprint].label
                    report.marks[label] += self._mark(digest(mail.raw), label, account.user)
                    after.tracks[fingerprint] = plan.tracks[fingerprint]
                if self._settings.senders.correspondents:
                    self._remember_recipients(source, report, after.tracks)
            finally:
                if row is None or after != before:
                    row, earlier = memory.pack(after), row
                    memory.save(self._store, account.name, row, over=earlier)
            if with_labels and plan.labels:
                try:
                    self._gather_labels(source, account.user, report, after.tracks)
                finally:
                    self._waiting[account.name] = row, memory.pack(after)
        if len(self._lessons) >= _LESSONS_PER_FIT:
            self.learn_labels()
        return report

    def learn_labels(self) -> None:
        """One fit for all accounts. If it fails, the next pass finds the same labels again."""
        lessons, waiting = self._lessons, self._waiting
        self._lessons, self._waiting = [], {}
        if lessons:
            self._trainer.train(lessons)
        for name, (earlier, row) in waiting.items():
            memory.save(self._store, name, row, over=earlier)

    def still_needed(self) -> str:
        """What the filter must learn before it is ready, or an empty string."""
        return still_needed(read_state(self._store), self._settings.filter)

    def _plan(self, source: Source, before: Memory, headers: Headers) -> tuple[Survey, Plan]:
        """Folders are listed one after another, so a finding counts only if it is made twice."""
        now, claimed = int(time.time()), set[tuple[int, Label]]()
        needs_spam = read_state(self._store).spam < self._settings.filter.min_learned
        for _ in range(_MAX_SURVEYS):
            survey = take_survey(source, before, headers, now)
            plan = decide(
                before,
                survey,
                now,
                tagged_goes_to_junk=self._tagged_goes_to_junk,
                needs_spam=needs_spam,
            )
            if plan.claims() <= claimed:
                return survey, plan
            claimed = plan.claims()
        raise SpamdError("mail is still being moved; the next sync will catch up")

    def _remember_recipients(
        self, source: Source, report: Report, tracks: dict[int, Track]
    ) -> None:
        sent = (
            (key, from_sent_folder(digest(mail.raw).facts, mail.delivered_at))
            for key, mail in _fetch(source, report.plan.sent, report.survey, "header")
        )
        while batch := dict(islice(sent, _SENT_PER_WRITE)):
            remember(self._store, chain.from_iterable(batch.values()))
            tracks |= {key: replace(tracks[key], introduced=INTRODUCTION) for key in batch}

    def _gather_labels(
        self, source: Source, user: str, report: Report, tracks: dict[int, Track]
    ) -> None:
        plan = report.plan
        wanted = self._newest(plan.labels)
        tracks |= {key: plan.tracks[key] for key in plan.labels if key not in wanted}
        for fingerprint, mail in _fetch(source, _copies(wanted), report.survey, "whole"):
            found, read = wanted[fingerprint], digest(mail.raw)
            said = filed(found.label, found.copy.place.name, user, "synced")
            self._lessons.append((read.identity, make_lesson(read, said, mail.delivered_at)))
            report.labels[found.label] += 1
            tracks[fingerprint] = plan.tracks[fingerprint]

    def _mark(self, message: Digest, label: Label, user: str) -> bool:
        # IMAPSieve, or a pass that died, may have been first. Marking again would overrule
        # whoever has corrected this user since.
        marked = read_marks(self._store, [message.identity]).values()
        own = [m for dossier, _ in marked for m in dossier.marks if m.person.is_called(user)]
        if any(mark.label == label and mark.how in (HOW, "imapsieve") for mark in own[-1:]):
            return False
        self._marker.mark(message, label, by=user, how=HOW)
        return True

    def _newest(self, labels: dict[int, Finding]) -> dict[int, Finding]:
        """Only the newest labels are fetched, because the training set would drop the others."""
        return {
            key: labels[key]
            for label in ("ham", "spam")
            for key in heapq.nlargest(
                self._settings.training.max_per_class,
                (key for key, found in labels.items() if found.label == label),
                key=lambda key: labels[key].meanwhile.delivered_at,
            )
        }


def _remembered(row: bytes | None) -> Memory:
    return memory.unpack(row) if row else Memory(int(time.time()))


def _copies(found: Mapping[int, Finding]) -> dict[int, Copy]:
    return {fingerprint: finding.copy for fingerprint, finding in found.items()}


def _fetch(
    source: Source, copies: Mapping[int, Copy], survey: Survey, part: Part
) -> Iterator[tuple[int, Mail]]:
    by_place: defaultdict[Place, dict[str, int]] = defaultdict(dict)
    for fingerprint, each in copies.items():
        by_place[each.place][each.key] = fingerprint
    for place, fingerprints in by_place.items():
        for key, mail in survey.read(source, place, list(fingerprints), part):
            yield fingerprints[key], mail
