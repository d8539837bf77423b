"""Compare mail addresses with the domains and patterns in the settings."""

import re
from collections.abc import Iterable

from spamd.base.idna import to_ascii

# Postfix routes x%elsewhere@ours, elsewhere!x@ours and "x@elsewhere"@ours to elsewhere.
_PLAIN_ADDRESS = re.compile(r'(?:[^%!@"\\()<>\[\],;: ]++|"[^%!@"\\]++")@[\w.-]++')


def is_plain(address: str) -> bool:
    """Whether mail for `address` goes to the domain after its @, and not on to another."""
    return _PLAIN_ADDRESS.fullmatch(address) is not None


def is_ours(address: str, domains: Iterable[str]) -> bool:
    """Whether mail for `address` stays in these domains. `.example.org` means its subdomains."""
    if address.lower() == "postmaster":  # RFC 5321 4.5.1
        return True
    domain = _spelled(address.rpartition("@")[2])
    return is_plain(address) and any(
        domain.endswith(_spelled(ours)) if ours[0] == "." else domain == _spelled(ours)
        for ours in domains
    )


def matches(address: str, patterns: Iterable[str]) -> bool:
    """A pattern is `name@domain`, `name@` or `@domain`."""
    name, _, domain = (address if "@" in address else address + "@").lower().rpartition("@")
    for pattern in patterns:
        wanted_name, _, wanted_domain = pattern.lower().partition("@")
        if wanted_name in ("", name, name.partition("+")[0]) and (
            not wanted_domain or _spelled(domain) == _spelled(wanted_domain)
        ):
            return True
    return False


def _spelled(domain: str) -> str:
    return to_ascii(domain.lower().removesuffix("."))
