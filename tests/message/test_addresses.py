from email.headerregistry import Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.message.addresses import Mailbox, mailboxes
from spamd.message.facts import Facts

ANN = "ann@example.org"


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("Ann@Example.ORG.", ""),
        ("Ann Lee\n <ann@example.org>", "Ann Lee"),
        ('"Lee, \\"Ann\\"" <"ann"@example.org>', 'Lee, "Ann"'),
        ("Lee, Ann <ann@example.org>", "Lee, Ann"),
        ("ann@example.org (Ann Lee)", "Ann Lee"),
        ("=?utf-8?b?5p2O5a6J?= <ann@example.org>", "李安"),
        ('"=?utf-8?q?Ann=C3=A9?=" <ann@example.org>', "Anné"),
        ("=?utf-8?q?=3Cx=40example.net=3E?= <ann@example.org>", "<x@example.net>"),
        ('"x <x@example.net>" <ann@example.org>', "x <x@example.net>"),
        ("x@example.net <ann@example.org>", "x@example.net"),
        ("Ann <ann(a) @ (b)example (c). org>", "Ann"),
        ('(((a)) <x@example.net> ") ann@example.org (")', "(((a)) <x@example.net> )"),
        ("(\\) <x@example.net>) ann@example.org", "() <x@example.net>)"),
        ('"Ann <ann@example.org>', "Ann"),
        ('Ann <ann@"example.org">', "Ann"),
        ("=?utf-8?q?Ann_=3Cann=40example.org=3E?=", "Ann"),
    ],
)
def test_one_name_and_address(value, name):
    assert mailboxes(value.encode()) == [Mailbox(name, ANN)]


@pytest.mark.parametrize(
    ("value", "addresses"),
    [
        ('"x <x@example.net>"@example.org', ['"x <x@example.net>"@example.org']),
        ('<"x@example.net,"@example.org>', ['"x@example.net,"@example.org']),
        (f"{ANN} ({'a ' * 20_000} <x@example.net>)", [ANN]),
        (f"Team: {ANN}, X <x@example.net>;", [ANN, "x@example.net"]),
        # Clients disagree about these.
        (f"<x@example.net> <{ANN}>", ["x@example.net", ANN]),
        (f"{ANN} (<x@example.net>", [ANN, "x@example.net"]),
        ("x@example.net@example.org", ["x@example.net", "example.net@example.org"]),
        ('"x@example.net,"@example.org (', ["x@example.net", "@example.org"]),
        ("Ann", []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_no_address_hides_another(value, addresses):
    assert Facts(f"From: {value}\n".encode()).authors == addresses


def test_a_name_needs_no_encoded_word_and_no_address():
    facts = Facts(f"From: 李安 <{ANN}>\nReply-To: Ann\n".encode())
    assert facts.shown_author == f"李安 <{ANN}>"
    assert facts.mailboxes("reply-to") == [Mailbox("Ann", "")]


WORDS = st.lists(st.text('a<>,;:()[]@"\\.é', min_size=1, max_size=8), min_size=1, max_size=4)


@given(WORDS.map(" ".join), WORDS.map(" ".join))
def test_what_the_standard_library_writes_and_what_we_show_read_back(name, local):
    (read,) = mailboxes(str(Address(name, local, "example.org")).encode())
    assert (read.name, read.address.rpartition("@")[2]) == (name, "example.org")
    assert mailboxes(str(read).encode()) == [read]
