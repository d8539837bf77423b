"""Recent mail, the page of one message, and the marks made there."""

import secrets
import threading
from contextlib import suppress
from operator import attrgetter

from aiohttp import web
from cachetools import LRUCache
from msgspec.structs import replace
from yarl import URL

from spamd.base.settings import Settings
from spamd.bayes.score import Label, logit
from spamd.filter import Filter
from spamd.message import visible_text
from spamd.senders.rule_review import RulesNow
from spamd.store import Store
from spamd.store.marks import read_marks
from spamd.store.recent import NotRecorded, Outline, Sighting
from spamd.store.statements import Statement
from spamd.web.actions import Notice
from spamd.web.forms import Form, own_path
from spamd.web.marking import Marking
from spamd.web.messages import Messages
from spamd.web.paging import held_still, page_of
from spamd.web.render import quoted, render
from spamd.web.uploads import PASTE_ID

_LABELS: dict[str, Label] = {"ham": "ham", "spam": "spam"}
_TOKENS_EACH_WAY = 15
_TEXT_SHOWN = 100_000
# Scoring all recent mail again would take seconds.
_RESCORED = 500
_SORTINGS_KEPT = 20
_NOT_THE_ORIGINAL = (
    " No recent message is exactly like this paste, so the real message may not be marked."
    " Mark it in Recent mail, or upload its file."
)


class Mail:
    def __init__(
        self, store: Store, settings: Settings, messages: Messages, marking: Marking
    ) -> None:
        self._store = store
        self._settings = settings
        self._messages = messages
        self._marking = marking
        self._filter = Filter(store, settings.filter)
        self._rules = RulesNow(store, settings)
        self._required = logit(settings.filter.threshold)
        # Each mark changes the scores, so a list that is sorted by them is kept, by its address.
        self._sortings: LRUCache[URL, list[Sighting]] = LRUCache(_SORTINGS_KEPT)
        self._sorting = threading.Lock()

    def recent(self, request: web.Request) -> web.Response:
        query = request.query
        label, is_least_sure = _LABELS.get(query.get("verdict", "")), query.get("order") == "unsure"
        found = self._messages.recent.search(
            query.get("q", ""),
            label=None if is_least_sure else label,
            subject_tag=self._settings.filter.subject_tag,
        )
        url, shown = held_still(request.rel_url, found, attrgetter("id"))
        newer = len(found) - len(shown)
        if is_least_sure:
            url = url.update_query(sorting=query.get("sorting") or secrets.token_hex(4))
            with self._sorting:
                if (key := url.without_query_params("page")) not in self._sortings:
                    self._sortings[key] = self._least_sure(shown)
                shown = [seen for seen in self._sortings[key] if label in (None, seen.label)]
        page = page_of(url, shown, newer)
        return render(
            request,
            "recent",
            page=page,
            marks=self._marks({seen.identity for seen in page.rows}),
            kept={k.id: k for k in self._messages.quarantine.entries(s.id for s in page.rows)},
            released={s.id: self._messages.quarantine.released_to(s.id) for s in page.rows},
            is_least_sure=is_least_sure,
            rescored=_RESCORED,
            is_recorded=self._settings.recent.keep > 0,
        )

    def message(self, request: web.Request) -> web.Response:
        id = request.match_info["id"]
        message, _, sighting = self._messages.find(id)
        (sender,) = self._rules.evidence(
            [(message, sighting or self._messages.recent.sighting_of(message))]
        )
        why = self._filter.explain(message, sender)
        learned = [token for token in why.evidence if not token.reason]
        kept, raw = self._messages.copy_of(id) or (None, b"")
        text = visible_text(raw).strip() if kept else ""
        return render(
            request,
            "message",
            id=id,
            back=own_path(request.query.get("back", "")),
            message=message,
            sighting=sighting,
            marks=self._marks({message.identity}).get(message.identity, []),
            kept=kept,
            released_to=self._messages.quarantine.released_to(id),
            text=text[:_TEXT_SHOWN],
            is_text_cut=len(text) > _TEXT_SHOWN,
            outline=sighting.outline if sighting else Outline.of(message.facts),
            why=why,
            strongest=max((abs(token.push) for token in learned), default=0),
            signs=[token for token in why.evidence if token.reason],
            forwarder=sender.forwarder,
            sides={
                "spam": [token for token in learned if token.push > 0],
                "ham": [token for token in learned if token.push < 0],
            },
            shown=None if "all" in request.query else _TOKENS_EACH_WAY,
            required=self._required,
        )

    def mark(self, form: Form, by: str) -> Notice:
        label, found = form.label, self._messages.find(form.text("id"))
        verdict_id = found.sighting.id if found.sighting else ""
        is_unmatched = form.text("id").startswith(PASTE_ID) and not any(
            seen.identity == found.digest.identity for seen in self._messages.recent.search()
        )
        undo = self._marking.mark(found.digest, label, by, verdict_id)
        done = "Marked" if undo else "You had already marked"
        text = f"{done} {quoted(found.digest.subject)} as {label}."
        text += _NOT_THE_ORIGINAL * is_unmatched
        if label == "ham" and any(self._messages.quarantine.entries([form.text("id")])):
            text += " It was rejected, so press Release to deliver it."
        return Notice(text, undo=undo)

    def _marks(self, identities: set[str]) -> dict[str, list[Statement]]:
        return {key: each.marks for key, (each, _) in read_marks(self._store, identities).items()}

    def _least_sure(self, sightings: list[Sighting]) -> list[Sighting]:
        """Each message once, with its score by the current tables, unless its mark holds."""

        def distance(sighting: Sighting) -> float:
            return abs(sighting.score - self._required)

        marks = read_marks(self._store, {seen.identity for seen in sightings})
        done = {key for key, (_, ruling) in marks.items() if ruling.marked}
        newest = {seen.identity: seen for seen in reversed(sightings) if seen.identity not in done}
        found = []
        for seen in sorted(newest.values(), key=distance)[:_RESCORED]:
            # A record may have just expired.
            with suppress(NotRecorded):
                found.append(self._messages.recent.get(seen.id))
        senders = self._rules.evidence([(message, seen) for seen, message in found])
        verdicts = self._filter.judge([message for _, message in found], senders)
        now = [
            replace(seen, label=verdict.label, score=verdict.score, note=verdict.note)
            for (seen, _), verdict in zip(found, verdicts, strict=True)
        ]
        return sorted(now, key=distance)
