"""Several users teach one filter, and no one of them may move it far for the others."""

import time

import pytest

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.filter import Filter
from spamd.learning import schedule
from spamd.learning.findings import doubts
from spamd.learning.marks import Marker, waiting_marks
from spamd.message import digest
from spamd.message.facts import Facts
from spamd.store import open_store
from spamd.store.records import read_state
from spamd.store.sender_rules import all_rules
from tests.support.learning import in_folder, made_up_digest, tables, trainer
from tests.support.mail import made_up
from tests.support.product import CORPUS

USERS = [f"{name}@example.org" for name in ("ann", "bob", "cat", "dan", "eve")]
ANN, BOB, CAT = USERS[:3]
NEW_SPAM = [made_up_digest("spam", number) for number in range(1000, 1100)]


def from_colleague(number):
    raw = made_up("ham", 2000 + number) + b"Regards from the third floor, Morgan in accounts\n"
    return digest(raw.replace(b"sender@example.com", b"Morgan <morgan@example.org>", 1))


def from_stranger(label, number):
    return digest(made_up(label, number).replace(b"sender@", b"%d@" % number, 1))


def synced(user, label, messages):
    return in_folder(label, messages, user, "synced")


def teach(store, users):
    """Each user has 12 ham and 12 spam, and all but the first keep a mail from the colleague."""
    found = []
    for place, user in enumerate(USERS):
        owner, numbers = user if user in users else users[0], range(12 * place, 12 * place + 12)
        for label in ("ham", "spam"):
            found += synced(owner, label, [from_stranger(label, n) for n in numbers])
        found += synced(owner, "ham", [from_colleague(100 + place)] * bool(place))
    trainer(store).train(found)
    return Marker(store, Settings())


@pytest.fixture
def marker(store):
    return teach(store, USERS)


def move(marker, user, label, messages):
    return [marker.mark(each, label, by=user, how="sync") for each in messages]


def verdicts(store, messages, *recipients):
    spam_filter = Filter(store, Settings().filter)
    return spam_filter.judge(messages, recipients=[recipients] * len(messages))


def judged_move(marker, user, label, message):
    """The verdict before the mark, the mark's result and the verdict after it."""
    (before,) = verdicts(marker.trainer.store, [message])
    (result,) = move(marker, user, label, [message])
    return before, result, *verdicts(marker.trainer.store, [message])


def labels(store, messages, *recipients):
    return {verdict.label for verdict in verdicts(store, messages, *recipients)}


def test_a_drag_out_of_junk_changes_nothing_for_the_others(marker, store):
    before, dragged = tables(store), [from_stranger("spam", n) for n in range(40)]
    move(marker, ANN, "ham", dragged[:12] + NEW_SPAM[:28])
    assert tables(store) == before
    assert read_state(store).waiting == len(waiting_marks(store)) == 40
    assert labels(store, dragged[:12], BOB) == {"spam"}
    assert labels(store, dragged[:12], ANN) == labels(store, dragged[:12], ANN, BOB) == {"ham"}


def test_a_few_corrections_teach_at_once(marker, store):
    for message in NEW_SPAM[:10]:
        before, result, after = judged_move(marker, ANN, "ham", message)
        assert (result.standing, after.label) == ("holds", "ham")
        assert after.score < before.score


def test_a_junked_colleague_is_still_ham_for_the_others(marker, store):
    before, junked = tables(store), [from_colleague(n) for n in range(10)]
    assert {result.why_waiting for result in move(marker, ANN, "spam", junked)} == {"sender"}
    trainer(store).refit()
    assert tables(store) == before
    assert labels(store, junked, "Ann") == {"spam"}
    assert labels(store, junked, BOB) == labels(store, junked, ANN, BOB) == {"ham"}


def test_so_is_one_whose_mail_already_lay_in_junk(marker, store):
    before = tables(store)
    trainer(store).train(synced(ANN, "spam", [from_colleague(n) for n in range(10)]))
    assert tables(store) == before
    assert [doubt.sender for doubt in doubts(store)] == ["Morgan <morgan@example.org>"] * 10


def test_a_second_user_releases_marks_against_a_sender(marker, store):
    move(marker, ANN, "spam", [from_colleague(0), from_colleague(1)])
    move(marker, "Ann", "spam", [from_colleague(2)])
    assert read_state(store).waiting == 3
    move(marker, BOB, "spam", [from_colleague(3)])
    assert (read_state(store).waiting, read_state(store).fitted_spam) == (0, 64)


def test_a_second_user_releases_one_message_of_a_bulk_move(marker, store):
    move(marker, ANN, "ham", NEW_SPAM[:15])
    before, _, after = judged_move(marker, BOB, "ham", NEW_SPAM[0])
    assert after.score < 0 < before.score
    assert (read_state(store).waiting, labels(store, NEW_SPAM[:1], CAT)) == (14, {"ham"})


