"""The structure of a MIME message. A part refers to the message's bytes and does not copy them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from spamd.message import headers
from spamd.message.encodings import undo_transfer
from spamd.message.headers import Buffer

MAX_DEPTH = 12
# How many lines that start with a boundary are looked at. The last part gets all that follows.
MAX_BOUNDARIES = 20_000

Span = tuple[int, int]

_CONTENT_FIELDS = b"content-(?:type|transfer-encoding|disposition)"
_MEDIA_TYPE = re.compile(rb"\s*([\w.+-]{1,40}/[\w.+-]{1,80})")
_AFTER_BOUNDARY = re.compile(rb"(--)?[^\S\n]*+(?:\n|\Z)")


class Part(NamedTuple):
    # The part's body is data[start:end], with any line ends.
    data: Buffer
    start: int
    end: int
    media_type: str = "text/plain"
    file_name: str = ""
    charset: str = ""
    boundary: bytes = b""
    encoding: bytes = b""
    is_attachment: bool = False
    # The whole Content-Type field, for its rarer parameters.
    content_type: bytes = b""

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_message(self) -> bool:
        named = self.file_name.lower().endswith(".eml")
        return named or self.media_type in ("message/rfc822", "message/global")

    @property
    def default_child_type(self) -> str:
        return "message/rfc822" if self.media_type == "multipart/digest" else "text/plain"

    def decoded(self, most: int | None = None) -> bytes:
        """The body, or its first `most` bytes, without the transfer encoding."""
        raw = self.data[self.start : self.end if most is None else min(self.end, self.start + most)]
        return undo_transfer(raw.replace(b"\r\n", b"\n") if b"\r" in raw else raw, self.encoding)


def file_part(name: str, data: bytes, media_type: str = "application/octet-stream") -> Part:
    """A part for a file that was packed inside another."""
    return Part(data, 0, len(data), media_type, name, is_attachment=bool(name))


def readings(header: bytes, data: Buffer, body: Span, default: str = "text/plain") -> list[Part]:
    """The part as its header describes it.

    If a field is repeated, some clients obey the first and some the last. Then there are two.
    """
    fields = headers.find_fields(header, _CONTENT_FIELDS)
    first, last = headers.first_values(fields), dict(fields)
    ways = [first] if first == last else [first, last]
    return [_describe(values, data, body, default) for values in ways]


def _describe(values: dict[str, bytes], data: Buffer, body: Span, default: str) -> Part:
    content_type = values.get("content-type", b"")
    disposition = values.get("content-disposition", b"")
    options = headers.parameters(content_type)
    media_type = _MEDIA_TYPE.match(content_type)
    name = (disposition and headers.parameters(disposition).get("filename")) or options.get("name")
    return Part(
        data,
        *body,
        media_type[1].decode().lower() if media_type else default,
        headers.as_text(name[-300:]) if name else "",
        options.get("charset", b"")[:40].decode("latin-1").lower(),
        options.get("boundary", b""),
        values.get("content-transfer-encoding", b""),
        disposition[:10].lower() == b"attachment",
        content_type,
    )


def split_part(data: Buffer, span: Span, most: int = headers.MAX_HEADER) -> tuple[bytes, Span]:
    """A part's header, of `most` bytes at most and with LF line ends, and where its body is."""
    start, end = span
    _, header_end, body_start = headers.locate(data, start, min(end, start + most))
    return data[start:header_end].replace(b"\r\n", b"\n"), (body_start, end)


def children(part: Part, most: int = MAX_BOUNDARIES) -> list[Span]:
    """Where the parts of a multipart are, headers included (RFC 2046 5.1.1)."""
    boundary = part.boundary.replace(b"\n", b"").rstrip()
    if not part.boundary or not part.media_type.startswith("multipart/"):
        return []
    data, delimiter = part.data, b"\n--" + boundary
    # The first line has no line end before it.
    is_first = data[part.start : min(part.start - 1 + len(delimiter), part.end)] == delimiter[1:]
    at = part.start - 1 if is_first else data.find(delimiter, part.start, part.end)
    spans: list[Span] = []
    start, end = None, part.end
    for _ in range(most if is_first or at >= 0 else 0):
        # A longer line is an inner boundary that merely begins like this one.
        if line := _AFTER_BOUNDARY.match(data, at + len(delimiter), part.end):
            if line[1]:
                end = at
                break
            if start is not None:
                spans.append((start, max(start, at)))
            start = line.end()
        if (at := data.find(delimiter, at + len(delimiter), part.end)) < 0:
            break
    return spans if start is None else [*spans, (start, max(start, end))]


def leaves(message: bytes, most: int = 1000) -> Iterator[Part]:
    """The parts that are not multipart, in order. Forwarded messages are not opened."""
    pending = [((0, len(message)), 0, "text/plain")]
    while pending and (most := most - 1) >= 0:
        span, depth, default = pending.pop()
        header, body = split_part(message, span, len(message) if depth == 0 else headers.MAX_HEADER)
        part = readings(header, message, body, default)[0]
        if depth < MAX_DEPTH and (spans := children(part, most)):
            pending += [(span, depth + 1, part.default_child_type) for span in reversed(spans)]
        else:
            yield part


def attached_messages(message: bytes, most: int) -> list[bytes]:
    """The messages that this one forwards, and not those that they forward in turn."""
    attached = (part.decoded() for part in leaves(message) if part.is_message)
    return list(islice(filter(bytes.strip, attached), most))


def extension(file_name: str) -> str:
    return file_name.rpartition(".")[2].lower()
