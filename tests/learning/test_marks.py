import pytest

from spamd.base.settings import Settings
from spamd.filter import Filter
from spamd.learning.marks import Marker, entries, forgotten
from spamd.learning.schedule import MARKS_PER_FIT, fit_is_due
from spamd.message import digest
from spamd.store.records import read_state
from tests.support.learning import in_folder, lessons, made_up_digest, tables, trainer
from tests.support.mail import HAM

LOOKS_GOOD, TAUGHT_AS_HAM = made_up_digest("ham", 500), made_up_digest("ham", 0)


@pytest.fixture(params=["weighted", "classic"])
def marker(request, store):
    trainer(store, method=request.param).train(lessons("ham", 30) | lessons("spam", 30))
    return Marker(store, Settings())


@pytest.fixture
def verdict(store):
    """From one filter, as a running proxy has: its cache must not hide a change."""
    spam_filter = Filter(store, Settings().filter)
    return lambda message: spam_filter.judge([message])[0]


def mark(marker, message, label, by="sales"):
    return marker.mark(message, label, by=by, how="test")


def test_one_mark_settles_that_message_and_moves_similar_mail(marker, verdict):
    similar = LOOKS_GOOD._replace(identity="another")
    before = verdict(similar)
    mark(marker, LOOKS_GOOD, "spam")
    after = verdict(LOOKS_GOOD)
    assert (before.label, after.label, after.note) == ("ham", "spam", "marked")
    assert verdict(similar).score == after.score > before.score


def test_marking_twice_is_harmless(marker, store):
    mark(marker, LOOKS_GOOD, "spam")
    trainer(store).refit()
    once = tables(store)
    for by in ("sales", "support"):
        assert mark(marker, LOOKS_GOOD, "spam", by).is_repeat
    assert (tables(store), read_state(store).spam) == (once, 31)


def test_the_opposite_mark_replaces_the_first(marker, store):
    mark(marker, LOOKS_GOOD, "ham")
    trainer(store).refit()
    only_ham = tables(store)
    mark(marker, LOOKS_GOOD, "spam")
    assert not mark(marker, LOOKS_GOOD, "ham").is_repeat
    assert tables(store) == only_ham
    assert [entry.mark.label for entry in entries(store)] == ["ham"]


def test_forget_leaves_the_tables_as_if_it_had_never_been_learned(marker, store):
    before = tables(store)
    mark(marker, LOOKS_GOOD, "spam")
    assert marker.forget([LOOKS_GOOD.identity, "unknown"]) == 1
    assert tables(store) == before


def test_a_mark_outranks_a_folder_and_survives_a_rebuild(marker, store, verdict):
    mark(marker, TAUGHT_AS_HAM, "spam")
    outcomes = trainer(store).train(lessons("ham", 25), rebuild=True)
    assert outcomes == {"learned": 24, "marked otherwise": 1}
    assert verdict(TAUGHT_AS_HAM).label == "spam"
    assert (read_state(store).ham, read_state(store).spam) == (24, 1)


def test_undoing_a_person_restores_what_was_there_before_them(marker, store, verdict):
    mark(marker, LOOKS_GOOD, "ham", "sales")
    trainer(store).refit()
    before = tables(store)
    for message in (LOOKS_GOOD, TAUGHT_AS_HAM, made_up_digest("ham", 501)):
        mark(marker, message, "spam", "vandal")
    assert marker.undo(lambda _, said: said.by == "vandal") == 3
    assert tables(store) == before
    assert (verdict(LOOKS_GOOD).label, verdict(LOOKS_GOOD).note) == ("ham", "marked")


def test_a_flood_of_marks_pushes_out_only_its_own(marker, store):
    mark(marker, LOOKS_GOOD, "ham", "sales")
    for number in range(100, 110):
        mark(marker, made_up_digest("spam", number), "spam", "vandal")
    trainer(store, max_marks=4).refit()
    assert [entry.mark.by for entry in entries(store)] == ["vandal"] * 3 + ["sales"]


def test_a_small_set_is_refitted_after_a_run_of_marks(marker, store):
    for number in range(MARKS_PER_FIT):
        assert read_state(store).marks_since_fit == number
        mark(marker, made_up_digest("spam", 100 + number), "spam")
    assert not read_state(store).needs_fit


def test_undoing_a_change_of_mind_restores_that_persons_earlier_mark(marker, verdict):
    for label in ("spam", "ham"):
        mark(marker, LOOKS_GOOD, label)
    marker.undo(lambda _, said: said.label == "ham")
    assert verdict(LOOKS_GOOD).label == "spam"


def test_repeating_a_mark_after_someone_disagreed_counts_afresh(marker, verdict):
    for label, by in (("spam", "a"), ("ham", "b"), ("spam", "c"), ("spam", "a")):
        marker.mark(LOOKS_GOOD, label, by=by, how="web", operator=True)
    marker.undo(lambda _, said: said.by == "c")
    assert verdict(LOOKS_GOOD).label == "spam"