def test_the_operator_approves_or_drops(marker, store):
    move(marker, ANN, "ham", NEW_SPAM[:15])
    first, *others = reversed(waiting_marks(store))
    assert marker.overrule({first.identity: "ham"}, by="root", how="command") == 1
    assert marker.drop(others[:9], by="root", how="command") == 9
    # What is left of the bulk move is too few to be one, but goes on waiting.
    assert (read_state(store).waiting, read_state(store).fitted_ham) == (5, 65)
    assert [v.note for v in verdicts(store, NEW_SPAM[:2], BOB)] == ["marked", ""]
    assert labels(store, NEW_SPAM[:15], ANN) == {"ham"}


def test_a_site_with_one_user_gets_every_correction_at_once(store):
    marker = teach(store, [ANN])
    results = [judged_move(marker, "ann", "ham", each) for each in NEW_SPAM[:15]]
    results.append(judged_move(marker, ANN, "spam", from_colleague(0)))
    assert {(result.standing, after.note) for _, result, after in results} == {("holds", "marked")}


@pytest.mark.parametrize("step", [1, -1])
def test_the_majority_of_folders_decides_in_any_order(marker, store, step):
    shared = made_up_digest("ham", 3000)
    for user in USERS[::step]:
        trainer(store).train(synced(user, "spam" if user == ANN else "ham", [shared]))
    assert (read_state(store).ham, read_state(store).spam) == (65, 60)


def test_an_outvoted_mark_holds_only_for_its_maker(marker, store):
    shared = [from_stranger("ham", 3000)]
    trainer(store).train([pair for user in USERS[:3] for pair in synced(user, "ham", shared)])
    before = tables(store)
    assert move(marker, ANN, "spam", shared)[0].standing == "outvoted"
    assert tables(store) == before
    assert (labels(store, shared, ANN), labels(store, shared, BOB)) == ({"spam"}, {"ham"})
    assert move(marker, BOB, "spam", shared)[0].standing == "holds"


def test_the_operator_outranks_any_number_of_users(marker, store):
    marker.mark(NEW_SPAM[0], "ham", by="root", how="web", operator=True)
    for user in (ANN, BOB):
        move(marker, user, "spam", NEW_SPAM[:1])
    assert (labels(store, NEW_SPAM[:1], CAT), labels(store, NEW_SPAM[:1], ANN)) == (
        {"ham"},
        {"spam"},
    )


def test_a_sender_cannot_write_a_field_that_keeps_its_spam_from_being_learned(marker, store):
    status = b"X-Spam-Status: No, note=trusted\n"
    filed, junked = (digest(status + made_up("spam", number)) for number in (3000, 3001))
    assert trainer(store).train(synced(ANN, "spam", [filed])) == {"learned": 1}
    assert move(marker, ANN, "spam", [junked])[0].standing == "holds"
    assert read_state(store).fitted_spam == 62


def test_every_vote_counts_however_many_there_are(marker, store):
    shared = made_up_digest("spam", 3000)
    votes = [(f"a{n}", "ham") for n in range(30)] + [(f"z{n}", "spam") for n in range(70)]
    trainer(store).train([pair for user, label in votes for pair in synced(user, label, [shared])])
    assert marker.withdraw([shared.identity], "nobody") == 0
    assert marker.withdraw([shared.identity], "z69") == 1
    assert (read_state(store).ham, read_state(store).spam) == (64, 61)


def test_a_user_has_one_limit_under_all_their_names(marker, store):
    names = ["sales", "sales@example.org", "Sales+shop@example.org"]
    for number, message in enumerate(NEW_SPAM[:11]):
        move(marker, names[number % 3], "ham", [message])
    assert read_state(store).waiting == 11
    assert [labels(store, NEW_SPAM[:11], to) for to in (*names, BOB)] == [{"ham"}] * 3 + [{"spam"}]


def test_one_name_at_two_domains_is_two_users(marker, store):
    move(marker, "sales@example.org", "ham", NEW_SPAM[:10])
    move(marker, "sales@example.net", "ham", NEW_SPAM[10:20])
    assert read_state(store).waiting == 0


def test_marks_that_were_undone_count_for_no_limit(marker, store):
    move(marker, ANN, "ham", NEW_SPAM[:40])
    marker.undo(lambda _, said: said.kind == "mark")
    assert move(marker, ANN, "ham", NEW_SPAM[40:41])[0].standing == "holds"


def test_dropping_one_users_marks_leaves_anothers_opposite_marks(marker, store):
    disputed = [from_stranger("spam", 3000 + n) for n in range(26)]
    move(marker, ANN, "ham", disputed)
    move(marker, BOB, "spam", disputed)
    of_ann = [entry for entry in waiting_marks(store) if entry.mark.by == ANN]
    assert marker.drop(of_ann, by="root", how="web") == 26
    assert [entry.mark.by for entry in waiting_marks(store)] == [BOB] * 26


def test_a_mark_reads_and_writes_as_much_with_many_marks_stored_as_with_few(store, monkeypatch):
    monkeypatch.setattr(schedule, "SMALL_SET", 0)
    marker, moved, read, write = teach(store, USERS), [], store.read, store.write

    def counted(tables):
        moved.extend(len(row) for rows in tables.values() for row in rows.values())
        return tables

    monkeypatch.setattr(store, "read", lambda wanted: counted(read(wanted)))
    monkeypatch.setattr(store, "write", lambda change: counted(change.put) and write(change))
    monkeypatch.setattr(store, "keys", None)
    costs = []
    for number in range(400):
        moved.clear()
        move(marker, ANN, "spam", [made_up_digest("spam", 5000 + number)])
        costs.append(sum(moved))
    assert max(costs[-20:]) < 1.1 * max(costs[110:130])


