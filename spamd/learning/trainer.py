"""Change the whole training set in a store, and fit its tables."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, TypeVar

from spamd.base.settings.schema import TrainingSettings
from spamd.bayes.score import FORMULA, Method
from spamd.learning import fitting, ledger, originals
from spamd.learning.lessons import Lesson, gather
from spamd.learning.schedule import fit_is_due, survey
from spamd.learning.training_set import TrainingSet
from spamd.message import TOKENISER_VERSION
from spamd.store import ALL, Change, Found, Rows, Store, StoreError, Wanted
from spamd.store.addresses import canonical
from spamd.store.interface import Guard
from spamd.store.marks import sender_rows
from spamd.store.records import State, decode, encode_tables, read_state, state_rows
from spamd.store.rule_names import via
from spamd.store.rulings import Site, by_folders, count
from spamd.store.statements import Dossier
from spamd.store.upgrade import upgrade

Result = TypeVar("Result")
Outcome = Literal[
    "learned", "already known", "relabelled", "marked otherwise", "outvoted", "too old"
]


class Trainer:
    def __init__(self, store: Store, settings: TrainingSettings) -> None:
        self.store = store
        self._settings = settings

    def train(
        self,
        copies: Mapping[str, Lesson] | Iterable[tuple[str, Lesson]],
        *,
        rebuild: bool = False,
        unwrapped: Mapping[str, str] | None = None,
    ) -> Counter[Outcome]:
        """Add what folders teach. There may be several copies of a message, one for each user.

        `rebuild` first removes what `train` taught before. `unwrapped` maps the identity of each
        report among the mail to that of the message inside it.
        """
        lessons, seen = gather(copies.items() if isinstance(copies, Mapping) else copies)

        def add(known: TrainingSet) -> Counter[Outcome]:
            for report, original in (unwrapped or {}).items():
                known.unwrap(report, original, lessons[original])
            if rebuild:
                known.withdraw(lambda _, each: each.kind in ("folder", "named"))
            before = {identity: known.ruling(identity).label for identity in lessons}
            for identity, lesson in lessons.items():
                known.learn(identity, lesson)
            self._trim(known)
            outcomes = Counter[Outcome]()
            for (identity, label), number in seen.items():
                was, now = before[identity], known.ruling(identity).label
                if now == label:
                    outcomes["already known"] += number - (was != now)
                    outcomes["relabelled" if was else "learned"] += was != now
                elif by_folders(known.dossier(identity).filed) == label:
                    outcomes["marked otherwise"] += number
                else:
                    outcomes["outvoted" if now else "too old"] += number
            return +outcomes

        return self.edit(add, self._settings.method)

    def refit(self) -> None:
        """Fit the tables again if they are not those of the present training set."""
        upgrade(self.store)
        if self._is_behind():
            self.edit(lambda known: None)

    def refit_if_due(self) -> None:
        if fit_is_due(self.store):
            self.refit()

    def edit(self, editor: Callable[[TrainingSet], Result], method: Method | None = None) -> Result:
        """Apply `editor` to the whole set, and store the result together with its tables.

        If that fails, the statements and the tables stay as they were. `editor` may be run again.
        """
        self._make_room()
        wanted: Wanted = {"meta": ALL, "statements": ALL, "messages": ALL}

        def decide(rows: Found) -> tuple[Change, tuple[Result, State, TrainingSet | None]]:
            state, before = ledger.load(self.store, rows)
            result = editor(after := before.copy())
            self._trim(after)
            self._refuse_if_lost(state, before, after)
            after.site = Site.of(after.dossiers.values(), len(self.store.keys("sync")))
            chosen, keys = method or state.method, ledger.differing(before, after)
            is_same = (chosen, after.site.several_users) == (state.method, state.several_users)
            if is_same and not (keys or self._is_behind()):
                return Change(), (result, state, None)
            tables, meta = _fitted_rows(after, chosen, state.revision)
            # Marks on other messages are left unguarded, so that a stream of them starves nobody.
            changed = [each.dossier(key) for key in keys for each in (before, after)]
            senders = {canonical(dossier.address) for dossier in changed if dossier.marks}
            senders |= {via(m.forwarder) for each in changed for m in each.marks if m.forwarder}
            guard = Guard.of(
                {"meta": ["fitted_at", "fitted_revision"], "statements": keys, "tastes": senders},
                rows | self.store.read({"tastes": senders}),
            )
            change = ledger.truth_change(self.store, before, after)
            change.replace, change.put["meta"], change.guard = tables, meta, guard
            return change, (result, state, after)

        result, state, fitted = self.store.update(wanted, decide)
        if fitted:
            self._catch_up(state, fitted)
        return result

    def _is_behind(self) -> bool:
        state, lost = survey(self.store)
        return state.needs_fit or bool(lost)

    def _trim(self, known: TrainingSet) -> None:
        known.trim(self._settings.max_per_class, self._settings.max_marks)

    def _make_room(self) -> None:
        """Delete what is already past the bounds, which even a full Redis allows."""
        state = read_state(self.store)
        if max(state.ham, state.spam) <= self._settings.max_per_class:
            return
        _, known = ledger.read(self.store)
        self._trim(within := known.copy())
        gone = [k for k, v in known.dossiers.items() if k not in within.dossiers and not v.marks]
        gone = [key for key in gone if key in known.messages]

        def delete(rows: Found) -> tuple[Change, None]:
            state, now = ledger.load(self.store, rows)
            keys = [key for key, each in now.dossiers.items() if each == known.dossiers[key]]
            left = {k: getattr(state, k) - n for k, n in count(map(now.ruling, keys)).items()}
            meta = state_rows(revision=state.revision + 1, **left)
            return Change(delete={"statements": keys, "messages": keys}, put={"meta": meta}), None

        if gone:
            self.store.update({"meta": ALL, "statements": gone}, delete)

    def _refuse_if_lost(self, state: State, before: TrainingSet, after: TrainingSet) -> None:
        # While a fit is due, the counts may be out of date.
        had_folders = state.ham + state.spam > state.marks and not state.is_fit_urgent
        is_damaged = before.dossiers.keys() != before.messages.keys()
        found = (v.filed for s in (before, after) for k, v in s.dossiers.items() if k in s.messages)
        if (had_folders or is_damaged) and not any(found):
            raise StoreError(
                f"{self.store.location} has lost its lessons:"
                " restore a backup with spamd import, or train on your mailboxes again"
            )

    def _catch_up(self, state: State, fitted: TrainingSet) -> None:
        """Marks made during the fit corrected the old tables, and must correct these too."""

        def again(key: str, rows: Found) -> tuple[Change, None]:
            state, now = ledger.load(self.store, rows)
            was = TrainingSet({key: fitted.dossier(key)}, now.messages, now.site)
            return ledger.follow(self.store, state, was, now), None

        if read_state(self.store).revision != state.revision:
            now = decode(self.store.read({"statements": ALL})["statements"], Dossier)
            for key in {key for key, _ in now.items() ^ fitted.dossiers.items()}:
                wanted: Wanted = {"meta": ALL, "statements": [key], "messages": [key]}
                self.store.update(wanted, partial(again, key))


def _fitted_rows(known: TrainingSet, method: Method, revision: int) -> tuple[Found, Rows]:
    """The tables that a fit replaces, and its rows of the meta table."""
    rulings = known.rulings()
    tables, findings = fitting.fit(known, rulings, method)
    counts, learned = count(rulings.values()), fitting.learned(known, rulings)
    rows = encode_tables(tables)
    rows["fit"] = findings.rows() | sender_rows(known.site.senders)
    rows["fit"] |= originals.fitted_rows(known, rulings, findings.doubts)
    return rows, state_rows(
        **counts,
        method=method,
        several_users=known.site.several_users,
        user=known.site.user,
        generation=secrets.token_hex(8),
        fitted_revision=revision,
        fitted_at=time.time(),
        fitted_method=method,
        fitted_formula=FORMULA,
        fitted_ham=counts["ham"],
        fitted_spam=counts["spam"],
        good_length=len(tables.good),
        bad_length=len(tables.bad),
        marks_since_fit=0,
        older_tokeniser=sum(known.messages[k].tokeniser < TOKENISER_VERSION for k in learned),
        doubted=len(findings.doubts),
    )
