"""Messages built to cost as much as possible to read, each about a megabyte."""

HTML = b"Content-Type: text/html; charset=utf-8\n\n"
TEXT = b"Content-Type: text/plain; charset=utf-8\n\n"


def _nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return b"".join(level % (n, n) for n in range(depth))


def _parts(part, count):
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + (b"--b\n%b\n" % part) * count


def _numbered(pattern, count):
    return b"".join(pattern % number for number in range(count))


HOSTILE = {
    "deep MIME": _nested(20_000),
    "deep MIME over a large body": _nested(11) + b"\n" + b"word\n" * 190_000,
    "many parts": _parts(b"\nword", 100_000),
    "many fields in parts": _parts(b"a:b\n" * 1200, 200),
    "many parameters in parts": _parts(b"Content-Type: text/plain" + b";a=b" * 1000, 240),
    "unlabelled 8-bit parts": _parts(b"\n" + bytes(range(161, 255)) * 50, 200),
    "forwards of forwards": b"Content-Type: message/rfc822\n\n" * 30_000,
    "many fields": b"a:\n" * 330_000,
    "many fields in a forward": b"Content-Type: message/rfc822\n\n" + b"a:\n" * 330_000,
    "many addresses": (b"To: " + b"=?x?q?=E9?= =?y?q?=E9?= " * 160 + b"\n") * 250,
    "endless subject": b"Subject: " + b"=?utf-8?q?a?= " * 70_000,
    "base64 padding": b"Content-Transfer-Encoding: base64\n\n" + b"QQ==" * 250_000,
    "deep HTML": HTML + b"<div>" * 200_000,
    "unmatched end tags": HTML + b"<b>" * 2500 + b"</i>" * 200_000,
    "many attributes": HTML + b"<p " + _numbered(b"a%d ", 140_000) + b">x",
    "many styles": HTML + _numbered(b"<p style='" + b"color:red;" * 10 + b"top:%dpx'>x", 8000),
    "names of attributes": HTML
    + b"".join(b"<p %b>" % _numbered(b"a%d-%%d=b " % n, 25) for n in range(3900)),
    "formatting left open": HTML + b"<p>" + _numbered(b"<b id=%d>", 35) + b"<p>x" * 3900,
    "elements in words": HTML + b"a<i>b</i>" * 110_000,
    "markup in comments": HTML + b"<!--<p>-->" * 100_000,
    "entities": HTML + b"&amp;&lt;" * 110_000,
    "many links": TEXT + _numbered(b"http://h%d.example.com ", 40_000),
    "combining marks": TEXT + ("a" + "\u0301\u0316" * 250_000).encode(),
    "ligatures": TEXT + "\ufdfa ".encode() * 250_000,
    "distinct Han": TEXT + "".join(chr(0x4E00 + n * n % 20_000) for n in range(330_000)).encode(),
    "mixed scripts": TEXT + "".join(f"{chr(0x3400 + n % 6000)}a" for n in range(250_000)).encode(),
    "UTF-7 surrogates": b"Subject: =?utf-7?q?+2AA-?=\n"
    b"Content-Type: text/html; charset=utf-7\n\n+2AA- <a href='http://+2AA-'>",
    "binary": bytes(range(256)) * 4000,
}
# Each limit is reached in turn.
HOSTILE["a little of each"] = (
    b"a:\n" * 100_000
    + _parts(b"\n" + bytes(range(161, 255)) * 22, 40)
    + b"".join(
        b"--b\n" + HOSTILE[name][:size] + b"\n"
        for name, size in [
            ("mixed scripts", 80_000),
            ("many styles", 200_000),
            ("many parameters in parts", 300_000),
        ]
    )
)
