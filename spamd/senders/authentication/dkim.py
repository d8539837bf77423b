"""DKIM (RFC 6376): which domains signed this message as it now is?

dkimpy checks the signature over the header. Only when that holds do we hash the body.
"""

import asyncio
import base64
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import dkim
from dkim.util import InvalidTagValueList, parse_tag_value

from spamd.message.hosts import site
from spamd.senders.authentication.body_hash import BodyHash
from spamd.senders.authentication.resolver import DnsFailure, Lookups
from spamd.senders.authentication.results import Check, as_domain
from spamd.senders.authentication.route import RawField, Route

_DKIM_TAGS = (b"v", b"a", b"b", b"bh", b"d", b"h", b"s")
_MAX_SIGNATURES = 5
# These limits keep dkimpy's work small. Real signatures and keys stay far below them.
_MAX_SIGNATURES_READ = 20
_MAX_SIGNATURE_BYTES = 4096
_MAX_SIGNED_NAMES = 150
_MAX_KEY_BYTES = 2048
_MAX_EXPONENT = 2**64
_LONG_SPACE = re.compile(rb"\s{64}")
# For a piece smaller than this, using a thread costs more than the hashing.
_HASHED_IN_THREAD = 64 * 1024

# dkimpy raises built-in errors for some malformed tags and keys.
MALFORMED = (dkim.DKIMException, InvalidTagValueList, ValueError, LookupError, AssertionError)

Body = Callable[[], Iterable[bytes]]
Tags = dict[bytes, bytes]


class Signature(NamedTuple):
    field: RawField
    tags: Tags
    domain: str
    signed_names: list[bytes]


async def check_dkim(
    lookups: Lookups, route: Route, body: Body, author_domains: Collection[str]
) -> list[Check]:
    found = (field for field in route.fields if field[0].lower() == b"dkim-signature")
    signatures = list(filter(None, map(parse_signature, islice(found, _MAX_SIGNATURES_READ))))
    # The author's signatures come first, so that those of relays cannot crowd them out.
    sites = set(map(site, author_domains))
    signatures.sort(key=lambda signature: site(signature.domain) not in sites)
    del signatures[_MAX_SIGNATURES:]
    results = await asyncio.gather(*(check_signature(lookups, s, route, body) for s in signatures))
    return [Check("dkim", r, s.domain) for s, r in zip(signatures, results, strict=True)]


def parse_signature(field: RawField, required: Collection[bytes] = _DKIM_TAGS) -> Signature | None:
    """None for a malformed signature, which counts as no signature (RFC 6376 6.1.1)."""
    if len(field[1]) > _MAX_SIGNATURE_BYTES or _LONG_SPACE.search(field[1]):
        return None
    with suppress(*MALFORMED):
        tags = parse_tag_value(field[1])
        is_arc = required != _DKIM_TAGS
        dkim.validate_signature_fields(tags, required, is_arc)
        if is_arc:
            del tags[b"i"]  # It numbers the set, and is not DKIM's identity.
        names = _items(tags.get(b"h", b""))
        domain = as_domain(tags[b"d"].decode())
        if domain and (b"from" in names or b"h" not in tags) and len(names) <= _MAX_SIGNED_NAMES:
            return Signature(field, tags, domain, names)
    return None


async def check_signature(lookups: Lookups, signature: Signature, route: Route, body: Body) -> str:
    try:
        verifier = await load_key(lookups, signature)
        # Without a body hash among the tags, dkimpy checks the header alone.
        tags = {name: value for name, value in signature.tags.items() if name != b"bh"}
        for verifier.headers in _as_signed(route, set(signature.signed_names), body):
            if verifier.verify_sig_process(tags, [*signature.signed_names], signature.field, None):
                result = await _check_body(lookups, signature.tags, body)
                # SHA-1 can be forged (RFC 8301), but honest senders still use it.
                return "policy" if result == "pass" and tags[b"a"] == b"rsa-sha1" else result
            await asyncio.sleep(0)
        return "fail"
    except DnsFailure:
        return "temperror"
    except MALFORMED:
        return "permerror"


async def load_key(lookups: Lookups, signature: Signature) -> dkim.DKIM:
    """Raises if the key is malformed, or is not meant for this signature (RFC 6376 3.6.1)."""
    tags = signature.tags
    texts = await lookups.texts(f"{tags[b's'].decode()}._domainkey.{signature.domain}")
    # A wildcard can put other records, such as SPF's, at the same name.
    text = next((text for text in texts if b"p=" in text.replace(b" ", b"")), b"")
    key = parse_tag_value(text[:_MAX_KEY_BYTES])
    algorithm = tags[b"a"].partition(b"-")[2]
    identity = tags.get(b"i", tags[b"d"]).rpartition(b"@")[2]
    if (
        algorithm not in _items(key.get(b"h", algorithm))
        or {b"*", b"email"}.isdisjoint(_items(key.pop(b"s", b"*")))
        or (b"s" in _items(key.get(b"t", b"")) and identity.lower() != tags[b"d"].lower())
    ):
        raise dkim.KeyFormatError("the key is for another use")
    # dkimpy cannot read a list in s=, so it gets the key without that tag.
    verifier, record = dkim.DKIM(), b";".join(map(b"=".join, key.items()))
    verifier.pk, verifier.keysize, verifier.ktag, _ = dkim.evaluate_pk("", record)
    if verifier.ktag == b"rsa" and verifier.pk["publicExponent"] > _MAX_EXPONENT:
        raise dkim.KeyFormatError("the exponent is too large")
    return verifier


def _items(value: bytes) -> list[bytes]:
    return [item.strip() for item in value.lower().split(b":")]


def _as_signed(route: Route, names: set[bytes], body: Body) -> Iterator[list[RawField]]:
    """The signed fields as they are, and then with guesses at those that Postfix removes.

    A wrong guess cannot pass. If we excused such signatures instead, any forger could write one.
    """
    fields = [field for field in route.fields if field[0].lower() in names]
    yield fields
    missing = names - {name.lower() for name, _ in fields}
    bracketed = ", ".join(f"<{recipient}>" for recipient in route.recipients)
    guesses = {
        b"Bcc": [", ".join(route.recipients), bracketed, ""],
        b"Return-Path": [f"<{route.sender}>"],
    }
    if b"content-length" in missing:
        size = sum(map(len, body()))
        line_ends = sum(piece.count(b"\r") for piece in body())
        guesses[b"Content-Length"] = [str(size), str(size - line_ends)]
    choices = [
        [None, *((name, f" {value}\r\n".encode(errors="replace")) for value in values)]
        for name, values in guesses.items()
        if name.lower() in missing
    ]
    for guessed in islice(product(*choices), 1, None):
        yield [*fields, *filter(None, guessed)]


async def _check_body(lookups: Lookups, tags: Tags, body: Body) -> str:
    hashed = BodyHash(
        algorithm=tags[b"a"].partition(b"-")[2].decode(),
        relaxed=tags.get(b"c", b"").endswith(b"/relaxed"),
        signed_length=int(tags[b"l"]) if b"l" in tags else None,
    )
    # The pieces are read here and not in the thread, because the spool has one file position.
    for piece in body():
        if len(piece) < _HASHED_IN_THREAD:
            hashed.update(piece)
        elif lookups.seconds_left > 0:
            await asyncio.to_thread(hashed.update, piece)
        else:
            return "temperror"
    if hashed.finish() != base64.b64decode(tags[b"bh"]):
        return "fail"
    # Text after the signed length may be a list's footer or a forger's. We cannot tell which.
    return "pass" if hashed.covers_all else "policy"
