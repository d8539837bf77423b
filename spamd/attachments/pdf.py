"""The text and links of a PDF's first pages, its QR codes, its actions and the files in it."""

import ctypes
import encodings.utf_16_le  # noqa: F401 (for pypdfium2)
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from spamd.attachments.findings import File, Finding
from spamd.attachments.pictures import codes_in

Damaged = pdfium.PdfiumError

_MAX_PAGES = 3
_MAX_FILES = 20
_MAX_OBJECT_STREAMS, _MAX_OBJECT_BYTES = 200, 2_000_000
# The first page is drawn with this many pixels on its longer side: 120 dpi for A4.
_SIDE = 1400

_OBJECT_STREAM = re.compile(rb"(?s)/ObjStm.{0,500}?stream\r?\n")
_ESCAPE = re.compile(rb"#([4-7][0-9a-fA-F])")
_ACTIONS = {"script": re.compile(rb"/S\s*+/JavaScript"), "launch": re.compile(rb"/S\s*+/Launch")}


def read(data: bytes) -> Iterator[Finding | File]:
    """The slowest step, which is drawing, comes last."""
    yield "clue", "pdf"
    yield from actions(data)
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code != pdfium_c.FPDF_ERR_PASSWORD:
            raise
        yield "clue", "encrypted"
        return
    for page in islice(document, _MAX_PAGES):
        yield from _links(document, page)
        yield "text", page.get_textpage().get_text_range()
    if len(document) > _MAX_PAGES:
        yield "limit", ""
    for index in range(min(document.count_attachments(), _MAX_FILES)):
        attached = document.get_attachment(index)
        yield File(attached.get_name(), bytes(attached.get_data()))
    page = document[0]
    yield from codes_in(page.render(_SIDE / max(page.get_size()), grayscale=True).to_pil())


def _links(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[Finding]:
    position, link = ctypes.c_int(0), pdfium_c.FPDF_LINK()
    while pdfium_c.FPDFLink_Enumerate(page, position, link):
        action = pdfium_c.FPDFLink_GetAction(link)
        if size := pdfium_c.FPDFAction_GetURIPath(document, action, None, 0):
            target = ctypes.create_string_buffer(size)
            pdfium_c.FPDFAction_GetURIPath(document, action, target, size)
            yield "link", target.value.decode(errors="replace")


def actions(data: bytes) -> Iterator[Finding]:
    """PDFium does not show the actions that run on opening, so the objects are searched."""
    pieces, left = [data], _MAX_OBJECT_BYTES
    for stream in islice(_OBJECT_STREAM.finditer(data), _MAX_OBJECT_STREAMS):
        with suppress(zlib.error):
            packed = data[stream.end() : stream.end() + 200_000]
            pieces.append(zlib.decompressobj().decompress(packed, left))
            if not (left := left - len(pieces[-1])):
                break
    objects = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), b"\n".join(pieces))
    for clue, action in _ACTIONS.items():
        if action.search(objects):
            yield "clue", clue
