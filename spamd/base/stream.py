"""A connection as something to read and write, with limits on memory and waiting."""

import asyncio
import ssl

_MAX_BUFFERED = 256 * 1024
# A client that has sent many commands at once must still let the others have their turn.
_READS_PER_TURN = 50


class Stream(asyncio.Protocol):
    """asyncio's own streams cannot put bytes back, look ahead, or drop what came before TLS.

    Reading and draining raise TimeoutError when the other side has used up its time.
    """

    def __init__(self, idle_seconds: float, total_seconds: float) -> None:
        self.loop = asyncio.get_running_loop()
        self.transport: asyncio.Transport
        # What has arrived and has not been read.
        self.buffer = bytearray()
        self.is_secure = False
        self._idle_seconds = idle_seconds
        self._last_moment = self.loop.time() + total_seconds
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._wait_ends = 0.0
        self._has_ended = self._is_congested = False
        self._reads = 0

    @property
    def is_open(self) -> bool:
        return not self.transport.is_closing()

    async def read(self, most: int = _MAX_BUFFERED) -> bytes:
        """Empty once the client has closed its side."""
        await self._begin_read()
        if not self.buffer:
            await self._fill()
        return self._take(most)

    async def readexactly(self, length: int) -> bytes:
        await self._begin_read()
        while len(self.buffer) < length:
            if not await self._fill():
                raise EOFError
        return self._take(length)

    async def readuntil(self, separator: bytes = b"\n", limit: int = 64 * 1024) -> bytes:
        """Read as asyncio.StreamReader.readuntil does. The separator must be one byte."""
        await self._begin_read()
        searched = 0
        while (end := self.buffer.find(separator, searched, limit)) < 0:
            if (searched := len(self.buffer)) >= limit:
                raise asyncio.LimitOverrunError("the line is too long", limit)
            if not await self._fill():
                raise EOFError
        return self._take(end + 1)

    async def send(self, data: bytes) -> None:
        """Send the data, and return when the kernel has taken all of it."""
        if not self.is_open:
            raise ConnectionResetError
        self.transport.write(data)
        while self._is_congested:
            await self._wait()

    def close(self, last_words: bytes = b"") -> None:
        if not self.is_open:
            return
        if last_words:
            self.transport.write(last_words)
        # With a client that does not read, an orderly close would wait for ever.
        if self.transport.get_write_buffer_size():
            self.transport.abort()
        else:
            self.transport.close()

    async def start_tls(self, context: ssl.SSLContext, seconds: float, name: str = "") -> None:
        """With the `name` of a server, we are the client."""
        # Bytes that came before TLS must not be treated as encrypted (RFC 3207 4.2).
        self.buffer.clear()
        self.transport.resume_reading()
        self.is_secure = True
        secure = await self.loop.start_tls(
            *(self.transport, self, context),
            server_side=not name,
            server_hostname=name or None,
            ssl_handshake_timeout=seconds,
        )
        if not secure:
            raise EOFError
        self.transport = secure

    async def _begin_read(self) -> None:
        self._reads += 1
        if not self._reads % _READS_PER_TURN:
            await asyncio.sleep(0)
            if self.loop.time() > self._last_moment:
                raise self._out_of_time()

    def _take(self, length: int) -> bytes:
        data = bytes(self.buffer[:length])
        del self.buffer[:length]
        return data

    async def _fill(self) -> bool:
        """Wait for more bytes. False if none will come."""
        before = len(self.buffer)
        while len(self.buffer) == before and not self._has_ended:
            self.transport.resume_reading()
            await self._wait()
        return len(self.buffer) > before

    async def _wait(self) -> None:
        now = self.loop.time()
        if now > self._last_moment:
            raise self._out_of_time()
        self._waiter = self.loop.create_future()
        self._wait_ends = min(now + self._idle_seconds, self._last_moment)
        # One timer serves many waits, because setting one for each is a measurable cost.
        self._timer = self._timer or self.loop.call_later(self._wait_ends - now, self._check_time)
        await self._waiter

    def _check_time(self) -> None:
        self._timer = None
        if self._waiter and not self._waiter.done():
            if (left := self._wait_ends - self.loop.time()) > 0:
                self._timer = self.loop.call_later(left + 0.001, self._check_time)
            else:
                self._waiter.set_exception(self._out_of_time())

    def _out_of_time(self) -> Exception:
        if self.loop.time() >= self._last_moment:
            return TimeoutError("This connection has lasted too long, open a new one")
        return TimeoutError("Idle for too long")

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self.transport.set_write_buffer_limits(0)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        if len(self.buffer) > _MAX_BUFFERED:
            self.transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        self._has_ended = True
        self._wake()
        # A client may close its side and still wait for answers. TLS cannot be half closed.
        return not self.is_secure

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        self.eof_received()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._wake()
