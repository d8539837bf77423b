"""Sender checks, correspondents and lists, through the proxy and through Postfix's milter."""

import re
import smtplib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.parser import BytesHeaderParser
from uuid import uuid4

import dkim
import pytest

from spamd.base.settings.schema import StoreSettings
from spamd.message.facts import GTUBE
from spamd.store import open_store
from spamd.store.correspondents import Sent, remember
from spamd.store.known_senders import KnownSenders, Question
from tests.support.dns import DnsServer, key_record, signed, txt
from tests.support.mail import HAM, SPAM
from tests.support.milter import ConfiguredDaemon, InsertingMilter, OpenDkim
from tests.support.postfix import Postfix
from tests.support.processes import eventually, free_port
from tests.support.product import Cli, Dialogue
from tests.support.sink import Sink
from tests.support.spamc import SpamcDaemon, request

REAL, STRANGER, LISTED, OFFICE = "192.0.2.10", "203.0.113.66", "203.0.113.99", "198.51.100.7"
READER, SALES = "reader@example.org", "sales@example.org"
BANK, SHOP = "alerts@bank.example", "news@shop.example"
ZONE = [
    txt("bank.example", f"v=spf1 ip4:{REAL} -all"),
    txt("_dmarc.bank.example", "v=DMARC1; p=reject"),
    key_record("bank.example"),
    txt("shop.example", f"v=spf1 ip4:{REAL} ~all"),
    txt("example.org", f"v=spf1 ip4:{OFFICE} -all"),
    txt("_dmarc.example.org", "v=DMARC1; p=none"),
    txt("firm.example", f"v=spf1 ip4:{REAL} -all"),
    txt("news.example.org", f"v=spf1 ip4:{REAL} -all"),
    key_record("lists.example"),
    key_record("uni.example"),
    "99.113.0.203.clients.example. A 127.0.0.2",
    "66.113.0.203.clients.example. A 127.255.255.254",
    "bad.example.links.example. A 127.0.1.2",
]


def written_by(author, raw=HAM, headers=""):
    return headers.encode() + re.sub(rb"(?m)^From: .*", b"From: " + author.encode(), raw, count=1)


def with_attachment(name):
    return (
        "From: a@shop.example\nSubject: Notes\nContent-Type: multipart/mixed; boundary=b\n\n"
        f'--b\n\nHere they are.\n--b\nContent-Disposition: attachment; filename="{name}"\n\nMZ\n'
        "--b--\n"
    ).encode()


class Site:
    """XCLIENT gives each message the client address that the test chooses."""

    def __init__(self, door, running, serve, sink, resolver, folder):
        self.door, self._running, self._serve, self._sink = door, running, serve, sink
        self._resolver, self._folder = resolver, folder

    def start(self, store, config="", before=""):
        self.store, self.cli = store, Cli(self._folder, store)
        config += (
            f'\ndns.resolver = "{self._resolver.address}"\nproxy.hostname = "mail.example.org"\n'
            f'policy.own_networks = ["{OFFICE}"]\n'
            'senders.own_domains = ["example.org", "firm.example"]\n'
        )
        if self.door == "proxy":
            config += 'proxy.trusted_peers = ["127.0.0.1"]'
            self.spamd = self._serve(store=store, config=config)
            self.port = self.spamd.port
            return self
        self.port = free_port()
        main = f"smtpd_authorized_xclient_hosts = 127.0.0.1\nmynetworks = {OFFICE}\n"
        master = f"127.0.0.1:{self.port} inet n - n - - smtpd\n"
        if self.door == "before-queue":
            config += 'proxy.trusted_peers = ["127.0.0.1"]'
            self.spamd = self._serve(store=store, config=config)
            main += f"smtpd_proxy_filter = {self.spamd.address}\n"
        else:
            milter = free_port()
            config += f'milter.listen = "127.0.0.1:{milter}"'
            self.spamd = self._serve(store=store, upstream="", config=config, kind=ConfiguredDaemon)
            main += f"smtpd_milters = {before}inet:127.0.0.1:{milter}\n"
        self._running(Postfix(self._sink, self.port, master, main))
        return self

    def send(self, raw, client=STRANGER, sender="bounces@elsewhere.example", to=(READER,)):
        """The header of the delivered message."""
        label = f"X-Test: {uuid4()}\n".encode()
        raw = raw.replace(b"\r\n", b"\n").replace(b"\n\n", b"\n" + label + b"\n", 1)
        with smtplib.SMTP("127.0.0.1", self.port, "client.example", 60) as smtp:
            smtp.ehlo()
            assert smtp.docmd(f"XCLIENT ADDR={client}")[0] == 220
            smtp.ehlo()
            assert not smtp.sendmail(sender, to, raw.replace(b"\n", b"\r\n"))
        found = eventually(lambda: [d for d in self._sink.deliveries() if label in d.message])
        self.last_delivered = found[0].message
        return BytesHeaderParser().parsebytes(found[0].message)

    def judged(self, *arguments, **options):
        """The verdict in the header, followed by the signs in the log."""
        header = self.send(*arguments, **options)
        line = eventually(lambda: re.search(f"id={header['X-Spam-Id']} .*", self.spamd.log))[0]
        return " ".join([header["X-Spam-Status"].split(",")[0], *re.findall(r"signs=(\S+)", line)])

    def writes_to(self, address, message_id, headers=""):
        raw = f"From: {SALES}\nTo: {address}\nMessage-ID: <{message_id}>\n{headers}\nHello\n"
        self.send(raw.encode(), OFFICE, SALES, [address])

    def knows(self, address):
        with closing(open_store(StoreSettings(self.store))) as store:
            return KnownSenders(store).ask([Question([address])])[0][address].is_correspondent


