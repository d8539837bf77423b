"""Let operators in, and take forms only from pages that we gave them.

A form that arrives after its login has ended is held, and carried out after the next login.
"""

import asyncio
import hmac
import secrets
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler
from cachetools import TTLCache

from spamd.base.errors import SpamdError
from spamd.base.log import log_event, log_problem
from spamd.base.network import IP, parse_ip
from spamd.base.settings import Settings
from spamd.web.actions import Desk, FormHandler, Notice, start
from spamd.web.forms import Form, own_path, read_form, redirect
from spamd.web.operators import Operators, account_name, is_password
from spamd.web.render import NOTICE, SESSION, render
from spamd.web.sessions import GUESS_WINDOW_SECONDS, SESSION_SECONDS, Guesses, Session, Sessions

_LONGEST_NAME = 100
_UPLOAD_PATH = "/check"
# Strangers can send forms too, so little is held.
_HELD_FORMS = 20
_HELD_BYTES = 1_000_000
_RESUMED_SECONDS = 60


class Login:
    def __init__(self, settings: Settings, actions: Mapping[str, FormHandler]) -> None:
        """`actions` are by path."""
        self._operators = Operators(settings.web)
        self._actions = actions
        self._upload_bytes = settings.limits.message_bytes
        self._behind_proxy = settings.web.behind_tls_proxy
        self._is_secure = self._behind_proxy or settings.web.tls_certificate is not None
        self._sessions, self._guesses = Sessions(), Guesses()
        self._held: TTLCache[str, Form] = TTLCache(_HELD_FORMS, SESSION_SECONDS)
        # A double click logs in twice, and the browser keeps only the second login. So the outcome
        # of a held form is kept too, by its key and the operator's name.
        self._resumed: TTLCache[tuple[str, str], asyncio.Task[Notice]] = TTLCache(
            _HELD_FORMS, _RESUMED_SECONDS
        )
        # Passwords are checked one at a time, which bounds both the memory and the guesses.
        self._checking = asyncio.Lock()

    def required(self, page: Callable[[web.Request], Awaitable[web.Response]]) -> Handler:
        async def guarded(request: web.Request) -> web.Response:
            if not (session := self._session(request)):
                back = str(request.rel_url)
                return redirect("/login" + f"?{urlencode({'back': back})}" * (back != "/"))
            request[SESSION] = session
            if notice := session.desk.take_notice():
                request[NOTICE] = notice
            return await page(request)

        return guarded

    @web.middleware
    async def recognise(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The error page for a wrong address has the menu, if the operator is logged in."""
        if request.match_info.http_exception is not None and (session := self._session(request)):
            request[SESSION] = session
        return await handler(request)

    async def act(self, request: web.Request) -> web.Response:
        upload_bytes = self._upload_bytes if request.path == _UPLOAD_PATH else 0
        if session := self._session(request):
            request[SESSION] = session
        elif upload_bytes and (request.content_length or 0) > _HELD_BYTES:
            return self._ask(request, 403, back=_UPLOAD_PATH, lost=Form(_UPLOAD_PATH))
        else:
            upload_bytes = min(upload_bytes, _HELD_BYTES)
        form = await read_form(request, upload_bytes)
        action = self._action(form, session.desk if session else Desk())
        if session and _is_same(form.text("csrf"), session.csrf):
            return redirect(await session.desk.perform(action, form, session.name))
        # With no valid token, only this header shows that the form came from our own page.
        if request.headers.get("Sec-Fetch-Site") != "same-origin" or not action.can_wait(form):
            return self._ask(request, 403, back=form.back, lost=form)
        self._held[key := secrets.token_urlsafe()] = form
        return self._ask(request, 403, back=form.back, held=key)

    async def ask(self, request: web.Request) -> web.Response:
        back = own_path(request.query.get("back", "")) or "/"
        return redirect(back) if self._session(request) else self._ask(request, 200, back=back)

    async def enter(self, request: web.Request) -> web.Response:
        form, client = await read_form(request), self._client(request)
        name = account_name(form.text("name")[:_LONGEST_NAME])
        hashed, held = self._hashes().get(name, ""), form.text("held")
        async with self._checking:
            if not self._guesses.allows(name, client):
                minutes = GUESS_WINDOW_SECONDS // 60
                error = f"Too many wrong passwords for this name. Try again in {minutes} minutes."
                return self._ask(request, 429, back=form.back, held=held, name=name, error=error)
            if not await asyncio.to_thread(is_password, form.text("password"), hashed):
                self._guesses.add(name, client)
                # An unknown name is not logged, as it may be a password typed in the wrong field.
                known = name if hashed else ""
                log_event("login", result="wrong password", client=str(client or ""), name=known)
                error = "The name or the password is wrong."
                return self._ask(request, 403, back=form.back, held=held, name=name, error=error)
        log_event("login", result="ok", client=str(client or ""), name=name)
        session = self._sessions.open(name, hashed, replacing=self._cookie(request))
        place = await self._resume(session, held, form.back) if held else form.back
        return self._with_cookie(request, redirect(place), session.cookie)

    async def leave(self, request: web.Request) -> web.Response:
        """This needs no token, so that it works from a tab of any age."""
        await read_form(request)
        self._sessions.close(self._cookie(request))
        return self._with_cookie(request, redirect("/login"), "")

    def _action(self, form: Form, desk: Desk) -> FormHandler:
        return desk.undo if form.path == "/undo" else self._actions[form.path]

    async def _resume(self, session: Session, key: str, back: str) -> str:
        if form := self._held.pop(key, None):
            self._resumed[key, session.name] = start(self._actions[form.path], form, session.name)
        if task := self._resumed.get((key, session.name)):
            return await session.desk.follow(task, back)
        text = "The form that you sent before this login is no longer held. Check if it was done."
        session.desk.tell(Notice(text, is_failure=True))
        return back

    def _ask(
        self,
        request: web.Request,
        status: int,
        *,
        back: str,
        held: str = "",
        lost: Form | None = None,
        name: str = "",
        error: str = "",
    ) -> web.Response:
        request.pop(SESSION, None)
        form, wish = lost or self._held.get(held), ""
        if form:
            wish = self._action(form, Desk()).wish.format_map(defaultdict(str, form.fields))
        return render(
            request,
            "login",
            status=status,
            back=back,
            held=held,
            wish=wish,
            name=name,
            error=error,
            has_accounts=bool(self._hashes()),
        )

    def _session(self, request: web.Request) -> Session | None:
        session = self._sessions.find(self._cookie(request))
        is_valid = session and self._hashes().get(session.name) == session.password_hash
        return session if is_valid else None

    def _hashes(self) -> dict[str, str]:
        try:
            return self._operators.hashes()
        except SpamdError as error:
            log_problem("operators", str(error))
            text = "The file of accounts cannot be read. The log has the reason."
            raise web.HTTPServiceUnavailable(text=text) from None

    def _cookie(self, request: web.Request) -> str:
        return request.cookies.get(self._cookie_name(request), "")

    def _cookie_name(self, request: web.Request) -> str:
        # A browser shares cookies between ports, so tunnels to two servers need different names.
        host = zlib.crc32(request.headers.get("Host", "").encode(errors="replace"))
        # With this prefix, no other host in the domain can set the cookie.
        return "__Host-" * self._is_secure + f"spamd-{host:08x}"

    def _with_cookie(self, request: web.Request, to: web.Response, value: str) -> web.Response:
        to.set_cookie(
            self._cookie_name(request),
            value,
            max_age=None if value else 0,
            secure=self._is_secure,
            httponly=True,
            samesite="Strict",
        )
        return to

    def _client(self, request: web.Request) -> IP | None:
        forwarded = request.headers.getall("X-Forwarded-For", []) if self._behind_proxy else []
        # Our proxy wrote the last entry. The client may have written those before it.
        return parse_ip((forwarded or [request.remote or ""])[-1].rpartition(",")[2].strip())


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="surrogatepass") for text in (given, secret)))
