"""SPF (RFC 7208): may this client send for that domain?

pyspf expects lookups that block. So we run it on the answers that we have, and when it needs
another we wait for that one and run it again. With a warm cache it runs once.
"""

from collections.abc import Callable
from typing import Any

import spf

from spamd.base.network import IP
from spamd.senders.authentication.resolver import DnsFailure, Kind, Lookups, outcome

# pyspf's patterns are quadratic in the length of a term. Real records stay far below these limits.
_MAX_TERM_BYTES = 300
_MAX_POLICY_BYTES = 12_000
_MAX_LOOKUPS = 50

_AS_PYSPF_WANTS: dict[Kind, Callable[[Any], object]] = {
    "A": lambda record: record.address,
    "AAAA": lambda record: record.address,
    "MX": lambda record: (record.preference, record.exchange.to_text()),
    "PTR": lambda record: record.target.to_text(omit_final_dot=True),
    "TXT": lambda record: record.strings,
}


async def check_spf(lookups: Lookups, client: IP, sender: str, helo: str) -> str:
    """The result's name, such as "pass" or "temperror"."""
    while True:
        try:
            return str(_Query(lookups, client, sender, helo).check()[0])
        except (ValueError, IndexError, AssertionError):
            # pyspf raises these errors for some malformed records.
            return "permerror"
        except _NotYetKnown as wanted:
            try:
                await lookups.answer(wanted.name, wanted.kind)
            except DnsFailure:
                return "temperror"


class _NotYetKnown(Exception):
    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind = name, kind


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, lookups: Lookups, client: IP, sender: str, helo: str) -> None:
        super().__init__(str(client), sender, helo)
        self._lookups = lookups
        self._asked = self._policy_bytes = 0
        self._term_begins = False

    def check_lookups(self) -> None:
        """pyspf calls this before each term that needs DNS."""
        super().check_lookups()
        self._term_begins = True

    def dns(self, name: str, kind: Kind, ignore_void: bool = False) -> list[object]:
        self._asked += 1
        if self._asked > _MAX_LOOKUPS:
            raise spf.PermError("too many lookups")
        answer = outcome(self._lookups.begin(name, kind))
        if answer.failure:
            raise _NotYetKnown(name, kind)
        # RFC 7208 4.6.4 limits the terms that find nothing, and not the hosts that a term names.
        self.void_lookups += self._term_begins and not answer.records
        self._term_begins = False
        if self.void_lookups > spf.MAX_VOID_LOOKUPS:
            raise spf.PermError("too many lookups found nothing")
        return list(map(_AS_PYSPF_WANTS[kind], answer.records))

    def dns_spf(self, domain: str) -> str:
        record: str = super().dns_spf(domain) or ""
        self._policy_bytes += len(record)
        longest_term = max(map(len, record.split(" ")))
        if self._policy_bytes > _MAX_POLICY_BYTES or longest_term > _MAX_TERM_BYTES:
            raise spf.PermError("the policy is too long")
        return record

    def get_explanation(self, name: str) -> None:
        """We never show a domain's own words for a failure, so we do not look them up."""
