"""SPF, DKIM, DMARC and block lists, against a real DNS server."""

import asyncio
import base64

import pytest
from msgspec.structs import replace
from nacl.signing import SigningKey

from spamd.base.network import Endpoint, Network, parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import AllowedSender, DnsSettings, PolicySettings, SenderSettings
from spamd.message.facts import Facts
from spamd.senders.authentication import resolver as resolver_module
from spamd.senders.authentication.advice import check_senders
from spamd.senders.authentication.authenticator import Authenticator
from spamd.senders.authentication.results import Listing
from spamd.senders.authentication.route import Route
from tests.support.dns import key_record, signed, txt

BANK, STRANGER = "192.0.2.10", "203.0.113.66"
ED25519 = SigningKey(bytes(range(32)))
DEEP = "a.b.c.d.e.f.g.h.bank.example"


LIMITED_KEYS = {
    "sha1": "h=sha1",
    "reports": "s=tlsrpt",
    "strict": "t=y:s",
    "lists": "h=sha1 : sha256; s=tlsrpt:email",
}


def dmarc(domain, tags):
    return txt(f"_dmarc.{domain}", f"v=DMARC1; {tags}")


ZONE = [
    txt("bank.example", "v=spf1 include:_spf.bank.example mx -all"),
    txt("_spf.bank.example", f"v=spf1 ip4:{BANK} ip6:2001:db8::/64 -all"),
    "bank.example. MX 10 mx.bank.example.",
    "mx.bank.example. A 192.0.2.25",
    txt("mx.bank.example", "v=spf1 a -all"),
    txt("bounce.bank.example", f"v=spf1 ip4:{BANK} -all"),
    dmarc("bank.example", "p=reject; sp=none; np=quarantine"),
    txt("branch.bank.example", "v=spf1 +all"),
    dmarc("branch.bank.example", "p=reject; psd=n"),
    key_record("bank.example"),
    txt(
        "ed._domainkey.bank.example",
        f"v=DKIM1; k=ed25519; p={base64.b64encode(bytes(ED25519.verify_key)).decode()}",
    ),
    txt("revoked._domainkey.bank.example", "v=DKIM1; p="),
    txt("junk._domainkey.bank.example", "v=DKIM1; p=AAAA"),
    *(
        key_record("bank.example", selector).replace("k=rsa", f'{tags}" "')
        for selector, tags in LIMITED_KEYS.items()
    ),
    dmarc("news.plain.example", "p=reject"),
    txt("crook.example", "v=spf1 +all"),
    key_record("crook.example"),
    txt("long.example", f"v=spf1 a:x.{'a' * 3000}! +all"),
    # Too large for one UDP packet.
    *(txt("large.example", f"note{n}={'x' * 240}") for n in range(10)),
    txt("large.example", "v=spf1 +all"),
    dmarc("strict.example", "p=reject; aspf=s; adkim=s"),
    txt("mail.strict.example", "v=spf1 +all"),
    key_record("mail.strict.example"),
    dmarc("testing.example", "p=reject; t=y"),
    dmarc("pct.example", "p=quarantine; pct=0"),
    dmarc("twice.example", "p=reject"),
    dmarc("twice.example", "p=quarantine"),
    dmarc("typo.example", "p=rejcet"),
    dmarc("reports.example", "p=reject; sp=nne; rua=mailto:r@reports.example"),
    dmarc("suffix.example", "p=reject; sp=quarantine; psd=y"),
    txt("one.suffix.example", "v=spf1 +all"),
    dmarc("xn--bcher-kva.example", "P = Reject ;"),
    txt("mail.plain.example", "v=spf1 +all"),
    "66.113.0.203.list.example. A 127.0.0.4",
    "2.0.0.127.list.example. A 127.0.0.2",
    f"6.6.{'0.' * 22}8.b.d.0.1.0.0.2.list.example. A 127.0.0.2",
    "crook.example.list.example. A 127.0.1.2",
    *(
        f"{name}.{zone}.example. A {code}"
        for name in ("66.113.0.203", "crook.example", "2.0.0.127")
        for zone, code in [
            ("spamhaus", "127.255.255.254"),
            ("uribl", "127.0.0.1"),
            ("parked", "198.51.100.1"),
            ("closed", "127.0.0.2"),
        ]
    ),
    "1.0.0.127.closed.example. A 127.0.0.2",
    "invalid.closed.example. A 127.0.0.2",
]


def mail(author="teller@bank.example", body="Your statement is ready.\r\n"):
    return f"From: {author}\r\nTo: reader@example.org\r\nSubject: Hello\r\n\r\n{body}".encode()


