import asyncio
import random
from ipaddress import ip_address, ip_network

import pytest

from spamd.base.errors import SpamdError
from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import DnsSettings, PolicySettings, ProxySettings
from spamd.engine.envelope import Envelope
from spamd.engine.lookup import Lookup
from spamd.engine.policy import should_reject
from spamd.learning import backup
from spamd.learning.trainer import Trainer
from spamd.message import digest
from spamd.senders.authentication.results import Authentication, Check
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case
from spamd.senders.rule_review import RulesNow, preview
from spamd.store import ALL
from spamd.store.correspondents import Sent, remember
from spamd.store.memory import MemoryStore
from spamd.store.patterns import Patterns
from spamd.store.recent import Outline, Recent, Sighting, new_id
from spamd.store.rule_names import rule_name
from spamd.store.sender_rules import add_rule, all_rules, checked_rule, remove_rule
from tests.support.files import mail_with, zipped
from tests.support.mail import message

AUTHOR, READER, SALES = "sender@example.com", "reader@example.org", "sales@example.org"
PROVED = Check("dmarc", "pass", "example.com", "reject")
FAILED = Check("dmarc", "fail", "example.com", "reject")
UTF8 = "Content-Type: text/plain; charset=utf-8\n"
HTML = "Content-Type: text/html\n"


class Worker:
    """Judges and records mail as a daemon does, with one cache for as long as it lives."""

    def __init__(self, store=None, **settings):
        self.store, self.settings = store or MemoryStore(), Settings(**settings)
        self.lookup = Lookup(self.store, self.settings)

    def signs(self, raw=None, *checks, sender=AUTHOR, client="203.0.113.66", to=(READER,)):
        read = digest(raw or message(), on_wire=True)
        route = Route(self.settings, read.facts.header, parse_ip(client), "", sender, to)
        case = Case(read.facts, read.facts.authors, "", route, Authentication(checks))
        self.verdict, evidence = asyncio.run(self.lookup.judge(read, case))
        self.seen = Sighting(
            new_id(), 1, read.identity, *self.verdict[:3], "delivered", read.subject, read.sender,
            sender, list(to), client, evidence=evidence, outline=Outline.of(read.facts),
        )  # fmt: skip
        Recent(self.store, self.settings.recent).add([(self.seen, read.tokens)])
        return [sign.token.removeprefix("sign:") for sign in self.verdict.signs]

    def reasons_now(self):
        seen, read = Recent(self.store, self.settings.recent).get(self.seen.id)
        (evidence,) = RulesNow(self.store, self.settings).evidence([(read, seen)])
        return [sign.reason for sign in evidence.signs]

    def preview(self, *rule):
        return preview(self.store, self.settings, checked_rule(*rule))


@pytest.mark.parametrize(
    "pasted",
    [
        "Ann Lee <Ann@example.com>", '"Lee, Ann" <ann@example.com>;', "Lee, Ann <ann@example.com>",
        "From: Ann <ann@example.com>", "<ann@example.com>.", "ann@example.com.", "ann@example.com,",
        "MAILTO:ann%40example.com?subject=Hi", "Ann [mailto:ann@example.com]", "ann@example.com。",
        "ann@example.com <mailto:ann@example.com>", "\u202aann@example.com\u202c\xa0",
        '"boss@example.org" <ann@example.com>', "李安<ann@example.com>",
    ],
)  # fmt: skip
def test_an_address_as_people_paste_it(pasted):
    store = MemoryStore()
    add_rule(store, "block", pasted, pasted)
    assert all_rules(store) == [("block", "ann@example.com", "ann@example.com", False)]
    remove_rule(store, pasted, pasted)
    assert not all_rules(store)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (("allow", "@.shop"), "anyone can get a domain"),
        (("allow", "@.co.uk"), "anyone can get a domain"),
        (("allow", "192.0.2.0/24"), "policy.allow"),
        (("reject", "via:example.com"), "known forwarder"),
        (("block", "0.0.0.0/0"), "no wider than /8"),
        (("block", "192.0.2.256"), "expected a sender"),
        (("block", "A <a@x.org>, B <b@x.org>"), "expected a sender"),
        (("block", "a@.example.com"), "expected a sender"),
        (("block", "phrase:!!!"), "needs a word"),
        (("block", "phrase:" + "word " * 40), "at most 150"),
        (("block", "phrase:free.*money"), "not a pattern"),
        (("allow", "phrase:hello"), "can only be blocked"),
        (("block", "attachment:iso, exe"), "expected the ending"),
    ],
)
def test_a_rule_that_would_surprise_is_refused(rule, complaint):
    with pytest.raises(SpamdError, match=complaint):
        checked_rule(*rule)


