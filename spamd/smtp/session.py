"""The SMTP commands, as one client sees them."""

import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from spamd.base.log import log_crash, log_problem
from spamd.base.network import host_name, parse_ip, within
from spamd.engine.connection import Connection, Connections
from spamd.engine.engine import Engine
from spamd.engine.envelope import Envelope
from spamd.engine.journal import log_refusal
from spamd.engine.reply import OK, OUR_FAULT, Refusal, Reply
from spamd.engine.spool import Spool
from spamd.smtp.client import XCLIENT_ATTRIBUTES, XFORWARD_ATTRIBUTES, Client, with_attributes
from spamd.smtp.commands import CommandLoop
from spamd.smtp.data import DataReader
from spamd.smtp.extensions import promises
from spamd.smtp.link import UpstreamFailure
from spamd.smtp.paths import Path, parse_path
from spamd.smtp.relay import Relay
from spamd.smtp.upstream import Upstream

_SHUTTING_DOWN = Reply(421, "4.3.2 Shutting down, try again later")
_VERBS = "HELO EHLO MAIL RCPT DATA RSET NOOP VRFY QUIT STARTTLS XCLIENT XFORWARD".split()
_MORE_ENVELOPE = re.compile(rb"(?:RCPT .{0,4096}+|DATA\r)\n")
_ONLY_RECIPIENT = re.compile(rb"RCPT (TO:<[!-=?-~]{1,500}+>[ -~]{0,1000}+)\r\nDATA\r\n")
_MAX_UNSENT = 4
_HANDSHAKE_SECONDS = 30
_LOOPBACK = parse_ip("127.0.0.1")


