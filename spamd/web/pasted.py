"""Turn what was pasted into a browser into a message's bytes. Nothing of it is left out."""

import re

from spamd.base.errors import SpamdError
from spamd.message import mime
from spamd.message.encodings import codec_of

# "Note: call me" has the form of a field too, so one of the fields must be a field of mail.
_HEADER = re.compile(
    r"(?:From .*+\n)?(?:[!-9;-~]++:.*+\n(?:[ \t].*+\n|(?!))*+)*?"
    r"(?:from|to|subject|date|received|return-path|delivered-to|message-id|content-type):",
    re.ASCII | re.IGNORECASE,
)
# An empty field gives no token. After it, no line of the text can be taken for a header.
_NO_HEADER = b"Subject:\n\n"


def is_source(pasted: str) -> bool:
    return bool(_HEADER.match(_tidied(pasted)))


def pasted_message(pasted: str) -> bytes:
    data = _tidied(pasted).encode(errors="replace")
    return _in_own_charsets(data, 0) if is_source(pasted) else _NO_HEADER + data


def _tidied(pasted: str) -> str:
    return pasted.replace("\r\n", "\n").removeprefix("\ufeff").lstrip()


def _in_own_charsets(source: bytes, depth: int) -> bytes:
    """Spell each part of UTF-8 source in the charset that the part declares."""
    pieces: list[bytes] = []
    done = 0
    for part in mime.leaves(source):
        body = source[part.start : part.end]
        if body.isascii():
            continue
        if part.is_message and depth < 3:
            body = _in_own_charsets(body, depth + 1)
        elif codec := codec_of(part.charset):
            try:
                body = body.decode().encode(codec)
            except UnicodeError:
                problem = f"the text is not all {part.charset}, as it says; upload the file"
                raise SpamdError(problem) from None
        pieces += source[done : part.start], body
        done = part.end
    return b"".join([*pieces, source[done:]])
