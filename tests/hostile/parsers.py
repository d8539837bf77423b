"""Each parser of outside bytes, with valid inputs to start from. The fuzzer uses them too.

A parser may refuse its input in the way that its callers expect. Any other exception is a fault.
"""

import asyncio
import base64
import gzip
import tempfile
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from spamd.base.addresses import is_ours
from spamd.base.errors import SpamdError
from spamd.base.settings.schema import StoreSettings
from spamd.bayes.verdict import Verdict
from spamd.engine.envelope import login_in_received
from spamd.engine.policy import header_refusal
from spamd.engine.reply import Refusal
from spamd.engine.stamp import stamp
from spamd.learning import backup
from spamd.mailboxes.files import read_file
from spamd.message import digest, html
from spamd.message.headers import header_end
from spamd.message.mime import attached_messages
from spamd.message.reading import Reading
from spamd.milter import packets
from spamd.smtp import client
from spamd.smtp.data import DataReader, framed
from spamd.smtp.link import Link
from spamd.smtp.paths import parse_path
from spamd.spamc.request import Body, Failure, Request
from spamd.store import open_store
from spamd.web.pasted import pasted_message
from tests.hostile import files, parts, senders, stored
from tests.support.product import CORPUS, Cli


class Parser(NamedTuple):
    parse: Callable[[bytes], None]
    examples: Callable[[], list[bytes]]


_HEADER = (
    b"Received: from a.example.com ([192.0.2.1])\n\tby b.example.org with ESMTP id 1 for <x@y>;\n"
    b"\tMon, 5 Jan 2026 10:00:00 +0100\n"
    b'From: "A \\"B\\"" (c) <a@mail.example.co.uk>\nTo: =?gb2312?b?xOO6ww==?= <b@example.org>\n'
    b"Subject: [SPAM] =?utf-8?q?caf=C3=A9?= \xe4\xbd\xa0\nMessage-ID: <1.a@example.com>\n"
    b"DKIM-Signature: v=1; d=example.com; s=a\nDate: Mon, 5 Jan 2026 10:00:00 +0100\n"
)
_PAGES = [
    b"<!doctype html><html><head><base href='http://example.com/'><style media=all>/* a */"
    b"@media all{p.a,#b>i{color:rgb(1 2 3/50%)!important}}td a{background:url(a) #fff}</style>"
    b"</head><body bgcolor=white><table><tr><td class='a b' style='font:1px/0 a;color:var(--a)'>"
    b"one&nbsp;<b><p id=b><i>two</b></i><a href='/a?u=http%3A//b.example'>three</a></table>"
    b"<!-- four --><img src='data:image/png;base64,AAAA'><bdo dir=rtl>evif</bdo></body></html>",
    b"<svg><a xlink:href='http://example.com/'><text fill=red>a<tspan>b</tspan></text></a></svg>",
    b"a<i>b</i>c<!--[if mso]><pre>d\ne</pre><![endif]--><title>f</title><![CDATA[g]]><script>'<p>'",
    b"<select><option selected>a</select><form><li><h1><button><font size=1 a=b><div>b</font></p>",
]


def _part(kind, body, encoding=b"8bit"):
    return b"Content-Type: %b\nContent-Transfer-Encoding: %b\n\n%b\n" % (kind, encoding, body)


_PARTS = [
    _part(b"text/plain; charset=utf-8; format=flowed; delsp=yes", "a \n> \u202e中\u0301".encode()),
    _part(b"text/plain; charset=iso-8859-1", b"caf=E9 =\nhttp://a.example/b", b"quoted-printable"),
    _part(b"text/html", base64.encodebytes(_PAGES[0]), b"base64"),
    _part(b"text/plain", b"\xc4\xe3\xba\xc3\nbegin 644 a.txt\n#86)C\n`\nend"),
    _part(b"text/calendar", b"BEGIN:VEVENT\nSUMMARY;LANGUAGE=en:a\\, b\n c\nEND:VEVENT"),
    _part(b"application/ms-tnef", b"x\x9f>\x22\1\0\1\x0c\x80\2\0\2\0\0\0a\0a\0"),
    _part(b"application/pkcs7-mime", b"0\x80\6\t*\x86H\x86\xf7\r\1\7\2\xa0\x800\x80\2\1\1\0\0"),
    _part(b"application/octet-stream; name*0*=utf-8''a%20; name*1=\"b.svg\"", _PAGES[1]),
    _part(b"message/rfc822", b"Subject: a\n\nb"),
]


