"""Readers of attachments. Each is a function and its examples."""

import gzip

from spamd.attachments import office, pdf
from spamd.attachments.findings import File
from spamd.attachments.kinds import kind_of
from spamd.message import digest
from tests.support import files

_XML = b'<w:p a="b"><v>1</v><w:t>c&amp;&#233;</w:t><w:br/><a href = "http://d.example/"/></w:p>'


def _examples():
    code = files.qr_code("http://a.example/", 2)
    inner = {"a/b.pdf.exe": files.PROGRAM, "c.htm": b"<html><a href=//a.example>b.example</a>"}
    return [
        files.pdf("a", link="http://a.example/", picture=code),
        files.word_file(["a"], more={"word/media/a.png": files.saved(code)}),
        files.zipped({"a.gz": gzip.compress(files.archived(inner, "pax"))}),
        *[files.archived(inner, "7zip"), files.rar(inner)],
        *[files.saved(code, form) for form in ("PNG", "JPEG", "GIF", "WEBP")],
    ]


def _attachment(data):
    """The libraries run confined, as they do for mail. Only a time-out is no fault."""
    read = digest(files.mail_with({"a": data}))
    assert all("too long" in failure for failure in read.failures), read.failures


READERS = {
    "attachments": (_attachment, _examples),
    "file-kinds": (kind_of, lambda: [files.PROGRAM, b" <?xml a?> <!doctype html>", b"a%PDF-1"]),
    "office": (lambda data: list(office.read_part(File("content.xml", data))), lambda: [_XML]),
    "pdf-actions": (
        lambda data: list(pdf.actions(data)),
        lambda: [b"/S /#4caunch" + files.stream(b"/S/JavaScript", b"/Type/ObjStm")],
    ),
}
