"""One connection, which carries one request and its reply."""

import asyncio
from collections.abc import Iterable
from contextlib import closing
from os import EX_DATAERR, EX_NOPERM, EX_PROTOCOL, EX_TEMPFAIL

from spamd.base.log import log_event, log_problem
from spamd.base.network import within
from spamd.engine.connection import Connection, Connections
from spamd.engine.engine import Engine
from spamd.engine.envelope import Envelope, login_in_received
from spamd.engine.journal import log_refusal
from spamd.engine.reply import STORE_DOWN, Refusal, Reply
from spamd.engine.spool import Spool
from spamd.spamc.answers import PONG, answer, success
from spamd.spamc.request import MAX_LINE_BYTES, Body, Failure, Request
from spamd.store import StoreError

_LINGER_SECONDS = 5
# At shutdown, a client that has only just connected gets this long to begin its request.
_GRACE_SECONDS = 1


class Exchange(Connection):
    def __init__(self, engine: Engine, connections: Connections) -> None:
        super().__init__(engine, connections)
        self._connected_at = self.loop.time()
        self._has_begun = False

    async def serve(self) -> None:
        with closing(Spool(self.settings.limits.message_bytes)) as spool:
            try:
                reply = await self._reply(spool)
            except (Failure, TimeoutError) as error:
                is_slow = isinstance(error, TimeoutError)
                failure = Failure(EX_TEMPFAIL, "The request took too long") if is_slow else error
                log_refusal(Envelope(self.address), failure)
                # No blank line follows, or spamc would take a refused TELL for "already learned".
                reply = [f"{failure}\r\n".encode()]
            for piece in reply:
                await self.send(piece)
        self.connections.leave(self)
        # Closing on unread input would reset the connection, and the reply could be lost.
        self.transport.write_eof()
        linger = self.loop.call_later(_LINGER_SECONDS, self.close)
        try:
            while await self.read():
                pass
        finally:
            linger.cancel()

    @property
    def is_busy(self) -> bool:
        return self._has_begun or self.loop.time() < self._connected_at + _GRACE_SECONDS

    async def _reply(self, spool: Spool) -> Iterable[bytes]:
        self._admit()
        if not (line := await self._read_line()):
            return []
        self._has_begun = True
        request = Request.begin(line)
        if request.command in ("PING", "SKIP"):
            return [PONG] if request.command == "PING" else []
        while request.add_field(await self._read_line()):
            pass
        if request.command == "TELL":
            self._allow_tell()
        await self._receive(Body(request, self.settings.limits.message_bytes), spool)
        act = self._teach if request.command == "TELL" else self._ask
        return await act(request, spool)

    def _admit(self) -> None:
        if not self.comes_from(self.settings.spamc.networks):
            raise Failure(EX_NOPERM, "Not allowed from your address")
        # These clients are the site's own mail servers, so by default there is no limit per client.
        is_limited = self.settings.limits.connections_per_client
        try:
            self.connections.enter(self, self.address if is_limited else None)
        except Refusal as refusal:
            raise _try_later(refusal.reply) from None

    async def _ask(self, request: Request, spool: Spool) -> Iterable[bytes]:
        users = [request.user] if request.user else []
        envelope = Envelope(
            self.address, recipients=users, is_gateway=True, is_question=True, front="forwarded"
        )
        if self.settings.policy.login_from_received:
            envelope = envelope._replace(login=login_in_received(spool.header))
        decision = await self.engine.decide(envelope, spool)
        reply = answer(request, spool, decision, self.settings.filter.threshold)
        self.engine.record(envelope, spool, decision)
        if decision.action != "deliver":
            raise _try_later(decision.reply)
        return reply

    def _allow_tell(self) -> None:
        if not self.settings.spamc.allow_tell:
            raise Failure(EX_NOPERM, "TELL is off: see spamc.allow_tell")
        if self.address and not within(self.address, self.settings.spamc.tell_networks):
            raise Failure(EX_NOPERM, "TELL is not allowed from your address")

    async def _teach(self, request: Request, spool: Spool) -> Iterable[bytes]:
        label, client = request.lesson, str(self.address or "")
        by = request.user or client or "spamc"
        if not spool.size:
            raise Failure(EX_DATAERR, "There is no message to learn")
        try:
            changed = await self.engine.teach(spool, label, by, "spamc")
        except StoreError as error:
            log_problem("store", str(error))
            raise _try_later(STORE_DOWN) from None
        log_event("tell", label=label or "forget", by=by, client=client, changed=changed)
        done = "DidSet: local" if label else "DidRemove: local"
        return [success(done) if changed else success()]

    async def _receive(self, body: Body, spool: Spool) -> None:
        while not body.is_complete:
            for piece in body.feed(await self.read()):
                spool.write(piece)
                if spool.refusal:
                    raise _try_later(spool.refusal)
                if not spool.is_small:
                    # A little compressed data can inflate to a large message, so other connections
                    # get a turn.
                    await asyncio.sleep(0)

    async def _read_line(self) -> bytes:
        """Read a line. It has no line end if the client has closed its side."""
        try:
            return await self.readuntil(limit=MAX_LINE_BYTES)
        except EOFError:
            return await self.read()
        except asyncio.LimitOverrunError:
            raise Failure(EX_PROTOCOL, f"A line is over {MAX_LINE_BYTES} bytes") from None


def _try_later(reply: Reply) -> Failure:
    return Failure(EX_TEMPFAIL, reply.text.partition(" ")[2])
