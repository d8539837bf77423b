import time

import pytest

from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import SenderSettings
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.message.facts import Facts
from spamd.senders.authentication.results import Authentication, Check
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case, weigh
from spamd.senders.impostors.signs import Claims
from spamd.senders.outgoing import from_sent_folder
from spamd.store import ALL
from spamd.store.correspondents import TABLES, Sent, merge, remember
from spamd.store.known_senders import KnownSenders
from spamd.store.memory import MemoryStore
from spamd.store.sender_rules import add_rule, all_rules

READER = "reader@example.org"
SETTINGS = Settings(senders=SenderSettings(protected_names=("Helen Müller",)))
SENT = f"""From: Omar Haddad <omar@example.org>
To: ap@northwind.com, helen.home@gmail.com, talk@lists.example, a@{"long" * 12}.com
Message-ID: <order@example.org>
"""


@pytest.fixture
def store():
    store = MemoryStore()
    remember(store, from_sent_folder(Facts(SENT.encode()), None))
    return store


def evidence(store, author, more="", sender=None, proved=None, client="203.0.113.66", to=READER):
    facts = Facts(f"From: {author}\n{more}\n".encode())
    sender = sender or "".join(facts.authors[:1])
    route = Route(SETTINGS, facts.header, parse_ip(client), "", sender, [to])
    checks = Authentication((Check("dkim", "pass", proved),) if proved else ())
    case = Case(facts, facts.authors, facts.list_post, route, checks, claims=Claims.of(facts))
    (known,) = KnownSenders(store).ask([case.question])
    return weigh(case, known, 0.99).signs


def signs(*arguments, **options):
    return " ".join(each.token.removeprefix("sign:") for each in evidence(*arguments, **options))


@pytest.mark.parametrize(
    ("author", "more", "sentence"),
    [
        ("a@exarnple.org", "", "It is from exarnple.org, which looks like our own example.org."),
        (
            "a@mail.xn--nrthwind-nbh.com",
            "",
            "It is from nоrthwind.com (xn--nrthwind-nbh.com), which looks like northwind.com,"
            " which we know.",
        ),
        (
            "ap@northwind.com",
            "Reply-To: ap@nortwind.com",
            "Replies go to nortwind.com, which looks like northwind.com, which we know.",
        ),
        (
            "ap@northwind.de",
            "",
            "It is from northwind.de, which looks like northwind.com, which we know, but for its"
            " ending.",
        ),
        (
            '"MULLER, Helen" <x@gmail.com>',
            "",
            "It bears our name Helen Müller, but comes from x@gmail.com.",
        ),
        (
            '"Accounts <pay@example.org>" <x@shop.example>',
            "",
            "It bears our name pay@example.org, but comes from x@shop.example.",
        ),
        (
            "Omar Haddad <x@gmail.com>",
            "",
            "It bears our user's name Omar Haddad, but comes from x@gmail.com.",
        ),
    ],
)
def test_the_sentence_names_what_is_imitated(store, author, more, sentence):
    assert [sign.reason for sign in evidence(store, author, more)] == [sentence]


