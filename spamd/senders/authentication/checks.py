"""Make all of one message's lookups at the same time."""

import asyncio
from collections.abc import Iterable, Sequence

from spamd.base.network import Endpoint
from spamd.senders.authentication.arc import arc_fields, check_arc
from spamd.senders.authentication.block_lists import BlockList, find_listings
from spamd.senders.authentication.dkim import Body, check_dkim
from spamd.senders.authentication.dmarc import check_dmarc
from spamd.senders.authentication.known_lists import ListSpec
from spamd.senders.authentication.resolver import Lookups, Resolver
from spamd.senders.authentication.results import (
    Authentication,
    Check,
    as_domain,
    author_domains,
    claims_arc,
)
from spamd.senders.authentication.route import Route
from spamd.senders.authentication.spf import check_spf

# If ARC waited longer, a forger's slow DNS could use up the time and so excuse a false seal.
_ARC_WAITS_SECONDS = 1


class Checker:
    def __init__(self, resolver: Endpoint | None, lists: Iterable[ListSpec]) -> None:
        self._resolver = Resolver(resolver)
        self._lists = [BlockList(spec, self._resolver) for spec in lists]

    async def check(
        self, route: Route, authors: Sequence[str], link_hosts: Iterable[str], body: Body | None
    ) -> Authentication:
        """Without a body, only the block lists are asked."""
        lookups, domains = Lookups(self._resolver), author_domains(authors)
        listings = asyncio.create_task(
            find_listings(lookups, self._lists, route.stranger, link_hosts)
        )
        found = await _authenticate(lookups, route, domains, body) if body else Authentication()
        return found._replace(listings=tuple(await listings))


async def _authenticate(
    lookups: Lookups, route: Route, domains: Sequence[str], body: Body
) -> Authentication:
    proving = _prove(lookups, route, domains, body)
    if not arc_fields(route):
        return await proving
    proof = asyncio.create_task(proving)
    await asyncio.wait([proof], timeout=_ARC_WAITS_SECONDS)
    if proof.done() and not _needs_arc(route, proof.result(), domains):
        return proof.result()
    found, chain = await asyncio.gather(proof, check_arc(lookups, route, body))
    return found._replace(chain=chain)


async def _prove(
    lookups: Lookups, route: Route, domains: Sequence[str], body: Body
) -> Authentication:
    proofs = asyncio.create_task(_spf_and_dkim(lookups, route, domains, body))
    own_spf, *dmarc = await asyncio.gather(
        _check_own(lookups, route, next(filter(route.may_be_own, domains), "")),
        *(check_dmarc(lookups, domain, proofs) for domain in domains),
    )
    return Authentication((*await proofs, *dmarc), own_spf=own_spf)


async def _spf_and_dkim(
    lookups: Lookups, route: Route, domains: Sequence[str], body: Body
) -> list[Check]:
    # A bounce has no sender, so the name in the greeting stands for it (RFC 7208 2.4).
    spf = asyncio.create_task(_check_sender(lookups, route, route.sender or route.helo))
    signatures = await check_dkim(lookups, route, body, domains)
    return [await spf, *(signatures or [Check("dkim", "none", "")])]


def _needs_arc(route: Route, found: Authentication, domains: Sequence[str]) -> bool:
    """Large providers seal all their mail, and most of it is proved without the seal."""
    return not all(map(found.proves, domains)) or (
        route.via_mail_server and claims_arc(route.fields_beside_entry())
    )


async def _check_own(lookups: Lookups, route: Route, domain: str) -> Check:
    """A subdomain seldom has SPF of its own, so the site's domain then speaks for it."""
    check = await _check_sender(lookups, route, domain)
    if check.result == "none" and (parent := route.own_domain_of(domain)):
        check = await _check_sender(lookups, route, parent)
    return check._replace(domain=domain)


async def _check_sender(lookups: Lookups, route: Route, sender: str) -> Check:
    if not (route.stranger and (domain := as_domain(sender))):
        return Check("spf", "none", "")
    # pyspf takes all that follows the first @ for the domain.
    name = sender.rpartition("@")[0][:64].replace("@", "") or "postmaster"
    result = await check_spf(lookups, route.stranger, f"{name}@{domain}", route.helo[:255])
    return Check("spf", result, domain)