@pytest.fixture(params=["proxy", "milter"])
def site(request, running, serve, sink, resolver, tmp_path):
    return Site(request.param, running, serve, sink, resolver, tmp_path)


def results(header):
    return [" ".join(value.split()) for value in header.get_all("Authentication-Results", [])]


def test_forgeries_and_programs_are_tagged_before_anything_is_learned(site, tmp_path):
    site.start(str(tmp_path / "empty.sqlite"), "filter.reject_threshold = 0.99")
    assert site.judged(written_by(BANK), REAL, BANK) == "No"
    assert site.judged(signed(written_by(BANK), "bank.example")) == "No"
    assert site.judged(written_by(BANK)) == "Yes forged"
    assert site.judged(written_by("boss@example.org")) == "Yes forged-own"
    assert site.judged(written_by(SHOP)) == "No"
    assert site.judged(written_by(BANK), "127.0.0.1") == "No"
    assert site.judged(with_attachment("notes.pdf.exe")) == "Yes disguised-program"
    assert site.judged(with_attachment("setup.vbs")) == "Yes program"
    assert site.judged(with_attachment("notes.pdf")) == "No"
    with pytest.raises(smtplib.SMTPDataError, match="550"):
        site.send(f"Subject: Test\n\n{GTUBE}\n".encode())
    with pytest.raises(smtplib.SMTPDataError, match="552"):
        site.send(b"Authentication-Results: mail.example.org; none\n" * 301 + HAM)


@pytest.mark.parametrize("site", ["proxy", "milter", "before-queue"], indirect=True)
def test_a_forgery_is_tagged_however_innocent_and_is_explained(site, trained):
    site.start(trained, 'filter.reject_threshold = 0.99\nsenders.forwarders = ["uni.example"]')
    claims = (
        "Authentication-Results: MAIL.example.org; dmarc=pass header.from=bank.example\n"
        "Authentication-Results: other.example; spf=pass\n"
        "Authentication-Results: (a) mail.example.org; spf=fail; auth=pass\n"
        f"Authentication-Results: ({'a' * 290}) mail.example.org; dmarc=pass\n"
    )
    header = site.send(written_by(BANK, headers=claims), sender=BANK)
    assert header["X-Spam-Flag"] == "YES"
    assert results(header) == [
        "mail.example.org; spf=fail smtp.mailfrom=bank.example; dkim=none;"
        " dmarc=fail (p=reject) header.from=bank.example",
        "other.example; spf=pass",
    ]
    reason = "It claims to be from bank.example, but fails that domain's DMARC."
    eventually(lambda: reason in site.cli("recent").stdout)
    assert reason in site.cli("explain", "--id", header["X-Spam-Id"]).stdout
    assert reason in site.cli("explain", "-", stdin=site.last_delivered).stdout
    assert site.judged(signed(written_by(BANK), "uni.example")) == "No forwarded"

    post = written_by(BANK, headers="List-Post: <mailto:talk@lists.example>\n")
    assert site.judged(signed(post, "lists.example")) == "Yes forged"
    site.writes_to("talk@lists.example", "post@example.org")
    eventually(lambda: site.knows("talk@lists.example"))
    assert site.judged(signed(post, "lists.example")) == "No forwarded"
    assert site.judged(post) == "Yes forged"


