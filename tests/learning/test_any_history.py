"""What the store keeps up to date, step by step, is what deciding from scratch gives."""

import itertools
import time
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.base.settings import Settings
from spamd.learning import ledger
from spamd.learning.marks import Marker, waiting_marks
from spamd.learning.schedule import fit_is_due
from spamd.message import digest
from spamd.store import pace
from spamd.store.memory import MemoryStore
from spamd.store.records import read_state
from spamd.store.rulings import Site, count, decide
from spamd.store.sender_rules import all_rules
from tests.support.learning import in_folder, tables, trainer
from tests.support.mail import made_up

MAIL = [
    digest(b"List-Id: <a>\n" * (n % 2) + made_up("ham", n).replace(b"sender@", b"%d@" % (n % 2)))
    for n in range(6)
]
NAMES = ["ann", "Ann+shop@example.org", "bob@example.org", "cat"]
ACTIONS = ["mark"] * 5 + ["sync"] * 2
ACTIONS += ["train", "rebuild", "operator", "drop", "forget", "restore", "withdraw", "undo", "fit"]
STEPS = st.tuples(
    st.sampled_from(ACTIONS),
    st.sampled_from(NAMES),
    st.sampled_from(["ham", "spam"]),
    st.lists(st.integers(0, len(MAIL) - 1), min_size=1, max_size=3),
)


def take(store, action, user, label, numbers):
    messages = [MAIL[number] for number in numbers]
    marker, keys = Marker(store, Settings(), fits=False), {each.identity for each in messages}
    match action:
        case "mark" | "operator":
            for each in messages:
                marker.mark(each, label, by=user, how="test", operator=action == "operator")
        case "sync":
            trainer(store).train(in_folder(label, messages, user, "synced"))
        case "train" | "rebuild":
            trainer(store).train(in_folder(label, messages), rebuild=action == "rebuild")
        case "drop":
            marks = [each for each in waiting_marks(store) if each.identity in keys]
            marker.drop(marks, by="root", how="test")
        case "forget":
            marker.forget(keys)
        case "restore":
            marker.restore(keys)
        case "withdraw":
            marker.withdraw(keys, user)
        case "undo":
            marker.undo(lambda _, said: said.kind != "folder" and said.label == label, keys)
        case "fit":
            trainer(store).refit()


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_any_order_of_statements_undos_and_fits_gives_the_labels_of_deciding_from_scratch(steps):
    store, clock = MemoryStore(), itertools.count(time.time())
    with (
        patch.object(time, "time", lambda: next(clock)),
        patch.dict(pace.LIMITS, ham=[(2, 3600)], spam=[(3, 3600)]),
    ):
        for step in steps:
            take(store, *step)
            state, known = ledger.read(store)
            site = Site.of(known.dossiers.values(), 0)
            # Only a fit notices that a user has gone.
            site.several_users |= state.several_users
            rulings = {key: decide(dossier, site) for key, dossier in known.dossiers.items()}
            assert known.rulings() == rulings
            assert known.messages.keys() == known.dossiers.keys()
            counts = count(rulings.values())
            assert state.is_fit_urgent or counts == {name: getattr(state, name) for name in counts}
        trainer(store).refit()
        fresh = MemoryStore()
        trainer(fresh).edit(lambda empty: vars(empty).update(vars(ledger.read(store)[1])))
    assert (tables(store), all_rules(store)) == (tables(fresh), all_rules(fresh))
    for name in count([]):
        assert getattr(read_state(store), name) == getattr(read_state(fresh), name)
    assert not fit_is_due(store)
