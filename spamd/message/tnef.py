"""The body and the files inside Outlook's winmail.dat ([MS-OXTNEF]).

The tnefparse library is not used, because four hostile bytes make it loop for hours.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from spamd.message.encodings import to_text
from spamd.message.mime import Part, file_part
from spamd.message.reading import Reading

_MAX_RECORDS = 500
_MAX_VALUES = 3000
# Decompressing is slow, and text can grow eightfold.
_MAX_COMPRESSED_RTF = 200_000
_MAX_RTF = 2_000_000

# Attributes.
_BODY, _NEW_FILE, _FILE_NAME, _FILE_DATA = 0x800C, 0x9002, 0x8010, 0x800F
_MESSAGE_PROPERTIES, _FILE_PROPERTIES = 0x9003, 0x9005
# Properties, and the types of their values.
_PLAIN, _RTF, _HTML, _LONG_FILE_NAME = 0x1000, 0x1009, 0x1013, 0x3707
_UNICODE, _IS_LIST = 0x1F, 0x1000
_SIZED_TYPES = (0x0D, 0x1E, _UNICODE, 0x102)
_WIDE_TYPES = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}

_RTF_PIECE = re.compile(
    rb"\{\\(?:\*(?!\\fldinst)|fonttbl|colortbl|stylesheet)(?:[^{}]++|\{[^{}]*+\}|(?!))*+"
    rb"|\\'(?P<byte>[0-9a-fA-F]{2})|\\(?P<word>[a-z]++)(?P<number>-?\d{1,9}+)? ?|[{}\r\n]"
    rb"|\\?(?P<text>[^\\{}\r\n]++|.)"
)
_RTF_SPACES = {b"par": "\n", b"line": "\n", b"tab": " ", b"cell": " "}


def parts(data: bytes, reading: Reading) -> list[Part]:
    bodies: dict[int, Part] = {}
    files: list[tuple[str, bytes]] = []
    records, values_left = 0, _MAX_VALUES
    # What was read before any damage is kept.
    with suppress(struct.error, IndexError):
        for name, value in islice(_attributes(data), _MAX_RECORDS):
            records += 1
            if name == _BODY:
                bodies[_PLAIN] = file_part("", value.rstrip(b"\0"), "text/plain")
            elif name == _NEW_FILE or (name in (_FILE_NAME, _FILE_DATA) and not files):
                files.append(("", b""))
            if name == _FILE_NAME:
                files[-1] = _file_name(value), files[-1][1]
            elif name == _FILE_DATA:
                files[-1] = files[-1][0], value
            elif name in (_MESSAGE_PROPERTIES, _FILE_PROPERTIES):
                for key, text in islice(_properties(value), values_left):
                    values_left -= 1
                    if key == _LONG_FILE_NAME:
                        files[-1] = _file_name(text), files[-1][1]
                    elif key in (_PLAIN, _RTF, _HTML):
                        kind = "text/html" if key == _HTML else "text/plain"
                        bodies[key] = file_part("", text, kind)
    if records == _MAX_RECORDS or values_left <= 0:
        reading.unread.add("parts")
    if _HTML not in bodies and _RTF in bodies:
        text = _rtf_text(_unpacked(bodies[_RTF].data[:], reading)).encode()
        bodies[_RTF] = file_part("", text, "text/plain")._replace(charset="utf-8")
    shown = [bodies[key] for key in (_HTML, _RTF, _PLAIN) if key in bodies and bodies[key].size]
    return [*shown[:1], *[file_part(name, content) for name, content in files]]


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 6
    while at < len(data):
        _, name, _, length = struct.unpack_from("<BHHI", data, at)
        yield name, data[at + 9 : at + 9 + length]
        at += 11 + length


def _properties(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each value in a list of MAPI properties, with its key. Unicode text comes as UTF-8."""
    at = 4
    while at < len(data):
        kind, key = struct.unpack_from("<HH", data, at)
        at += 4
        if key >= 0x8000:
            # A named property has a GUID, and then a number or a name.
            has_name, length = struct.unpack_from("<II", data, at + 16)
            at += 24 + (_padded(length) if has_name else 0)
        is_list, kind, count = kind & _IS_LIST, kind & ~_IS_LIST, 1
        if is_list or kind in _SIZED_TYPES:
            (count,), at = struct.unpack_from("<I", data, at), at + 4
        if kind not in _SIZED_TYPES or not count:
            at += count * _WIDE_TYPES.get(kind, 4)
            yield 0, b""
            continue
        for _ in range(count):
            (length,) = struct.unpack_from("<I", data, at)
            value, at = data[at + 4 : at + 4 + length], at + 4 + _padded(length)
            yield key, value.decode("utf-16-le", "replace").encode() if kind == _UNICODE else value


def _padded(length: int) -> int:
    return length + -length % 4


def _file_name(value: bytes) -> str:
    return to_text(value.rstrip(b"\0")[-300:])


def _rtf_text(rtf: bytes) -> str:
    texts: list[str] = []
    run, code_page = bytearray(), ""
    # A \u character is followed by a stand-in for old readers, whose length \uc gives.
    stand_in, to_skip = 1, 0
    for piece in _RTF_PIECE.finditer(rtf):
        word, number = piece["word"], int(piece["number"] or 0)
        data = bytes.fromhex(piece["byte"].decode()) if piece["byte"] else piece["text"] or b""
        run += data[to_skip:]
        to_skip = max(to_skip - len(data), 0) if data else 0
        if word == b"u" or word in _RTF_SPACES:
            texts += to_text(bytes(run), code_page), _RTF_SPACES.get(word) or chr(number % 65536)
            run, to_skip = bytearray(), stand_in if word == b"u" else 0
        elif word == b"uc":
            stand_in = max(number, 0)
        elif word == b"ansicpg":
            code_page = f"cp{number}"
    text = "".join([*texts, to_text(bytes(run), code_page)])
    # The numbers are UTF-16 units, so two of them may make one character.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unpacked(packed: bytes, reading: Reading) -> bytes:
    """RTF as Outlook stores it ([MS-OXRTFCP])."""
    is_compressed = packed[8:12] == b"LZFu"
    most = _MAX_COMPRESSED_RTF if is_compressed else _MAX_RTF
    if len(packed) > 16 + most:
        reading.unread.add("bytes")
    return _decompress(packed[16 : 16 + most]) if is_compressed else packed[16 : 16 + most]


def _decompress(start: bytes) -> bytes:
    from compressed_rtf import decompress  # type: ignore[import-untyped]
    from compressed_rtf.crc32 import crc32  # type: ignore[import-untyped]

    # Only the start is read, so it needs a header and a checksum of its own.
    header = struct.pack("<II4sI", len(start) + 12, 0, b"LZFu", crc32(start))
    try:
        return bytes(decompress(header + start))
    except struct.error:
        # The cut fell inside a reference, which has two bytes.
        return _decompress(start[:-1])