@pytest.mark.parametrize("site", ["proxy"], indirect=True)
def test_our_subdomains_are_ours(site, trained):
    site.start(trained)
    assert site.judged(written_by("x@mail.example.org")) == "Yes forged-own"
    assert site.judged(written_by("x@notexample.org")) == "No"
    # A subdomain's own SPF speaks for it, and without one its parent's does.
    assert site.judged(written_by("x@news.example.org"), REAL) == "No"
    assert site.judged(written_by("x@www.firm.example"), REAL) == "No"
    assert site.judged(written_by("x@www.firm.example")) == "Yes forged-own"


@pytest.mark.parametrize("site", ["proxy", "milter", "before-queue"], indirect=True)
def test_an_allowed_sender_loses_forged_results(site, trained):
    site.start(trained, f'policy.allow = [{{sender = "{SHOP}", networks = ["{STRANGER}"]}}]')
    claim = "Authentication-Results: mail.example.org; dmarc=pass header.from=bank.example\n"
    header = site.send(written_by(BANK, headers=claim), sender=SHOP)
    assert header["X-Spam-Status"].endswith("note=trusted")
    (ours,) = results(header)
    assert ours.endswith("dmarc=fail (p=reject) header.from=bank.example")


@pytest.mark.parametrize("returned", ["FULL", "HDRS"])
def test_a_bounce_that_postfix_wrote_is_no_forgery(site, trained, running, returned):
    way_back, port = running(Sink()), free_port()
    main = "myhostname = bank.example\ntransport_maps = inline:{bank.example=error:unknown}\n"
    main += "smtpd_reject_unlisted_recipient = no\n"
    running(Postfix(way_back, port, f"127.0.0.1:{port} inet n - n - - smtpd\n", main))
    with smtplib.SMTP("127.0.0.1", port, "client.example", 60) as smtp:
        letter = f"From: {SALES}\nMessage-ID:\n <order@example.org>\n\nHello\n"
        smtp.sendmail(SALES, [BANK], letter, [f"RET={returned}"])
    (bounce,) = eventually(way_back.deliveries)
    assert b"References:" not in bounce.message

    site.start(trained)
    assert site.judged(bounce.message, sender="") == "Yes forged"
    site.writes_to(BANK, "order@example.org")
    eventually(lambda: site.knows(BANK))
    assert site.judged(bounce.message, sender="") == "No reply"
    assert site.judged(bounce.message) == "Yes forged"


def test_replies_and_correspondents(site, trained):
    site.start(trained)
    reply = written_by(SHOP, SPAM, "In-Reply-To: <quote@example.org>\n")
    assert site.judged(reply) == "Yes"
    site.writes_to("away@shop.example", "away@example.org", "Auto-Submitted: auto-replied\n")
    site.writes_to("onward@shop.example", "onward@example.org", "X-Spam-Id: 1\n")
    site.send(b"Subject: Undelivered\n\nSorry\n", OFFICE, "", ["bounce@shop.example"])
    site.writes_to(SHOP, "quote@example.org")
    eventually(lambda: site.knows(SHOP))
    assert not any(site.knows(f"{name}@shop.example") for name in ("away", "onward", "bounce"))

    assert site.judged(reply) == "No reply"
    assert site.judged(written_by(SHOP), REAL, SHOP) == "No correspondent"
    assert site.judged(written_by(SHOP, SPAM)) == "Yes"
    assert site.judged(written_by("crook@elsewhere.example", reply)).endswith(" thread")
    assert site.judged(written_by(BANK, reply)) == "Yes forged"


