"""A header section as a list of fields, and a field's value as text.

`mend_header`, `header_end` and `locate` take any line ends, and the other functions take LF.
Every pattern here takes time in proportion to its input, however hostile that is.
"""

import binascii
import re
import sys
from collections.abc import Callable
from functools import cache
from itertools import islice
from mmap import mmap
from urllib.parse import unquote_to_bytes

from spamd.message.encodings import from_base64, to_text

Field = tuple[str, bytes]
Buffer = bytes | mmap

# Of a longer header section, only the fields that say how to read the message are looked for.
MAX_HEADER = 32_000
MAX_VALUE = 4096
MAX_FOUND = 1000

_VALUE = rb"[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+|(?!))*+)"
_FIELD = re.compile(rb"^([!-9;-~]{1,100}+)" + _VALUE, re.MULTILINE)
_ESSENTIAL = b"from|to|subject|date|message-id|content-type|content-transfer-encoding"
_LINE_END = re.compile(rb"\r*+\n")
_BLANK_LINE = re.compile(rb"\n\r*+\n")
_CR_IN_LINE = re.compile(rb"\r(?=[^\r\n])")
_FIELD_END = re.compile(rb"\n(?![ \t])|\Z")
_ALL_FIELDS = re.compile(rb"(?:[!-9;-~]++[ \t]*+:.*+(?:\n[ \t].*+|(?!))*+\n?|(?!))*+")
_WELL_KNOWN = re.compile(
    rb"^(?:from|to|subject|date|received|message-id|content-type|mime-version):",
    re.MULTILINE | re.IGNORECASE,
)
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{0,40}+)\?([bqBQ])\?([^?]*+)\?=")
_PARAMETER = re.compile(
    rb'[;\s]((?:boundary|charset|name|filename)[*\d]*+)\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))',
    re.IGNORECASE,
)


def mend_header(data: bytes, *, at_line_start: bool) -> tuple[bytes, bytes, bool]:
    """Give a raw header LF line ends, with a space for a CR inside a line, as Postfix does.

    Returns that, the bytes after its blank line, and whether the header goes on past `data`.
    """
    blank = (at_line_start and _LINE_END.match(data)) or _BLANK_LINE.search(data)
    end = blank.end() if blank else len(data)
    return _CR_IN_LINE.sub(b" ", data[:end]).replace(b"\r", b""), data[end:], not blank


def header_end(data: Buffer, start: int = 0, limit: int = sys.maxsize) -> int:
    """Where the blank line after a raw header section starts, or where the data ends."""
    if _LINE_END.match(data, start):
        return start
    blank = _BLANK_LINE.search(data, start, limit)
    return blank.start() + 1 if blank else min(len(data), limit)


def locate(data: Buffer, start: int, limit: int) -> tuple[int, int, int]:
    """Where the well-formed fields end, where the header ends, and where the body starts."""
    match = _ALL_FIELDS.match(data, start, limit)
    end = well_formed = match.end() if match else start
    blank = _LINE_END.match(data, end, limit)
    if not blank:
        # This is either a stray line among the fields, or a body with no blank line before it.
        later = header_end(data, end, limit)
        if later < limit and _WELL_KNOWN.search(data, end, later):
            end, blank = later, _LINE_END.match(data, later, limit)
    return well_formed, end, blank.end() if blank else end


def split(message: bytes) -> tuple[list[Field], bytes]:
    """A message's fields and its body."""
    _, end, body = locate(message, 0, len(message))
    return parse(message[:end]), message[body:]


def parse(header: bytes) -> list[Field]:
    """The fields, with lower-case names and raw values. Only a subject is never cut short."""
    last = _FIELD_END.search(header, MAX_HEADER) if len(header) > MAX_HEADER else None
    found = _FIELD.findall(header, 0, last.start() if last else len(header))
    fields = [(name.decode().lower(), value) for name, value in found]
    if last:
        fields += find_fields(header[last.start() :], _ESSENTIAL, 50)
    return [(name, value if name == "subject" else value[:MAX_VALUE]) for name, value in fields]


def stray_lines(header: bytes) -> bytes:
    """The lines of a header section that belong to no field."""
    return _FIELD.sub(b"", header)


def next_stray_line(header: bytes) -> int:
    """Where the first stray line after a field starts, or the length of the header."""
    field = _FIELD.search(header)
    return locate(header, field.start(), len(header))[0] if field else 0


def find_fields(header: bytes, names: bytes, most: int = MAX_FOUND) -> list[Field]:
    """The fields whose names match a pattern, uncut, however far down the header they are."""
    matches = islice(_named_field(names).finditer(b"\n" + header), most)
    return [(match[1].decode().lower(), match[2]) for match in matches]


@cache
def _named_field(names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(%b)%b" % (names, _VALUE), re.IGNORECASE)


def first_values(fields: list[Field]) -> dict[str, bytes]:
    return dict(reversed(fields))


def as_text(value: bytes, decode: Callable[[bytes, str], str] = to_text) -> str:
    """Unfold and decode (RFC 2047). `decode` gets each run of bytes with its label, if any."""
    value = value.replace(b"\n", b"").strip()
    runs: list[tuple[str | None, bytearray]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[position : word.start()]
        if between.strip():
            runs.append((None, bytearray(between)))
        label = word[1].decode("latin-1").partition("*")[0].lower()
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        # Mailers cut multi-byte characters between encoded words, so join before decoding.
        if not runs or runs[-1][0] != label:
            runs.append((label, bytearray()))
        runs[-1][1].extend(data)
        position = word.end()
    runs.append((None, bytearray(value[position:])))
    return "".join([decode(bytes(data), label or "") for label, data in runs if data])


def parameters(value: bytes) -> dict[str, bytes]:
    """A field's boundary, charset, name and filename, with RFC 2231 pieces joined."""
    found: dict[str, bytes] = {}
    for match in islice(_PARAMETER.finditer(value), 30):
        key, quoted, bare = match.groups(b"")
        name, star, _ = key.decode().lower().partition("*")
        piece = quoted or bare
        if star:
            if key.endswith(b"*"):
                piece = unquote_to_bytes(piece.split(b"'", 2)[-1])
            found[name] = found.get(name, b"") + piece
        else:
            found.setdefault(name, piece)
    return found
