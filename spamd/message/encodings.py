"""Transfer encodings and charsets, read as forgivingly as mail clients read them."""

import binascii
import re
from functools import lru_cache
from string import ascii_letters, digits

import webencodings
from chardetng_py import EncodingDetector

# Labels mean what they mean on the web (WHATWG), except where mail clients know more. An identity
# holds the subject as its label decodes it, so no label may change its meaning.
_MAIL_CODECS = {
    "gbk": "gb18030",
    "cp936": "gb18030",
    "hz-gb-2312": "hz",
    "cp950": "big5hkscs",
    "iso-2022-jp": "iso2022_jp_ext",
    "cp932": "cp932",
    "iso-2022-kr": "iso2022_kr",
    "cp949": "cp949",
    "utf-7": "utf-7",
}
_BYTE_ORDER_MARKS = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"\xef\xbb\xbf": "utf-8-sig"}
# Detection is slow, so it gets a sample that starts at the first byte that tells it anything.
_TELLS_NOTHING = bytes(range(128)).replace(b"\x1b", b"")
_SAMPLE_BYTES = 2000

_PADDED_BREAK = re.compile(rb"=[ \t]++\n")
_BASE64_LINES = re.compile(rb"\s*+(?:[A-Za-z0-9+/=]++[ \t]*+(?:\n\s*+|\Z)|(?!))*+")
_BASE64_RUN = re.compile(rb"[^=]{2,}")
_NOT_BASE64 = bytes(set(range(256)) - set(f"{ascii_letters}{digits}+/=".encode()))


def to_text(data: bytes, label: str = "") -> str:
    """Decode by the sender's charset label, or by detection if there is no usable label."""
    marked = _BYTE_ORDER_MARKS.get(data[:2]) or _BYTE_ORDER_MARKS.get(data[:3])
    return data.decode(marked or codec_of(label) or _detected_codec(data), "replace")


@lru_cache(maxsize=256)
def codec_of(label: str) -> str | None:
    label = label.strip().lower()
    if label in _MAIL_CODECS:
        return _MAIL_CODECS[label]
    encoding = webencodings.lookup(label)
    # Mailers write us-ascii by default, whatever the text is.
    if not encoding or "ascii" in label or encoding.name in ("replacement", "x-user-defined"):
        return None
    return _MAIL_CODECS.get(encoding.name) or encoding.codec_info.name


def _detected_codec(data: bytes) -> str:
    if not (telling := data.translate(None, _TELLS_NOTHING)):
        return "utf-8"
    detector, start = EncodingDetector(), data.index(telling[0])
    detector.feed(data[start : start + _SAMPLE_BYTES], last=False)
    return codec_of(detector.guess(tld=None, allow_utf8=True)) or "utf-8"


def undo_transfer(data: bytes, encoding: bytes) -> bytes:
    """Undo a Content-Transfer-Encoding (RFC 2045 6.7 and 6.8)."""
    encoding = encoding.strip(b' \t\n"').lower()
    if encoding.startswith(b"quoted-printable"):
        return binascii.a2b_qp(_PADDED_BREAK.sub(b"=\n", data))
    if not encoding.startswith(b"base64"):
        return data
    # From the first line that is not base64, the text is read both ways. It may be a mailing
    # list's plain footer, or have stray characters that clients skip.
    lines = _BASE64_LINES.match(data)
    rest = data[lines.end() if lines else 0 :]
    return from_base64(data) + (b"\n" + rest if rest else b"")


def from_base64(data: bytes) -> bytes:
    """Decode whatever is there, with missing, surplus or mid-stream padding."""
    decoded = bytearray()
    for match in _BASE64_RUN.finditer(data.translate(None, _NOT_BASE64)):
        run = match[0]
        decoded += binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==")
    return bytes(decoded)
