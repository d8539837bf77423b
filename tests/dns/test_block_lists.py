"""Named block lists, their keys, and lists that fail. Every zone is served on loopback."""

import asyncio

import pytest
from msgspec.structs import replace

from spamd.base import log
from spamd.senders.authentication import block_lists
from spamd.senders.authentication import resolver as resolver_module
from spamd.senders.authentication.advice import check_senders
from tests.dns.test_resolver import until
from tests.senders import test_end_to_end
from tests.senders.authentication.test_checks import Site, mail
from tests.support.mail import HAM
from tests.support.pages import block
from tests.support.processes import eventually
from tests.support.product import Cli

KEY = "s3cretkey"
# The list as it is set, its zone, how its answers begin, those that count and those that do not.
CLIENT_LISTS = [
    ("spamhaus", "zen.spamhaus.org", "127.0.0", [2, 3, 4, 9, 10, 11, 30], [20]),
    ("spamcop", "bl.spamcop.net", "127.0.0", [2], [1, 3]),
    ("abusix", f"{KEY}.combined.mail.abusix.zone", "127.0.0", [2, 3, 4, 200], [11, 12]),
    (f"{KEY}.zen.dq.spamhaus.net", f"{KEY}.zen.dq.spamhaus.net", "127.0.0", [2], [20]),
    ("own.example", "own.example", "127.0.0", [2, 77], [1, 255]),
]
DOMAIN_LISTS = [
    ("spamhaus", "dbl.spamhaus.org", "127.0.1", [2, 4, 5, 6], [102, 103, 104, 105, 106, 255]),
    ("uribl", "multi.uribl.com", "127.0.0", [2, 6, 14], [1, 4, 8, 12, 255]),
    ("Multi.URIBL.com.", "multi.uribl.com", "127.0.0", [2], [4]),
    ("surbl", "multi.surbl.org", "127.0.0", [8, 16, 64, 80, 192], [1, 4, 32, 128]),
    ("abusix", f"{KEY}.dblack.mail.abusix.zone", "127.0.1", [1, 3], [2]),
    (f"{KEY}.dbl.dq.spamhaus.net", f"{KEY}.dbl.dq.spamhaus.net", "127.0.1", [2], [102]),
]
ZONE = [
    *(
        f"{entry.format(code)}.{zone}. A {start}.{code}"
        for entry, lists in (("{}.113.0.203", CLIENT_LISTS), ("code{}.example", DOMAIN_LISTS))
        for _, zone, start, counted, ignored in lists
        for code in counted + ignored
    ),
    *(f"2.0.0.127.{zone}. A 127.0.0.2" for _, zone, *_ in CLIENT_LISTS),
    f"dbltest.com.{KEY}.dbl.dq.spamhaus.net. A 127.0.1.2",
    "test.uribl.com.multi.uribl.com. A 127.0.0.14",
    "2.0.0.127.disabled.zen.dq.spamhaus.net. A 127.255.255.250",
]


@pytest.fixture
def key_file(tmp_path):
    """As Notepad saves it."""
    (tmp_path / "key").write_bytes(f"\ufeff{KEY} \r\n".encode())
    return tmp_path / "key"


@pytest.mark.parametrize("case", CLIENT_LISTS, ids=lambda case: case[0])
def test_which_answers_about_a_client_count(dns_server, key_file, case):
    name, zone, _, counted, ignored = case
    site = Site(dns_server, client_lists=(name,), key_files={"abusix": key_file})
    for code in counted + ignored:
        shown = [listing.zone for listing in site(mail(), f"203.0.113.{code}").listings]
        assert shown == [zone.removeprefix(f"{KEY}.")] * (code in counted)


@pytest.mark.parametrize("case", DOMAIN_LISTS, ids=lambda case: case[0])
def test_which_answers_about_a_link_count(dns_server, key_file, case):
    name, _, _, counted, ignored = case
    site = Site(dns_server, domain_lists=(name,), key_files={"abusix": key_file})
    found = site(mail(), links=[f"www.code{code}.example" for code in ignored + counted])
    assert [listing.name for listing in found.listings] == [f"code{n}.example" for n in counted]


