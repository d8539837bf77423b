"""What `spamd check` says about the resolver, the block lists and the allowed senders."""

import asyncio
from collections.abc import Iterator

from spamd.base.advice import Advice
from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.senders.authentication.block_lists import BlockList
from spamd.senders.authentication.known_lists import ListSpec, chosen_lists
from spamd.senders.authentication.resolver import Lookups, Resolver, uncached_name
from spamd.senders.authentication.results import as_domain


def check_senders(settings: Settings) -> Iterator[Advice]:
    for allowed in settings.policy.allow:
        # A few very large networks, such as 0.0.0.0/1 and 128.0.0.0/1, also cover every address.
        if any(network.addresses.prefixlen < 4 for network in allowed.networks):
            text = f"policy.allow lets anyone who claims to be {allowed.sender} past the filter"
            yield Advice("warning", "config", f"{text}: use spamd senders allow, which wants proof")
    try:
        lists = chosen_lists(settings.dns)
    except SpamdError as error:
        yield Advice("problem", "config", str(error))
        return
    if not settings.dns.lookups:
        yield Advice("ok", "dns", "lookups are off")
    elif not settings.senders.results_from or lists:
        yield from asyncio.run(_check_lookups(settings, lists))


async def _check_lookups(settings: Settings, lists: list[ListSpec]) -> list[Advice]:
    dns = settings.dns
    name = f"the resolver {dns.resolver}" if dns.resolver else "the system's resolver"
    resolver = Resolver(dns.resolver)
    lookups = Lookups(resolver)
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
    return found + await asyncio.gather(*(_check_list(BlockList(s, resolver)) for s in lists))


async def _check_list(block_list: BlockList) -> Advice:
    if fault := await block_list.fault():
        return Advice("warning", "dns", fault.text)
    return Advice("ok", "dns", f"{block_list.name} answers")
