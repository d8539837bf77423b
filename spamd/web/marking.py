"""The operator's changes to the marks.

Each blocks, and returns a function that undoes it, or None if there was nothing to change.
"""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from spamd.base.errors import SpamdError
from spamd.base.log import log_event
from spamd.base.settings import Settings
from spamd.bayes.score import Label
from spamd.learning import ledger
from spamd.learning.marks import Entry, Marker
from spamd.learning.schedule import is_small
from spamd.learning.training_set import Choice, TrainingSet
from spamd.message import Digest
from spamd.store import Store, StoreError
from spamd.store.records import read_state
from spamd.store.statements import Dossier, Statement
from spamd.web.actions import STILL_FITTING, OutcomeUnknown

Undo = Callable[[], str]


class Marking:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._marker = Marker(store, settings, fits=False)
        self._changing = threading.Lock()

    def mark(self, message: Digest, label: Label, by: str, verdict_id: str = "") -> Undo | None:
        work = partial(self._marker.mark, message, label, verdict_id=verdict_id, operator=True)
        return self._say("mark", {message.identity: label}, by, work)

    def overrule(self, labels: Mapping[str, Label], by: str) -> Undo | None:
        return self._say("mark", labels, by, partial(self._marker.overrule, labels))

    def drop(self, marks: Collection[Entry], by: str) -> Undo | None:
        labels = {entry.identity: entry.mark.label for entry in marks}
        return self._say("drop", labels, by, partial(self._marker.drop, marks))

    def withdraw(self, identity: str, at: str, by: str) -> tuple[Dossier, Undo]:
        """`at` picks one mark, so that a stale page cannot withdraw a later one."""
        gone = self._withdraw([identity], lambda _, s: s.kind == "mark" and str(s.at) == at, by)

        def reinstate() -> str:
            self._change([identity], partial(self._marker.reinstate, gone.lessons()))
            log_event("reinstate", identity=identity, by=by, how="web")
            return self.caveat()

        return gone.dossiers[identity], reinstate

    def caveat(self) -> str:
        """What a notice must add. Only a fit takes a mark out of the tables."""
        with suppress(StoreError):
            if not read_state(self._store).is_fit_urgent:
                return ""
        return STILL_FITTING

    def _say(
        self, event: str, labels: Mapping[str, Label], by: str, work: Callable[..., object]
    ) -> Undo | None:
        before, after = self._change(labels, partial(work, by=by, how="web"))
        new = {(key, s) for key in labels for s in after.dossier(key).live if s.is_operator}
        new -= {(key, s) for key in labels for s in before.dossier(key).live}
        if not new:
            return None

        def is_new(identity: str, said: Statement) -> bool:
            return said.by == by and (identity, said) in new

        def undo() -> str:
            self._withdraw(labels, is_new, by)
            return self.caveat()

        for identity, label in labels.items():
            log_event(event, identity=identity, label=label, by=by, how="web")
        return undo

    def _withdraw(self, identities: Collection[str], chosen: Choice, by: str) -> TrainingSet:
        """Returns what was withdrawn."""
        gone, _ = self._change(identities, partial(self._marker.undo, chosen, identities))
        gone.dossiers = {
            identity: replace(dossier, statements=said)
            for identity, dossier in gone.dossiers.items()
            if (said := tuple(each for each in dossier.live if chosen(identity, each)))
        }
        if not gone.dossiers:
            raise SpamdError("that mark is gone already")
        for identity in gone.dossiers:
            log_event("undo", identity=identity, by=by, how="web")
        return gone

    def _change(
        self, identities: Collection[str], work: Callable[[], object]
    ) -> tuple[TrainingSet, TrainingSet]:
        """These messages before and after. It raises StoreError only if nothing has changed."""
        with self._changing:
            _, before = ledger.read(self._store, identities)
            failure = None
            try:
                work()
            except StoreError as error:
                # The store may have failed after it made the change, or while it answered.
                failure = error
            try:
                _, after = ledger.read(self._store, identities)
            except StoreError as error:
                raise OutcomeUnknown(str(error)) from None
            if failure and after.dossiers == before.dossiers:
                raise failure
            # The daemon runs any fit that is too long to wait for, or that fails here.
            with suppress(StoreError):
                if is_small(read_state(self._store)):
                    self._marker.trainer.refit_if_due()
            return before, after
