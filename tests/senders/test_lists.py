from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.base.errors import SpamdError
from spamd.store.known_senders import KnownSenders, Question
from spamd.store.memory import MemoryStore
from spamd.store.sender_rules import add_rule, all_rules, remove_rule

NEWS, SALES, SUPPORT = "news@example.com", "sales@example.org", "support@example.org"


def actions(store, sender, *recipients):
    (known,) = KnownSenders(store).ask([Question([sender], recipients)])
    return [rules[0].action if rules else None for rules in known[sender].rules or [[]]]


def test_a_users_rule_comes_before_the_sites_and_an_address_before_its_domain(store):
    rules = [
        ("block", "@example.com", None),
        ("allow", NEWS, None),
        ("block", "@example.com", SALES),
        ("allow", NEWS, SALES),
    ]
    for action, sender, recipient in rules:
        add_rule(store, action, sender, recipient)
        assert actions(store, NEWS, SALES) == [action]
    assert actions(store, "other@example.com") == ["block"]
    assert actions(store, "news@sub.example.com", SALES) == [None]
    remove_rule(store, NEWS, SALES)
    assert actions(store, NEWS, SALES, SUPPORT, "Sales+shop@Example.org", "sales@example.net") == [
        "block", "allow", "block", "allow",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("listed", "sender", "action"),
    [
        ("News@Example.COM", '"NEWS"@example.com.', "allow"),
        ("@bücher.example", "a@XN--BCHER-KVA.example", "allow"),
        ("@xn--bcher-kva.example", "a@BÜCHER.example", "allow"),
        ("@example.com", "a@xn--example-.com", None),
        ("@example.com", "example.com", None),
        ("@example.com", '"a@example.com"@spam.invalid', None),
        ("@example.com", "\udcff@example.com", "allow"),
        (NEWS, "news+other@example.com", None),
    ],
)
def test_spellings_of_an_address(store, listed, sender, action):
    add_rule(store, "allow", listed)
    assert actions(store, sender, SALES) == [action]


@pytest.mark.parametrize(
    "sender",
    ["example.com", "*@example.com", "news@", "@", "", "a@x.org, B <b@x.org>", "a\x1b@x.org"],
)
def test_what_is_no_address_is_refused(sender):
    with pytest.raises(SpamdError, match="expected a sender such as"):
        add_rule(MemoryStore(), "block", sender)
    with pytest.raises(SpamdError, match="expected a recipient such as"):
        add_rule(MemoryStore(), "block", NEWS, sender)


def test_operators_at_once_lose_no_rule(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add_rule(store, "block", NEWS, f"{n}@example.org"), range(40)))
    assert len(all_rules(store)) == 40
