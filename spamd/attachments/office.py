"""The text, links and macros of Office Open XML and OpenDocument files, a part at a time."""

import html
import re
from collections.abc import Iterator

from spamd.attachments.findings import File, Finding

# An archive that has one of these is a document.
MARKERS = ("[Content_Types].xml", "mimetype")

_MAX_XML = 2_000_000
_OWN_PART = re.compile(
    r"(?:word|xl|ppt|doc[A-Z]\w+|_rels|customXml|META-INF|Basic|Pictures|Thumbnails|Config\w+2)/"
    r".*\.(?:xml|rels|vml|bin|png|jpe?g|gif|[ew]mf|odttf)"
    r"|(?:\[Content_Types\]|content|styles|meta|settings)\.xml|mimetype|manifest\.rdf"
)
_MACROS = re.compile(r"(?i)vbaProject\.bin\Z|\Axl/macrosheets/|\ABasic/[^/]++/(?!script-l)")
_TEXT_PART = re.compile(
    r"(?i)(?:word/(?:document|header|footer)|xl/(?:sharedStrings|worksheets/sheet|drawings/drawing)"
    r"|ppt/slides/slide|content)\d*\.xml"
)
# Cells' numbers, and the places of pictures.
_NOT_TEXT = re.compile(r"<(?:v|wp\w*:\w+|xdr:\w+)>[^<]++")
# Any other tag may stand inside a word.
_BREAK = re.compile(r"<(?:/?\w+:(?:p|h|s|tab|br|line-break|instrText)|/si|/c)[\s/>]")
_TAG = re.compile(r"<[^<>]*+>")
_TARGET = re.compile(r"(?:Target|href)\s*+=\s*+[\"']([^\"'<]++)")
# The names of streams in an OLE file.
_OLD_CLUES = {"macros": "_VBA_PROJECT", "encrypted": "EncryptedPackage"}


def is_own_part(name: str) -> bool:
    """Whether a name only tells how a document is built."""
    return bool(_OWN_PART.fullmatch(name))


def read_part(part: File) -> Iterator[Finding]:
    if _MACROS.search(part.name):
        yield "clue", "macros"
    is_text = _TEXT_PART.fullmatch(part.name)
    if not is_text and not part.name.endswith(".rels"):
        return
    if len(part.data) > _MAX_XML:
        yield "limit", ""
    xml = part.data[:_MAX_XML].decode(errors="replace")
    for target in map(html.unescape, _TARGET.findall(xml)):
        if "://" in target:
            yield "link", target
    if is_text:
        text = _TAG.sub("", _BREAK.sub(r" \g<0>", _NOT_TEXT.sub("", xml)))
        yield "text", " ".join(html.unescape(text).split())


def read_old(data: bytes) -> Iterator[Finding]:
    """Office's format before 2007, in which it still wraps a document that has a password."""
    for clue, stream in _OLD_CLUES.items():
        if stream.encode("utf-16-le") in data:
            yield "clue", clue
