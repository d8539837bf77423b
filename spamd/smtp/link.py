"""One connection to the mail server. Every failure raises UpstreamFailure."""

import asyncio
import re
import ssl

from spamd.base.alarm import Alarm
from spamd.base.network import Endpoint
from spamd.base.tls import why_untrusted
from spamd.engine.reply import Refusal, Reply

_MAX_REPLY_BYTES = 64 * 1024
_REPLY = re.compile(rb"(?:\d{3}-.*+\n|(?!))*+(\d{3})(?: .*+|\r)?\n")
_REPLY_START = re.compile(rb"(?:\d{3}-.*+\n|(?!))*+.*+")
_CODE = re.compile(r"\n.{3,4}")


class UpstreamFailure(Refusal):
    """The mail server could not be asked. `cause` is for the log; senders are not told it."""

    def __init__(self, cause: str) -> None:
        super().__init__(451, "4.4.1 The mail server is not available, try again later")
        self.cause = cause


class Link(asyncio.Protocol):
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._buffer = b""
        self._waiter: asyncio.Future[None] | None = None
        self._alarm = Alarm()
        # The commands that have been sent, and whose replies have not been asked for.
        self.ahead: list[str] = []
        self._congested = False
        self._failure = ""

    @classmethod
    async def open(cls, endpoint: Endpoint, timeout: float) -> "Link":
        link = cls(timeout)
        try:
            async with asyncio.timeout(timeout):
                if endpoint.path:
                    await link._loop.create_unix_connection(lambda: link, endpoint.path)
                else:
                    await link._loop.create_connection(lambda: link, endpoint.host, endpoint.port)
        except OSError as error:
            raise UpstreamFailure(f"cannot connect: {error.strerror or 'timed out'}") from error
        return link

    @property
    def is_idle(self) -> bool:
        """Whether the connection is open, and the server has nothing to say."""
        return not (self._failure or self._buffer or self.ahead or self._transport.is_closing())

    def tell(self, line: str) -> None:
        self._write(line.encode(errors="surrogateescape") + b"\r\n")

    def send_ahead(self, *commands: str) -> None:
        """Send commands together (RFC 2920). They must then be asked, in the same order."""
        self.tell("\r\n".join(commands))
        self.ahead += commands

    async def ask(self, command: str) -> Reply:
        if not self.ahead:
            self.send_ahead(command)
        if self.ahead.pop(0) != command:
            self.abort()
            raise UpstreamFailure("it was sent another command than the one that is due")
        return await self.reply()

    async def send(self, data: bytes) -> None:
        self._write(data)
        while self._congested:
            await self._wait()

    async def reply(self) -> Reply:
        while not (match := _REPLY.match(self._buffer)):
            if self._buffer and not _REPLY_START.fullmatch(self._buffer):
                self._fail(f"this is not SMTP: {self._buffer[:100]!r}")
            await self._wait()
        self._buffer = self._buffer[match.end() :]
        text = match[0].decode(errors="surrogateescape").replace("\r", "")
        return Reply(int(match[1]), _CODE.sub("\n", "\n" + text[:-1])[1:])

    async def start_tls(self, context: ssl.SSLContext, name: str) -> None:
        if self._buffer:
            raise UpstreamFailure("plain text followed its answer to STARTTLS")
        try:
            secure = await self._loop.start_tls(
                self._transport,
                self,
                context,
                server_hostname=name,
                ssl_handshake_timeout=self._timeout,
            )
        except ssl.SSLCertVerificationError as error:
            raise UpstreamFailure(why_untrusted(error, "upstream.tls_ca_file")) from error
        except OSError as error:
            raise UpstreamFailure(f"TLS failed: {error}") from error
        assert secure
        self._transport = secure

    def quit(self) -> None:
        """Call this only between commands. Inside a message, QUIT would become part of its text."""
        if self.is_idle and not self._transport.get_write_buffer_size():
            self.tell("QUIT")
            self._failure = "closed"
            self._transport.close()
        else:
            self.abort()

    def abort(self) -> None:
        self._fail("closed")

    def _write(self, data: bytes) -> None:
        if self._buffer:
            # We would take these bytes for the reply, and match every later reply to the wrong
            # command.
            self._fail(f"it spoke out of turn: {self._buffer[:100]!r}")
        if self._failure or self._transport.is_closing():
            raise UpstreamFailure(self._failure or "it hung up")
        self._transport.write(data)

    async def _wait(self) -> None:
        if self._failure:
            raise UpstreamFailure(self._failure)
        self._waiter = self._loop.create_future()
        self._alarm.set(self._timeout, self._give_up)
        await self._waiter

    def _give_up(self) -> None:
        self._fail("it did not answer in time")

    def _wake(self) -> None:
        self._alarm.clear()
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _fail(self, cause: str) -> None:
        if not self._failure:
            self._failure = cause
            self._transport.abort()
        self._wake()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > _MAX_REPLY_BYTES:
            self._buffer = b""
            self._fail("its reply has no end")
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._failure = self._failure or "it hung up"
        self._alarm.close()
        self._wake()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._wake()