def test_lists_change_while_it_runs(site, trained):
    site.start(trained)
    offer, note = written_by(SHOP, SPAM), written_by(SHOP)
    site.cli("senders", "block", "@shop.example")
    assert site.judged(note, REAL, SHOP) == "Yes blocked"
    site.cli("senders", "allow", SHOP, "--for", SALES)
    assert site.judged(offer, REAL, SHOP, [SALES]) == "No allowed"
    assert site.judged(note, STRANGER, SHOP, [SALES]) == "Yes blocked"
    assert "sales" not in str(header := site.send(offer, REAL, SHOP, [READER, SALES]))
    assert not header["X-Spam-Flag"]
    site.cli("senders", "remove", "@shop.example")
    assert site.judged(offer, STRANGER, SHOP, [SALES]) == "Yes"
    site.cli("senders", "block", SHOP, "--for", READER)
    assert site.judged(note, to=[READER]) == "Yes blocked"
    assert site.judged(note, to=[READER, "postmaster@example.org"]) == "No disputed"
    assert site.cli("senders", "list").stdout.splitlines() == [
        f"block {SHOP} for {READER}",
        f"allow {SHOP} for {SALES}",
    ]


def test_a_users_marks_make_a_rule_for_that_user_alone(site, trained):
    site.start(trained)
    issues = [written_by(SHOP, HAM).replace(b"Agenda", b"Agenda %d" % n) for n in range(5)]
    for kept in issues[3:]:
        site.cli("mark", "ham", "--by", "postmaster@example.org", "-", stdin=kept)
    site.cli("mark", "spam", "--by", READER, "-", stdin=issues[0])
    delivered = site.send(issues[1], REAL, SHOP)
    assert not delivered["X-Spam-Flag"]
    eventually(lambda: delivered["X-Spam-Id"] in site.cli("recent").stdout)
    site.cli("mark", "spam", "--by", READER, "--id", delivered["X-Spam-Id"])
    assert site.judged(issues[2], REAL, SHOP, [READER]) == "Yes blocked"
    assert site.judged(issues[2], REAL, SHOP, [SALES]) == "No"
    assert site.judged(issues[2], REAL, SHOP, [READER, SALES]) == "No disputed"
    site.cli("mark", "forget", "--by", READER, "-", stdin=issues[0])
    assert site.judged(issues[2], REAL, SHOP, [READER]) == "No"
    site.cli("mark", "ham", "--by", SALES, "-", stdin=issues[0])
    assert site.judged(written_by(SHOP, SPAM), REAL, SHOP, [SALES]) == "No allowed"
    assert "allowed" not in site.judged(written_by(SHOP, SPAM), STRANGER, SHOP, [SALES])


@pytest.mark.parametrize("site", ["proxy"], indirect=True)
@pytest.mark.parametrize("by_id", [False, True])
def test_junking_forgeries_does_not_block_the_real_sender(site, trained, by_id):
    site.start(trained)
    for number in range(2):
        phish = written_by(BANK, SPAM + b"Code %d\n" % number)
        id = site.send(phish)["X-Spam-Id"]
        eventually(lambda id=id: id in site.cli("recent").stdout)
        which = ["--id", id] if by_id else ["-"]
        site.cli("mark", "spam", "--by", READER, *which, stdin=site.last_delivered)
    assert len(site.cli.json("marks")) == 2
    assert site.judged(written_by(BANK), REAL, BANK) == "No"


def test_block_lists_and_a_verdict_that_the_sender_wrote(site, tmp_path):
    site.start(
        str(tmp_path / "empty.sqlite"),
        'dns.client_lists = ["clients.example"]\ndns.domain_lists = ["links.example"]\n'
        'senders.earlier_verdict = "X-Spam-Flag: YES"\nsenders.gateways = ["192.0.2.200"]',
    )
    assert site.judged(HAM, LISTED) == "Yes listed-client"
    # This client's answer means that we may not ask.
    assert site.judged(HAM, STRANGER) == "No"
    assert site.judged(b"Subject: See\n\nhttp://www.bad.example/x\n") == "Yes listed-link"
    # A milter cannot tell the sender's first field from an earlier milter's.
    on_top = "Yes earlier-filter" if site.door == "milter" else "No"
    assert site.judged(b"X-Spam-Flag: YES\n" + HAM) == on_top
    assert site.judged(b"X-Spam-Flag: YES\n" + HAM, "192.0.2.200") == "Yes earlier-filter"
    below_entry = HAM.replace(b"From:", b"X-Spam-Flag: YES\nFrom:")
    assert site.judged(below_entry, "192.0.2.200") == "No"
    assert site.judged(below_entry) == "No"