def test_a_users_synced_folders_overrule_nobody_and_can_be_undone(marker, store):
    before, ham = tables(store), [made_up_digest("ham", number) for number in range(40)]
    trainer(store).train(in_folder("spam", ham, "vandal", "synced"))
    assert (read_state(store).ham, read_state(store).spam) == (30, 40)
    assert marker.undo(lambda _, said: said.person.is_called("Vandal")) == 40
    assert tables(store) == before


def test_a_users_forget_withdraws_only_what_they_taught(marker, store, verdict):
    mark(marker, LOOKS_GOOD, "spam", "sales")
    marker.mark(TAUGHT_AS_HAM, "ham", by="root", how="command", operator=True)
    both = [LOOKS_GOOD.identity, TAUGHT_AS_HAM.identity]
    # A spamc peer may give any name, even the operator's.
    assert marker.withdraw(both, "root") == marker.withdraw(both, "vandal") == 0
    mark(marker, LOOKS_GOOD, "spam", "support")
    assert marker.withdraw(both, "Support@example.org") == 1
    assert [entry.mark.by for entry in entries(store)] == ["root", "sales"]
    assert verdict(LOOKS_GOOD).label == "spam"


def test_what_the_operator_forgets_can_be_brought_back(marker, store):
    mark(marker, TAUGHT_AS_HAM, "spam", "sales")
    trainer(store).refit()
    before = tables(store), entries(store)
    assert marker.forget([TAUGHT_AS_HAM.identity, made_up_digest("spam", 1).identity], "root") == 2
    assert (tables(store) != before[0], entries(store)) == (True, [])
    assert marker.restore(forgotten(store)) == 2
    assert (tables(store), entries(store), forgotten(store)) == (*before, {})


def test_a_workers_marker_asks_for_a_fit_and_never_runs_one(marker, store):
    worker = Marker(store, Settings(), fits=False)
    for number in range(MARKS_PER_FIT):
        assert not fit_is_due(store)
        mark(worker, made_up_digest("spam", 100 + number), "spam")
    for _ in range(2):
        assert fit_is_due(store)
        assert read_state(store).needs_fit
        trainer(store).refit_if_due()
        assert not fit_is_due(store)
        worker.withdraw([made_up_digest("spam", 100).identity], "sales")


PITCH = b"cheap pills now\n" + b"".join(b"offer%d today\n" % n for n in range(50))


@pytest.mark.parametrize("has_appearance", [False, True])
@pytest.mark.parametrize(
    "added",
    [
        PITCH,
        b"Reply-To: thief@example.net\n",
        b"Subject: " + PITCH.replace(b"\n", b" ") + b"\n",
        b"Content-Type: text/html\n",
    ],
    ids=["stray lines", "Reply-To", "second Subject", "Content-Type"],
)
def test_spam_cannot_borrow_a_ham_mark(marker, store, verdict, added, has_appearance):
    header, body = HAM.split(b"\n\n", 1)
    header = b"\n".join(line for line in header.split(b"\n") if b"Content-Type" not in line)
    rest = b"Cc: colleague@example.org\nMIME-Version: 1.0\n\n" + body
    real, copy = (digest(header + b"\n" + more + rest, on_wire=True) for more in (b"", added))
    mark(marker, real if has_appearance else real._replace(appearance=""), "ham")
    assert copy.identity == real.identity
    assert (verdict(real).note, verdict(copy).note) == ("marked", "")


def test_a_second_forget_keeps_the_marks_that_the_first_put_aside(marker, store):
    mark(marker, TAUGHT_AS_HAM, "spam")
    before = entries(store)
    marker.forget([TAUGHT_AS_HAM.identity])
    trainer(store).train(lessons("ham", 30))
    marker.forget([TAUGHT_AS_HAM.identity])
    marker.restore(forgotten(store))
    assert entries(store) == before


def test_a_reports_mark_survives_another_writer_while_it_moves(marker, store):
    report = LOOKS_GOOD._replace(identity="report")
    mark(marker, report, "ham", "sales")
    interruptions = [lambda: mark(marker, TAUGHT_AS_HAM, "ham", "support")]

    def unwrap(known):
        ((identity, lesson),) = lessons("ham", 1).items()
        known.learn(identity, lesson._replace(reports=("report",)))
        while interruptions:
            interruptions.pop()()

    trainer(store).edit(unwrap)
    assert {(entry.identity, entry.mark.by) for entry in entries(store)} == {
        (TAUGHT_AS_HAM.identity, "sales"),
        (TAUGHT_AS_HAM.identity, "support"),
    }


def test_a_scripts_mark_without_by_is_the_operators(trained_cli):
    trained_cli("mark", "ham", "--by", "sales", "-", stdin=HAM)
    assert "forgot 1" in trained_cli("mark", "forget", "--how", "cron", "-", stdin=HAM).stdout
    assert trained_cli.json("marks") == []


def test_a_users_marks_are_undone_by_login_or_by_address(trained_cli):
    trained_cli("mark", "ham", "--by", "sales", "-", stdin=HAM)
    assert "undid 0" in trained_cli("marks", "--by", "support@example.org", "--undo").stdout
    assert "undid 1" in trained_cli("marks", "--by", "sales@example.org", "--undo").stdout
