"""Attachments, made from nothing."""

import io
import struct
import tempfile
import zipfile
import zlib
from email.message import EmailMessage

import libarchive
import zxingcpp
from PIL import Image

PROGRAM = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0".ljust(100, b"\0")


def mail_with(files, text="Please see the file.", kind="application/octet-stream"):
    message = EmailMessage()
    message["From"], message["To"] = "Ann <ann@example.net>", "bob@example.org"
    message["Subject"] = "The file"
    message.set_content(text)
    for name, data in files.items():
        message.add_attachment(data, *kind.split("/"), filename=name or None)
    return message.as_bytes()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def archived(files, *form, **options):
    """In any form that libarchive writes."""
    with tempfile.NamedTemporaryFile() as packed:
        with libarchive.file_writer(packed.name, *form, **options) as archive:
            for name, data in files.items():
                archive.add_file_from_memory(name, len(data), data)
        return packed.read()


def rar(files):
    """RAR 4, without compression."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    packed = b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6))
    for name, data in files.items():
        fields = (len(data), len(data), 2, zlib.crc32(data), 0, 20, 0x30, len(name), 0x20)
        packed += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name.encode()) + data
    return packed + block(0x7B, 0, b"")


def qr_code(text, scale=4):
    code = zxingcpp.create_barcode(text, zxingcpp.QRCode).to_image(scale=scale)
    return Image.frombytes("L", code.shape[::-1], bytes(memoryview(code)))


def saved(picture, form="PNG", **options):
    picture.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def stream(data, entries=b""):
    packed = zlib.compress(data)
    head = b"<<%b/Filter/FlateDecode/Length %d>>" % (entries, len(packed))
    return head + b"\nstream\n" + packed + b"\nendstream"


def pdf(*pages, link="", picture=None, catalog=b"", more=(), drawing=b""):
    """A page for each text. The objects in `more` are numbered from 5."""
    picture = picture or Image.new("L", (1, 1), 255)
    shape = b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceGray/BitsPerComponent 8"
    first_page = 5 + len(more)
    kids = b" ".join(b"%d 0 R" % (first_page + 2 * n) for n in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog,
        b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(pages), kids),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        stream(picture.tobytes(), shape % picture.size),
        *more,
    ]
    note = b"<</Subtype/Link/Rect[0 0 99 99]/A<</S/URI/URI(%b)>>>>" % link.encode() if link else b""
    for text in pages:
        lines = b"".join(b"(%b)' " % line.encode() for line in text.splitlines())
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R/Annots[%b]"
            b"/Resources<</Font<</F 3 0 R>>/XObject<</P 4 0 R>>>>>>" % (len(objects) + 2, note),
            # The picture is 25 mm wide.
            stream(
                b"BT/F 10 Tf 14 TL 50 800 Td%bET q 71 0 0 71 450 50 cm/P Do Q %b" % (lines, drawing)
            ),
        ]
    file, table = b"%PDF-1.5\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n" % (len(objects) + 1, len(file))
    return file + table + trailer + b"%%EOF\n"


def slow_pdf(link=""):
    """A few kilobytes that take minutes to draw."""
    return pdf("slow", link=link, drawing=b"0 0 m 595 842 l 0 842 l 595 0 l B " * 100_000)


def word_file(runs, link="https://example.net/", more=None):
    body = "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs)
    return zipped(
        {
            "[Content_Types].xml": '<Types xmlns="http://schemas.example.com/types"/>',
            "word/document.xml": '<w:document xmlns:w="http://schemas.example.com/main">'
            f"<w:p>{body}</w:p><w:p><w:r><w:t>Regards</w:t></w:r></w:p></w:document>",
            "word/_rels/document.xml.rels": '<Relationships><Relationship Target="styles.xml"/>'
            f'<Relationship Type="http://schemas.example.com/hyperlink" Target="{link}"'
            ' TargetMode="External"/></Relationships>',
            **(more or {}),
        }
    )