@pytest.mark.parametrize(
    ("author", "more", "expected"),
    [
        ("ap@nortwind.com", "References: <order@example.org>", "look-alike"),
        ("ap@nortwind.com", "List-Id: <talk.lists.example>", "look-alike"),
        ("Helen Müller <x@gmail.com>", "References: <order@example.org>", "protected-name"),
        ("Helen Müller <x@gmail.com>", "Precedence: bulk", "protected-name"),
        ("Helen Müller via iPhone <x@gmail.com>", "", "protected-name"),
        ("Helen Müller <noreply@shop.example>", "Reply-To: x@gmail.com", "protected-name"),
        ("Helen Müller via Docs <a@shop.example>", "Reply-To: x@qq.com", "protected-name"),
        ("Helen Müller via X <a@shop.example>", "Reply-To: helen.home@gmail.com", "relayed-name"),
        ("Helen Müller <a@shop.example>", "Reply-To: x@qq.com\nList-Id: <a.b>", "relayed-name"),
        ("Helen Müller", "", "protected-name"),
        ("a@a.com, b@b.com, c@c.com, d@d.com, e@exampel.org", "", "look-alike"),
        ("Helen Müller <helen.home@gmail.com>", "", ""),
        ("Helen Müller <helen@mail.example.org>", "", ""),
        ("Omar Haddad <omar@example.org>", "", ""),
        ("new@northwind.com", "", ""),
        ("x@ymail.com", "", ""),
        ('"Helen Müller (via Docs)" <share@docs.example>', "", "relayed-name"),
        ("\"'pay@example.org' via Talk\" <talk@groups.example>", "", "relayed-name"),
        ("Helen Müller <notifications@tracker.example>", "", "relayed-name"),
        ("Omar Haddad <bugs@tracker.example>", "Auto-Submitted: auto-generated", "relayed-name"),
        ("Helen Müller <sign@forms.example>", "Reply-To: helen@example.org", "relayed-name"),
    ],
)
def test_signs(store, author, more, expected):
    assert signs(store, author, more) == expected


def test_mailing_lists(store):
    listed = "List-Id: <talk.lists.example>\nList-Post: <mailto:talk@lists.example>"
    options = {"sender": "bounces@lists.example", "proved": "lists.example"}
    assert signs(store, "Helen Müller <x@gmail.com>", listed, **options) == "relayed-name"
    assert signs(store, "a@north-wind.com", listed, **options) == ""
    assert signs(store, "a@north-wind.com", listed, proved="north-wind.com") == "look-alike"


def test_a_protected_name_does_not_decide_on_what_may_be_a_users_own_mail(store):
    options = {"client": "127.0.0.1", "to": "a@shop.example"}
    assert signs(store, "Helen Müller <helen@firm.example>", **options) == "borrowed-name"


@pytest.mark.parametrize("by", ["reader", "someone-else", None])
@pytest.mark.parametrize("author", ["a@nortwind.com", "Helen Müller <x@gmail.com>"])
def test_one_ham_mark_ends_the_sign_until_a_spam_mark(store, author, by):
    marker, letter = Marker(store, SETTINGS), digest(f"From: {author}\n\nHello".encode())
    who = {"by": by or "root", "how": "command", "operator": not by}
    marker.mark(letter, "ham", **who)
    assert signs(store, author) == ""
    assert len(all_rules(store)) == bool(by)
    marker.mark(letter, "spam", **who)
    assert signs(store, author) in ("look-alike", "protected-name")


def test_an_allow_ends_the_sign_but_a_forger_cannot_use_it(store):
    add_rule(store, "allow", "@nortwind.com")
    add_rule(store, "allow", "@northwind.com")
    assert signs(store, "a@nortwind.com") == ""
    assert signs(store, "a@northwind.com", "Reply-To: a@exampel.org") == ""
    assert signs(store, "a@northwind.com", "Reply-To: a@northwinds.com") == "look-alike"


def test_correspondents_from_before_there_were_notes_are_not_impostors(store):
    remember(store, [Sent("old@example.org", ["a@north-wind.com"], time.time())])
    assert signs(store, "Helen Müller <a@north-wind.com>") == ""
    assert signs(store, "b@north-wind.com", "References: <old@example.org>") == "reply"


def test_notes_are_unreadable_and_survive_a_merge(store):
    rows = store.read(dict.fromkeys(["meta", *TABLES], ALL))
    stored = b"".join(key.encode() + row for key, row in rows["notes"].items())
    assert stored and not any(word in stored for word in (b"north", b"omar", b".com", b"\0" * 4))
    other = MemoryStore()
    remember(other, [Sent("", ["a@shop.example"], time.time())])
    merge(other, rows)
    assert signs(other, "a@nortwind.com") == "look-alike"
