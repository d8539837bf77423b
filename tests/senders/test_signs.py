import asyncio
import re

import pytest

from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.bayes.signs import SIGNS, as_evidence
from spamd.engine.lookup import Lookup
from spamd.message import digest
from spamd.message.facts import GTUBE, Facts
from spamd.message.programs import is_disguised_program, is_program
from spamd.senders.authentication.results import Authentication, Check
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case, weigh
from spamd.store import Change
from spamd.store.correspondents import Sent, remember
from spamd.store.known_senders import KnownSenders
from spamd.store.memory import MemoryStore
from spamd.store.sender_rules import add_rule, all_rules, follow_marks
from spamd.store.statements import Dossier, Statement
from tests.support.mail import message
from tests.support.processes import ROOT
from tests.support.product import CORPUS

NEWS, READER = "news@example.com", "reader@example.org"
PROVED = Check("dmarc", "pass", "example.com", "reject")
FAILED = Check("dmarc", "fail", "example.com", "reject")


def case_of(*checks, header=f"From: {NEWS}\n", sender=NEWS, to=(READER,)):
    facts = Facts(header.encode())
    route = Route(Settings(), facts.header, parse_ip("203.0.113.66"), "", sender, to)
    return Case(facts, facts.authors, "", route, Authentication(checks))


def signs(store, *checks, **options):
    case = case_of(*checks, **options)
    (known,) = KnownSenders(store).ask([case.question])
    return [sign.token.removeprefix("sign:") for sign in weigh(case, known, 0.99).signs]


def change_marks(store, before, after):
    def opinions(labels):
        marks = [Statement("mark", label, "reader", at=n) for n, label in enumerate(labels)]
        return {str(mark.at): Dossier(address=NEWS, statements=(mark,)) for mark in marks}

    change = Change()
    follow_marks(store, change, opinions(before), opinions(after))
    store.write(change)


def test_the_manual_has_the_same_table():
    text = (ROOT / "docs/senders.md").read_text()
    rows = re.findall(r"^\| `(sign:\S+)` \| (\S+) \| (\w+) \|", text, re.M)
    assert [(token, float(p), decides == "yes") for token, p, decides in rows] == [
        (sign.token, sign.probability, sign.decisive) for sign in SIGNS.values()
    ]


def test_a_sign_that_decides_reaches_any_threshold_and_silences_those_against_it():
    (sign,) = as_evidence({"blocked": NEWS, "correspondent": NEWS}, 0.999999).signs
    assert (sign.token, sign.probability) == ("sign:blocked", 0.999999)


@pytest.mark.parametrize(
    ("name", "program", "disguised"),
    [
        ("Notes.PDF.exe", True, True),
        ("notes.pdf .scr. ", True, True),
        ("notes\u202efdp.exe", True, True),
        ("notes.pdf.com", True, True),
        ("setup-1.2.exe", True, False),
        ("report for example.com", False, False),
        ("notes.exe.pdf", False, False),
        ("exe", False, False),
    ],
)
def test_programs(name, program, disguised):
    assert (is_program(name), is_disguised_program(name)) == (program, disguised)


def test_marks_make_a_rule_for_their_user_and_undoing_them_undoes_it():
    store, before = MemoryStore(), []
    for labels, expected in [
        (["spam"], []),
        (["spam", "spam"], ["blocked"]),
        (["spam", "spam", "ham"], ["allowed"]),
        (["spam", "spam", "ham", "spam"], []),
        (["spam", "spam"], ["blocked"]),
        (["spam", "ham"], ["allowed"]),
        ([], []),
    ]:
        change_marks(store, before, labels)
        before = labels
        assert signs(store, PROVED) == expected
        assert signs(store, PROVED, to=["sales@example.org"]) == []
    assert all_rules(store) == [] and not store.keys("tastes")


def test_a_reply_passes_a_block_from_marks_but_not_a_listed_one():
    store, reply = MemoryStore(), f"From: {NEWS}\nIn-Reply-To: <question@example.org>\n"
    remember(store, [Sent("question@example.org", [NEWS], 0)])
    change_marks(store, [], ["spam", "spam"])
    assert signs(store, header=reply) == ["reply"]
    add_rule(store, "block", "@example.com")
    assert signs(store, header=reply) == ["blocked"]


def test_an_allowed_address_lends_nothing_to_whoever_copies_it():
    store = MemoryStore()
    add_rule(store, "allow", NEWS)
    add_rule(store, "block", "@spam.invalid")
    assert signs(store, FAILED) == ["forged"]
    assert signs(store, sender="x@spam.invalid") == ["blocked"]
    assert signs(store, PROVED, header=f"From: {NEWS}, boss@example.org\n") == []


def test_only_a_bounce_of_our_own_mail_may_fail_dmarc():
    store = MemoryStore()
    remember(store, [Sent("question@example.org", [NEWS], 0)])
    bounce = "From: MAILER-DAEMON@example.com\nReferences: <{}@example.org>\n"
    assert signs(store, FAILED, header=bounce.format("question"), sender="") == ["reply"]
    assert signs(store, FAILED, header=bounce.format("other"), sender="") == ["forged"]


def test_the_words_and_the_senders_of_a_batch_take_one_round_trip(monkeypatch):
    store, reads = MemoryStore(), []
    add_rule(store, "block", NEWS)
    lookup, read = Lookup(store, Settings()), store.read
    monkeypatch.setattr(store, "read", lambda wanted: reads.append(wanted) or read(wanted))

    async def judge(*authors):
        batch = [
            (digest(header.encode()), case_of(header=header, sender=""))
            for header in (f"From: {author}\n" for author in authors)
        ]
        judged = await asyncio.gather(*(lookup.judge(*each) for each in batch))
        return [verdict.label for verdict, _ in judged]

    assert asyncio.run(judge("other@example.com", NEWS)) == ["ham", "spam"]
    assert len(reads) == 1


def test_classify_finds_gtube_unless_the_method_is_classic(trained_cli):
    raw = message(f"Hello\n{GTUBE}")
    assert trained_cli.json("classify", "-", stdin=raw)[0]["score"] > 27
    trained_cli("train", "--method", "classic", "--ham", CORPUS / "ham")
    assert "sign:" not in trained_cli("explain", "-", stdin=raw).stdout
