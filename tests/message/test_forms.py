"""Text and links are found in every form that a mail client shows."""

import binascii

import compressed_rtf
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import pkcs7

from spamd.message.hosts import site
from tests.message.parts import attached, binary_property, encoded, multipart, part, tokens, winmail

TEXT = "text/plain; charset=utf-8"
INVITATION = (
    "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:serial\nSUMMARY;LANGUAGE=en:Prize\\, final\n"
    "DESCRIPTION:First line\\nvoucher for a sub\n marine\nEND:VEVENT\nEND:VCALENDAR\n"
)


@pytest.mark.parametrize(
    "raw",
    [
        part("text/calendar", INVITATION),
        multipart("alternative", part(TEXT, "See you"), part("text/calendar", INVITATION)),
        multipart("mixed", attached("invite.ICS", INVITATION.encode())),
    ],
    ids=["alone", "alternative", "attached"],
)
def test_calendar_invitation(raw):
    assert {"prize", "voucher", "submarine"} <= tokens(raw)
    assert not {"nvoucher", "serial", "vevent"} & tokens(raw)


def test_opaque_signature():
    signer = trustme.CA()
    certificate = x509.load_pem_x509_certificate(signer.cert_pem.bytes())
    key = serialization.load_pem_private_key(signer.private_key_pem.bytes(), None)
    builder = pkcs7.PKCS7SignatureBuilder().set_data(part("text/html", "<p>vou<b>cher</b>"))
    signed = builder.add_signer(certificate, key, hashes.SHA256()).sign(
        serialization.Encoding.DER, []
    )
    assert "voucher" in tokens(encoded("application/pkcs7-mime; smime-type=signed-data", signed))


ESCAPED = rb"{\rtf1 \u118?\u111\'3f{\uc2\u117 ??}\uc0\u99 h\'65r \u-10179\u-8704}"
WINMAILS = {
    "plain": winmail((0x800C, b"a voucher\0")),
    "HTML": winmail(binary_property(0x1013, b"<p>vou<b>cher</b></p>")),
    "RTF": winmail(binary_property(0x1009, compressed_rtf.compress(rb"{\rtf1 a\par vou\b cher}"))),
    "RTF with escapes": winmail(binary_property(0x1009, compressed_rtf.compress(ESCAPED))),
    "RTF after filler": winmail(
        binary_property(0x1009, compressed_rtf.compress(b"\\par" * 30_000 + ESCAPED, False))
    ),
    "file": winmail((0x9002, b""), (0x8010, b"a.htm\0"), (0x800F, b"<p>vou<b>cher</b></p>")),
}


@pytest.mark.parametrize("kind", ["application/ms-tnef", "application/octet-stream"])
@pytest.mark.parametrize("name", WINMAILS)
def test_winmail_dat(name, kind):
    assert "voucher" in tokens(multipart("mixed", attached("winmail.dat", WINMAILS[name], kind)))


def test_uuencoded_file():
    lines = binascii.b2a_uu(b"<p>vou<b>cher</b></p>")
    found = tokens(b"Subject: a\n\nBefore\nbegin 644 a.html\n%b`\nend\nafter\n" % lines)
    assert {"before", "after", "voucher", "file:html"} <= found
    assert "644" not in found


SVG = (
    b"<svg xmlns='http://www.w3.org/2000/svg'><a xlink:href='https://go.example.net/'>"
    b"<text>vou<tspan>cher</tspan></text><text>two</text></a></svg>"
)
PAGE = b"<html><a href='https://go.example.net/'>vou<b>cher</b></a> two"


@pytest.mark.parametrize("kind", ["application/octet-stream", "application/pdf", "text/plain"])
@pytest.mark.parametrize(("name", "data"), [("a.svg", SVG), ("a.HTM", PAGE), ("a", PAGE)])
def test_attached_page_of_any_declared_type(name, data, kind):
    found = tokens(multipart("mixed", attached(name, data, kind)))
    assert {"voucher", "two", "link:go.example.net"} <= found


def test_flowed_text():
    body = "发 \n票 vou \ncher\n> sub \n> marine\n"
    assert {"发票", "voucher", "submarine"} <= tokens(part(f"{TEXT};format=flowed;DelSp=Yes", body))
    assert {"vou", "cher"} <= tokens(part(f"{TEXT}; format=flowed", body))


@pytest.mark.parametrize(
    "raw",
    [
        part(TEXT, "Your \u202erehcuov\u202c waits"),
        part("text/html", "Your &#x202e;rehcuov&#x202c; waits"),
        part("text/html", "Your <bdo dir=RTL>reh<b>cuov</b></bdo> waits"),
        part("text/html", "<i style='direction:rtl;unicode-bidi:bidi-override'>rehcuov</i> waits"),
    ],
)
def test_reversed_text(raw):
    assert {"voucher", "waits"} <= tokens(raw)


@pytest.mark.parametrize(
    ("target", "host"),
    [
        ("https://safe.example.com/?url=https%3A%2F%2Fgo.example.net%2Fa&b=1", "go.example.net"),
        ("https://safe.example.com/?u=https%253A%252F%252Fgo.example.net", "go.example.net"),
        ("https://safe.example.com/url?q=https://go.example.net/a", "go.example.net"),
        ("https://safe.example.com/v2/url?u=https-3A__go.example.net_a", "go.example.net"),
        ("go.example.net/a", "go.example.net"),
        ("//go.example.net/a", "go.example.net"),
        (" HTTPS:\\\\GO.example.net\\a", "go.example.net"),
        ("http:go.example.net", "go.example.net"),
        ("ht&#9;tp://go.exam&#10;ple.net", "go.example.net"),
        ("http://bank.example@a@go.example.net:80/", "go.example.net"),
        ("http://%67o.example.net./", "go.example.net"),
        ("http://ｇｏ。example。net/", "go.example.net"),
        ("http://bücher.example/", "xn--bcher-kva.example"),
        ("http://3221225991/", "192.0.2"),
        ("http://0xc0.0.02.7/", "192.0.2"),
    ],
)
def test_the_real_host_of_a_link(target, host):
    assert f"link:{host}" in tokens(part("text/html; charset=utf-8", f'<a href="{target}">a</a>'))


def test_a_relative_link_names_no_host():
    assert "links:<1" in tokens(part("text/html", "<a href='index.html'>a</a><img src='cid:a.b'>"))


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("a.b.example.com", "example.com"),
        ("www.someone.github.io", "someone.github.io"),
        ("mail.firm.ltd.uk", "firm.ltd.uk"),
        ("mail.firm.com.cn", "firm.com.cn"),
        ("localhost", "localhost"),
    ],
)
def test_sites_come_from_the_public_suffix_list(host, expected):
    assert site(host) == expected
