"""The rules: allowed and blocked senders, and blocked phrases and attachment types."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

from aiohttp import web

from spamd.base.errors import SpamdError
from spamd.base.log import log_event
from spamd.base.settings import Settings
from spamd.senders.rule_review import preview, replacement
from spamd.senders.rules import attachment_rules
from spamd.store import Store
from spamd.store.recent import has_words, search_words
from spamd.store.rule_names import ATTACHMENT, PHRASE, kind_of
from spamd.store.sender_rules import (
    RuleAction,
    SenderRule,
    add_rule,
    all_rules,
    checked_rule,
    remove_rule,
    undo_rule,
)
from spamd.web.actions import Notice
from spamd.web.forms import Form
from spamd.web.paging import page_of
from spamd.web.render import render

_FIELDS = ("rule", "sender", "recipient", "phrase", "attachment")
_DONE: dict[RuleAction, str] = {"allow": "Allowed", "block": "Blocked", "reject": "Rejecting"}


class Senders:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings

    def show(self, request: web.Request) -> web.Response:
        query = request.query
        found = preview(self._store, self._settings, _asked(query)) if "rule" in query else None
        words = search_words(query.get("q", ""), "")
        rules = [r for r in all_rules(self._store) if has_words([r.scope], words)]
        return render(
            request,
            "senders",
            page=page_of(request.rel_url.without_query_params(*_FIELDS), rules),
            kind_of=kind_of,
            preview=found,
            fixed=[name.removeprefix(ATTACHMENT) for name in attachment_rules(self._settings)],
        )

    def add(self, form: Form, by: str) -> Notice:
        rule = _asked(form.fields)
        if form.text("rule") == "preview":
            draft = {name: text for name, text in form.fields.items() if name in _FIELDS}
            return Notice("", place=f"/senders?{urlencode(draft, errors='replace')}#preview")
        found = preview(self._store, self._settings, rule)
        was = add_rule(self._store, rule.action, rule.sender, rule.recipient or None)
        _log(rule, rule.action, by)
        said = [f"{_DONE[rule.action]} {rule.scope}.", replacement(rule, was), found.summary]
        return Notice(
            " ".join(filter(None, [*said, *found.warnings])),
            undo=None if was == rule.action else partial(self._undo, rule, rule.action, was, by),
        )

    def remove(self, form: Form, by: str) -> Notice:
        rule = remove_rule(self._store, form.text("sender"), form.text("recipient") or None)
        _log(rule, None, by)
        undo = partial(self._undo, rule, None, rule.action, by)
        return Notice(f"Removed the rule on {rule.scope}.", undo=undo)

    def _undo(
        self, rule: SenderRule, now: RuleAction | None, was: RuleAction | None, by: str
    ) -> None:
        undo_rule(self._store, rule, now, was)
        _log(rule, was, by)


def _asked(fields: Mapping[str, str]) -> SenderRule:
    """The rule that a form describes. A preview tries it as a block."""
    asked = fields.get("rule", "").replace("preview", "block")
    if not (action := next((action for action in _DONE if action == asked), None)):
        raise SpamdError("a rule allows, blocks or rejects")
    for prefix in (PHRASE, ATTACHMENT):
        if (text := fields.get(prefix.removesuffix(":"))) is not None:
            return checked_rule(action, prefix + text)
    recipient = fields.get("recipient", "").strip()
    return checked_rule(action, fields.get("sender", ""), recipient or None)


def _log(rule: SenderRule, action: RuleAction | None, by: str) -> None:
    log_event(
        "senders", rule=action or "remove", sender=rule.sender, recipient=rule.recipient, by=by
    )
