"""The tables are a function of the training set, however that came about."""

import itertools
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings, TrainingSettings
from spamd.bayes import methods
from spamd.bayes.tables import Example
from spamd.filter import Filter
from spamd.learning import backup, ledger
from spamd.learning.lessons import filed, make_lesson
from spamd.learning.marks import Marker, entries
from spamd.learning.schedule import fit_is_due
from spamd.learning.trainer import Trainer
from spamd.message import TOKENISER_VERSION, Tokens, digest
from spamd.store import ALL, TABLES, Change, StoreError, open_store
from spamd.store.records import encode_tables, pack_tokens, read_state
from tests.support.learning import (
    in_folder,
    killed_at_each_write,
    lessons,
    made_up_digest,
    tables,
    trainer,
)
from tests.support.mail import SPAM, made_up
from tests.support.product import COMMAND, CORPUS
from tests.support.redis_server import RedisServer


def but(lesson, **changed):
    return lesson._replace(message=replace(lesson.message, **changed))


@pytest.fixture
def fresh(tmp_path):
    """Makes further empty stores, to compare with."""
    numbers = itertools.count()
    return lambda: open_store(StoreSettings(str(tmp_path / f"fresh{next(numbers)}.sqlite")))


@pytest.mark.parametrize("method", ["weighted", "classic"])
def test_ham_and_later_spam_equals_both_at_once(store, fresh, method):
    ham, spam, at_once = lessons("ham", 60), lessons("spam", 60), fresh()
    trainer(store, method=method).train(ham)
    trainer(store).train(spam)
    trainer(at_once, method=method).train(spam | ham)
    assert tables(store) == tables(at_once)
    assert read_state(store).fitted_method == method


def test_training_again_writes_nothing(store):
    assert trainer(store).train(lessons("ham", 30)) == {"learned": 30}
    before = store.read({"meta": ALL, "messages": ALL, "statements": ALL})
    assert trainer(store).train(lessons("ham", 30)) == {"already known": 30}
    assert store.read({"meta": ALL, "messages": ALL, "statements": ALL}) == before


def test_the_window_keeps_the_newest_of_each_class_in_any_order(store, fresh):
    dated = [(k, but(v, delivered_at=n)) for n, (k, v) in enumerate(lessons("ham", 30).items())]
    old, new, other = dict(dated[:20]), dict(dated[20:]), fresh()
    trainer(store, max_per_class=15).train(new | lessons("spam", 5))
    assert trainer(store, max_per_class=15).train(old) == {"learned": 5, "too old": 15}
    trainer(other).train(dict(dated[15:]) | lessons("spam", 5))
    assert tables(store) == tables(other)


def test_of_two_copies_the_same_one_is_kept_whichever_came_first(store, fresh):
    ((identity, one),) = lessons("ham", 1).items()
    two, other = but(one, packed_tokens=pack_tokens(Tokens({"other": 1}, []))), fresh()
    for target, order in ((store, (one, two)), (other, (two, one))):
        for copy in order:
            trainer(target).train({identity: copy})
    assert tables(store) == tables(other)


def test_an_older_tokenisers_tokens_serve_until_the_message_is_seen_again(store):
    current = lessons("ham", 25) | lessons("spam", 25)
    retired = pack_tokens(Tokens({"retired": 1}, ["gone:clue"]))
    identity = next(iter(current))
    older = but(current[identity], tokeniser=TOKENISER_VERSION - 1, packed_tokens=retired)
    trainer(store).train(current | {identity: older})
    assert (read_state(store).older_tokeniser, "retired" in store.keys("good")) == (1, True)
    trainer(store).train(current)
    assert (read_state(store).older_tokeniser, "retired" in store.keys("good")) == (0, False)


def during_the_next_fit(monkeypatch, interruption):
    real = methods.fit

    def fit(*arguments):
        monkeypatch.setattr(methods, "fit", real)
        interruption()
        return real(*arguments)

    monkeypatch.setattr(methods, "fit", fit)