class Site:
    def __init__(self, resolver, **dns):
        self.settings = Settings(dns=DnsSettings(resolver=Endpoint(resolver.address), **dns))
        self._authenticator = Authenticator(self.settings)

    async def receive(self, message, client=STRANGER, sender="x@crook.example", helo="", links=()):
        header, _, body = message.partition(b"\r\n\r\n")
        route = Route(self.settings, header + b"\r\n", parse_ip(client), helo, sender)
        return await self._authenticator.authenticate(
            route,
            Facts(header.replace(b"\r", b"")).authors,
            links,
            lambda: (body[start : start + 100_000] for start in range(0, len(body), 100_000)),
        )

    def __call__(self, *arguments, **options):
        return asyncio.run(self.receive(*arguments, **options))


@pytest.fixture
def site(resolver):
    return Site(resolver)


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(resolver_module, "TIME_LIMIT", 1.0)
    monkeypatch.setattr(resolver_module, "_RETRY_SECONDS", 0.2)


def results(found, method):
    return [f"{c.result} {c.policy}".strip() for c in found.checks if c.method == method]


@pytest.mark.parametrize(
    ("client", "sender", "helo", "spf", "verdict"),
    [
        (BANK, "x@bank.example", "", "pass", "pass"),
        ("2001:db8::5", "x@BANK.example.", "", "pass", "pass"),
        ("192.0.2.25", "x@bank.example", "", "pass", "pass"),
        (BANK, "x@bounce.bank.example", "", "pass", "pass"),
        ("192.0.2.25", "", "mx.bank.example", "pass", "pass"),
        (STRANGER, "x@bank.example", "", "fail", "fail"),
        (STRANGER, '"x@crook.example"@bank.example', "", "fail", "fail"),
        (STRANGER, "x@crook.example", "", "pass", "fail"),
        (STRANGER, "x@large.example", "", "pass", "fail"),
        (STRANGER, "x@long.example", "", "permerror", "fail"),
        (STRANGER, "x@nowhere.example", "", "none", "fail"),
        (STRANGER, "", "[203.0.113.66]", "none", "fail"),
    ],
)
def test_spf_counts_for_dmarc_only_when_aligned(dns_server, client, sender, helo, spf, verdict):
    found = Site(dns_server)(mail(), client, sender, helo)
    assert results(found, "spf") == [spf]
    assert results(found, "dmarc") == [f"{verdict} reject"]
    assert found.proves("bank.example") == (verdict == "pass")


@pytest.mark.parametrize(
    ("domain", "sender", "expected"),
    [
        ("mx.bank.example", "crook.example", "fail none"),
        ("unknown.bank.example", "crook.example", "fail quarantine"),
        (f"{'a' * 64}.bank.example", "crook.example", "fail reject"),
        (f"{'ab.' * 100}bank.example", "crook.example", "fail reject"),
        (DEEP, "crook.example", "fail quarantine"),
        ("mx.bank.example", "bounce.bank.example", "pass none"),
        ("branch.bank.example", "bank.example", "fail reject"),
        ("bank.example", "branch.bank.example", "fail reject"),
        ("news.plain.example", "mail.plain.example", "pass reject"),
        ("strict.example", "mail.strict.example", "fail reject"),
        ("testing.example", "crook.example", "fail quarantine"),
        ("pct.example", "crook.example", "fail none"),
        ("twice.example", "crook.example", "none"),
        ("typo.example", "crook.example", "none"),
        ("reports.example", "crook.example", "fail none"),
        ("two.suffix.example", "one.suffix.example", "fail quarantine"),
        ("news.one.suffix.example", "one.suffix.example", "pass quarantine"),
        ("bücher.example", "crook.example", "fail reject"),
        ("plain.example", "crook.example", "none"),
    ],
)
def test_the_tree_walk_and_the_tags(site, domain, sender, expected):
    assert results(site(mail(f"x@{domain}"), BANK, f"x@{sender}"), "dmarc") == [expected]


def test_a_walk_asks_for_at_most_eight_names(site, resolver):
    site(mail(f"x@{DEEP}"))
    assert sum(name.startswith("_dmarc.") for name in resolver.asked) == 8


def test_a_domain_without_dmarc_is_proved_by_its_own_site(site):
    assert site(mail("x@plain.example"), sender="x@mail.plain.example").proves("plain.example")
    assert not site(mail("x@plain.example")).proves("plain.example")


def test_every_author_is_checked_and_none_is_needed(site):
    found = site(b"From: x@crook.example\r\n" + mail())
    assert results(found, "dmarc") == ["none", "fail reject"]
    assert results(site(b"Subject: Hello\r\n\r\nHello\r\n"), "dmarc") == []


