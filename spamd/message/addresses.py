"""The names and addresses in From, To and like fields (RFC 5322 3.4), as mail clients read them.

Where clients would disagree, every address that one of them might show is given. This does not use
email.utils, whose answer for a malformed field depends on Python's version.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from spamd.message.headers import as_text

_MAX_MAILBOXES = 100
# A field with more quotes and comments than this counts as broken.
_MAX_MARKS = 1000
_MAX_DECODED_BYTES = 1000

_MARK = re.compile(rb'\\.|["()]', re.DOTALL)
_LABEL = rb"[\w\x80-\xff-]++"
# The domain is not consumed, so that a@b@c gives both of its readings.
_ADDRESS = re.compile(
    rb"(?<![^\s<>,;:()\[\]@])(?:([^\s<>,;:()\[\]@]++)\s*+)?@\s*+"
    rb"(?=(%b(?:\s*+\.\s*+%b|(?!))*+|\[[\w.:]++\]))" % (_LABEL, _LABEL)
)
_QUOTING = re.compile(rb'\\(.)|"', re.DOTALL)
_NOT_IN_NAME = frozenset('<>,;:()[]@"\\')
_NOT_IN_ADDRESS = _NOT_IN_NAME | {" "}
_MARKS_TO_SPACES = bytes.maketrans(b'"()\\', b"    ")


class Mailbox(NamedTuple):
    # Decoded, and without its quotes. It may be empty, and may look like an address.
    name: str
    # In lower case. The domain follows the last @. It is empty if the field has only a name.
    address: str

    def __str__(self) -> str:
        """For people to read. No name can pass for the address or push it out of sight."""
        name = _quoted(self.name[:80], _NOT_IN_NAME)
        return f"{name} <{self.address}>" if name and self.address else name or self.address


# Several checks ask for the same fields of one message.
@lru_cache(maxsize=32)
def mailboxes(value: bytes) -> Sequence[Mailbox]:
    """`value` is a raw field's, which may be folded and encoded."""
    value = b" ".join(value.split())
    found = list(islice(_read(value, _masked(value)), _MAX_MAILBOXES))
    if not found:
        # If the field is broken, a client shows whatever in it looks like an address.
        rest, last = value[:-_MAX_DECODED_BYTES], value[-_MAX_DECODED_BYTES:]
        text = (rest + as_text(last).encode(errors="replace")).translate(_MARKS_TO_SPACES)
        found = list(islice(_read(text, text.replace(b"<", b" ")), _MAX_MAILBOXES))
    return found or ([Mailbox(name, "")] if (name := _name(value)) else [])


def _masked(value: bytes) -> bytes:
    """`value` with quotes over each quoted string and spaces over each comment. Empty if broken."""
    masked, start, depth, is_quoted = bytearray(value), 0, 0, False
    for count, mark in enumerate(_MARK.finditer(value)):
        if count > _MAX_MARKS:
            return b""
        if not (depth or is_quoted):
            start, depth, is_quoted = mark.start(), int(mark[0] == b"("), mark[0] == b'"'
        elif is_quoted and mark[0] == b'"':
            masked[start : mark.end()], is_quoted = b'"' * (mark.end() - start), False
        elif depth and not (depth := depth + (mark[0] == b"(") - (mark[0] == b")")):
            masked[start : mark.end()] = b" " * (mark.end() - start)
    return b"" if depth or is_quoted else bytes(masked)


def _read(value: bytes, masked: bytes) -> Iterator[Mailbox]:
    """The structure is read from `masked`, and the text from the same places in `value`."""
    masked, start = masked.replace(b";", b",") + b",", 0
    while first := _ADDRESS.search(masked, start):
        end = masked.index(b",", first.end())
        # An address before the angle bracket is only a name, unless no other follows.
        if (bracket := masked.find(b"<", masked.rfind(b",", 0, first.start()) + 1, end)) > 0:
            first = _ADDRESS.search(masked, bracket, end) or first
        # Text with no address joins the next name, as in Doe, Jane <jane@example.org>.
        before = value[start : first.start()].strip(b" <,;")
        name = _name(before or value[first.end(2) : end].strip(b" .>()"))
        for match in _ADDRESS.finditer(masked, first.start(), end):
            local = _unquoted(value[slice(*match.span(1))]).decode(errors="replace")
            domain = b"".join(match[2].split()).decode(errors="replace")
            yield Mailbox(name, f"{_quoted(local, _NOT_IN_ADDRESS)}@{domain}".lower())
        start = end


def _name(raw: bytes) -> str:
    text = as_text(_unquoted(raw[:_MAX_DECODED_BYTES]))
    # UTF-7 can spell lone surrogates, which cannot be stored.
    return " ".join(text.encode(errors="replace").decode().split())


def _unquoted(raw: bytes) -> bytes:
    return b"".join(filter(None, _QUOTING.split(raw)))


def _quoted(text: str, specials: frozenset[str]) -> str:
    if specials.isdisjoint(text):
        return text
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
