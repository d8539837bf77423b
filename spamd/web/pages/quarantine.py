"""The rejected mail that is kept, and its release."""

from typing import Protocol

from aiohttp import web

from spamd.base.log import log_event
from spamd.base.settings import Settings
from spamd.engine.quarantine import Quarantine, Released
from spamd.store.recent import search_words
from spamd.web.actions import Notice
from spamd.web.forms import Form
from spamd.web.paging import still_page_of
from spamd.web.render import render


class Release(Protocol):
    """It blocks, and raises SpamdError with the reason if the message surely reached nobody."""

    def __call__(self, id: str, *, by: str, how: str, to: str = "") -> Released: ...


class Rejected:
    def __init__(self, settings: Settings, release: Release) -> None:
        self._settings = settings
        self._quarantine = Quarantine(settings.quarantine)
        self._release = release

    def show(self, request: web.Request) -> web.Response:
        words = search_words(request.query.get("q", ""), self._settings.filter.subject_tag)
        ids = self._quarantine.ids(words)
        page = still_page_of(request.rel_url, ids, str)
        copies = list(self._quarantine.entries(page.rows))
        return render(request, "quarantine", page=page, copies=copies, settings=self._settings)

    def release(self, form: Form, by: str) -> Notice:
        id = form.text("id")
        done = self._release(id, by=by, how="release", to=form.text("to").strip())
        log_event("release", id=id, recipients=done.recipients, by=by, how="web")
        return Notice(done.report, is_failure=not done.is_complete)
