"""Walk a MIME tree and find the parts that hold text for a reader.

The limits bound the work that one message can cause. A part that is blank costs nothing.
"""

from typing import Literal

from spamd.attachments.kinds import HEAD_BYTES, Kind, kind_of
from spamd.message import headers, mime
from spamd.message.limits import MAX_DECODED_BYTES
from spamd.message.mime import Part, Span
from spamd.message.programs import Attachment
from spamd.message.reading import Reading

MAX_PARTS = 1500
# Bytes of the parts' headers, and of the search for boundaries.
_MAX_HEADER_BYTES = 500_000
_MAX_SEARCHED_BYTES = 120_000_000

Form = Literal["plain", "html", "calendar", "tnef", "smime"]

_FORM_OF_TYPE: dict[str, Form] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "image/svg+xml": "html",
    "text/calendar": "calendar",
    "application/ics": "calendar",
    "application/ms-tnef": "tnef",
    "application/vnd.ms-tnef": "tnef",
    "application/pkcs7-mime": "smime",
    "application/x-pkcs7-mime": "smime",
}
# A file is opened by its name, whatever type the sender declares.
_FORM_OF_EXTENSION: dict[str, Form] = {
    **dict.fromkeys(["html", "htm", "shtml", "shtm", "xhtml", "xht", "hta", "svg"], "html"),
    "txt": "plain",
    "ics": "calendar",
    "p7m": "smime",
}
_FORM_OF_KIND: dict[Kind | None, Form] = {"markup": "html", "tnef": "tnef"}
_UUENCODINGS = (b"x-uuencode", b"x-uue", b"uuencode")


class Walk:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.texts: list[tuple[Form, Part]] = []
        # Archives, documents and pictures.
        self.files: list[tuple[Kind, Part]] = []
        # Versions of the text that clients pass over, each with its depth.
        self.unshown: list[tuple[Part, int]] = []
        # Whether a limit kept any part from being opened.
        self.is_cut_short = False
        self._parts_left = MAX_PARTS
        self._boundaries_left = mime.MAX_BOUNDARIES
        self._header_left = _MAX_HEADER_BYTES
        self._search_left = _MAX_SEARCHED_BYTES
        self._unpack_left = MAX_DECODED_BYTES

    def visit(self, part: Part, depth: int = 0) -> None:
        kind = part.media_type
        self._reading.formats += [kind, *part.encoding[:20].decode("latin-1").lower().split()[:1]]
        is_named, content = bool(part.file_name) or part.is_attachment, None
        if is_named or not kind.startswith(("text/", "multipart/", "message/")):
            content = kind_of(part.decoded(2 * HEAD_BYTES))
        if is_named or content == "program":
            self._reading.attachments.append(Attachment(part.file_name, kind, content == "program"))
        if content in ("archive", "old-office", "pdf", "picture"):
            self.files.append((content, part))
        if kind.startswith("multipart/"):
            if self._multipart(part, depth + 1):
                return
            # Real mail claims to be multipart and has no boundary. Its text is still there.
            is_html = b"<html" in part.data[part.start : part.start + 2000].lower()
            part = part._replace(media_type="text/html" if is_html else "text/plain")
        if part.is_message:
            self._message(part, depth + 1)
        elif part.encoding.strip().lower() in _UUENCODINGS:
            self.texts.append(("plain", part))
        elif form := _form(part, content):
            self.texts.append((form, part))
            if form != "plain" and part.media_type == "text/plain" and not part.is_attachment:
                self.texts.append(("plain", part))

    def _multipart(self, part: Part, depth: int) -> bool:
        if depth > mime.MAX_DEPTH:
            self.is_cut_short = True
            return False
        searched = part._replace(end=min(part.end, part.start + max(self._search_left, 20_000)))
        spans = mime.children(searched, max(self._boundaries_left, 10))
        self._search_left -= searched.size
        self._boundaries_left -= len(spans)
        self.is_cut_short |= searched.size < part.size or self._boundaries_left <= 1
        parts = [
            reading
            for span in spans
            if _is_filled(part.data, *span)
            for reading in self._open(part.data, span, part.default_child_type)[1]
        ]
        if part.media_type == "multipart/alternative":
            parts = self._choose(parts, depth)
        for each in parts:
            self.visit(each, depth)
        return bool(spans)

    def _choose(self, versions: list[Part], depth: int) -> list[Part]:
        """The alternatives that clients show."""
        texts = [part for part in versions if _is_displayable(part)]
        if not texts:
            return versions
        # Some clients show the last one (RFC 2046 5.1.4), and some the richest.
        shown = [texts[-1], *[part for part in texts if part.media_type != "text/plain"][-1:]]
        shown += [part for part in versions if part.media_type == "text/calendar"]
        chosen = {id(part): part for part in shown}
        self.unshown += [(part, depth) for part in texts if id(part) not in chosen]
        return list(chosen.values())

    def _message(self, part: Part, depth: int) -> None:
        if depth > mime.MAX_DEPTH:
            self.is_cut_short = True
            self.texts.append(("plain", part))
            return
        if part.encoding.strip(b' \t\n"').lower().startswith((b"base64", b"quoted-printable")):
            most, self._unpack_left = self._unpack_left, max(self._unpack_left - part.size, 0)
            self.is_cut_short |= most < part.size
            part = mime.file_part("", part.decoded(most))
        header, readings = self._open(part.data, (part.start, part.end), "text/plain")
        for _, subject in headers.find_fields(header, b"subject", 1):
            text = headers.as_text(subject[:300]).encode(errors="replace")
            self.texts.append(("plain", mime.file_part("", text)))
        for reading in readings:
            self.visit(reading, depth)

    def _open(self, data: headers.Buffer, span: Span, default: str) -> tuple[bytes, list[Part]]:
        if self._parts_left <= 0:
            self.is_cut_short = True
            return b"", []
        most = max(self._header_left, 300)
        header, body = mime.split_part(data, span, most)
        # Where no blank line followed the fields, all of the part was searched for one.
        is_ended = body[0] > span[0] and data[body[0] - 3 : body[0]].endswith((b"\n\n", b"\n\r\n"))
        self._header_left -= body[0] - span[0] if is_ended else min(span[1] - span[0], most)
        self.is_cut_short |= not is_ended and span[1] - span[0] > most and bool(header)
        readings = mime.readings(header, data, body, default)
        self._parts_left -= len(readings)
        return header, readings


def _form(part: Part, content: Kind | None) -> Form | None:
    named = _FORM_OF_EXTENSION.get(mime.extension(part.file_name))
    if form := _FORM_OF_TYPE.get(part.media_type, named):
        return form
    is_text = part.media_type.startswith("text/")
    if is_text and not part.is_attachment:
        return "plain"
    return _FORM_OF_KIND.get(content, "plain" if is_text else None)


def _is_displayable(part: Part) -> bool:
    is_text = part.media_type.startswith(("text/plain", "text/html", "multipart/"))
    return is_text and _is_filled(part.data, part.start, part.end)


def _is_filled(data: headers.Buffer, start: int, end: int) -> bool:
    return end - start > 1000 or bool(data[start:end].strip())
