"""Readers of what a sender or his domain says about him. Each is a function and its examples."""

import asyncio
import base64
from functools import cache
from ipaddress import ip_address
from types import SimpleNamespace

import dkim
from nacl.signing import SigningKey

from spamd.base import idna
from spamd.base.settings import Settings
from spamd.senders.authentication import results
from spamd.senders.authentication.arc import check_arc
from spamd.senders.authentication.body_hash import BodyHash
from spamd.senders.authentication.dkim import check_dkim
from spamd.senders.authentication.dmarc import check_dmarc
from spamd.senders.authentication.resolver import Answer, Lookups
from spamd.senders.authentication.route import Route
from spamd.senders.authentication.spf import check_spf
from tests.support.dns import key_record, sealed

_CLIENT = ip_address("192.0.2.1")
_RESULTS = b' mx.example 1; spf=pass (a (b)) smtp.mailfrom="c;d"@e.example;\n\tdmarc=fail (p=none)'


class _SameText(Lookups):
    """Every name has this one TXT record, so that the fuzzer can write it. Nothing is sent."""

    seconds_left = 1

    def __init__(self, text):
        self._texts = Answer((SimpleNamespace(strings=[text]),), name_exists=True)

    def begin(self, name, kind):
        ready = asyncio.get_running_loop().create_future()
        ready.set_result(self._texts if kind == "TXT" else Answer(name_exists=True))
        return ready

    async def answer(self, name, kind):
        return self.begin(name, kind).result()


def _spf(data):
    asyncio.run(check_spf(_SameText(data), _CLIENT, "a@example.com", "mx.example.com"))


class _Proofs(list):
    def __await__(self):
        return asyncio.sleep(0, self).__await__()


def _dmarc(data):
    passed = [results.Check("dkim", "pass", "b.example.com")]
    asyncio.run(check_dmarc(_SameText(data), "a.example.com", _Proofs(passed)))


def _parts(data):
    """The first line is the key's record, and the rest is the message."""
    key, _, message = data.partition(b"\n")
    header, _, body = message.partition(b"\r\n\r\n")
    return _SameText(key), Route(Settings(), header + b"\r\n", _CLIENT), lambda: [body]


def _dkim(data):
    return asyncio.run(check_dkim(*_parts(data), ["example.com"]))


def _arc(data):
    return asyncio.run(check_arc(*_parts(data)))


@cache
def _sealed():
    record = key_record("example.com").partition(" TXT ")[2].replace('" "', "").strip('"')
    message = sealed(b"From: a@example.com\r\nSubject: b\r\n\r\nc\r\n", "example.com")
    example = record.encode() + b"\n" + sealed(message, "example.net")
    assert _arc(example).result == "pass"
    return [example]


@cache
def _signed():
    key, message = SigningKey(bytes(32)), b"From: a@example.com\r\nSubject: b\r\n\r\nc  d \r\n\r\n"
    options = {"signature_algorithm": b"ed25519-sha256", "length": True}
    field = dkim.sign(message, b"s", b"example.com", base64.b64encode(bytes(key)), **options)
    record = b"v=DKIM1; k=ed25519; h=sha256; s=email; p=" + base64.b64encode(bytes(key.verify_key))
    example = record + b"\n" + field + message
    assert [check.result for check in _dkim(example)] == ["pass"]
    return [example]


def _body_hash(data):
    """However the body is cut, its hash is the same."""

    def hashed(relaxed, step):
        found = BodyHash("sha256", relaxed, None)
        for start in range(0, len(data), step):
            found.update(data[start : start + step])
        return found.finish()

    data = data.replace(b"\r", b"").replace(b"\n", b"\r\n")
    assert all(hashed(relaxed, 7) == hashed(relaxed, len(data) + 1) for relaxed in (False, True))


def _results(data):
    checks = results.read_checks([data])
    results.may_bear_name(data, "mx.example.org")
    results.claims_no_more_than(data, checks)


def _route(data):
    for client in (_CLIENT, ip_address("127.0.0.1")):
        route = Route(Settings(), data, client, via_mail_server=True)
        route.wrote_inside("X-Spam: yes")
        route.fields_beside_entry()


def _domain(data):
    name = data.decode(errors="replace").lower()
    assert idna.to_unicode(idna.to_ascii(name)).encode() is not None
    assert all(domain.isascii() for domain in results.author_domains([name]))


READERS = {
    "spf": (
        _spf,
        lambda: [
            b"v=spf1 ip4:198.51.100.0/24 ip6:2001:db8::/32 ?a:%{d2}/24//64 -all",
            b"v=spf1 exists:%{ir}.%{l1-}.a.example ~all",
            b"v=spf1 mx ptr include:a.example redirect=b.example exp=c.example",
        ],
    ),
    "dmarc": (
        _dmarc,
        lambda: [b"v=DMARC1; p=reject; sp=none; np=quarantine; adkim=r; psd=n; t=y; rua=a"],
    ),
    "dkim": (_dkim, _signed),
    "arc": (_arc, _sealed),
    "body-hash": (_body_hash, lambda: [b"a \t b \n\n \nc\n\n"]),
    "results": (_results, lambda: [_RESULTS]),
    "route": (
        _route,
        lambda: [
            b"X-Spam: yes\nReceived: from a ([10.0.0.1])\n\tby b (c) with ESMTPSA id 1\n"
            b"Received: from d ([IPv6:2001:db8::1])\n"
        ],
    ),
    "domains": (_domain, lambda: ["a@bücher.xn--fiqs8s.example.".encode()]),
}
