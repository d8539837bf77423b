"""What `spamd check` says about the resolver, the block lists and the allowed senders."""

import asyncio
from collections.abc import Iterator

from spamd.base.advice import Advice
from spamd.base.settings import Settings
from spamd.senders.authentication import block_lists
from spamd.senders.authentication.resolver import DnsFailure, Lookups, Resolver, uncached_name
from spamd.senders.authentication.results import as_domain, shown_zone


def check_senders(settings: Settings) -> Iterator[Advice]:
    for allowed in settings.policy.allow:
        # A few very large networks, such as 0.0.0.0/1 and 128.0.0.0/1, also cover every address.
        if any(network.addresses.prefixlen < 4 for network in allowed.networks):
            text = f"policy.allow lets anyone who claims to be {allowed.sender} past the filter"
            yield Advice("warning", "config", f"{text}: use spamd senders allow, which wants proof")
    dns = settings.dns
    if not dns.lookups:
        yield Advice("ok", "dns", "lookups are off")
    elif not settings.senders.results_from or dns.client_lists or dns.domain_lists:
        yield from asyncio.run(_check_lookups(settings))


async def _check_lookups(settings: Settings) -> list[Advice]:
    dns = settings.dns
    name = f"the resolver {dns.resolver}" if dns.resolver else "the system's resolver"
    lookups = Lookups(Resolver(dns.resolver))
    named = (*settings.proxy.accepted_domains, *settings.senders.own_domains)
    own = list(dict.fromkeys(filter(None, map(as_domain, named))))[:50]
    questions = [lookups.texts(domain) for domain in (*own, uncached_name())]
    answers = await asyncio.gather(*questions, return_exceptions=True)
    if isinstance(failure := answers[-1], BaseException):
        text = f"{name} fails ({failure}), so senders are not checked"
        remedy = "set dns.resolver to one that works, or set dns.lookups = false"
        return [Advice("problem", "dns", f"{text}: {remedy}")]
    found: list[Advice] = [Advice("ok", "dns", f"{name} answers")]
    for domain, texts in zip(own, answers, strict=False):
        if isinstance(texts, list) and not any(t.lower().startswith(b"v=spf1") for t in texts):
            text = f"{name} finds no SPF record for {domain}, so unsigned mail in its name from"
            remedy = "publish a record that lists the services that send for you"
            found.append(Advice("warning", "dns", f"{text} outside is tagged as forged: {remedy}"))
    lookups = Lookups(Resolver(dns.resolver))
    return found + await asyncio.gather(
        *(_check_list(lookups, zone, block_lists.CLIENT_TESTS) for zone in dns.client_lists),
        *(_check_list(lookups, zone, block_lists.DOMAIN_TESTS) for zone in dns.domain_lists),
    )


async def _check_list(lookups: Lookups, zone: str, tests: block_lists.TestEntries) -> Advice:
    name = f"the block list {shown_zone(zone)}"
    try:
        always, never = [await block_lists.codes(lookups, zone, entry) for entry in tests]
    except DnsFailure as failure:
        return Advice("warning", "dns", f"{name} fails ({failure}): check its name")
    if block_lists.is_listing(never):
        return Advice("warning", "dns", f"{name} lists everything, so it is ignored: remove it")
    if block_lists.is_listing(always):
        return Advice("ok", "dns", f"{name} answers")
    if always:
        remedy = "most lists refuse public resolvers, so run one of your own"
        return Advice("warning", "dns", f"{name} refuses our lookups with {always[0]}: {remedy}")
    return Advice("warning", "dns", f"{name} does not have the usual test entry: check its name")