@pytest.mark.parametrize("fault", ["silent", "servfail", 6])
def test_a_failing_resolver_is_no_evidence_and_mail_keeps_flowing(site, trained, resolver, fault):
    resolver.fault = lambda name: fault
    site.start(trained)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.send, written_by(BANK), sender=BANK)
        eventually(lambda: resolver.asked)
        assert site.judged(SPAM, "127.0.0.1") == "Yes"
        header = waiting.result()
    assert header["X-Spam-Status"].startswith("No")
    assert "dmarc=temperror" in results(header)[0]


def test_a_slow_resolver_still_catches_a_forgery_and_is_asked_once(site, trained, resolver):
    resolver.fault = lambda name: 0.5
    site.start(trained)
    for _ in range(2):
        assert site.judged(written_by(BANK), sender=BANK) == "Yes forged"
    assert resolver.asked["_dmarc.bank.example"] == 1


def test_nothing_is_looked_up_when_lookups_are_off(site, trained, resolver):
    site.start(trained, "dns.lookups = false")
    assert site.judged(written_by(BANK), sender=BANK) == "No"
    assert not resolver.asked


def test_an_earlier_hop_is_believed_unless_a_stranger_goes_around_it(site, trained, resolver):
    site.start(
        trained, 'senders.results_from = "gw.example.org"\nsenders.gateways = ["192.0.2.200"]'
    )
    field = "Authentication-Results: gw.example.org; dmarc={} (p=reject) header.from=bank.example\n"
    failed, passed = (written_by(BANK, headers=field.format(each)) for each in ("fail", "pass"))
    assert site.judged(failed, "192.0.2.200") == "Yes forged"
    assert site.judged(passed, "192.0.2.200") == "No"
    assert not resolver.asked
    assert site.judged(passed, STRANGER) == "Yes forged"


@pytest.mark.parametrize("site", ["proxy"], indirect=True)
def test_correspondents_can_be_turned_off(site, trained):
    with closing(open_store(StoreSettings(trained))) as store:
        remember(store, [Sent("quote@example.org", [SHOP], 0)])
    site.start(trained, "senders.correspondents = false").writes_to(BANK, "new@example.org")
    assert site.judged(written_by(SHOP, SPAM, "In-Reply-To: <quote@example.org>\n")) == "Yes"
    assert not site.knows(BANK)


def test_spamc_remembers_whom_a_signed_in_user_writes_to(running, tmp_path, trained):
    daemon = running(SpamcDaemon(tmp_path, trained))

    def status(raw):
        with Dialogue(daemon.port) as talk:
            talk.write(request("CHECK", raw))
            return re.search(rb"Spam: (\w+)", talk.socket.makefile("rb").read())[1]

    for protocol, address in (("ESMTPS", BANK), ("ESMTPSA", SHOP)):
        status(
            f"Received: from home ([{STRANGER}])\n\tby mail.example.org (Postfix) with {protocol}"
            f" id 1\nFrom: {SALES}\nTo: {address}\nMessage-ID: <to.{address}>\n\nHi\n".encode()
        )
    replies = {to: written_by(to, SPAM, f"In-Reply-To: <to.{to}>\n") for to in (BANK, SHOP)}
    eventually(lambda: status(replies[SHOP]) == b"False")
    assert status(replies[BANK]) == b"True"


