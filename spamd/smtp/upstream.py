"""Speak SMTP or LMTP to the mail server on a client's behalf.

Its replies about the sender, the recipients and the message go back unchanged. A failure to reach
it or to introduce the client is not the sender's fault, so it is reported as temporary.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from spamd.base.settings.schema import UpstreamSettings
from spamd.base.tls import client_context
from spamd.engine.reply import Reply
from spamd.smtp.client import Client, attribute_commands, proxy_header
from spamd.smtp.data import framed
from spamd.smtp.link import Link, UpstreamFailure

# Extension keywords with their parameters.
Extensions = dict[str, list[str]]

_EXTENSIONS_FRESH_SECONDS = 60
_PROBE_PATIENCE_SECONDS = 5
# A mail server has few processes, and each open connection holds one.
_SPARE_SECONDS = 2


class Upstream:
    """The mail server. Remembers what it offers, so that an idle client costs it no connection."""

    def __init__(self, settings: UpstreamSettings, hostname: str) -> None:
        self.settings = settings
        self._hostname = hostname
        self._tls = client_context(settings.tls_ca_file) if settings.starttls else None
        self._extensions: Extensions | None = None
        self._heard_at = 0.0
        self._probe: asyncio.Task[None] | None = None
        self._spare: dict[Conversation, asyncio.TimerHandle] = {}

    async def extensions(self, client: Client) -> Extensions | None:
        """The extensions that the mail server offers, or None if it has never been reached."""
        if (
            self._extensions is None
            or time.monotonic() > self._heard_at + _EXTENSIONS_FRESH_SECONDS
        ):
            if not self._probe or self._probe.done():
                self._probe = asyncio.create_task(self._ask_extensions(client))
            await asyncio.wait([self._probe], timeout=_PROBE_PATIENCE_SECONDS)
        return self._extensions

    async def _ask_extensions(self, client: Client) -> None:
        with suppress(UpstreamFailure):
            (await self.connect(client)).quit()

    async def connect(self, client: Client) -> "Conversation":
        link = await Link.open(self.settings.address, self.settings.timeout_seconds)
        try:
            extensions = await self._introduce(link, client)
        except BaseException:
            link.transport.abort()
            raise
        self._extensions, self._heard_at = extensions, time.monotonic()
        return Conversation(link, extensions, self._identity(client))

    def keep(self, conversation: "Conversation") -> None:
        """Keep a connection open for a moment after a message was delivered on it."""
        loop = asyncio.get_running_loop()
        self._spare[conversation] = loop.call_later(_SPARE_SECONDS, self._close, conversation)

    def reuse(self, client: Client) -> "Conversation | None":
        """The newest kept connection that may serve this client. It may have been closed since."""
        identity = self._identity(client)
        for conversation in reversed(self._spare):
            if conversation.identity == identity:
                self._spare.pop(conversation).cancel()
                return conversation
        return None

    def farewell(self, client: Client) -> None:
        """Close the connection that could serve only this client."""
        if self._identity(client) and (conversation := self.reuse(client)):
            conversation.quit()

    def _identity(self, client: Client) -> Client | None:
        """The client that a connection is tied to, if any.

        XCLIENT and PROXY apply to a whole connection, but XFORWARD applies to one message only.
        """
        return client if self.settings.client_address in ("xclient", "proxy") else None

    def _close(self, conversation: "Conversation") -> None:
        del self._spare[conversation]
        conversation.quit()

    async def _introduce(self, link: Link, client: Client) -> Extensions:
        way = self.settings.client_address
        if way == "proxy":
            link.tell(proxy_header(client))
        _require(await link.reply(), 220, "the connection")
        clients_name = client.helo or self._hostname
        name = clients_name if way == "proxy" else self._hostname
        extensions = await self._hello(link, name)
        if self._tls:
            _require(await link.ask("STARTTLS"), 220, "STARTTLS")
            await link.secure(self._tls, self.settings.tls_name or self.settings.address.host)
            extensions = await self._hello(link, name)
        if way == "xclient":
            for command in attribute_commands("XCLIENT", client, extensions.get("XCLIENT", [])):
                _require(await link.ask(command), 220, "XCLIENT")
            extensions = await self._hello(link, clients_name)
        return extensions

    async def _hello(self, link: Link, name: str) -> Extensions:
        verb = "LHLO" if self.settings.protocol == "lmtp" else "EHLO"
        reply = await link.ask(f"{verb} {name}")
        # After a PROXY header, this error may mean that the header was refused. We must not try
        # HELO then, because the server would see our address instead of the client's.
        if verb == "EHLO" and reply.code in (500, 502) and self.settings.client_address != "proxy":
            reply = await link.ask(f"HELO {name}")
        _require(reply, 250, verb)
        lines = [line.upper().split() for line in reply.text.split("\n")[1:]]
        return {words[0]: words[1:] for words in lines if words}


class Conversation:
    def __init__(self, link: Link, extensions: Extensions, identity: Client | None) -> None:
        self.link = link
        # The client that the mail server believes this whole connection comes from, if any.
        self.identity = identity
        self.extensions = extensions
        self._in_message = False

    async def forward(self, client: Client) -> None:
        for command in attribute_commands("XFORWARD", client, self.extensions.get("XFORWARD", [])):
            _require(await self.link.ask(command), 250, "XFORWARD")

    async def command(self, line: str) -> Reply:
        return _verdict(await self.link.ask(line))

    async def deliver(self, message: Iterable[bytes]) -> Reply:
        self._in_message = True
        reply = await self.link.ask("DATA")
        if reply.code == 354:
            for piece in framed(message):
                await self.link.send(piece)
                # If the mail server is fast, we never wait for it. So we yield to other
                # connections.
                if len(piece) > 2**16:
                    await asyncio.sleep(0)
            reply = await self.link.reply()
            self._in_message = False
        elif reply.code < 400:
            raise UpstreamFailure(f"it answered DATA with {reply}")
        return _verdict(reply)

    def quit(self) -> None:
        """Close the connection. The mail server then drops any unfinished message."""
        if self._in_message:
            self.link.transport.abort()
        self.link.quit()


def size_limit_of(extensions: Extensions) -> int:
    """0 if the mail server states none."""
    limit = "".join(extensions.get("SIZE", []))[:20]
    return int(limit) if limit.isdecimal() else 0


def _verdict(reply: Reply) -> Reply:
    # 530 asks us for TLS or a login, which no sender can put right.
    if reply.code == 530 or reply.code // 100 not in (2, 4, 5):
        raise UpstreamFailure(f"it answered {reply}")
    return reply


def _require(reply: Reply, code: int, what: str) -> None:
    if reply.code != code:
        raise UpstreamFailure(f"it answered {what} with {reply}")
