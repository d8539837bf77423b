"""Give each part of a message to the reader of its form.

Limits are shared among the parts, with the body first, and filler does not count against them.
"""

import re

from spamd.attachments.kinds import Kind, kind_of
from spamd.message import icalendar, mime, smime, tnef, uuencoding
from spamd.message.encodings import to_text
from spamd.message.limits import MAX_DECODED_BYTES, MAX_TEXT, share_out
from spamd.message.mime import Part
from spamd.message.reading import MustWait, Reading
from spamd.message.walk import Form, Walk

# How deep a file may be packed inside other files.
_MAX_ROUNDS = 4
# A message that shows fewer characters than this, and no picture or link, may have its text in
# another alternative. Otherwise that only repeats the text, and is not read.
_ALMOST_NOTHING = 100

_DELSP = re.compile(rb"delsp\s*+=\s*+\"?yes", re.IGNORECASE)
# The next line may be quoted, and may start with a space that was added (RFC 3676 4.2).
_SOFT_BREAK = re.compile(r" \r?\n>*+ ?")


def read_content(parts: list[Part], in_header: list[str], reading: Reading) -> None:
    """`in_header` is text among the header fields that a client would show too."""
    walk = Walk(reading)
    left = _read([(part, 0) for part in parts], walk, reading, MAX_DECODED_BYTES)
    shown, count = sum(map(len, reading.texts)), len(reading.texts)
    if walk.unshown and shown < _ALMOST_NOTHING and not reading.links:
        formats = len(reading.formats)
        _read(walk.unshown[:], walk, reading, max(left, MAX_DECODED_BYTES // 10))
        del reading.formats[formats:]
        if sum(map(len, reading.texts[count:])) <= 2 * shown:
            del reading.texts[count:]
    if files := walk.files + _pictures_in(reading.links):
        if not reading.may_wait:
            raise MustWait
        # This is imported late, as most mail has no such file.
        from spamd.message.files import read_files

        read_files(files, reading)
    if walk.is_cut_short:
        reading.unread.add("parts")
    texts = [text for text in [*reading.texts, *in_header] if text]
    reading.texts = list(map(reading.within, texts, share_out(MAX_TEXT, list(map(len, texts)))))


def _pictures_in(links: list[str]) -> list[tuple[Kind, Part]]:
    """HTML can hold a picture in place of its address (RFC 2397)."""
    encoded = [link.partition(",")[2].encode() for link in links if link[:5].lower() == "data:"]
    parts = [Part(data, 0, len(data), encoding=b"base64") for data in encoded]
    return [("picture", part) for part in parts if kind_of(part.decoded(100)) == "picture"]


def _read(parts: list[tuple[Part, int]], walk: Walk, reading: Reading, budget: int) -> int:
    """Read these parts, each at its depth, and all in them. Returns what is left of `budget`."""
    for _ in range(_MAX_ROUNDS):
        with reading.step("the MIME structure"):
            for part, depth in parts:
                walk.visit(part, depth)
        found, walk.texts = sorted(walk.texts, key=lambda text: text[1].is_attachment), []
        shares = share_out(budget, [part.size for _, part in found])
        budget -= sum(shares)
        parts = []
        for (form, part), share in zip(found, shares, strict=True):
            if share < part.size:
                reading.unread.add("bytes")
            with reading.step(f"a part of type {part.media_type}"):
                parts += [(inner, 1) for inner in _read_part(form, part, share, reading)]
        if not parts:
            return budget
    reading.unread.add("parts")
    return budget


def _read_part(form: Form, part: Part, most: int, reading: Reading) -> list[Part]:
    """Add the part's text and links to the reading, and return the files that are packed in it."""
    data = part.decoded(most)
    if form == "tnef":
        return tnef.parts(data, reading)
    if form == "smime":
        return smime.parts(data)
    reading.formats += [part.charset] if part.charset else []
    files: list[tuple[str, bytes]] = []
    if form == "calendar":
        plain, page = icalendar.texts(data, part.charset)
    elif form == "html":
        plain, page = "", to_text(data, part.charset)
    else:
        if b"begin " in data:
            data, files = uuencoding.take_files(data)
        plain, page = to_text(data, part.charset), ""
        if _DELSP.search(part.content_type):
            plain = _SOFT_BREAK.sub("", plain)
    reading.texts.append(reading.within(plain.strip(), MAX_TEXT))
    if page:
        # This is imported late, to start sooner on plain mail.
        from spamd.message import html

        html.read(page, reading)
    return [mime.file_part(name, inner) for name, inner in files]
