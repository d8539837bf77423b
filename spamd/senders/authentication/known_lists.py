"""The block lists that an operator can name, and which of their answers count as spam.

A code is the last number of an answer, such as 2 for 127.0.0.2. These codes are ignored:

- Spamhaus: 102 to 106 (abused honest sites). Its 10 and 11 count: they mean that an address should
  not send mail directly.
  docs.spamhaus.com/datasets/docs/source/10-data-type-documentation/datasets/040-zones.html
- SpamCop: none. news.spamcop.net/cgi-bin/fom?_recurse=1&file=291
- Abusix: 11 and 12 for clients (generic or no reverse DNS), and 2 for domains (newly seen).
  docs.abusix.com/docs/guardian-mail/production-zones.md
- URIBL: bits 4 (grey) and 8 (red). www.uribl.com/usage.shtml
- SURBL: bits 4 (disposable mail), 32 (click trackers) and 128 (cracked sites). These come from
  quotations of its documentation, and from a reseller:
  www.securityzones.net/new-return-codes-added-to-surbl-multi/
"""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from spamd.base.errors import SpamdError
from spamd.base.settings import read_secret
from spamd.base.settings.schema import DnsSettings

Kind = Literal["client", "link"]

_KEY = re.compile(r"[A-Za-z0-9_-]{1,63}")
_KEY_IN_ZONE = re.compile(r"^[\w-]{20,}\.")


@dataclass(frozen=True)
class ListSpec:
    kind: Kind
    # It never holds a key, so it may be shown.
    zone: str
    # The last numbers of the answers that count. None for a list whose codes we do not know.
    codes: Container[int] | None = None
    # An entry that the list always holds, if it is not the one in RFC 5782.
    test_entry: str = ""
    # Where lookups go, if not to `zone`.
    secret_zone: str = field(default="", repr=False)


def _with_any_bit(mask: int) -> set[int]:
    return {code for code in range(256) if code & mask}


_ZEN = ListSpec("client", "zen.spamhaus.org", {2, 3, 4, 9, 10, 11, 30})
_DBL = ListSpec("link", "dbl.spamhaus.org", {2, 4, 5, 6}, "dbltest.com")
_OPEN = [
    ("spamhaus", _ZEN),
    ("spamhaus", _DBL),
    ("spamcop", ListSpec("client", "bl.spamcop.net", {2})),
    ("uribl", ListSpec("link", "multi.uribl.com", _with_any_bit(2), "test.uribl.com")),
    ("surbl", ListSpec("link", "multi.surbl.org", _with_any_bit(8 | 16 | 64), "test.surbl.org")),
]
# The customer's key goes in front of these zones.
_KEYED = [
    ("spamhaus", replace(_ZEN, zone="zen.dq.spamhaus.net")),
    ("spamhaus", replace(_DBL, zone="dbl.dq.spamhaus.net")),
    ("abusix", ListSpec("client", "combined.mail.abusix.zone", {2, 3, 4, 200})),
    ("abusix", ListSpec("link", "dblack.mail.abusix.zone", {1, 3}, "2.0.0.127")),
]


def chosen_lists(settings: DnsSettings) -> list[ListSpec]:
    """It reads the key files. Raises SpamdError."""
    if not settings.lookups:
        return []
    if not settings.key_files.keys() <= (keyed := dict(_KEYED).keys()):
        raise SpamdError(f"dns.key_files: expected only the names {' and '.join(keyed)}")
    return [
        *(_choose("client", entry, settings.key_files) for entry in settings.client_lists),
        *(_choose("link", entry, settings.key_files) for entry in settings.domain_lists),
    ]


def _choose(kind: Kind, entry: str, key_files: Mapping[str, Path]) -> ListSpec:
    entry = entry.lower().removesuffix(".")
    for name, spec in _KEYED:
        if spec.kind == kind and entry in (name, spec.zone) and name in key_files:
            return replace(spec, secret_zone=f"{_read_key(key_files[name])}.{spec.zone}")
        if spec.kind == kind and entry.partition(".")[2] == spec.zone:
            return replace(spec, secret_zone=entry)
    for name, spec in _OPEN:
        if spec.kind == kind and entry in (name, spec.zone):
            return spec
    if entry in dict(_OPEN):
        other = "domain" if kind == "client" else "client"
        raise SpamdError(f"the block list {entry} belongs in dns.{other}_lists")
    if entry in dict(_KEYED):
        raise SpamdError(f"dns.key_files: the block list {entry} needs a file with your key")
    return ListSpec(kind, _KEY_IN_ZONE.sub("", entry), secret_zone=entry)


def _read_key(path: Path) -> str:
    if not _KEY.fullmatch(key := read_secret(path).strip()):
        raise SpamdError(f"{path}: expected only the block list's key, with no dots or spaces")
    return key