def test_a_rebuild_keeps_the_labels_that_sync_gave(marker, store):
    named = in_folder("spam", NEW_SPAM[:9])
    trainer(store).train(named)
    trainer(store).train(named[:2], rebuild=True)
    assert (read_state(store).ham, read_state(store).spam) == (64, 62)


def own_rules(store):
    return [(rule.action, rule.sender, rule.recipient) for rule in all_rules(store)]


def test_a_users_marks_make_a_rule_for_that_user_until_they_are_undone(marker, store):
    move(marker, ANN, "spam", [from_colleague(0)])
    marker.mark(from_colleague(2), "spam", by="root", how="command", operator=True)
    assert own_rules(store) == []
    # This is all that a mark by id knows of the sender.
    move(marker, ANN, "spam", [from_colleague(1)._replace(facts=Facts())])
    move(marker, BOB, "ham", [from_colleague(3)])
    blocked, allowed = ("block", "morgan@example.org", ANN), ("allow", "morgan@example.org", BOB)
    assert own_rules(store) == [blocked, allowed]
    marker.forget([from_colleague(3).identity])
    assert own_rules(store) == [blocked]
    marker.restore([from_colleague(3).identity])
    marker.undo(lambda _, said: said.by == ANN)
    assert own_rules(store) == [allowed]


def test_a_mark_by_id_makes_no_rule_about_an_address_in_the_senders_name(marker, store):
    posing = b"=?utf-8?q?Boss_=3Cboss=40example=2Eorg=3E?= <crook@example.net>"
    for number in range(2):
        message = digest(made_up("spam", 3000 + number).replace(b"sender@example.com", posing, 1))
        marker.mark(message._replace(facts=Facts()), "spam", by=ANN, how="report")
    assert [rule.sender for rule in all_rules(store)] == ["crook@example.net"]


def issue(number):
    fields = b"From: news@example.net\nList-Unsubscribe: <https://example.net/stop>\n"
    raw = made_up("ham", 4000).replace(b"From: sender@example.com\n", fields)
    return digest(raw.replace(b"reader@", b"ann@") + b"This is issue %d.\n" % number)


@pytest.mark.parametrize("users", [USERS, [ANN]], ids=["several known", "one known"])
def test_a_junked_newsletter_is_one_users_taste_until_a_second_agrees(store, users):
    marker = teach(store, users)
    before, results = tables(store), move(marker, ANN, "spam", map(issue, range(6)))
    assert [result.why_waiting for result in results] == [None, *["taste"] * 5]
    assert (tables(store), own_rules(store)) == (before, [("block", "news@example.net", ANN)])
    assert labels(store, [issue(7)], BOB) == {"ham"}
    move(marker, BOB, "spam", [issue(6)])
    assert (read_state(store).waiting, labels(store, [issue(7)], CAT)) == (0, {"spam"})


def test_an_only_user_whose_own_rule_might_not_reach_them_teaches_the_tables(store):
    move(teach(store, ["u1001"]), "u1001", "spam", map(issue, range(6)))
    assert labels(store, [issue(7)]) == {"spam"}


def test_a_few_rescues_let_no_other_senders_spam_through_before_the_next_fit(trained):
    store = open_store(StoreSettings(trained))
    spam = [digest(path.read_bytes()) for path in sorted((CORPUS / "spam").iterdir())]
    move(Marker(store, Settings(), fits=False), ANN, "ham", rescued := spam[:: len(spam) // 5])
    senders = {each.facts.authors[0] for each in rescued}
    others = [each for each in spam if each.facts.authors[0] not in senders]
    assert len(others) > 35 and labels(store, others) == {"spam"}


def test_a_slow_drag_waits_too(marker, store, monkeypatch):
    before, start = tables(store), time.time()
    for hour, message in enumerate(NEW_SPAM[:31]):
        monkeypatch.setattr(time, "time", lambda hour=hour: start + 3600 * hour)
        move(marker, ANN, "ham", [message])
    assert (read_state(store).waiting, tables(store)) == (31, before)


def test_a_few_wrong_spam_marks_cost_the_others_no_ham_before_the_next_fit(trained):
    store = open_store(StoreSettings(trained))
    marker = Marker(store, Settings(), fits=False)
    ham = [digest(path.read_bytes()) for path in sorted((CORPUS / "ham").iterdir())]
    for user in (BOB, CAT):
        move(marker, user, "spam", NEW_SPAM[:1])
    results = [judged_move(marker, ANN, "spam", each) for each in ham[::4]]
    taught = [after for _, result, after in results if not result.why_waiting]
    assert len(taught) >= 8
    assert all(each.score > 4.6 for each in taught)
    assert {verdict.label for verdict in verdicts(store, ham) if not verdict.note} == {"ham"}
