"""The two hashes by which a message is known again. Stores hold them, so they may never change.

The identity says which message this is. It survives whatever delivery and saving do to a message,
and so it leaves much out. The appearance covers what a client would show and the identity leaves
out. A mark holds only if both agree, so that spam cannot borrow the mark of a good message.
"""

import hashlib
import re
from collections.abc import Iterable

from spamd.message.delivery import without_spam_tag
from spamd.message.encodings import codec_of
from spamd.message.headers import MAX_FOUND, MAX_VALUE, as_text, find_fields

# '>' is ignored like white space, because mbox files put one before some lines.
_IGNORED = b" \t\r\n\x0b\x0c\0>"
# Postfix breaks a line that is too long, and starts the next one with a space. An mbox file puts a
# '>' before From. A split keeps only the line end in the group.
_ADDED = re.compile(rb"\n(?: |(?<=(\n))>++(?=From ))")
_LAYOUT_BYTES = 200_000
# The fields that a client shows or obeys.
_SHOWN = (
    b"subject|from|sender|to|cc|date|(?:mail-)?reply-to|mail-followup-to|list-unsubscribe"
    b"|content-(?:type|transfer-encoding|disposition|base|location)"
)


def identity(values: dict[str, bytes], body: Iterable[bytes]) -> str:
    subject = without_spam_tag(
        as_text(values.get("subject", b"")[:MAX_VALUE], decode=_by_label_alone)
    )
    named = [values.get(name, b"") for name in ("message-id", "from", "to", "date")]
    found = hashlib.sha256()
    for value in [*named, subject.encode(errors="replace")]:
        found.update(value.translate(None, _IGNORED) + b"\n")
    for piece in body:
        found.update(piece.translate(None, _IGNORED))
    return found.hexdigest()[:32]


def _by_label_alone(data: bytes, label: str) -> str:
    """Nothing is detected here, as another release of the detector may guess differently."""
    if codec := codec_of(label):
        is_big_endian = codec == "utf-16-le" and data.startswith((b"\xfe\xff", b"\0"))
        return data.decode("utf-16-be" if is_big_endian else codec, "replace")
    return data.decode(errors="backslashreplace")


def appearance(header: bytes, stray_lines: bytes, body: bytes) -> str:
    shown = find_fields(header, _SHOWN)
    pieces = [stray_lines if len(shown) < MAX_FOUND else header]
    is_first_subject = True
    # Some filters move fields, but they keep the order of those that share a name.
    for name, value in sorted(shown, key=lambda field: field[0]):
        if name != "subject":
            pieces.append(name.encode() + value)
            continue
        # The identity covers the start of the first subject, where delivery may put a tag.
        rest = value[MAX_VALUE:] if is_first_subject else value
        is_first_subject = False
        if rest:
            pieces.append(b"subject" + without_spam_tag(rest.decode(errors="replace")).encode())
    # The input has LF line ends, so a CR can separate the pieces.
    joined = b"\r".join(pieces).translate(None, b" \t\n\0")
    return hashlib.sha256(joined + b"\n" + _layout(body)).hexdigest()[:16]


def _layout(body: bytes) -> bytes:
    """The start of the body with its white space, since `dis play:none` hides nothing."""
    pieces = _ADDED.split(b"\n" + body[: _LAYOUT_BYTES * 3 // 2])
    return b"".join(filter(None, pieces)).replace(b"\0", b"").strip()[:_LAYOUT_BYTES]
