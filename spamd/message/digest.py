"""All that the filter needs to know about one message."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from spamd.message import delivery, headers, mime
from spamd.message.content import read_content
from spamd.message.encodings import to_text
from spamd.message.facts import GTUBE, Facts
from spamd.message.headers import Buffer
from spamd.message.identity import appearance, identity
from spamd.message.limits import MAX_SUBJECT
from spamd.message.reading import Reading
from spamd.message.tokens import Tokens, tokenise
from spamd.message.wrappers import wrapped_original

# The header section is looked for in this much of a message.
SCAN_BYTES = 1_000_000

_PIECE_BYTES = 2**18
_MAX_WRAPPERS = 3
_MAIL_FIELDS = frozenset(
    """from to cc subject date message-id received return-path delivered-to mime-version
    content-type content-transfer-encoding""".split()
)
_BEFORE_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\r?\n|(?!))*+(?:From .*+\n)?")


class Digest(NamedTuple):
    identity: str
    tokens: Tokens
    subject: str
    sender: str
    # The topmost Received line. It is left unparsed, as only training asks for the time.
    received: bytes
    # A hash of what a client would show and the identity leaves out. Empty if it is not known.
    appearance: str = ""
    # If this message was found inside another filter's report, the identity of that report.
    wrapper_identity: str = ""
    facts: Facts = Facts()
    # The X-Spam-Id of a stored message. On the wire it would be forged.
    stamped_id: str = ""
    # A line for the log about each reader that raised or took too long.
    failures: tuple[str, ...] = ()

    @property
    def received_at(self) -> float | None:
        return delivery.received_time(self.received)


def digest(
    message: Buffer, *, on_wire: bool = False, header_only: bool = False, may_wait: bool = True
) -> Digest:
    """Read a whole message.

    Mail `on_wire` has not been through us or the site's other filters yet, so any sign that it
    has is forged. Stored mail is read as it was before they changed it.
    `header_only` is for a message whose body has already ended a process that tried to read it.
    Without `may_wait`, a message with files to open raises MustWait.
    """
    outer = read = _Message(message, on_wire)
    reading, subject, sender = Reading(may_wait), "", ""
    for _ in range(0 if on_wire else _MAX_WRAPPERS):
        original = None
        with reading.step("a filter's report"):
            original = wrapped_original(read.header, read.readings[0])
        if not original:
            break
        read = _Message(original, on_wire)
    with reading.step("the subject"):
        sender = Facts(read.header).shown_author
        subject = delivery.without_spam_tag(headers.as_text(read.values.get("subject", b"")))
        subject = reading.within(subject, MAX_SUBJECT)
    if header_only:
        reading.fail("the process that read the body ended or took too long")
    else:
        read.read_body(reading)
    tokens, hosts = tokenise(read.fields, subject, reading)
    has_gtube = any(GTUBE in text for text in reading.texts) or (
        "failure" in reading.unread and GTUBE.encode() in read.body
    )
    stamped = b"" if on_wire else read.values.get("x-spam-id", b"")
    return Digest(
        identity=read.identity(),
        tokens=tokens,
        subject=_excerpt(subject),
        sender=_excerpt(sender),
        received=read.received or outer.received,
        appearance=appearance(read.header, headers.stray_lines(read.broken), read.body),
        wrapper_identity="" if read is outer else outer.identity(),
        facts=Facts(read.header, reading.attachments, hosts, has_gtube, [subject, *reading.texts]),
        stamped_id=stamped[:100].decode(errors="replace").strip(),
        failures=tuple(reading.failures),
    )


def visible_text(message: Buffer) -> str:
    """The body as the filter reads it, with a blank line between parts."""
    _Message(message, on_wire=True).read_body(reading := Reading())
    return "\n\n".join(reading.texts).encode(errors="replace").decode()


class _Message:
    """A message with its header taken apart."""

    def __init__(self, message: Buffer, on_wire: bool) -> None:
        self._whole, self._on_wire = message, on_wire
        start = _with_lf(message[:SCAN_BYTES])
        first, well_formed, end, body_start = _locate(start)
        # The body is cut at SCAN_BYTES here. The readings have all of it.
        self.header, self.body = start[first:end], start[body_start:]
        # The header before its first stray line, and from there on.
        self._well_formed, self.broken = start[first:well_formed], start[well_formed:end]
        if well_formed == first and not on_wire:
            # Delivered mail starts with a field, so a program that saved it wrote these lines.
            self.broken = self.broken[headers.next_stray_line(self.broken) :]
        fields = headers.parse(self.header)
        self.received = next((value for name, value in fields if name == "received"), b"")
        self.fields = fields if on_wire else delivery.before_delivery(fields)
        self.values = headers.first_values(self.fields)

    @cached_property
    def readings(self) -> list[mime.Part]:
        is_cut = len(self._whole) > SCAN_BYTES
        data, start = (self._whole, _locate(self._whole)[3]) if is_cut else (self.body, 0)
        readings = mime.readings(self.header, data, (start, len(data)))
        if self.broken.strip():
            # Postfix ends the header at a stray line, so the fields after it may not be obeyed.
            as_cut = mime.readings(self._well_formed, data, (start, len(data)))
            readings += [part for part in as_cut if part not in readings]
        return readings

    def read_body(self, reading: Reading) -> None:
        parts, in_header = [], []
        with reading.step("the header"):
            parts = self.readings
            in_header = list(self._text_in_header())
        read_content(parts, in_header, reading)

    def _text_in_header(self) -> Iterator[str]:
        """Text among the fields that a client would show, apart from the first subject."""
        if broken := self.broken:
            # Postfix shows all of that as the body. Stored mail may have a store's fields there.
            yield to_text(broken if self._on_wire else headers.stray_lines(broken)).strip()
        if _MAIL_FIELDS.isdisjoint(self.values):
            # This is bare text, whose first lines start with "URGENT:" or with a link.
            lines = [b"%b:%b" % (n.encode(), text) for n, text in self.fields if n[:2] != "x-"]
            yield to_text(b"\n".join(lines))
        # Some clients show the last subject.
        for _, subject in headers.find_fields(self.header, b"subject")[1:][-3:]:
            yield delivery.without_spam_tag(headers.as_text(subject))

    def identity(self) -> str:
        offsets = range(SCAN_BYTES, len(self._whole), _PIECE_BYTES)
        pieces = (self._whole[at : at + _PIECE_BYTES] for at in offsets)
        return identity(self.values, chain([self.body], pieces))


def _locate(message: Buffer) -> tuple[int, int, int, int]:
    """Where the header starts, followed by what `headers.locate` says."""
    limit = min(len(message), SCAN_BYTES)
    preamble = _BEFORE_HEADERS.match(message, 0, limit)
    first = preamble.end() if preamble else 0
    return first, *headers.locate(message, first, limit)


def _with_lf(data: bytes) -> bytes:
    without = data.replace(b"\r", b"")
    if b"\r" not in data or len(data) - len(without) == data.count(b"\r\n"):
        return without
    data = data.replace(b"\r\n", b"\n")
    if b"\n" in data:
        data = b"".join(headers.mend_header(data, at_line_start=True)[:2])
    return data.replace(b"\r", b"\n")


def _excerpt(text: str) -> str:
    # UTF-7 can spell lone surrogates, which cannot be stored.
    return text[:200].encode(errors="replace").decode()
