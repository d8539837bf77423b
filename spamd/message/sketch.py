"""A small sample of a body's text, by which a changed copy of that text is known again.

Only letters count. A hash of the last 20 bytes is taken at every byte, and one hash in 8 is kept
as a piece. The hash itself decides which, so a passage gives the same pieces wherever it stands.
"""

import re
from string import ascii_lowercase

import msgspec

_MAX_CHARACTERS = 40_000
_MAX_FOOTER = 1500

# Each byte of a product depends on as many bytes of the text as the factor has. So one long
# multiplication hashes every window, many times quicker than a loop could.
_FACTOR, _FACTOR_BYTES = 0x9E3779B97F4A7C15F39CC0605CEDC835, 16
_PIECE = re.compile(rb"[\x00-\x1f](....)", re.DOTALL)
_NOT_LETTERS = bytes(byte for byte in range(128) if chr(byte) not in ascii_lowercase)

# A signature's dashes or a ruled line, with some text below.
_FOOTER_RULE = re.compile(r"\n(?:-- ?\r?\n|[-_=*]{10})(?=[\W_]{0,200}+\w)")
# All of a link or an address but its first word. These change from copy to copy.
# A search for one byte is quicker than for any of three, so they are all made dots.
_TO_DOTS, _ADDRESS_TAIL = bytes.maketrans(b"/@", b".."), re.compile(rb"\.[!-~]++")


class Sketch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A change to how pieces are made leaves the stored ones matching nothing."""

    # Pieces of four bytes each, in the order of the text.
    body: bytes = b""
    footer: bytes = b""
    # Whether the text speaks of the site that it comes from, as a company's own notice does.
    names_author: bool = False

    @property
    def pieces(self) -> memoryview:
        return as_numbers(self.body + self.footer)


def as_numbers(pieces: bytes) -> memoryview:
    return memoryview(pieces).cast("I")


def sketch(text: str, author_site: str) -> Sketch:
    """`text` is normalised, and is the author's own."""
    text = text[:_MAX_CHARACTERS]
    rules = _FOOTER_RULE.finditer(text, max(len(text) - _MAX_FOOTER, 0))
    end = max((rule.start() for rule in rules), default=len(text))
    body, footer = _letters(text[:end]), _letters(text[end:])
    name = _letters(author_site)
    return Sketch(_pieces(body), _pieces(footer), len(name) > 2 and name in body + footer)


def _letters(text: str) -> bytes:
    dotted = text.encode(errors="ignore").translate(_TO_DOTS)
    return _ADDRESS_TAIL.sub(b"", dotted).translate(None, _NOT_LETTERS)


def _pieces(letters: bytes) -> bytes:
    product = int.from_bytes(letters, "little") * _FACTOR
    hashes = product.to_bytes(len(letters) + _FACTOR_BYTES, "little")
    return b"".join(_PIECE.findall(hashes, _FACTOR_BYTES, len(letters)))