@pytest.mark.parametrize("door", ["proxy", "milter"])
def test_the_manuals_settings(door, running, serve, sink, resolver, tmp_path, key_file):
    lines = block("authentication.md", "spamd.toml", {"/etc/spamd/spamhaus.key": key_file})
    # The site adds settings of its own, so the section's name goes on each line.
    config = "\n".join(f"dns.{line}" for line in lines.splitlines()[1:])
    site = test_end_to_end.Site(door, running, serve, sink, resolver, tmp_path)
    site.start(str(tmp_path / "empty.sqlite"), config)
    assert site.judged(HAM) == "No"
    for code, verdict in [(102, "No"), (4, "No"), (14, "Yes listed-link")]:
        assert site.judged(f"Subject: See\n\nhttp://code{code}.example/\n".encode()) == verdict
    assert site.judged(HAM, "203.0.113.2") == "Yes listed-client"

    header = site.send(HAM, "203.0.113.2")
    eventually(lambda: header["X-Spam-Id"] in site.cli("recent", "--json").stdout)
    explained = site.cli("explain", "--id", header["X-Spam-Id"]).stdout
    assert "203.0.113.2 is in zen.dq.spamhaus.net" in explained
    assert "problem" not in site.spamd.log
    resolver.fault = lambda name: "servfail" if KEY in name else 0
    assert site.judged(HAM, "203.0.113.7") == "No"
    eventually(lambda: "block list zen.dq.spamhaus.net" in site.spamd.log)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("empty.sqlite*"))
    assert b"zen.dq" in stored
    assert KEY not in f"{explained} {header} {site.spamd.log} {stored}"


@pytest.mark.parametrize("fault", ["silent", "refused"])
def test_a_dead_list_is_rested_until_it_answers(resolver, monkeypatch, fault):
    monkeypatch.setattr(resolver_module, "TIME_LIMIT", 2.0)
    monkeypatch.setattr(resolver_module, "_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(block_lists, "_REST_SECONDS", 0.05)
    monkeypatch.setattr(log, "problem_watchers", [(problems := []).append])
    site = Site(resolver, client_lists=("own.example", "spamcop"))

    async def zones(code):
        return [each.zone for each in (await site.receive(mail(), f"203.0.113.{code}")).listings]

    async def story():
        await zones(50)
        await until(lambda: resolver.asked["2.0.0.127.own.example"])
        resolver.fault = lambda name: fault if name.endswith("own.example") else 0
        await zones(51)
        await until(lambda: problems.count("blocklist") > 1)
        assert await zones(2) == ["bl.spamcop.net"]
        assert not resolver.asked["2.113.0.203.own.example"]
        resolver.fault = lambda name: 0
        async with asyncio.timeout(30):
            while not await zones(77):
                await asyncio.sleep(0.05)

    asyncio.run(story())
    assert set(problems) == {"blocklist"}


@pytest.mark.parametrize(
    ("key", "level", "words"),
    [
        (KEY, "ok", "zen.dq.spamhaus.net answers"),
        ("disabled", "warning", "refuses our lookups with 127.255.255.250"),
        ("mistyped", "warning", "check its name and your key"),
        (f"{KEY}.zen.dq.spamhaus.net", "problem", "expected only the block list's key"),
    ],
)
def test_check_tries_the_key_and_does_not_show_it(dns_server, key_file, key, level, words):
    key_file.write_text(key)
    site = Site(dns_server)
    dns = replace(site.settings.dns, client_lists=("spamhaus",), key_files={"spamhaus": key_file})
    *_, (found, _, text) = check_senders(replace(site.settings, dns=dns))
    assert found == level and words in text and key not in text


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('client_lists = ["abusix"]', "abusix needs a file with your key"),
        ('client_lists = ["uribl"]', "belongs in dns.domain_lists"),
        ('key_files.spamhouse = "key"', "only the names spamhaus and abusix"),
        ('client_lists = ["abusix"]\nkey_files.abusix = "absent"', "absent: No such file"),
    ],
)
def test_a_list_that_cannot_work_stops_the_start(dns_server, tmp_path, config, words):
    (path := tmp_path / "lists.toml").write_text(
        f'[dns]\nresolver = "{dns_server.address}"\n{config}'
    )
    cli = Cli(tmp_path, str(tmp_path / "store.sqlite"))
    assert words in cli("--config", path, "serve", status=1).stderr
