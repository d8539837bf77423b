"""Which domain becomes a known forwarder."""

import pytest

from spamd.senders.authentication.results import Chain, Check
from spamd.senders.evidence import weigh
from spamd.store import Change
from spamd.store.known_senders import KnownSenders
from spamd.store.memory import MemoryStore
from spamd.store.sender_rules import add_rule, all_rules, follow_marks
from spamd.store.statements import Dossier, Statement
from tests.senders.test_signs import FAILED, READER, case_of


def evidence(store, *checks, sealer=""):
    case, chain = case_of(FAILED, *checks), Chain("pass", (sealer,)) if sealer else Chain()
    case = case._replace(authentication=case.authentication._replace(chain=chain))
    return weigh(case, KnownSenders(store).ask([case.question])[0], 0.99)


@pytest.mark.parametrize("domain", ["uni.example", "xn--bcher-kva.xn--p1ai", "-rf.example"])
def test_the_rule_that_is_offered_spares_the_message(domain):
    store, proof = MemoryStore(), Check("spf", "pass", domain)
    assert evidence(store, proof).forwarder == domain
    add_rule(store, "allow", f"via:{domain}")
    assert not evidence(store, proof).forged


def test_only_a_proved_third_domain_is_offered():
    store = MemoryStore()
    assert evidence(store, sealer="host.example").forwarder == "host.example"
    assert not evidence(store, sealer="example.org").forwarder
    assert not evidence(store, Check("dkim", "temperror", "uni.example")).forwarder


def test_an_author_cannot_take_the_name_of_a_forwarders_rule():
    store, change = MemoryStore(), Change()
    marked = Dossier("", "", "via:crook.example", (Statement("mark", "ham", READER),))
    follow_marks(store, change, {}, {"id": marked})
    store.write(change)
    assert all_rules(store) == []