def _multipart(kind, parts):
    return _part(b'multipart/%b; boundary="b"' % kind, b"--b\n".join([b"", *parts]) + b"--b--")


def _message(data):
    for read in (digest(data), digest(data, on_wire=True)):
        assert not read.failures
        assert all(token and token.isprintable() for token in read.tokens.distinct())
    facts = read.facts
    assert facts.is_automatic in (True, False) and attached_messages(data, 3) is not None
    assert (
        "".join([*facts.authors, *facts.recipients, *facts.replies_to, facts.list_post]).encode()
        is not None
    )


def _page(data):
    html.read(data.decode(errors="replace"), Reading())


def _mailbox(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        list(read_file(file.name))


def _data(data):
    """However the bytes are cut, the message is the same, and it ends once when it is sent on."""

    def read(step):
        reader, pieces = DataReader(), []
        for start in range(0, len(data), step):
            if reader.leftover is None:
                pieces.append(reader.feed(data[start : start + step]))
        return b"".join(pieces), reader.leftover is not None

    message, is_whole = read(len(data) + 1)
    if is_whole:
        assert read(7) == (message, True)
        sent = b"\r\n" + b"".join(framed([message]))
        assert sent.index(b"\r\n.\r\n") == len(sent) - 5
        assert sent.count(b"\r\n") == sent.count(b"\r") == sent.count(b"\n")


def _path(data):
    with suppress(Refusal):
        path = parse_path("TO", data.decode(errors="replace"))
        is_ours(path.address, ["example.org", ".example.org"])
        path.without(["NOTIFY"])


def _stamping(data):
    header = data[: header_end(data)]
    if not header_refusal(header):
        stamped = stamp(header, Verdict("spam", 9), 0.99, "1", "[a]").apply(data)
        assert b"X-Spam-Flag: YES" in stamped and stamped.endswith(data[len(header) :])


def _xclient(data):
    with suppress(Refusal):
        peer, names = client.Client(forwarded=True), client.XCLIENT_ATTRIBUTES
        peer = client.with_attributes(peer, data.decode(errors="replace"), names)
        login_in_received(data)
        assert all(map(str.isprintable, client.attribute_commands("XCLIENT", peer, names)))


def _server_reply(data):
    async def read():
        link = Link(1)
        link.transport = SimpleNamespace(abort=lambda: None, pause_reading=lambda: None)
        link.data_received(data)
        link.connection_lost(None)
        with suppress(Refusal):
            await link.reply()

    asyncio.run(read())


def _spamc(data):
    lines = iter(data.splitlines(keepends=True))
    with suppress(Failure):
        request = Request.begin(next(lines, b""))
        while request.add_field(next(lines, b"")):
            pass
        assert sum(map(len, Body(request, 10**6).feed(b"".join(lines)))) <= 10**6
        assert request.lesson in ("ham", "spam", None)


def _milter(data):
    for read in (packets.macros, packets.client, packets.address, packets.header_field):
        read(data)
    with suppress(packets.ProtocolError):
        packets.negotiate(data)
    with suppress(packets.ProtocolError):
        list(packets.take_packets(bytearray(data)))


def _pasted(data):
    with suppress(SpamdError):
        pasted_message(data.decode(errors="replace"))


def _backup(data):
    """The contents are packed here, or nearly every change would only spoil the checksum."""
    first_line, _, contents = data.partition(b"\n")
    with suppress(SpamdError), tempfile.TemporaryDirectory() as folder:
        snapshot = backup.parse(first_line + b"\n" + gzip.compress(contents, 1), "backup")
        with closing(open_store(StoreSettings(url=f"{folder}/store"))) as store:
            backup.replace(store, snapshot)


@cache
def _backups():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cli = Cli(folder, str(folder / "store"))
        cli("train", "--ham", "-", stdin=b"Subject: a\n\nb")
        cli("mark", "spam", "-", stdin=b"Subject: c\n\nd")
        cli("export", folder / "backup")
        first_line, _, packed = (folder / "backup").read_bytes().partition(b"\n")
    return [first_line + b"\n" + gzip.decompress(packed)]


_FROM_LINE = b"From a@example.com Mon Jan  5 10:00:00 2026\n"
PARSERS = {
    "headers": Parser(_message, lambda: [_HEADER + b"\nbody\n", b"URGENT: a\nhttp://b.example\n"]),
    "mime": Parser(
        _message,
        lambda: [
            *_PARTS,
            _multipart(b"mixed", _PARTS[3:]),
            _multipart(b"alternative", _PARTS[1:3]),
            (CORPUS / "samples/spam-zh.eml").read_bytes(),
        ],
    ),
    "html": Parser(_page, lambda: _PAGES),
    "mbox": Parser(
        _mailbox,
        lambda: [
            (_FROM_LINE + b"X-Mozilla-Status: 0001\nSubject: a\n\n>From b\n\n") * 2,
            b"From \nSubject: a\n\nb\n\nFrom -\nSubject: c\n\nd\n",
            _FROM_LINE + b'X-Gmail-Labels: "a,b",=?utf-8?q?Spam?=\nStatus: RO\nSubject: a\n\nb\n',
            b"14\nSubject: a\n\nb\n<?xml version='1.0'?><plist><dict>"
            b"<key>flags</key><integer>1</integer></dict></plist>",
        ],
    ),
    "data": Parser(_data, lambda: [b"A: b\rc\r\n d\r\n\r\n..e\r\nf\n.\ng\r.\r\r\n.\r\nQUIT\r\n"]),
    "paths": Parser(
        _path,
        lambda: [
            'TO:<"a\\"b"@bücher.中文.example.org> NOTIFY=NEVER ORCPT=rfc822;a+40b'.encode(),
            b"TO: <@a.example,@b.example:c+d%e@example.org>",
        ],
    ),
    "stamping": Parser(_stamping, lambda: [b"X-Spam-Flag : NO\r\n\ta\n" + _HEADER + b"\nbody\n"]),
    "xclient": Parser(
        _xclient,
        lambda: [
            b"NAME=a.example ADDR=IPV6:2001:db8::1 PORT=25 HELO=[UNAVAILABLE] LOGIN=a+40b",
            b"Received:=a\r\n\t(Authenticated sender: a)\r\n\tby b",
        ],
    ),
    "replies": Parser(_server_reply, lambda: [b"250-a.example\r\n250-SIZE 1\r\n250 DSN\r\n"]),
    "spamc": Parser(
        _spamc,
        lambda: [
            b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: spam\r\nContent-length: 1\r\n\r\na",
            b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(b"Subject: a\n\nb"),
        ],
    ),
    "milter": Parser(
        _milter,
        lambda: [
            b"a.example\x006\0\x19IPv6:2001:db8::1\0",
            b"M{auth_authen}\0ann\0i\0A1\0",
            b"<@a.example:b@example.org>\0SIZE=1\0",
            b"Subject\0 a\n b\0",
            b"\0\0\0\6\0\0\1\xff\0\x1f\xff\xff",
        ],
    ),
    "pasted": Parser(
        _pasted, lambda: [b"From:\ta\nTo: b\n\n" + _HEADER + _multipart(b"mixed", _PARTS)]
    ),
    "backups": Parser(_backup, _backups),
}
for module in files, parts, senders, stored:
    PARSERS |= {name: Parser(*reader) for name, reader in module.READERS.items()}