def test_a_slow_trainer_does_not_overwrite_a_later_ones_tables(store, fresh, monkeypatch):
    during_the_next_fit(monkeypatch, lambda: trainer(store).train(lessons("spam", 30)))
    trainer(store).train(lessons("ham", 30))
    trainer(both := fresh()).train(lessons("ham", 30) | lessons("spam", 30))
    assert tables(store) == tables(both)


def test_a_mark_made_during_a_fit_reaches_the_new_tables(store, monkeypatch):
    marked = digest(SPAM)
    during_the_next_fit(
        monkeypatch, lambda: Marker(store, Settings()).mark(marked, "spam", by="a", how="test")
    )
    trainer(store).train(lessons("ham", 30) | lessons("spam", 30))
    (similar,) = Filter(store, Settings().filter).judge([marked._replace(identity="another")])
    assert (similar.label, similar.note, read_state(store).fitted_spam) == ("spam", "", 31)


def test_two_trainers_at_once_lose_nothing(cli, store, tmp_path, trained):
    commands = [[*COMMAND, "train", f"--{label}", CORPUS / label] for label in ("ham", "spam")]
    running = [subprocess.Popen(command, env=cli.env) for command in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert tables(store) == tables(open_store(StoreSettings(trained)))


def everything(store):
    return store.read(dict.fromkeys(TABLES, ALL))


@pytest.mark.parametrize("is_applied", [False, True], ids=["before a write", "after a write"])
def test_a_trainer_killed_at_each_write_leaves_the_old_set_or_the_new(store, is_applied):
    trainer(store).train(lessons("ham", 30) | lessons("spam", 30))
    saved, new = backup.take(store), lessons("ham", 20) | lessons("spam", 600)

    def rebuild(target):
        trainer(target).train(new, rebuild=True)

    def learned():
        return tables(store), sorted(store.keys("statements")), sorted(store.keys("messages"))

    old = learned()
    rebuild(store)
    whole = learned()
    backup.replace(store, saved)
    for _ in killed_at_each_write(store, rebuild, is_applied):
        assert learned() in (old, whole)
        rebuild(store)
        assert learned() == whole != old
        backup.replace(store, saved)


def fill(server):
    server.client.config_set("maxmemory", server.client.info("memory")["used_memory"] // 2)


def test_a_rebuild_on_a_full_redis_changes_nothing(running, tmp_path):
    server = running(RedisServer(tmp_path))
    store = open_store(StoreSettings(server.url))
    trainer(store).train(lessons("ham", 600) | lessons("spam", 30))
    before = everything(store)
    fill(server)
    with pytest.raises(StoreError, match="Redis is full"):
        trainer(store).train(lessons("ham", 25) | lessons("spam", 60), rebuild=True)
    assert everything(store) == before


@pytest.mark.parametrize("lost", ["good", "bad", "probability"])
def test_a_lost_table_is_noticed_and_fitted_again(store, lost):
    trainer(store).train(lessons("ham", 30) | lessons("spam", 30))
    whole, worker = tables(store), Marker(store, Settings(), fits=False)
    store.write(Change(replace={lost: {}}))
    # A mark would put a few rows into the table, and so hide the loss.
    with pytest.raises(StoreError, match=f"lost its {lost} table"):
        worker.mark(digest(SPAM), "spam", by="a", how="spamc")
    assert fit_is_due(store)
    trainer(store).refit()
    assert tables(store) == whole


def test_no_mail_is_scored_without_the_probability_table(store):
    trainer(store).train(lessons("ham", 30) | lessons("spam", 30))
    store.write(Change(replace={"probability": {}}))
    with pytest.raises(StoreError, match="spamd train"):
        Filter(store, Settings().filter).judge([digest(SPAM)])


@pytest.mark.parametrize("lost", ["messages", "statements"])
def test_lost_lessons_do_not_take_the_tables_with_them(store, lost):
    trainer(store).train(lessons("ham", 30) | lessons("spam", 30))
    whole = tables(store)
    store.write(Change(replace={lost: {}}))
    with pytest.raises(StoreError, match="lost its lessons"):
        trainer(store).train({})
    assert tables(store) == whole
    trainer(store).train(lessons("ham", 25) | lessons("spam", 25))
    assert (read_state(store).ham, read_state(store).spam) == (25, 25)


def test_a_stream_of_marks_does_not_starve_a_trainer(store):
    trainer(store).train(lessons("ham", 30))
    worker, numbers = Marker(store, Settings(), fits=False), iter(range(100, 103))

    def edit_while_someone_marks(known):
        worker.mark(made_up_digest("spam", next(numbers)), "spam", by="a", how="spamc")
        for identity, lesson in lessons("spam", 30).items():
            known.learn(identity, lesson)

    trainer(store).edit(edit_while_someone_marks)
    assert (read_state(store).spam, read_state(store).fitted_spam) == (31, 31)


def test_an_edit_and_a_mark_of_the_same_message_both_count(store):
    trainer(store).train(lessons("ham", 30))
    worker, message = Marker(store, Settings(), fits=False), made_up_digest("ham", 0)
    worker.mark(message, "spam", by="a", how="spamc")

    def undo_while_someone_marks(known):
        worker.mark(message, "spam", by="b", how="spamc")
        known.withdraw(lambda _, said: said.by == "a")

    trainer(store).edit(undo_while_someone_marks)
    assert [entry.mark.by for entry in entries(store)] == ["b"]


@pytest.mark.parametrize("year", [1970, 2001])
def test_a_wrong_clock_backdates_nothing(store, monkeypatch, year):
    def delivered_in(when, number):
        received = b"Received: by mx.example.org; 5 Jan %d 09:00:00 +0000\n" % when
        read = digest(received + made_up("ham", number))
        return read.identity, make_lesson(read, filed("ham", "folder"))

    with monkeypatch.context() as wrong:
        wrong.setattr(time, "time", lambda: (year - 1970) * 365 * 86400 + 60.0)
        new = dict(delivered_in(2025, number) for number in range(5))
        trainer(store).train(new)
    old = dict(delivered_in(2010, number) for number in range(5, 10))
    assert trainer(store, max_per_class=5).train(old) == {"too old": 5}


def test_training_again_mends_a_time_from_an_unset_clock(store):
    ((identity, lesson),) = lessons("ham", 1).items()
    for delivered_at in (60, 1.7e9):
        trainer(store).train({identity: but(lesson, delivered_at=delivered_at)})
    assert ledger.read(store)[1].messages[identity].delivered_at == 1.7e9


LABELS = st.sampled_from(["ham", "spam"])
STEPS = st.one_of(
    st.tuples(st.sampled_from(["train", "rebuild"]), st.sets(st.integers(0, 9)), LABELS),
    st.tuples(st.sampled_from(["mark", "forget"]), st.sets(st.integers(0, 9), max_size=2), LABELS),
)


@settings(max_examples=40)
@given(steps=st.lists(STEPS, max_size=8), method=st.sampled_from(["weighted", "classic"]))
def test_any_history_once_refitted_gives_the_tables_of_its_final_set(store, steps, method):
    backup.reset(store)
    teacher, marker = Trainer(store, TrainingSettings(method)), Marker(store, Settings())
    teacher.train({})
    mail = {d.identity: d for d in (made_up_digest("ham", n) for n in range(10))}
    taught, marked = {}, {}
    for action, numbers, label in steps:
        chosen = [list(mail)[number] for number in sorted(numbers)]
        if action == "forget":
            marker.forget(chosen)
            taught, marked = (
                {k: v for k, v in d.items() if k not in chosen} for d in (taught, marked)
            )
        elif action == "mark":
            for identity in chosen:
                marker.mark(mail[identity], label, by="tester", how="test")
            marked |= dict.fromkeys(chosen, label)
        else:
            folder = in_folder(label, [mail[k] for k in chosen])
            teacher.train(folder, rebuild=action == "rebuild")
            taught = ({} if action == "rebuild" else taught) | dict.fromkeys(chosen, label)
    labels = list((taught | marked).values())
    state = read_state(store)
    assert (state.ham, state.spam) == (labels.count("ham"), labels.count("spam"))
    teacher.refit()
    final = [
        Example(mail[k].tokens, v, *[k in marked] * 2) for k, v in sorted((taught | marked).items())
    ]
    assert tables(store) == encode_tables(methods.fit(method, final).tables)
