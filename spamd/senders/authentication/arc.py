"""ARC (RFC 8617): who passed this message on, and what had the last of them found?

dkimpy's own ARC class blocks on DNS and holds the whole body. So we walk the chain here, and dkimpy
checks each signature, as it does for DKIM.
"""

import asyncio
import re

from spamd.senders.authentication.dkim import (
    MALFORMED,
    Body,
    Signature,
    check_signature,
    load_key,
    parse_signature,
)
from spamd.senders.authentication.resolver import DnsFailure, Lookups
from spamd.senders.authentication.results import Chain, read_checks
from spamd.senders.authentication.route import RawField, Route

# The fields of one set, in the order in which a seal signs them (5.1.1).
_NAMES = (b"arc-authentication-results", b"arc-message-signature", b"arc-seal")
_SIGNATURE_TAGS = (b"i", b"a", b"b", b"bh", b"d", b"h", b"s")
_SEAL_TAGS = (b"i", b"a", b"b", b"cv", b"d", b"s")
# The RFC allows 50, but each set costs a lookup and a signature, and real chains have a few.
_MAX_SETS = 10
_INSTANCE = re.compile(rb"(?:\A|;)\s*+i\s*+=\s*+(\d{1,2})\s*+(?:;|\Z)")


def arc_fields(route: Route) -> list[RawField]:
    return [field for field in route.fields if field[0].lower() in _NAMES]


async def check_arc(lookups: Lookups, route: Route, body: Body) -> Chain:
    """The steps of 5.2, for a message that has ARC fields."""
    fields = _in_order(arc_fields(route))
    seals = list(filter(None, map(_parse_seal, fields[2::3])))
    states = [seal.tags[b"cv"] for seal in seals]
    if states != [b"none", *[b"pass"] * (len(fields) // 3 - 1)]:
        return Chain("fail")
    signature = parse_signature(fields[-2], _SIGNATURE_TAGS)
    if not signature or b"arc-seal" in signature.signed_names:
        return Chain("fail")
    sealers = tuple(seal.domain for seal in seals)
    try:
        # A forger can copy real seals, and can break the DNS of any domain that he adds. So the
        # last seal comes first, and then the signature that ties it to this message.
        if not await _holds(lookups, seals[-1], fields[:-1]):
            return Chain("fail")
        result = await check_signature(lookups, signature, route, body)
        if result != "pass":
            return Chain(result, sealers) if result == "temperror" else Chain("fail")
        for count, seal in enumerate(seals[:-1], 1):
            if not await _holds(lookups, seal, fields[: 3 * count - 1]):
                return Chain("fail")
    except DnsFailure:
        return Chain("temperror", sealers)
    except MALFORMED:
        return Chain("fail")
    return Chain("pass", sealers, read_checks([fields[-3][1]]))


def _in_order(fields: list[RawField]) -> list[RawField]:
    """The oldest set first. Empty unless the sets are whole and are numbered from 1."""
    if len(fields) % 3 or len(fields) > 3 * _MAX_SETS:
        return []
    by_place = {
        3 * (int(instance[1]) - 1) + _NAMES.index(name.lower()): (name, value)
        for name, value in fields
        # In the results, the number must come first (4.1.1).
        if (instance := _INSTANCE.search(value))
        and not (name.lower() == _NAMES[0] and instance.start())
    }
    places = range(len(fields))
    return [by_place[place] for place in places] if by_place.keys() == set(places) else []


def _parse_seal(field: RawField) -> Signature | None:
    seal = parse_signature(field, _SEAL_TAGS)
    return seal if seal and b"h" not in seal.tags else None


async def _holds(lookups: Lookups, seal: Signature, signed: list[RawField]) -> bool:
    verifier = await load_key(lookups, seal)
    await asyncio.sleep(0)
    # dkimpy takes the fields of each name from the bottom up.
    verifier.headers = signed[::-1]
    tags = {b"a": seal.tags[b"a"], b"b": seal.tags[b"b"], b"c": b"relaxed/relaxed"}
    names = [name.lower() for name, _ in signed]
    return bool(verifier.verify_sig_process(tags, names, seal.field, None))
