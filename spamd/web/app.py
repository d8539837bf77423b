"""Put the page together: its routes, its error page, and the headers on every response."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from spamd.base.errors import SpamdError
from spamd.base.log import log_crash
from spamd.base.settings import Settings
from spamd.engine.health import HealthProbe
from spamd.store import PATIENT_SECONDS, StoreError, is_redis, open_store
from spamd.web.actions import FormHandler
from spamd.web.login import Login
from spamd.web.marking import Marking
from spamd.web.messages import Messages
from spamd.web.pages.check import Check
from spamd.web.pages.corrections import Corrections
from spamd.web.pages.mail import Mail
from spamd.web.pages.outgoing import resume
from spamd.web.pages.overview import Overview
from spamd.web.pages.quarantine import Rejected, Release
from spamd.web.pages.senders import Senders
from spamd.web.render import render

# Only an upload may be larger.
_FORM_BYTES = 16 * 1024
# Redis gets small commands, so this much silence means that it hangs. SQLite may wait for a lock.
_REDIS_SECONDS = 5
_NO_ROUTE = {
    404: "There is no page at this address.",
    405: "This address cannot be opened in this way. Go there with a button or a link.",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self';"
    " form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "spamd",
}

_View = Callable[[web.Request], web.Response]


def review_app(settings: Settings, health: HealthProbe, release: Release) -> web.Application:
    patience = _REDIS_SECONDS if is_redis(settings.store) else PATIENT_SECONDS
    store = open_store(settings.store, max(patience, settings.store.timeout_seconds))
    messages, marking = Messages(store, settings), Marking(store, settings)
    mail = Mail(store, settings, messages, marking)
    check, corrections = Check(messages.uploads, mail), Corrections(store, settings, marking)
    rejected, senders = Rejected(settings, release), Senders(store, settings)
    views: dict[str, _View] = {
        "/messages": mail.recent,
        "/messages/{id}": mail.message,
        "/quarantine": rejected.show,
        "/corrections": corrections.marks,
        "/corrections/waiting": corrections.waiting,
        "/corrections/doubts": corrections.doubts,
        "/senders": senders.show,
        "/check": check.show,
    }
    actions = {
        "/mark": FormHandler(
            mail.mark,
            "Not marked",
            "mark a message as {label}",
            lambda form: not messages.uploads.has_lost(form.text("id")),
        ),
        "/withdraw": FormHandler(corrections.withdraw, "Not undone", "take back a mark"),
        "/approve": FormHandler(corrections.approve, "Not approved", "approve waiting marks"),
        "/drop": FormHandler(corrections.drop, "Not dropped", "drop waiting marks"),
        "/resolve": FormHandler(corrections.resolve, "Not marked", "mark a message as {label}"),
        "/release": FormHandler(rejected.release, "Not released", "release a rejected message"),
        "/resume": FormHandler(partial(resume, store), "Not resumed", "let {name} send again"),
        "/senders": FormHandler(senders.add, "Not listed", "add a rule"),
        "/senders/remove": FormHandler(senders.remove, "Not removed", "remove a rule"),
        "/check": FormHandler(check.read, "Not read", "check or teach a message"),
    }
    login = Login(settings, actions)
    app = web.Application(middlewares=[_error_page, login.recognise], client_max_size=_FORM_BYTES)
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.static("/static", Path(__file__).with_name("static")),
            web.get("/login", login.ask),
            web.post("/login", login.enter),
            web.post("/logout", login.leave),
            web.get("/", login.required(Overview(store, settings, health).show)),
            *(web.get(path, login.required(_threaded(v))) for path, v in views.items()),
            *(web.post(path, login.act) for path in [*actions, "/undo"]),
        ]
    )
    return app


def _threaded(view: _View) -> Callable[[web.Request], Awaitable[web.Response]]:
    """A slow call to the store then holds up no other request."""
    return lambda request: to_thread(view, request)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _error_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        status, title, text = error.status, error.reason, _NO_ROUTE.get(error.status, error.text)
    except StoreError as error:
        status, title, text = 503, "The store is not available", str(error)
    except SpamdError as error:
        status, title, text = 404, "Not available", f"{str(error)[:1].upper()}{str(error)[1:]}."
    except web.HTTPException:
        raise
    except Exception as error:
        log_crash(error)
        status, title, text = 500, "Something went wrong", "The log has the details."
    can_retry = request.method == "GET" and status >= 500
    return render(request, "error", status=status, title=title, text=text, can_retry=can_retry)
