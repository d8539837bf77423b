"""Every mark, the marks that wait, and the labels that are doubted."""

from collections import Counter

from aiohttp import web

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.learning.findings import Doubt, doubts
from spamd.learning.marks import REASONS, Entry, entries, waiting_marks
from spamd.store import Store
from spamd.store.recent import has_words, search_words
from spamd.store.rule_names import via
from spamd.web.actions import Notice
from spamd.web.forms import Form
from spamd.web.marking import Marking
from spamd.web.paging import held_still, page_of, still_page_of
from spamd.web.render import counted, quoted, render


class Corrections:
    def __init__(self, store: Store, settings: Settings, marking: Marking) -> None:
        self._store = store
        self._subject_tag = settings.filter.subject_tag
        self._marking = marking

    def marks(self, request: web.Request) -> web.Response:
        words = search_words(request.query.get("q", ""), self._subject_tag)
        every = entries(self._store, with_replaced=True)
        rows = [each for each in every if has_words(_searched(each), words)]
        page = still_page_of(request.rel_url, rows, _time_of)
        counts = _counts([each for each in every if each.standing == "waits"], doubts(self._store))
        return render(request, "corrections", page=page, counts=counts)

    def waiting(self, request: web.Request) -> web.Response:
        found = waiting_marks(self._store)
        url, shown = held_still(request.rel_url, found, _time_of)
        return render(
            request,
            "waiting",
            counts=_counts(found, doubts(self._store)),
            page=page_of(url, shown, len(found) - len(shown)),
            people=Counter(entry.mark.by for entry in shown).most_common(),
            reasons=REASONS,
        )

    def doubts(self, request: web.Request) -> web.Response:
        found = doubts(self._store)
        page, counts = page_of(request.rel_url, found), _counts(waiting_marks(self._store), found)
        return render(request, "doubts", page=page, counts=counts, reasons=REASONS)

    def withdraw(self, form: Form, by: str) -> Notice:
        gone, undo = self._marking.withdraw(form.text("identity"), form.text("at"), by)
        (mark,) = gone.statements
        text = f"Removed the {mark.label} mark that {mark.by} gave {quoted(gone.subject)}."
        return Notice(text + self._marking.caveat(), undo=undo)

    def approve(self, form: Form, by: str) -> Notice:
        marks, what = self._chosen_waiting(form)
        labels = {entry.identity: entry.mark.label for entry in marks}
        return Notice(f"Approved {what}.", undo=self._marking.overrule(labels, by))

    def drop(self, form: Form, by: str) -> Notice:
        marks, what = self._chosen_waiting(form)
        return Notice(f"Dropped {what}.", undo=self._marking.drop(marks, by))

    def resolve(self, form: Form, by: str) -> Notice:
        label, identity = form.label, form.text("identity")
        doubt = next((each for each in doubts(self._store) if each.identity == identity), None)
        if not doubt:
            raise SpamdError("that label is no longer doubted")
        done = "Confirmed {} as {}." if label == doubt.label else "Corrected {} to {}."
        undo = self._marking.overrule({identity: label}, by)
        return Notice(done.format(quoted(doubt.subject), label), undo=undo)

    def _chosen_waiting(self, form: Form) -> tuple[list[Entry], str]:
        """One mark, or all of one person's that the page had counted."""
        chosen = [
            entry
            for entry in waiting_marks(self._store)
            if (
                entry.identity == form.text("identity")
                and form.text("at") in ("", str(entry.mark.at))
            )
            or (
                entry.mark.person.is_called(form.text("by"))
                and _time_of(entry) <= form.text("until")
            )
        ]
        if not chosen:
            raise SpamdError("that mark no longer waits")
        first = chosen[0]
        if len(chosen) > 1:
            return chosen, f"{counted(len(chosen), 'mark')} by {first.mark.by}"
        return chosen, f"the {first.mark.label} mark on {quoted(first.subject)}"


def _counts(waiting: list[Entry], doubted: list[Doubt]) -> dict[str, int]:
    """The numbers on the tabs."""
    return {"waiting": len(waiting), "doubts": len(doubted)}


def _searched(entry: Entry) -> list[str]:
    mark = entry.mark
    rule = mark.forwarder and via(mark.forwarder)
    return [entry.subject, entry.sender, mark.by, mark.verdict_id, rule]


def _time_of(entry: Entry) -> str:
    return f"{entry.mark.at:017.6f}"
