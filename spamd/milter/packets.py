"""The protocol's packets: a length, a letter, and data. No I/O.

The letters and bits are those of libmilter's mfdef.h and mfapi.h. The Python libraries for them
either need a compiler or raise on the 8-bit names that real senders give.
"""

import re
import struct
from collections.abc import Iterator

from spamd.base.network import IP, parse_ip
from spamd.engine.edits import Edits
from spamd.engine.reply import Reply

LENGTH = struct.Struct("!I")
# A body comes in pieces of 64 KiB. A header field comes whole.
_MAX_PACKET_BYTES = 1024 * 1024

# From the mail server.
NEGOTIATE, MACROS, CONNECT, HELO, MAIL, RCPT = b"O", b"D", b"C", b"H", b"M", b"R"
HEADER, END_OF_HEADER, BODY, END_OF_MESSAGE = b"L", b"N", b"B", b"E"
ABORT, QUIT, NEXT_CLIENT = b"A", b"Q", b"K"

_VERSION = 6
_OPTIONS = struct.Struct("!III")
_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
# We skip DATA and unknown commands. We answer nothing to CONNECT, HELO, MAIL, header fields, their
# end or the body, which saves a round trip for each. Field values keep their leading space.
_PROTOCOL = 0x100 | 0x200 | 0x1000 | 0x2000 | 0x4000 | 0x80 | 0x40000 | 0x80000 | 0x100000
_SOURCE_ROUTE = re.compile(r"\A@[^:]*+:")


class ProtocolError(Exception):
    """The text never quotes the client."""


def packet(letter: bytes, data: bytes = b"") -> bytes:
    return LENGTH.pack(len(data) + 1) + letter + data


CONTINUE, DISCARD = packet(b"c"), packet(b"d")


def take_packets(unread: bytearray) -> Iterator[tuple[bytes, bytes]]:
    """Remove each whole packet from the start of `unread`, and give its letter and its data."""
    while len(unread) >= LENGTH.size:
        (length,) = LENGTH.unpack_from(unread)
        if not 0 < length <= _MAX_PACKET_BYTES:
            raise ProtocolError("it does not speak the milter protocol")
        if len(unread) < (end := LENGTH.size + length):
            return
        whole = bytes(unread[LENGTH.size : end])
        del unread[:end]
        yield whole[:1], whole[1:]


def negotiate(offer: bytes) -> bytes:
    if len(offer) < _OPTIONS.size:
        raise ProtocolError("its first packet is too short")
    version, actions, protocol = _OPTIONS.unpack_from(offer)
    if version < _VERSION or _ADD_AND_CHANGE_HEADERS & ~actions or _PROTOCOL & ~protocol:
        raise ProtocolError(f"it offers version {version}: set milter_protocol = {_VERSION}")
    return packet(NEGOTIATE, _OPTIONS.pack(_VERSION, _ADD_AND_CHANGE_HEADERS, _PROTOCOL))


def strings(data: bytes) -> list[str]:
    return data.decode(errors="surrogateescape").removesuffix("\0").split("\0")


def macros(data: bytes) -> dict[str, str]:
    """The first byte names the command that they come with. Names lose their braces."""
    names_and_values = strings(data[1:])
    names = [name.strip("{}") for name in names_and_values[::2]]
    return dict(zip(names, names_and_values[1::2], strict=False))


def client(data: bytes) -> tuple[str, IP | None]:
    """The name and address in CONNECT. Between them are a family and a port."""
    name, _, rest = data.partition(b"\0")
    text = strings(rest[3:])[0].removeprefix("IPv6:") if rest[:1] in (b"4", b"6") else ""
    return strings(name)[0], parse_ip(text)


def address(data: bytes) -> str:
    """The address in MAIL or RCPT, without its brackets or a source route."""
    return _SOURCE_ROUTE.sub("", strings(data)[0].strip().removeprefix("<").removesuffix(">"))


def header_field(data: bytes) -> bytes:
    """The field as it was on the wire."""
    name, _, value = data.removesuffix(b"\0").partition(b"\0")
    return b"%b:%b\r\n" % (name, value.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))


def refusal(reply: Reply) -> bytes:
    # The mail server reads this text as a format, in which a percent sign must be doubled.
    return packet(b"y", str(reply).replace("%", "%%").encode(errors="replace") + b"\0")


def edit_packets(edits: Edits) -> Iterator[bytes]:
    # A removal renumbers the fields after it, so the last goes first. Each addition goes on top.
    for name, occurrence, value in sorted(edits.changed, key=lambda change: -change.occurrence):
        yield _field_packet(b"m", occurrence, name, value)
    for name, value in reversed(edits.added):
        yield _field_packet(b"i", 0, name, value)


def _field_packet(letter: bytes, index: int, name: str, value: bytes | None) -> bytes:
    """An empty value removes the field."""
    value = b"" if value is None else b" " + value.replace(b"\r\n", b"\n").replace(b"\0", b" ")
    return packet(letter, b"%b%b\0%b\0" % (LENGTH.pack(index), name.encode(), value))
