"""One connection to the mail server. Every failure raises UpstreamFailure."""

import asyncio
import math
import re
import ssl

from spamd.base.network import Endpoint
from spamd.base.stream import Stream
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


class Link(Stream):
    def __init__(self, timeout: float) -> None:
        super().__init__(timeout, math.inf)
        # The commands that have been sent, and whose replies have not been asked for.
        self.ahead: list[str] = []

    @classmethod
    async def open(cls, endpoint: Endpoint, timeout: float) -> "Link":
        link = cls(timeout)
        try:
            async with asyncio.timeout(timeout):
                if endpoint.path:
                    await link.loop.create_unix_connection(lambda: link, endpoint.path)
                else:
                    await link.loop.create_connection(lambda: link, endpoint.host, endpoint.port)
        except OSError as error:
            raise UpstreamFailure(f"cannot connect: {error.strerror or 'timed out'}") from error
        return link

    def tell(self, line: str) -> None:
        self._require_our_turn()
        self.transport.write(line.encode(errors="surrogateescape") + b"\r\n")

    def send_ahead(self, *commands: str) -> None:
        """Send commands together (RFC 2920). They must then be asked, in the same order."""
        self.tell("\r\n".join(commands))
        self.ahead += commands

    async def ask(self, command: str) -> Reply:
        if not self.ahead:
            self.send_ahead(command)
        if self.ahead.pop(0) != command:
            raise self._failure("it was sent another command than the one that is due")
        return await self.reply()

    async def send(self, data: bytes) -> None:
        self._require_our_turn()
        await super().send(data)

    async def reply(self) -> Reply:
        while not (match := _REPLY.match(self.buffer)):
            if len(self.buffer) > _MAX_REPLY_BYTES:
                raise self._failure("its reply has no end")
            if self.buffer and not _REPLY_START.fullmatch(self.buffer):
                raise self._failure(f"this is not SMTP: {self._take(100)!r}")
            await self._wait()
        code, text = int(match[1]), match[0].decode(errors="surrogateescape").replace("\r", "")
        del self.buffer[: match.end()]
        return Reply(code, _CODE.sub("\n", "\n" + text[:-1])[1:])

    async def secure(self, context: ssl.SSLContext, name: str) -> None:
        if self.buffer:
            raise UpstreamFailure("plain text followed its answer to STARTTLS")
        try:
            await self.start_tls(context, self._idle_seconds, name)
        except ssl.SSLCertVerificationError as error:
            raise UpstreamFailure(why_untrusted(error, "upstream.tls_ca_file")) from error
        except (OSError, EOFError) as error:
            raise UpstreamFailure(f"TLS failed: {error}") from error

    def quit(self) -> None:
        """Call this only between commands. Inside a message, QUIT would become part of its text."""
        if self._has_ended or self.buffer or self.ahead:
            self.transport.abort()
        self.close(b"QUIT\r\n")

    def _require_our_turn(self) -> None:
        if self.buffer:
            # We would take these bytes for the reply, and match every later reply to the wrong
            # command.
            raise self._failure(f"it spoke out of turn: {self._take(100)!r}")
        if self._has_ended or not self.is_open:
            raise self._failure("it hung up")

    async def _wait(self) -> None:
        if self._has_ended:
            raise self._failure("it hung up")
        await super()._wait()

    def _out_of_time(self) -> UpstreamFailure:
        return self._failure("it did not answer in time")

    def _failure(self, cause: str) -> UpstreamFailure:
        self.transport.abort()
        self.buffer.clear()
        return UpstreamFailure(cause)
