"""Clients and a mail server that cost little, since they share the cores with what they measure.

python -m benchmarks.load PORT runs the mail server, which accepts all mail and keeps none.
"""

import asyncio
import re
import select
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import uvloop

from spamd.milter import packets
from spamd.milter.packets import packet
from spamd.smtp.data import framed

# A client yields its socket whenever it waits for a reply.
Steps = Iterator[socket.socket]
Client = Callable[[int, Iterator[bytes], list[float]], Steps]

_ENVELOPE = b"MAIL FROM:<sender@example.com>\r\nRCPT TO:<reader@example.org>\r\nDATA\r\n"
_LAST_LINE = re.compile(rb"^(\d{3}) .*\n", re.MULTILINE)
_REPLIES = {
    b"EHLO": b"250-sink.example.org\r\n250-PIPELINING\r\n250 8BITMIME\r\n",
    b"DATA": b"354 Go ahead\r\n",
    b"QUIT": b"221 Bye\r\n",
}
# What Postfix sends before a message. The milter answers both.
_MILTER_STEPS = [
    packet(packets.NEGOTIATE, struct.pack("!III", 6, 0x1FF, 0x1FFFFF)),
    packet(packets.MACROS, b"Cj\0mail.example.org\0v\0Postfix 3.7\0")
    + packet(packets.CONNECT, b"load.example.com\x004\x04\x00192.0.2.1\0")
    + packet(packets.HELO, b"load.example.com\0")
    + packet(packets.MAIL, b"<sender@example.com>\0")
    + packet(packets.RCPT, b"<reader@example.org>\0"),
]


def _with_crlf(raw: bytes) -> bytes:
    return re.sub(rb"\r\n|\r|\n", b"\r\n", raw)


def as_data(raw: bytes) -> bytes:
    return b"".join(framed([_with_crlf(raw)]))


def as_check(raw: bytes) -> bytes:
    return b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw)


def as_packets(raw: bytes) -> bytes:
    header, _, body = _with_crlf(raw).partition(b"\r\n\r\n")
    fields = re.split(rb"\r\n(?![ \t])", header)
    parts = [packet(packets.HEADER, field.replace(b":", b"\0", 1) + b"\0") for field in fields]
    parts.append(packet(packets.END_OF_HEADER))
    parts += [packet(packets.BODY, body[at : at + 65535]) for at in range(0, len(body), 65535)]
    return b"".join([*parts, packet(packets.END_OF_MESSAGE)])


def drive(client: Client, port: int, payloads: Sequence[bytes], clients: int = 8) -> list[float]:
    """Send every payload. Returns the seconds that each took, and last the seconds in all."""
    waiting, seconds, started = iter(payloads), list[float](), time.perf_counter()
    ready, blocked, joined = list[Steps](), dict[socket.socket, Steps](), 0
    while ready or blocked or joined < clients:
        # Clients that all connect in one instant would often all get the same worker.
        if joined < clients and (
            not (ready or blocked) or time.perf_counter() > started + joined / 1000
        ):
            ready.append(client(port, waiting, seconds))
            joined += 1
        blocked |= {line: steps for steps in ready if (line := next(steps, None))}
        ready = [blocked.pop(line) for line in select.select(blocked, [], [])[0]] if blocked else []
    return [*seconds, time.perf_counter() - started]


def _connect(port: int) -> socket.socket:
    line = socket.socket()
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line.connect(("127.0.0.1", port))
    return line


def _more(line: socket.socket) -> bytes:
    if not (data := line.recv(2**16)):
        raise SystemExit("the server hung up")
    return data


def _ask(line: socket.socket, data: bytes, *codes: bytes) -> Steps:
    line.sendall(data)
    reply, got = b"", []
    while len(got) < len(codes):
        yield line
        got = _LAST_LINE.findall(reply := reply + _more(line))
    if got != list(codes):
        raise SystemExit(f"expected {codes}, got {reply!r}")


def smtp(port: int, waiting: Iterator[bytes], seconds: list[float]) -> Steps:
    """One connection for all its messages."""
    with _connect(port) as line:
        yield from _ask(line, b"", b"220")
        yield from _ask(line, b"EHLO load.example.com\r\n", b"250")
        for data in waiting:
            started = time.perf_counter()
            yield from _ask(line, _ENVELOPE, b"250", b"250", b"354")
            yield from _ask(line, data, b"250")
            seconds.append(time.perf_counter() - started)
        line.sendall(b"QUIT\r\n")


def smtp_reconnecting(port: int, waiting: Iterator[bytes], seconds: list[float]) -> Steps:
    for data in waiting:
        yield from smtp(port, iter([data]), seconds)


def milter(port: int, waiting: Iterator[bytes], seconds: list[float]) -> Steps:
    """A connection for each message, as Postfix makes one for each of its clients."""
    for message in waiting:
        with _connect(port) as line:
            for step in (*_MILTER_STEPS, message):
                line.sendall(step)
                # Changes to the header come before the answer.
                unread, answers = bytearray(), []
                while not answers:
                    yield line
                    unread += _more(line)
                    answers = [
                        each for each, _ in packets.take_packets(unread) if each not in b"im"
                    ]
                if answers[0] not in b"Oc":
                    raise SystemExit(f"the milter answered {answers[0]!r}")
            line.sendall(packet(packets.QUIT))


def _request(port: int, request: bytes, expected: bytes) -> Steps:
    """The server closes the connection after its reply."""
    with _connect(port) as line:
        line.sendall(request)
        reply = b""
        yield line
        while data := line.recv(2**16):
            reply += data
            yield line
    if expected not in reply:
        raise SystemExit(f"the answer was {reply[:200]!r}")


def spamc(port: int, waiting: Iterator[bytes], seconds: list[float]) -> Steps:
    for request in waiting:
        yield from _request(port, request, b"\nSpam: ")


def rspamd_scan(port: int, waiting: Iterator[bytes], seconds: list[float]) -> Steps:
    for raw in waiting:
        request = b"POST /checkv2 HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(raw), raw)
        yield from _request(port, request, b'"symbols"')


class _Sink(asyncio.Protocol):
    """Postfix's smtp-sink looks at every byte, which would count against the relay alone."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._write, self._unread, self._in_message = transport.write, b"", False
        self._write(b"220 sink.example.org\r\n")

    def data_received(self, data: bytes) -> None:
        if self._in_message:
            self._unread = (self._unread + data[-5:])[-5:]
            if self._unread == b"\r\n.\r\n":
                self._unread, self._in_message = b"", False
                self._write(b"250 2.0.0 Ok\r\n")
        else:
            *commands, self._unread = (self._unread + data).split(b"\r\n")
            self._in_message = b"DATA" in commands
            self._write(b"".join([_REPLIES.get(c[:4], b"250 2.1.0 Ok\r\n") for c in commands]))


async def _run_sink(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(_Sink, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_run_sink(int(sys.argv[1])))
