"""Readers of what is inside a message. Each is a function and its examples."""

import binascii
import struct

import compressed_rtf

from spamd.message import icalendar, smime, tnef, uuencoding
from spamd.message.addresses import mailboxes
from spamd.message.encodings import to_text, undo_transfer
from spamd.message.headers import as_text
from spamd.message.links import distinct_hosts, find_links
from spamd.message.reading import Reading
from spamd.message.words import normalise
from tests.message.parts import binary_property, winmail

_RTF = (
    rb"{\rtf1\ansi\ansicpg936{\fonttbl{\f0 a;}}{\*\a b}{\field{\*\fldinst http://a.example}}"
    rb"a\par \'c4\'e3\uc2\u-10179??\u-8704\'3f\'3f\\\{b}"
)
# A named property whose value is a list of Unicode texts.
_NAMED_LIST = struct.pack("<IHH16sII4sII4s", 1, 0x101F, 0x8001, b"", 1, 2, b"a", 1, 2, b"b")


def _tnef(data):
    tnef.parts(data, Reading())


def _rtf(data):
    _tnef(winmail(binary_property(0x1009, compressed_rtf.compress(data, compressed=False))))


def _addresses(data):
    assert "".join(map(str, mailboxes(data))).encode() is not None


def _links(data):
    text = data.decode(errors="replace")
    distinct_hosts(find_links(normalise(text), [text]))


def _encodings(data):
    as_text(data)
    for encoding in (b"base64", b"quoted-printable"):
        to_text(undo_transfer(data, encoding))


READERS = {
    "tnef": (
        _tnef,
        lambda: [
            winmail(binary_property(0x1009, compressed_rtf.compress(_RTF))),
            winmail((0x800C, b"a\0"), binary_property(0x1013, b"<p>a")),
            winmail((0x9002, b""), (0x8010, b"a.htm\0"), (0x800F, b"<p>a")),
            winmail((0x9005, _NAMED_LIST)),
        ],
    ),
    "rtf": (_rtf, lambda: [_RTF]),
    "smime": (
        smime.parts,
        lambda: [
            b"0\x80\6\t*\x86H\x86\xf7\r\1\7\2\xa0\x800\x80\6\t*\x86H\x86\xf7\r\1\7\1"
            b"\xa0\x80\x24\x80\4\2a:\4\x81\3\n\nb\0\0"
        ],
    ),
    "calendar": (
        lambda data: icalendar.texts(data, ""),
        lambda: [b'BEGIN:VEVENT\nSUMMARY;A="b:c":d\\, e\\n\r\n f\nX-ALT-DESC:<p>g\nEND:VEVENT'],
    ),
    "uuencoding": (
        uuencoding.take_files,
        lambda: [b"a\nbegin 644 a.txt\n%b#86)C\n`\nend\nb" % binascii.b2a_uu(bytes(45))],
    ),
    "addresses": (
        _addresses,
        lambda: [
            b'"A \\"B\\"" (c (d)) <a@b.example>, e: "f@g"@[192.0.2.1];\n =?utf-7?q?+AOk-?= <h@i>'
        ],
    ),
    "links": (
        _links,
        lambda: [
            " HTTP:\\\\a@bücher。example:80/a?u=https%253A%252F%252Fb.example".encode(),
            b"www.c.example",
            b"http://0xc0.0.02.7/ https-3A__a.example_b",
        ],
    ),
    "encodings": (
        _encodings,
        lambda: [b'=?gbk?b?xOO6?= =?GBK*zh?Q?=C3_?=\n \x1b$B$"\xe9', b"YQ==YWJj\n\n-- \na= \nb=E9"],
    ),
}
