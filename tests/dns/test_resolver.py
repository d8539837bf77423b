"""Servers that fail, and mail that would use up the lookups."""

import asyncio

import pytest

from spamd.base import log
from spamd.senders.authentication import resolver as resolver_module
from spamd.senders.authentication.resolver import DnsFailure, Lookups, Resolver
from tests.senders.authentication.test_checks import Site, mail, results
from tests.support.dns import FaultyResolver, txt

ZONE = [
    *(txt(f"_dmarc.bank{n}.example", "v=DMARC1; p=reject") for n in range(5)),
    txt("mx.example", "v=spf1 mx ip6:2001:db8::/32 -all"),
    *(f"mx.example. MX 10 host{n}.example." for n in range(3)),
    *(f"host{n}.example. A 192.0.2.{n}" for n in range(3)),
    txt("ptr.example", "v=spf1 ptr ip4:203.0.113.66 -all"),
    *(f"66.113.0.203.in-addr.arpa. PTR gone{n}.example." for n in range(3)),
    txt("two.example", "v=spf1 a:a.example mx:b.example +all"),
    txt("three.example", "v=spf1 a:a.example mx:b.example exists:c.example +all"),
]


@pytest.fixture
def problems(monkeypatch):
    """The parts that were reported as failing."""
    monkeypatch.setattr(resolver_module, "_WATCH_SECONDS", 0.05, raising=False)
    monkeypatch.setattr(log, "problem_watchers", [(parts := []).append])
    return parts


@pytest.fixture
def pair(monkeypatch, running, dns_server):
    """Two servers, as if from resolv.conf, which cannot give a port."""
    servers = [running(FaultyResolver(dns_server)) for _ in range(2)]

    async def find_servers(self):
        return [("127.0.0.1", int(server.address.rpartition(":")[2])) for server in servers]

    monkeypatch.setattr(Resolver, "_find_servers", find_servers)
    return servers


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("fault", ["refused", "servfail", "silent"])
def test_a_failing_server_goes_last_until_it_is_well(pair, problems, fault):
    first, second = pair

    async def ask_until_alone(resolver, server, other):
        for n in range(300):
            name = f"{n}.{id(server)}.example"
            await Lookups(resolver).answer(name, "A")
            if server.asked[name] and not other.asked[name]:
                return
            await asyncio.sleep(0.05)
        pytest.fail("the order did not change")

    async def story():
        resolver = Resolver(None)
        first.fault = lambda name: fault
        assert await Lookups(resolver).texts("mx.example")
        await ask_until_alone(resolver, second, first)
        first.fault = lambda name: 0
        await ask_until_alone(resolver, first, second)

    asyncio.run(story())
    assert not problems


@pytest.mark.parametrize("fault", ["refused", "servfail"])
def test_one_bad_reply_does_not_change_the_order(pair, problems, fault):
    first, second = pair
    first.fault = lambda name: "silent" if name == "slow.example" else 0
    second.fault = lambda name: fault

    async def story():
        resolver = Resolver(None)
        with pytest.raises(DnsFailure):
            await Lookups(resolver).texts("slow.example")
        assert await Lookups(resolver).texts("mx.example")

    asyncio.run(story())
    assert not second.asked["mx.example"]
    assert not problems


def test_a_resolver_that_answers_only_from_its_cache_is_reported(resolver, problems):
    resolver.fault = lambda name: 0 if name in ("", "_dmarc.example") else "servfail"

    async def story():
        await Site(resolver).receive(mail())
        # The reports go on while no mail comes.
        await until(lambda: problems.count("dns") > 1)

    asyncio.run(story())


def test_mail_from_dead_domains_does_not_starve_other_mail(resolver, problems, monkeypatch):
    monkeypatch.setattr(resolver_module, "_MAX_PENDING", 40)
    resolver.fault = lambda name: "silent" if "dead" in name else 0
    site = Site(resolver)

    async def story():
        await site.receive(mail())
        dead = [mail(f"x@a.b.c.d.e.f.dead{n}.example") for n in range(10)]
        flood = asyncio.gather(*map(site.receive, dead))
        await until(lambda: sum("dead" in name for name in list(resolver.asked)) >= 30)
        for n in range(5):
            found = await site.receive(mail(f"x@bank{n}.example"))
            assert results(found, "dmarc") == ["fail reject"]
        assert [results(found, "dmarc") for found in await flood] == [["temperror"]] * 10

    asyncio.run(story())
    assert set(problems) == {"pool"}


@pytest.mark.parametrize(
    ("domain", "client", "expected"),
    [
        ("mx.example", "2001:db8::1", "pass"),
        ("mx.example", "2001:db9::1", "fail"),
        ("ptr.example", "203.0.113.66", "pass"),
        ("two.example", "203.0.113.66", "pass"),
        ("three.example", "203.0.113.66", "permerror"),
    ],
)
def test_spf_counts_void_terms_and_not_void_hosts(dns_server, domain, client, expected):
    assert results(Site(dns_server)(mail(), client, f"x@{domain}"), "spf") == [expected]
