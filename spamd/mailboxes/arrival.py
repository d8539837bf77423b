"""What a message's header says about its delivery. No I/O."""

import hashlib
import re
from typing import NamedTuple

from spamd.bayes.score import Label
from spamd.message import SCAN_BYTES, delivery, headers

_IDENTIFYING = ("received", "x-spam-id", "message-id", "from", "to", "date", "subject")
FIELDS = (*_IDENTIFYING, "x-spam-status", "x-spam-flag")

# SpamAssassin writes the same field, without a probability.
_OUR_STATUS = re.compile(rb"(Yes|No),\s+score=\S+\s+required=\S+\s+probability=")


class Arrival(NamedTuple):
    # Copying and moving keep it. Unlike a message's identity it needs no body, and it differs
    # for a second delivery, which must not be taken for a move of the first.
    fingerprint: int
    # What the filter called it, if it came through the filter.
    verdict: Label | None
    delivered_at: int


def read_arrival(message: bytes, stored_at: float | None, now: float) -> Arrival:
    """`message` need hold no more than its FIELDS."""
    fields, _ = headers.split(message[:SCAN_BYTES].replace(b"\r\n", b"\n"))
    values = headers.first_values(fields)
    starts = (values.get(name, b"")[: headers.MAX_VALUE] for name in _IDENTIFYING)
    identifying = b"\n".join(b"".join(start.split()) for start in starts)
    fingerprint = int.from_bytes(hashlib.sha256(identifying).digest()[:8])
    received_at = delivery.received_time(values.get("received", b""))
    delivered_at = int(min(received_at or stored_at or now, now))
    return Arrival(fingerprint, _verdict(values), delivered_at)


def _verdict(values: dict[str, bytes]) -> Label | None:
    status = _OUR_STATUS.match(values.get("x-spam-status", b""))
    # A server may file mail by either field. If they disagree, we cannot tell where it went.
    if not status or (status[1] == b"Yes") != ("x-spam-flag" in values):
        return None
    return "spam" if status[1] == b"Yes" else "ham"
