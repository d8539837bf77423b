"""The framing of DATA (RFC 5321 4.5.2), in pieces of any size. No I/O.

Only CRLF.CRLF ends a message here, and what leaves has no bare CR or LF and every leading dot
doubled. So no two servers can disagree on where a message ends.
"""

import re
from collections.abc import Iterable, Iterator

from spamd.message.headers import mend_header

_END = b"\r\n.\r\n"
_LEADING_DOT = re.compile(rb"\n\.")
# A client that ends lines with a bare LF also doubles a dot after it. A single dot after a bare LF
# is kept.
_ADDED_DOT = re.compile(rb"\n\.(?:(?<=\r\n\.)|(?=\.))")


class DataReader:
    def __init__(self) -> None:
        # We start with the line end of the DATA command, so the first line needs no special case.
        self._held = b"\r\n"
        self._skip = 2
        self._in_header, self._at_line_start = True, False
        # The bytes after the end of the message. It is None until the end has arrived.
        self.leftover: bytes | None = None

    def feed(self, data: bytes) -> bytes:
        """The next piece of the message, with CRLF line ends."""
        data = self._held + data
        # Looking for one byte is far quicker than for two, and base64 has no dots.
        has_dot = b"." in data
        if has_dot and (end := data.find(_END)) >= 0:
            data, self.leftover = data[: end + 2], data[end + len(_END) :]
        else:
            cut = _safe_cut(data)
            data, self._held = data[:cut], data[cut:]
        header, data = self._take_header(_ADDED_DOT.sub(b"\n", data) if has_dot else data)
        # This finds a bare CR or LF in less time than counting them takes.
        if data != data.replace(b"\r", b"").replace(b"\n", b"\r\n"):
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")
        data = header + data
        if data and self._skip:
            data, self._skip = data[self._skip :], 0
        return data

    def _take_header(self, data: bytes) -> tuple[bytes, bytes]:
        """Split off the header. A bare CR ends no line there, or later fields could become body."""
        if not self._in_header:
            return b"", data
        header, body, self._in_header = mend_header(data, at_line_start=self._at_line_start)
        self._at_line_start = header.endswith(b"\n") if header else self._at_line_start
        return header.replace(b"\n", b"\r\n"), body


def _safe_cut(data: bytes) -> int:
    """Hold back an ending whose meaning depends on the bytes to come."""
    for ending in (b"\r\n.\r", b"\r\n.", b"\r\n", b"\n.", b"\n", b"\r"):
        if data.endswith(ending):
            return len(data) - len(ending)
    return len(data)


def framed(message: Iterable[bytes]) -> Iterator[bytes]:
    """A message with CRLF line ends, as it is sent after DATA."""
    at_line_start, ready = True, b""
    for piece in filter(None, message):
        if len(ready) > 2**16:
            yield ready
            ready = b""
        if b"." in piece:
            first_dot = b"." * (at_line_start and piece.startswith(b"."))
            piece = first_dot + _LEADING_DOT.sub(b"\n..", piece)
        ready += piece
        at_line_start = piece.endswith(b"\n")
    yield ready + (b".\r\n" if at_line_start else _END)
