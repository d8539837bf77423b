"""Chains that dkimpy sealed, checked against a real DNS server."""

import random
import re

import pytest

from spamd.senders.authentication.results import (
    Authentication,
    Chain,
    Check,
    claims_no_more_than,
)
from tests.senders.authentication.test_checks import Site, mail
from tests.support.dns import key_record, sealed, signed, txt

ZONE = [
    txt("_dmarc.bank.example", "v=DMARC1; p=reject"),
    *map(key_record, ["bank.example", "lists.example", "uni.example", "mail.plain.example"]),
]
PASSED = "dmarc=pass header.from=bank.example"


@pytest.fixture
def check(resolver):
    return Site(resolver)


def twice_sealed():
    posted = sealed(mail(), "lists.example", "spf=fail smtp.mailfrom=bank.example")
    return sealed(posted + b"A footer.\r\n", "uni.example", PASSED)


def test_the_last_sealer_and_its_results(check):
    results = (Check("dmarc", "pass", "bank.example"),)
    assert check(twice_sealed()).chain == Chain("pass", ("lists.example", "uni.example"), results)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"A footer", rb"Pay here"),
        (rb"Subject: Hello", rb"Subject: Urgent"),
        (rb"\A", rb"From: boss@bank.example\r\n"),
        (rb"spf=fail", rb"spf=pass"),
        (rb"header.from=bank", rb"header.from=shop"),
        (rb"\A", rb"ARC-Authentication-Results: i=2; uni.example; dmarc=fail\r\n"),
        (rb"ARC-Seal: i=1", rb"X-Seal: i=1"),
        (rb"i=2;", rb"i=3;"),
        (rb"cv=pass", rb"cv=fail"),
        (rb"s=mail", rb"s=gone"),
    ],
)
def test_any_change_breaks_the_chain(check, old, new):
    changed, count = re.subn(old, new, twice_sealed())
    assert count and check(changed).chain == Chain("fail")


def test_a_chain_has_at_most_ten_sets(check):
    message = mail()
    for _ in range(10):
        message = sealed(message, "uni.example")
    assert check(message).chain.result == "pass"
    assert check(sealed(message, "uni.example")).chain.result == "fail"


def test_a_seal_does_not_prove_the_sealers_own_domain(check):
    found = check(sealed(mail("boss@plain.example"), "mail.plain.example"))
    assert found.chain.result == "pass" and not found.proves("plain.example")


def test_only_a_real_seal_is_excused_by_failing_dns(check, resolver):
    resolver.fault = lambda name: "servfail" if name.endswith("lists.example") else 0
    assert check(twice_sealed()).chain == Chain("temperror", ("lists.example", "uni.example"))
    assert check(twice_sealed().replace(b"dmarc=pass", b"dmarc=none")).chain == Chain("fail")


def test_real_seals_on_another_message_are_not_excused_by_an_earlier_sealers_dns(check, resolver):
    resolver.fault = lambda name: "servfail" if name.endswith("lists.example") else 0
    assert check(twice_sealed().replace(b"A footer", b"Pay here")).chain == Chain("fail")


def test_a_senders_slow_dns_does_not_excuse_a_false_seal(check, resolver):
    resolver.fault = lambda name: "silent" if name.endswith("slow.example") else 0.2
    false = twice_sealed().replace(b"dmarc=pass", b"dmarc=none")
    assert check(signed(false, "slow.example")).chain == Chain("fail")


def test_mail_that_is_proved_does_not_pay_for_arc(check, resolver):
    assert check(sealed(signed(mail(), "bank.example"), "uni.example")).chain == Chain()
    assert not any("uni.example" in name for name in resolver.asked)


def test_a_damaged_chain_never_says_more_or_stops_the_other_checks(check):
    whole, chance = twice_sealed(), random.Random(8617)
    real = check(whole).chain
    for _ in range(150):
        at = chance.randrange(whole.index(b"\r\nFrom:"))
        junk = chance.choice([b"", b";", b"=", b"\xff", b"i=1;", b" ", b"l=;", b"h=;", b"x=1;"])
        found = check(whole[:at] + junk + whole[at + chance.randrange(4) :])
        assert found.checks and found.chain in (real, Chain("fail"))


@pytest.mark.parametrize(
    ("claim", "is_kept"),
    [
        ("arc=pass; iprev=pass", True),
        ('arc=pass smtp.remote-ip=192.0.2.1 arc.chain="uni.example:lists.example"', True),
        ("arc=pass header.d=uni.example", True),
        ("arc=pass arc.chain=lists.example", False),
        ("arc=pass header.d=lists.example", False),
        ("arc=pass dmarc=pass", False),
    ],
)
def test_a_claim_of_arc_must_match_the_real_chain(claim, is_kept):
    value, sealers = f"mx.example.org; {claim}".encode(), ("lists.example", "uni.example")
    assert claims_no_more_than(value, Authentication(chain=Chain("pass", sealers))) == is_kept
    assert not claims_no_more_than(value, Authentication(chain=Chain("temperror", sealers)))
