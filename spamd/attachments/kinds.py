"""Tell what a file is from its first bytes, whatever its name or declared type."""

import re
from typing import Literal

Kind = Literal["archive", "pdf", "picture", "old-office", "program", "markup", "tnef"]

# A disc image has its signature after 32 KiB.
HEAD_BYTES = 32_774

# The first that fits is taken. They are compiled at first use, which most mail never comes to.
_SIGNATURES: dict[Kind, bytes] = {
    # zip, 7z, rar, cab, gzip, bzip2, xz, zstd, tar and ISO 9660.
    "archive": rb"(?:PK..)?PK\x03\x04|7z\xbc\xaf|Rar!\x1a|MSCF\0|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ"
    rb"|\(\xb5/\xfd|.{257}ustar[\0 ]|.{32769}CD001",
    "markup": rb"(?i:(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?"
    rb"<(?:!doctype\s++)?(?:html|svg|head|body|script)\b)",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|RIFF.{4}WEBP|II\*\0|MM\0\*",
    "old-office": rb"\xd0\xcf\x11\xe0",
    "tnef": rb"\x78\x9f\x3e\x22",
    # A Windows shortcut.
    "program": rb"L\0\0\0\x01\x14\x02\0",
    # PDF viewers look this far for the signature.
    "pdf": rb".{0,1024}?%PDF-\d",
}
_IS_LIBRARY = 0x2000


def kind_of(head: bytes) -> Kind | None:
    if head.startswith(b"MZ") and _is_windows_program(head):
        return "program"
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.S)), None)


def _is_windows_program(head: bytes) -> bool:
    start = int.from_bytes(head[60:64], "little")
    flags = int.from_bytes(head[start + 22 : start + 24], "little")
    return head.startswith(b"PE\0\0", start) and not flags & _IS_LIBRARY
