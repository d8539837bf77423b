"""DMARC (RFC 9989): did SPF or DKIM pass for the domain in From, and what does it ask if not?"""

from collections.abc import Awaitable, Sequence

from spamd.message.hosts import site
from spamd.senders.authentication.resolver import DnsFailure, Lookups
from spamd.senders.authentication.results import Check

Tags = dict[str, str]

_POLICIES = ("none", "quarantine", "reject")
_MAX_PARENT_LABELS = 7


async def check_dmarc(lookups: Lookups, author: str, proofs: Awaitable[Sequence[Check]]) -> Check:
    """`proofs` are the results of SPF and DKIM, which a sender's slow DNS can delay."""
    try:
        _begin_walk(lookups, author)
        tags, policy = await _find_policy(lookups, author)
        if not policy:
            return Check("dmarc", "none", author)
        checks = await proofs
        # A check that did not finish matters only if it could have made DMARC pass. Otherwise a
        # forger would escape by adding a signature from a domain whose DNS he has broken.
        for result, candidates in (
            ("pass", [check for check in checks if check.result == "pass"]),
            ("temperror", [check for check in checks if check.is_unsure]),
        ):
            for check in sorted(candidates, key=lambda check: check.domain != author):
                strict = tags.get(f"a{check.method}") == "s"
                if await _aligns(lookups, author, check.domain, strict):
                    return Check("dmarc", result, author, policy)
        return Check("dmarc", "fail", author, policy)
    except DnsFailure:
        return Check("dmarc", "temperror", author)


async def _find_policy(lookups: Lookups, author: str) -> tuple[Tags, str]:
    """The record that applies (4.10.1) and its policy, which is empty if DMARC does not apply."""
    tags = await _record(lookups, author)
    policy = tags.get("p")
    if not tags:
        organisation, records = await _walk(lookups, author)
        if not records:
            return {}, ""
        # If the organisation has no record, the last one is its public suffix's.
        tags = records.get(organisation) or [*records.values()][-1]
        policy = tags.get("sp", tags.get("p"))
        if tags.get("np", policy) != policy and not (await lookups.answer(author, "A")).name_exists:
            policy = tags["np"]
    if not {tags.get("p"), tags.get("sp", "none"), tags.get("np", "none")} <= set(_POLICIES):
        return tags, "none" if "rua" in tags else ""
    # A domain that is testing asks for the next milder policy. Older records say so with pct=0.
    is_testing = tags.get("t") == "y" or tags.get("pct") == "0"
    return tags, _POLICIES[max(_POLICIES.index(policy) - is_testing, 0)]


async def _aligns(lookups: Lookups, author: str, domain: str, strict: bool) -> bool:
    if domain == author:
        return True
    # An unrelated domain is ruled out with no lookup, so its owner cannot cause a DNS failure.
    if strict or domain.split(".")[-2:] != author.split(".")[-2:]:
        return False
    organisation, records = await _walk(lookups, author)
    # Most senders still rely on RFC 7489, where the public suffix list names the organisation.
    # Only a record with psd= shows that its owner knows of the tree walk.
    by_suffix_list = site(domain) == site(author) and not _names_boundary(records)
    if not (by_suffix_list or f".{domain}".endswith(f".{organisation}")):
        return False
    other, records = await _walk(lookups, domain)
    return other == organisation or (by_suffix_list and not _names_boundary(records))


def _names_boundary(records: dict[str, Tags]) -> bool:
    return any(tags.get("psd") in ("y", "n") for tags in records.values())


async def _walk(lookups: Lookups, domain: str) -> tuple[str, dict[str, Tags]]:
    """The Organizational Domain (4.10.2), and the records on the way to it, lowest first."""
    _begin_walk(lookups, domain)
    records: dict[str, Tags] = {}
    organisation = domain
    for name in _names_to_walk(domain):
        if not (tags := await _record(lookups, name)):
            continue
        records[name] = tags
        if tags.get("psd") == "y" and name != domain:
            return ".".join(domain.split(".")[-name.count(".") - 2 :]), records
        organisation = name
        # Above a name of two labels is only a public suffix, whose record would change nothing.
        if tags.get("psd") in ("y", "n") or name.count(".") == 1:
            break
    return organisation, records


def _begin_walk(lookups: Lookups, domain: str) -> None:
    for name in _names_to_walk(domain):
        lookups.begin(f"_dmarc.{name}", "TXT")


def _names_to_walk(domain: str) -> list[str]:
    parent = domain.split(".")[1:][-_MAX_PARENT_LABELS:]
    return [domain, *(".".join(parent[start:]) for start in range(len(parent)))]


async def _record(lookups: Lookups, name: str) -> Tags:
    """Empty unless the name has exactly one DMARC record."""
    records = []
    for text in await lookups.texts(f"_dmarc.{name}"):
        pairs = [tag.partition("=") for tag in text[:2048].decode("latin-1").split(";")]
        tags = [(key.strip().lower(), value.strip()) for key, _, value in pairs]
        if tags[0] == ("v", "DMARC1"):
            records.append({key: value.lower() for key, value in tags})
    return records[0] if len(records) == 1 else {}