@pytest.mark.parametrize("site", ["milter"], indirect=True)
def test_the_results_of_opendkim_stay(site, trained, running, resolver, tmp_path):
    opendkim = running(OpenDkim(tmp_path))
    site.start(trained, before=f"inet:127.0.0.1:{opendkim.port}, ")
    mail = signed(HAM, "example.com", "s", opendkim.private_key)
    record = txt("s._domainkey.example.com", opendkim.record.decode())
    resolver.server = running(DnsServer(tmp_path, [record]))
    ours, theirs = sorted(results(site.send(mail)), key=lambda field: "spf=" not in field)
    assert "dkim=pass header.d=example.com" in ours
    assert theirs.startswith("mail.example.org; dkim=pass (2048-bit key")


@pytest.mark.parametrize("site", ["milter"], indirect=True)
def test_an_earlier_milters_verdict_counts(site, trained, running, tmp_path):
    opendkim, verdict = running(OpenDkim(tmp_path)), "mail.example.org; dkim=fail"
    config = f'senders.earlier_verdict = "Authentication-Results: {verdict}"'
    site.start(trained, config, before=f"inet:127.0.0.1:{opendkim.port}, ")
    mail = signed(HAM, "example.com", "s", opendkim.private_key)
    assert site.judged(mail) == "No"
    assert site.judged(mail + b"More.\n").endswith(" earlier-filter")
    assert verdict.encode() in b" ".join(site.last_delivered.split())


@pytest.mark.parametrize("site", ["milter"], indirect=True)
def test_an_earlier_milters_fields_above_the_hidden_received_line(site, trained, running):
    relays = "mail.example.org; arc=none; iprev=pass; spf=fail smtp.mailfrom=shop.example"
    earlier = running(InsertingMilter({"Authentication-Results": relays, "X-Junk": "yes"}))
    site.start(trained, 'senders.earlier_verdict = "X-Junk: yes"', f"inet:{earlier.address}, ")
    claim = "Authentication-Results: mail.example.org; arc=pass; dmarc=pass header.from=a.example\n"
    assert site.judged(claim.encode() + HAM).endswith(" earlier-filter")
    above = site.last_delivered.partition(b"Received: from client.example")[0]
    assert relays.encode() in above and b"X-Junk: yes" in above
    assert b"dmarc=pass" not in site.last_delivered


@pytest.mark.parametrize("site", ["milter"], indirect=True)
def test_signed_fields_that_postfix_removes_make_no_forgery(
    site, trained, running, tmp_path, monkeypatch
):
    monkeypatch.setattr(dkim.DKIM, "SHOULD_NOT", ())
    site.start(trained, before=f"inet:127.0.0.1:{running(OpenDkim(tmp_path)).port}, ")
    names = [b"from", b"subject", b"bcc", b"content-length", b"return-path"]
    body = HAM.partition(b"\n\n")[2]
    on_the_wire = len(body) + body.count(b"\n")
    for fields in (
        f"Bcc: {READER}\n",
        f"Bcc:\nContent-Length: {len(body)}\n",
        f"Bcc: <{READER}>\nContent-Length: {on_the_wire}\nReturn-Path: <{SHOP}>\n",
    ):
        mail = signed(written_by(BANK, headers=fields), "bank.example", include_headers=names)
        header = site.send(mail, sender=SHOP)
        assert "dmarc=pass" in results(header)[0]
        assert not (header["Bcc"] or header["Content-Length"] or header["X-Spam-Flag"])
    assert site.judged(mail.replace(b"Agenda", b"Urgent"), sender=SHOP) == "Yes forged"


def test_an_allow_with_subdomains_holds_only_with_proof_and_says_so(site, trained):
    site.start(trained)
    site.cli("senders", "block", "@.example")
    assert site.judged(written_by(SHOP), REAL, SHOP) == "Yes blocked"
    unproved = site.send(written_by(SHOP), STRANGER, SHOP)["X-Spam-Id"]
    eventually(lambda: unproved in site.cli("recent").stdout)
    made = site.cli("--config", site.spamd.config, "senders", "allow", "@.shop.example")
    assert "cannot hold for mail like 1 of these" in made.stderr
    assert site.judged(written_by(SHOP), REAL, SHOP) == "No allowed"
    assert site.judged(written_by(SHOP), STRANGER, SHOP) == "Yes blocked"
    assert f"The allow for {SHOP} cannot hold" in site.cli("explain", "--id", unproved).stdout