@pytest.mark.parametrize("form", [b"simple", b"relaxed"])
@pytest.mark.parametrize("body", ["", "Two  words \r\n\r\n", "A long line of text.\r\n" * 20_000])
def test_a_signature_holds_until_the_message_changes(site, form, body):
    message = signed(mail(body=body), "bank.example", canonicalize=(form, form))
    assert results(site(message), "dmarc") == ["pass reject"]
    for changed in (message + b"More.\r\n", message.replace(b"Hello", b"Urgent")):
        found = site(changed)
        assert results(found, "dkim") + results(found, "dmarc") == ["fail", "fail reject"]


def test_an_ed25519_signature_holds(site):
    key = base64.b64encode(bytes(ED25519))
    message = signed(mail(), "bank.example", "ed", key, signature_algorithm=b"ed25519-sha256")
    assert results(site(message), "dkim") == ["pass"]


@pytest.mark.parametrize("selector", ["revoked", "junk", "missing", "x" * 70, "a..b"])
def test_a_signature_without_a_usable_key_proves_nothing(site, selector):
    found = site(signed(mail(), "bank.example", selector))
    assert results(found, "dkim") + results(found, "dmarc") == ["permerror", "fail reject"]


@pytest.mark.parametrize(
    ("selector", "identity", "expected"),
    [
        ("sha1", None, "permerror"),
        ("reports", None, "permerror"),
        ("strict", b"@news.bank.example", "permerror"),
        ("strict", b"teller@bank.example", "pass"),
        ("lists", b"@news.bank.example", "pass"),
    ],
)
def test_a_key_serves_only_the_uses_that_it_names(site, selector, identity, expected):
    found = site(signed(mail(), "bank.example", selector, identity=identity))
    assert results(found, "dkim") == [expected]


def test_sha1_is_neither_proof_nor_forgery(site):
    message = signed(mail(), "bank.example", signature_algorithm=b"rsa-sha1")
    assert [c.result for c in site(message).checks] == ["pass", "policy", "temperror"]
    assert results(site(message + b"More.\r\n"), "dmarc") == ["fail reject"]


def test_an_address_in_quotes_is_not_the_author(site):
    found = site(mail('"x <x@crook.example>"@bank.example'))
    assert [(c.domain, c.result) for c in found.checks][2:] == [("bank.example", "fail")]


def test_strict_alignment_refuses_a_subdomains_signature(site):
    found = site(signed(mail("x@strict.example"), "mail.strict.example"))
    assert results(found, "dkim") == ["pass"]
    assert not found.proves("strict.example")


def test_a_second_from_field_breaks_the_signature(site):
    found = site(b"From: boss@bank.example\r\n" + signed(mail(), "bank.example"))
    assert results(found, "dmarc") == ["fail reject"]


def test_text_after_the_signed_length_is_neither_proof_nor_forgery(site):
    message = signed(mail(), "bank.example", length=True)
    assert site(message).proves("bank.example")
    found = site(message + b"Pay here.\r\n")
    assert results(found, "dmarc") == ["temperror reject"]
    assert not found.proves("bank.example")


def test_the_authors_signature_is_among_the_five_checked(site):
    message = signed(mail(), "bank.example")
    for _ in range(7):
        message = signed(message, "crook.example")
    found = site(message)
    assert len(results(found, "dkim")) == 5
    assert found.proves("bank.example")


@pytest.mark.parametrize("fault", ["servfail", "silent"])
@pytest.mark.parametrize(
    "broken", ["_spf.bank.example", "mail._domainkey.bank.example", "_dmarc.bank.example"]
)
def test_a_dns_failure_is_never_a_dmarc_failure(site, resolver, short_limit, fault, broken):
    resolver.fault = lambda name: fault if name == broken else 0
    found = site(signed(mail(), "bank.example") + b"Changed.\r\n", sender="x@bank.example")
    assert found.dmarc("bank.example").result == "temperror"


@pytest.mark.parametrize("fault", ["servfail", "silent"])
def test_a_forger_gains_nothing_by_breaking_his_own_dns(site, resolver, short_limit, fault):
    resolver.fault = lambda name: fault if name.endswith("crook.example") else 0
    found = site(signed(mail(), "crook.example"))
    assert [c.result for c in found.checks] == ["temperror", "temperror", "fail"]
    # His dead domain must not pass for a dead resolver, after which nothing waits for an answer.
    resolver.fault = lambda name: 0.3
    assert results(site(mail("x@testing.example"), sender=""), "dmarc") == ["fail quarantine"]