def test_any_text_is_refused_or_gets_a_name_that_stays_the_same():
    chance, accepted = random.Random(1), 0
    pieces = [*"@.<>[]:,/\" $%'１é́\u202e\udcff票ก้ก€", "a", "b.org", "192.0.2.1", "::", "via:", "24"]
    for _ in range(20_000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        store = MemoryStore()
        try:
            name = rule_name(text := chance.choice(["", "", "phrase:", "attachment:"]) + text)
        except SpamdError:
            continue
        accepted += 1
        assert rule_name(name) == name, text
        add_rule(store, "block", text)
        Patterns(store.read({"lists": ALL})["lists"])
    assert accepted > 2000


@pytest.mark.parametrize(
    ("rule", "sender", "matches"),
    [
        ("@.example.shop", "a@example.shop", True),
        ("@.example.shop", "a@" + "x." * 40 + "Example.shop", True),
        ("@.example.shop", "a@myexample.shop", False),
        ("@.example.shop", "a@example.shop.example", False),
        ("@.shop", "a@any.shop", True),
        ("@.shop", "a@workshop", False),
        ("@.xn--fiqs8s", "a@例子.中国", True),
    ],
)
def test_subdomains(rule, sender, matches):
    worker = Worker()
    add_rule(worker.store, "block", rule)
    assert worker.signs(sender=sender) == ["blocked"] * matches


def test_networks_match_as_the_library_says():
    chance, store = random.Random(2), MemoryStore()
    near = [int(ip_address("192.0.2.0")), int(ip_address("2001:db8::"))]

    def address():
        return ip_address(chance.choice(near) + chance.randrange(512))

    networks = {ip_network(address()).supernet(chance.randrange(6)) for _ in range(60)}
    for network in networks:
        add_rule(store, "block", str(network))
    patterns = Patterns(store.read({"lists": ALL})["lists"])
    for client in (address() for _ in range(300)):
        found = [ip_network(r.sender) for rs in patterns.about_client(client, [""]) for r in rs]
        assert found == sorted((n for n in networks if client in n), key=lambda n: -n.prefixlen)


def test_a_worker_follows_each_change_from_the_next_message(store):
    worker = Worker(store)
    for rule, sign in [
        ("mx.example.com[203.0.113.66]", "blocked"),
        ("phrase:hello", "blocked-phrase"),
    ]:
        assert worker.signs() == []
        add_rule(store, "block", rule)
        assert worker.signs() == [sign]
        remove_rule(store, rule)
    add_rule(store, "block", "203.0.113.9/24", SALES)
    assert [worker.signs(to=to) for to in ([READER], [SALES], [READER, SALES])] == [
        [], ["blocked"], ["disputed"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("phrase", "raw", "matches"),
    [
        ("wire the funds", message("Please WIRE\nthe  funds!"), True),
        ("wire the funds", message("ｗｉ\u200bｒｅ the 𝐟𝐮𝐧𝐝𝐬", headers=UTF8), True),
        ("wire the funds", message("w<b>ir</b>e the<br>funds", headers=HTML), True),
        ("wire the funds", message(subject="=?utf-8?q?Wire_the_funds?="), True),
        ("wire the funds", b"From: Wire The Funds <a@example.com>\n\nHello\n", True),
        ("wire the funds", message("Rewire the funds, wire the fundsx"), False),
        ("wire the funds", message("The funds wire"), False),
        ("wire the funds", message("funds", subject="Wire the"), False),
        ("cialis", message("Our specialist"), False),
        ("100%", message("100 people"), False),
        ("代开发票", message("本公司可代 开*发票。", headers=UTF8), True),
        ("代开发票", message("代开会的人要开发票", headers=UTF8), False),
        ("加VX领取", message("请加vx领取奖品", headers=UTF8), True),
        ("票", message("发票", headers=UTF8), True),
        ("ข้าว", message("ข่าว", headers=UTF8), False),
    ],
)  # fmt: skip
def test_phrases(phrase, raw, matches):
    worker = Worker()
    add_rule(worker.store, "block", f"phrase:{phrase}")
    assert worker.signs(raw) == ["blocked-phrase"] * matches


@pytest.mark.parametrize(
    ("files", "matches"),
    [
        ({"Disk.ISO": b"1"}, True),
        ({"disk.iso. ": b"1"}, True),
        ({"a.zip": zipped({"in/disk.iso": b"1"})}, True),
        ({"a.tar.xz": b"1"}, True),
        ({"a.xz": b"1", "iso": b"1", "iso.txt": b"1", "a.iso.txt": b"1"}, False),
    ],
)
def test_attachment_types_hold_even_for_an_allowed_sender(files, matches):
    worker = Worker(policy=PolicySettings(blocked_attachments=("*.iso", "TAR.XZ")))
    add_rule(worker.store, "allow", AUTHOR)
    raw = mail_with(files).replace(b"From:", f"From: {AUTHOR}\nX-Was:".encode(), 1)
    assert worker.signs(raw, PROVED) == ["blocked-attachment" if matches else "allowed"]
    assert len(worker.preview("block", "attachment:iso").matched) == (
        matches and "a.tar.xz" not in files
    )


def test_when_a_block_rejects():
    worker = Worker()

    def rejects(*checks, to=(READER,), settings=worker.settings):
        worker.signs(None, *checks, to=to)
        return should_reject(settings, Envelope(recipients=to), worker.verdict)

    add_rule(worker.store, "reject", "@.com")
    assert rejects()
    assert not rejects(to=[READER, "postmaster@example.org"])
    assert not rejects(settings=Settings(proxy=ProxySettings(after_queue=True)))
    add_rule(worker.store, "block", "@example.com", SALES)
    assert not rejects(to=[READER, SALES]) and worker.verdict.label == "spam"
    add_rule(worker.store, "allow", "@.example.com")
    add_rule(worker.store, "reject", "203.0.113.0/24")
    assert not rejects() and worker.verdict.label == "spam"
    assert not rejects(PROVED) and worker.verdict.label == "ham"


def test_the_verdict_now_follows_the_rules_of_now():
    worker, reply = Worker(), message("Wire the funds.", headers="In-Reply-To: <q@example.org>\n")
    remember(worker.store, [Sent("q@example.org", [AUTHOR], 0)])
    add_rule(worker.store, "block", AUTHOR)
    add_rule(worker.store, "block", "phrase:wire the funds")
    assert worker.signs(reply) == ["blocked", "blocked-phrase"]
    remove_rule(worker.store, AUTHOR)
    assert worker.reasons_now() == ["It holds the blocked phrase “wire the funds”."]
    remove_rule(worker.store, "phrase:Wire the funds")
    assert worker.reasons_now() == ["It answers a message that one of our users sent."]
    add_rule(worker.store, "block", "203.0.113.0/24")
    assert worker.reasons_now() == ["The sender 203.0.113.0/24 is blocked."]


def test_an_allow_that_cannot_hold_says_so():
    worker = Worker()
    assert "will hold only" in worker.preview("allow", AUTHOR).warnings[0]
    worker.signs(None, PROVED)
    assert worker.preview("allow", AUTHOR).warnings == []
    add_rule(worker.store, "allow", AUTHOR)
    assert worker.reasons_now() == [f"It is proved to be from {AUTHOR}, who is allowed."]
    assert worker.signs(None, FAILED) == ["forged"]
    assert "cannot hold for mail like 1 of" in worker.preview("allow", AUTHOR).warnings[0]
    assert "cannot hold: nothing proved" in worker.reasons_now()[1]
    worker.settings = Settings(dns=DnsSettings(lookups=False))
    assert "dns.lookups is false" in worker.preview("allow", AUTHOR).warnings[0]
    assert "dns.lookups is false" in worker.reasons_now()[1]


def test_a_block_says_that_it_tags_nothing_while_spamd_observes():
    assert Worker().preview("block", AUTHOR).warnings == []
    (warning,) = Worker(proxy=ProxySettings(observe=True)).preview("block", AUTHOR).warnings
    assert "only observes" in warning


def test_the_preview_counts_what_the_records_can_tell(store):
    worker = Worker(store)
    worker.signs(message(subject="Wire the funds"), sender="a@x.shop", client="192.0.2.1")
    worker.signs(message("The funds are on the wire."), to=[SALES])
    worker.signs(message("Hello."))
    for rule, counts in {
        ("block", "@.shop"): (1, 0),
        ("block", "@.example.com"): (3, 0),
        ("block", "@.example.com", SALES): (1, 0),
        ("block", "203.0.113.0/24"): (2, 0),
        ("block", "phrase:wire the funds"): (1, 1),
        ("block", "phrase:funds"): (2, 0),
        ("block", "phrase:lottery"): (0, 0),
    }.items():
        found = worker.preview(*rule)
        assert (len(found.matched), len(found.possible)) == counts, rule
    assert not all_rules(store)


@pytest.mark.parametrize("way", ["merge", "replace"])
def test_a_backup_brings_rules_to_a_running_worker(store, way):
    old, worker = MemoryStore(), Worker(store)
    add_rule(old, "reject", "203.0.113.0/24")
    add_rule(old, "block", "phrase:hello")
    add_rule(store, "block", "phrase:other")
    assert worker.signs() == []
    snapshot = backup.parse(b"".join(backup.pack(backup.take(old))), "backup")
    if way == "merge":
        backup.merge(Trainer(store, Settings().training), snapshot)
    else:
        backup.replace(store, snapshot)
    assert worker.signs() == ["rejected", "blocked-phrase"]
    assert len(all_rules(store)) == 2 + (way == "merge")
