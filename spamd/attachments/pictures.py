"""The QR codes in a picture."""

import copy  # noqa: F401 (for Pillow's GIF reader)
import io
import re
from collections.abc import Iterator

import zxingcpp
from PIL import Image, ImageFile

from spamd.attachments.findings import Finding

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF")
_MAX_PIXELS = 30_000_000
# A larger picture is shrunk, to no less than this on its longer side. A code that a phone can scan
# from a screen is still legible then.
_SIDE = 1000
_LINK = re.compile(r"https?:|www\.", re.IGNORECASE)

Image.init()
# Mail clients show what there is of a damaged picture.
ImageFile.LOAD_TRUNCATED_IMAGES = True
# Our own limit holds instead, as a JPEG can be decoded at an eighth of its size.
Image.MAX_IMAGE_PIXELS = None


def read(data: bytes) -> Iterator[Finding]:
    picture: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    shrink = max(*picture.size, _SIDE) / _SIDE
    picture.draft("L", (int(picture.width / shrink) or 1, int(picture.height / shrink) or 1))
    if picture.width * picture.height > _MAX_PIXELS:
        yield "limit", ""
        return
    if picture.has_transparency_data:
        clear, picture = picture.convert("LA"), Image.new("L", picture.size, 255)
        picture.paste(clear, mask=clear)
    yield from codes_in(picture.convert("L").reduce(max(min(picture.size) // _SIDE, 1)))


def codes_in(picture: Image.Image) -> Iterator[Finding]:
    for code in zxingcpp.read_barcodes(picture, zxingcpp.BarcodeFormats(zxingcpp.QRCode)):
        yield "clue", "qr-code"
        yield "link", code.text
        if _LINK.search(code.text):
            yield "clue", "qr-link"