def test_his_slow_dns_does_not_excuse_a_subdomain_that_does_not_exist(site, resolver, monkeypatch):
    monkeypatch.setattr(resolver_module, "TIME_LIMIT", 2.0)
    resolver.fault = lambda name: "silent" if name.endswith("crook.example") else 0.2
    assert results(site(mail("x@unknown.bank.example")), "dmarc") == ["fail quarantine"]


def test_a_slow_resolver_is_asked_for_everything_at_once(site, resolver):
    # One after the other, these four lookups would pass the time limit.
    resolver.fault = lambda name: 1.5
    found = site(signed(mail("x@mx.bank.example"), "crook.example"), sender="x@mail.plain.example")
    assert [c.result for c in found.checks][:2] == ["pass", "pass"]
    assert results(found, "dmarc") == ["fail none"]


def test_a_lost_packet_is_sent_again(site, resolver, short_limit):
    resolver.fault = lambda name: "silent" if resolver.asked[name] == 1 else 0
    assert results(site(mail()), "dmarc") == ["fail reject"]


def test_only_the_first_message_waits_for_a_silent_resolver(site, resolver, short_limit):
    async def story():
        resolver.fault = lambda name: "silent"
        assert results(await site.receive(mail()), "dmarc") == ["temperror"]
        # An answer that the first message would have waited for now comes too late.
        resolver.fault = lambda name: 0.6
        assert results(await site.receive(mail()), "dmarc") == ["temperror"]
        await asyncio.sleep(1)
        assert results(await site.receive(mail()), "dmarc") == ["fail reject"]

    asyncio.run(story())


def test_messages_share_lookups_and_answers_are_cached(site, resolver):
    message = signed(mail(), "bank.example")

    async def many():
        await asyncio.gather(*(site.receive(message, BANK, "x@bank.example") for _ in range(20)))
        return await site.receive(message, BANK, "x@bank.example")

    assert asyncio.run(many()).proves("bank.example")
    assert set(resolver.asked.values()) == {1}


@pytest.mark.parametrize("client", ["127.0.0.1", "::1", "10.1.2.3", "192.168.0.9", "unknown"])
def test_nothing_is_looked_up_for_the_sites_own_clients(site, resolver, client):
    assert not site(mail(), client).checks
    assert not resolver.asked


def test_one_setting_turns_every_lookup_off(resolver):
    lists = ("list.example",)
    site = Site(resolver, lookups=False, client_lists=lists, domain_lists=lists)
    assert not site(mail(), links=["crook.example"]).checks
    assert not resolver.asked


def test_the_resolver_may_be_given_by_name(resolver):
    resolver.address = resolver.address.replace("127.0.0.1", "localhost")
    assert results(Site(resolver)(mail()), "dmarc") == ["fail reject"]


def test_only_a_real_listing_counts(resolver):
    zones = tuple(f"{z}.example" for z in ("spamhaus", "uribl", "parked", "closed", "list", "dead"))
    resolver.fault = lambda name: "servfail" if name.endswith("dead.example") else 0
    site = Site(resolver, client_lists=zones, domain_lists=zones)
    assert site(mail(), links=["bank.example", "www.crook.example", "192.0.2.1"]).listings == (
        Listing("client", STRANGER, "list.example"),
        Listing("link", "crook.example", "list.example"),
    )
    assert site(mail(), "2001:db8::66").listings
    assert not site(mail(), BANK).listings


def test_check_tries_the_resolver_and_each_list(resolver):
    zones = ("list.example", "spamhaus.example", "closed.example", "typo.example")
    own = SenderSettings(own_domains=("bank.example", "plain.example"))
    settings = replace(Site(resolver, client_lists=zones).settings, senders=own)
    expected = [
        ("ok", f"{resolver.address} answers"),
        ("warning", "no SPF record for plain.example"),
        ("ok", "list.example answers"),
        ("warning", "refuses our lookups with 127.255.255.254"),
        ("warning", "lists everything"),
        ("warning", "check its name"),
    ]
    for (level, _, text), (wanted, words) in zip(check_senders(settings), expected, strict=True):
        assert level == wanted and words in text

    resolver.fault = lambda name: "servfail"
    [(level, _, text)] = check_senders(settings)
    assert level == "problem" and "SERVFAIL" in text


@pytest.mark.parametrize(
    ("network", "warnings"), [("0.0.0.0/0", 1), ("::/0", 1), ("10.0.0.0/8", 0)]
)
def test_check_warns_of_an_allow_for_all_networks(network, warnings):
    policy = PolicySettings(allow=(AllowedSender("@bank.example", (Network(network),)),))
    remarks = check_senders(Settings(dns=DnsSettings(lookups=False), policy=policy))
    assert [level for level, *_ in remarks].count("warning") == warnings