class Session(Connection):
    """The method `_mail` answers the command MAIL, and so on."""

    def __init__(
        self,
        engine: Engine,
        connections: Connections,
        upstream: Upstream,
        tls: ssl.SSLContext | None,
    ) -> None:
        super().__init__(engine, connections)
        self._upstream = upstream
        self._tls = tls
        self._relay = Relay(engine, upstream)
        # The client that we talk to, according to the socket or to a trusted PROXY or XCLIENT.
        self._peer = Client()
        self._peer_is_trusted = False
        self._helo_is_fixed = False
        self._greeted = False
        # The original client of the next message, as a trusted peer described it with XFORWARD.
        self._forwarded: Client | None = None
        # After a 4xx, the pipelined commands that depend on it must fail with a 4xx too.
        self._deferred = False
        self._is_in_command = False
        self._unsent: list[Reply] = []

    async def serve(self) -> None:
        commands = {verb: partial(self._answer, verb) for verb in _VERBS}
        try:
            await self._admit()
            await CommandLoop(self, self.engine.hostname, commands, self._say).run()
        except Refusal as refusal:
            self._hang_up(refusal.reply)
        except TimeoutError as error:
            self._hang_up(Reply(421, f"4.4.2 {error}"))
        finally:
            self._relay.close()

    @property
    def is_busy(self) -> bool:
        return self._is_in_command or self._relay.transaction is not None

    def send_away(self) -> None:
        self._hang_up(_SHUTTING_DOWN)

    async def _admit(self) -> None:
        if self.address:
            host, port, *_ = self.transport.get_extra_info("sockname")
            self._become(Client(self.address, self.port, server=(parse_ip(host), port)))
        else:
            self._become(Client(_LOOPBACK))
        if self.settings.proxy.proxy_protocol and self._peer_is_trusted:
            from aiosmtpd.proxy_protocol import get_proxy

            if not (header := await get_proxy(self)):
                raise Refusal(421, "4.3.5 Expected a PROXY header")
            server = parse_ip(str(header.dst_addr)), header.dst_port or 0
            self._become(
                Client(parse_ip(str(header.src_addr)), header.src_port or 0, server=server)
            )

    def _become(self, peer: Client) -> None:
        if self.connections.is_stopping:
            raise Refusal(*_SHUTTING_DOWN)
        self._peer = peer
        self._peer_is_trusted = within(peer.address, self.settings.proxy.trusted_peers)
        self.connections.enter(self, None if self._peer_is_trusted else peer.address)

    async def _answer(self, verb: str, argument: str | None) -> None:
        command: Callable[[str], Awaitable[Reply | None]] = getattr(self, f"_{verb.lower()}")
        self._is_in_command = True
        try:
            reply = await command(argument or "")
        except Refusal as refusal:
            if isinstance(refusal, UpstreamFailure):
                log_problem("upstream", refusal.cause)
                self.engine.count_early_deferral()
            reply = refusal.reply
        except (ConnectionError, TimeoutError, EOFError, ssl.SSLError):
            raise
        except Exception as error:
            log_crash(error)
            reply = OUR_FAULT
        finally:
            self._is_in_command = False
        if reply and reply.code in (221, 421):
            self._hang_up(reply)
        elif reply and len(self._unsent) < _MAX_UNSENT and _MORE_ENVELOPE.match(self.buffer):
            # A reply may wait while the envelope's next command is already here (RFC 2920 3.2).
            self._unsent.append(reply)
        elif reply:
            await self._say(reply)
            if self.connections.is_stopping and not self.is_busy:
                self.send_away()

    async def _say(self, reply: Reply) -> None:
        await self.send(self._with_unsent(reply))

    def _hang_up(self, reply: Reply) -> None:
        self.close(self._with_unsent(reply))

    def _with_unsent(self, reply: Reply) -> bytes:
        text = "".join([f"{each}\r\n" for each in (*self._unsent, reply)])
        self._unsent.clear()
        return text.encode(errors="surrogateescape")

    async def _helo(self, name: str) -> Reply:
        self._greet(name, "SMTP")
        return Reply(250, self.engine.hostname)

    async def _ehlo(self, name: str) -> Reply:
        self._greet(name, "ESMTPS" if self.is_secure else "ESMTP")
        offered = await self._upstream.extensions(self._peer)
        self._relay.promised = promises(offered, self.settings.limits.message_bytes)
        lines = [self.engine.hostname, *self._relay.promised]
        if self._tls and not self.is_secure:
            lines.append("STARTTLS")
        if self._peer_is_trusted:
            lines.append(" ".join(("XCLIENT", *XCLIENT_ATTRIBUTES)))
            lines.append(" ".join(("XFORWARD", *XFORWARD_ATTRIBUTES)))
        return Reply(250, "\n".join(lines))

    def _greet(self, name: str, protocol: str) -> None:
        if not name:
            raise Refusal(501, "5.5.4 Expected a host name")
        self._start_afresh()
        helo = self._peer.helo if self._helo_is_fixed else host_name(name)
        self._peer = replace(self._peer, helo=helo, protocol=protocol)
        self._greeted = True

    async def _mail(self, argument: str) -> Reply:
        if not self._greeted:
            raise Refusal(503, "5.5.1 Send EHLO first")
        path = parse_path("FROM", argument)
        client = self._forwarded or self._peer
        if self._peer_is_trusted and not self._forwarded:
            client = replace(client, is_gateway=True)
        self._deferred = False
        answer = self._relay.mail(path, client, self._only_recipient())
        return await self._envelope_step(answer, client, path)

    def _only_recipient(self) -> Path | None:
        """The recipient, if one RCPT and DATA have come together with MAIL."""
        match = _ONLY_RECIPIENT.match(self.buffer)
        try:
            return parse_path("TO", match[1].decode().rstrip()) if match else None
        except Refusal:
            return None

    async def _rcpt(self, argument: str) -> Reply:
        if not (transaction := self._relay.transaction):
            raise self._out_of_order("Send MAIL first")
        path = parse_path("TO", argument)
        answer = self._relay.recipient(path)
        return await self._envelope_step(answer, transaction.client, transaction.sender, path)

    async def _envelope_step(
        self, answer: Awaitable[Reply], client: Client, sender: Path, *to: Path
    ) -> Reply:
        reply = OUR_FAULT
        try:
            reply = await answer
        except Refusal as refusal:
            reply = refusal.reply
            # The mail server logs its own refusals, but never hears of ours.
            if reply.code >= 500:
                named = [path.address for path in to]
                log_refusal(
                    Envelope(client.address, sender=sender.address, recipients=named), reply
                )
            raise
        finally:
            self._deferred |= reply.code // 100 == 4
        return reply

    async def _data(self, argument: str) -> Reply:
        transaction = self._relay.transaction
        if not transaction or not transaction.recipients:
            raise self._out_of_order("No recipient has been accepted")
        await self._say(Reply(354, "End data with <CR><LF>.<CR><LF>"))
        try:
            with closing(Spool(self.settings.limits.message_bytes)) as spool:
                is_whole = await self._receive(spool)
                reply = await self._relay.message(spool, self._peer)
            if not is_whole:
                self._hang_up(reply)
            return reply
        finally:
            self._start_afresh()

    async def _receive(self, spool: Spool) -> bool:
        """Read up to the final dot. False if the message is so far over the limit that we stop."""
        reader, endless = DataReader(), 2 * self.settings.limits.message_bytes + 2**24
        try:
            while reader.leftover is None:
                if spool.size > endless:
                    return False
                if not (data := await self.read()):
                    raise EOFError
                spool.write(reader.feed(data))
        except (TimeoutError, EOFError):
            raise
        except Exception:
            # If the session went on, the rest of the message would be run as commands.
            self._hang_up(OUR_FAULT._replace(code=421))
            raise
        self.buffer[:0] = reader.leftover
        return True

    def _out_of_order(self, text: str) -> Refusal:
        return Refusal(451, f"4.5.1 {text}") if self._deferred else Refusal(503, f"5.5.1 {text}")

    def _start_afresh(self) -> None:
        self._relay.reset()
        self._forwarded, self._deferred = None, False

    async def _rset(self, argument: str) -> Reply:
        self._start_afresh()
        return OK

    async def _noop(self, argument: str) -> Reply:
        return OK

    async def _vrfy(self, argument: str) -> Reply:
        return Reply(252, "2.5.0 Send mail to find out")

    async def _quit(self, argument: str) -> Reply:
        return Reply(221, "2.0.0 Bye")

    async def _starttls(self, argument: str) -> None:
        if not self._tls or self.is_secure:
            raise Refusal(454, "4.7.0 TLS is not available")
        self._start_afresh()
        self._greeted = False
        self.transport.write(self._with_unsent(Reply(220, "2.0.0 Ready to start TLS")))
        await self.start_tls(self._tls, _HANDSHAKE_SECONDS)

    async def _xclient(self, argument: str) -> Reply:
        self._require_trust()
        peer = with_attributes(self._peer, argument, XCLIENT_ATTRIBUTES)
        self._helo_is_fixed |= "HELO=" in argument.upper()
        self._start_afresh()
        self._greeted = False
        self._become(peer)
        return Reply(220, f"{self.engine.hostname} ESMTP spamd")

    async def _xforward(self, argument: str) -> Reply:
        self._require_trust()
        known = self._forwarded or Client(forwarded=True)
        self._forwarded = with_attributes(known, argument, XFORWARD_ATTRIBUTES)
        return OK

    def _require_trust(self) -> None:
        if not self._peer_is_trusted:
            raise Refusal(550, "5.7.0 Not allowed from your address")
        if self._relay.transaction:
            raise Refusal(503, "5.5.1 Not allowed within a transaction")
