"""The lists of allowed and blocked senders."""

from functools import partial

from aiohttp import web

from spamd.base.errors import SpamdError
from spamd.base.log import log_event
from spamd.store import Store
from spamd.store.recent import has_words, search_words
from spamd.store.sender_rules import Listing, SenderRule, add_rule, all_rules, remove_rule
from spamd.web.actions import Notice
from spamd.web.forms import Form
from spamd.web.paging import page_of
from spamd.web.render import render

_ACTIONS: dict[str, Listing] = {"allow": "allow", "block": "block"}
_DONE: dict[Listing, str] = {"allow": "Allowed", "block": "Blocked"}


class Senders:
    def __init__(self, store: Store) -> None:
        self._store = store

    def show(self, request: web.Request) -> web.Response:
        words = search_words(request.query.get("q", ""), "")
        rules = [r for r in all_rules(self._store) if has_words([r.sender, r.recipient], words)]
        return render(request, "senders", page=page_of(request.rel_url, rules))

    def add(self, form: Form, by: str) -> Notice:
        if not (action := _ACTIONS.get(form.text("rule"))):
            raise SpamdError("a rule either allows or blocks")
        listed = {(r.sender, r.recipient): r for r in all_rules(self._store) if not r.from_marks}
        rule = self._add(
            SenderRule(action, form.text("sender"), form.text("recipient").strip()), by
        )
        undo = partial(self._remove, rule.sender, rule.recipient, by)
        if replaced := listed.get((rule.sender, rule.recipient)):
            undo = partial(self._add, replaced, by)
        return Notice(f"{_DONE[action]} {_scope(rule)}.", undo=undo)

    def remove(self, form: Form, by: str) -> Notice:
        rule = self._remove(form.text("sender"), form.text("recipient"), by)
        return Notice(f"Removed the rule on {_scope(rule)}.", undo=partial(self._add, rule, by))

    def _add(self, rule: SenderRule, by: str) -> SenderRule:
        rule = add_rule(self._store, rule.action, rule.sender, rule.recipient or None)
        log_event("senders", rule=rule.action, sender=rule.sender, recipient=rule.recipient, by=by)
        return rule

    def _remove(self, sender: str, recipient: str, by: str) -> SenderRule:
        rule = remove_rule(self._store, sender, recipient or None)
        log_event("senders", rule="remove", sender=rule.sender, recipient=rule.recipient, by=by)
        return rule


def _scope(rule: SenderRule) -> str:
    return f"{rule.sender} for {rule.recipient or 'the whole site'}"
