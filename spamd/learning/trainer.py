"""Change the whole training set in a store, and fit its tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, TypeVar

from spamd.base.settings.schema import TrainingSettings
from spamd.bayes.score import Label, Method
from spamd.learning import fitting, ledger
from spamd.learning.lessons import Lesson, gather
from spamd.learning.schedule import fit_is_due, survey
from spamd.learning.training_set import TrainingSet, is_filed
from spamd.store import ALL, Change, Found, Store, StoreError, Wanted
from spamd.store.interface import Guard
from spamd.store.records import State, decode, read_state
from spamd.store.rulings import Site, by_folders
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
        self, copies: Mapping[str, Lesson] | Iterable[tuple[str, Lesson]], *, rebuild: bool = False
    ) -> Counter[Outcome]:
        """Add what folders teach. There may be several copies of a message, one for each user.

        `rebuild` first removes what `train` taught before.
        """
        lessons, seen = gather(copies.items() if isinstance(copies, Mapping) else copies)

        def add(known: TrainingSet) -> tuple[Mapping[str, Label | None], TrainingSet]:
            if rebuild:
                known.withdraw(lambda _, each: each.kind in ("folder", "named"))
            before = {key: known.ruling(key).label for key in lessons.keys() & known.dossiers}
            for identity, lesson in lessons.items():
                known.learn(identity, lesson)
            return before, known

        before, known = self.edit(add, self._settings.method)
        outcomes = Counter[Outcome]()
        for (identity, label), number in seen.items():
            was, now = before.get(identity), known.ruling(identity).label
            if now == label:
                outcomes["already known"] += number - (was != now)
                outcomes["relabelled" if was else "learned"] += was != now
            elif by_folders(known.dossier(identity).filed) == label:
                outcomes["marked otherwise"] += number
            else:
                outcomes["outvoted" if now else "too old"] += number
        return +outcomes

    def refit(self) -> None:
        """Fit the tables again if they are not those of the present training set."""
        upgrade(self.store)
        if self._is_behind():
            self.edit(lambda known: None)

    def refit_if_lost(self) -> None:
        if survey(self.store)[1]:
            self.refit()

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
            fit = fitting.fit(after, chosen, state.revision)
            change = ledger.truth_change(self.store, keys, before, after)
            # Marks on other messages are left unguarded, so that a stream of them starves nobody.
            part: Wanted = {"meta": ["fitted_at", "fitted_revision"], "statements": keys}
            change.guard = Guard.of(part, rows, also=change.guard)
            change.replace, change.put = fit.replace, change.put | fit.put
            return change, (result, state, after)

        result, state, fitted = self.store.update(wanted, decide)
        if fitted and read_state(self.store).revision != state.revision:
            self._catch_up(fitted)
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
        gone = {k for k in known.messages.keys() - within.dossiers if not known.dossier(k).marks}
        ledger.revise(self.store, gone, lambda now, k: now.withdraw(is_filed, [k]), only_frees=True)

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

    def _catch_up(self, fitted: TrainingSet) -> None:
        """Marks made during the fit corrected the old tables, and must correct these too."""

        def again(key: str, rows: Found) -> tuple[Change, None]:
            state, now = ledger.load(self.store, rows)
            was = TrainingSet({key: fitted.dossier(key)}, now.messages, now.site)
            return ledger.follow(self.store, state, was, now), None

        now = decode(self.store.read({"statements": ALL})["statements"], Dossier)
        for key in {key for key, _ in now.items() ^ fitted.dossiers.items()}:
            wanted: Wanted = {"meta": ALL, "statements": [key], "messages": [key]}
            self.store.update(wanted, partial(again, key))
