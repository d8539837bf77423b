"""Reading Authentication-Results, and believing only what the site's own servers wrote."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.base.network import Network, parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import DnsSettings, SenderSettings
from spamd.senders.authentication.authenticator import Authenticator
from spamd.senders.authentication.results import (
    Authentication,
    Check,
    field_value,
    read_checks,
    writer_of,
)
from spamd.senders.authentication.route import Route

BANK, GATEWAY, STRANGER = "192.0.2.10", "198.51.100.25", "203.0.113.66"
FAILED = Check("dmarc", "fail", "bank.example", "reject")
FAIL = "Authentication-Results: mx.example.org; dmarc=fail (p=reject) header.from=bank.example"
PASS = "Authentication-Results: mx.example.org; dmarc=pass header.from=bank.example"


def received(address, greeting="a.example", protocol="ESMTP"):
    by = f"by mx.example.org (Postfix) with {protocol} id 4F"
    return f"Received: from {greeting} (unknown [{address}])\r\n\t{by}"


def route(lines, client, front=False, gateways=()):
    senders = SenderSettings(results_from="MX.example.org", gateways=tuple(map(Network, gateways)))
    settings = Settings(dns=DnsSettings(lookups=False), senders=senders)
    return Route(
        settings, "\r\n".join([*lines, ""]).encode(), parse_ip(client), via_mail_server=front
    )


def believed(route):
    return asyncio.run(Authenticator(route.settings).authenticate(route, [], [], list)).checks


@pytest.mark.parametrize(
    "value",
    [
        "mx.example.org; dmarc=fail (p=reject dis=none) header.from=bank.example",
        'mx.example.org;\r\n\tdmarc=fail reason="no SPF; no DKIM" header.from=bank.example'
        " (policy=reject)",
        "mx.example.org 1; DMARC=FAIL (sp=NONE p=REJECT) header.from=Bank.Example",
        '(a (nested) note) "mx.example.org"; dmarc = fail policy.dmarc=reject'
        " header.from=x@bank.example",
    ],
)
def test_each_programs_way_of_writing_is_read(value):
    assert writer_of(value.encode()) == "mx.example.org"
    assert read_checks([value.encode()]) == (FAILED,)


def test_a_senders_address_cannot_add_a_result():
    address = '"a; dmarc=pass header.from=bank.example; b"@crook.example'
    value = f"mx.example.org; spf=pass (for {address}) smtp.mailfrom={address}"
    assert read_checks([value.encode()]) == (Check("spf", "pass", "crook.example"),)


def test_what_we_write_reads_back():
    checks = (Check("spf", "pass", "a.example"), Check("dkim", "none", ""), FAILED)
    assert read_checks([field_value("mx.example.org", Authentication(checks))]) == checks


@given(st.lists(st.sampled_from([*'()";\\= @.é', "dmarc", "pass", "header.from"])).map("".join))
def test_any_value_can_be_read(value):
    writer_of(value.encode())
    assert all(check.method == "dmarc" for check in read_checks([value.encode()]))


@pytest.mark.parametrize(
    ("lines", "client", "front", "gateways", "expected"),
    [
        ([FAIL, received(STRANGER), PASS], "127.0.0.1", False, [], (FAILED,)),
        ([received(STRANGER), FAIL, PASS], STRANGER, True, [], (FAILED,)),
        ([received(GATEWAY), FAIL, received(STRANGER)], GATEWAY, True, [GATEWAY], (FAILED,)),
        ([FAIL.replace("mx.", "other."), received(STRANGER)], "127.0.0.1", False, [], ()),
        ([received(STRANGER), received("10.0.0.1"), PASS], "127.0.0.1", False, [], ()),
        ([PASS, received(BANK)], STRANGER, False, [], ()),
        ([received(STRANGER), PASS], STRANGER, True, [GATEWAY], ()),
    ],
)
def test_results_are_believed_only_from_the_named_hop(lines, client, front, gateways, expected):
    assert believed(route(lines, client, front, gateways)) == expected


@pytest.mark.parametrize(
    ("lines", "client", "front", "inside"),
    [
        (["A: 1", received(STRANGER), "B: 1"], "127.0.0.1", False, True),
        ([received("127.0.0.1"), "A: 1", received(STRANGER), "B: 1"], "10.0.0.1", True, True),
        (["A: 1", received(STRANGER, "[10.0.0.1]"), "B: 1", received("::1")], "::1", False, True),
        (["A: 1", received(STRANGER), "B: 1"], STRANGER, True, True),
        (["A: 1", received("127.0.0.1"), "B: 1"], STRANGER, False, False),
        (["A: 1", "B: 1"], "127.0.0.1", False, False),
    ],
)
def test_a_sender_cannot_write_above_the_entry(lines, client, front, inside):
    wrote = route(lines, client, front).wrote_inside
    assert (wrote("a:1"), wrote("A: 2"), wrote("B: 1")) == (inside, False, False)


def test_a_user_who_signed_in_at_the_mail_server_is_no_stranger():
    signed_in = received(STRANGER, protocol="ESMTPSA")
    assert not route([signed_in], STRANGER, True).stranger
    assert route([received(STRANGER, protocol="ESMTPS"), signed_in], STRANGER, True).stranger
    assert route([signed_in], STRANGER).stranger
