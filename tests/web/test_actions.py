"""Each action happens once, says what it did, and leaves the operator where they were."""

import re
import signal
from contextlib import closing

import pytest
from playwright.sync_api import expect

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.filter import Filter
from spamd.message import digest
from spamd.store import StoreError, open_store
from spamd.store.marks import read_marks
from spamd.web.actions import OutcomeUnknown
from spamd.web.marking import Marking
from tests.support.browser import expect_listed, follow, log_in, notice, press, rows, subject
from tests.support.learning import lessons, trainer
from tests.support.mail import HAM, MISSED, made_up, write_folder
from tests.support.processes import eventually
from tests.support.redis_server import RedisServer


def double_click(row, name, after_reload):
    """The pointer stays where it is, whatever the page does in between."""
    tab, button = row.page, row.get_by_role("button", name=name)
    button.click(trial=True)
    box = button.bounding_box()
    point = box["x"] + box["width"] - 10, box["y"] + box["height"] / 2
    # The page's clock stands still, so that a slow machine still makes a quick second click.
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Animation.enable")
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
    with tab.expect_event("load"):
        tab.mouse.click(*point, click_count=1 if after_reload else 2, delay=10)
    if after_reload:
        tab.mouse.click(*point)
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 1})
    tab.wait_for_timeout(1000)


@pytest.mark.parametrize("after_reload", [False, True])
def test_a_double_click_marks_one_message_once(review, tab, trained_cli, after_reload):
    site, mail = review(), [made_up("ham", number) for number in range(40)]
    site.receive(*reversed(mail))
    log_in(tab, f"{site.url}/messages")
    for row, name in ((0, "Mark spam"), (9, "Mark ham")):
        double_click(rows(tab).nth(row), name, after_reload)
        expect(notice(tab)).to_contain_text(f"Marked “{subject(mail[row])}”")
    assert {mark["subject"] for mark in trained_cli.json("marks")} == {
        subject(mail[0]),
        subject(mail[9]),
    }
    press(notice(tab), "Undo")
    assert [mark["subject"] for mark in trained_cli.json("marks")] == [subject(mail[0])]


@pytest.mark.parametrize("after_reload", [False, True])
def test_a_double_click_undoes_one_mark_and_that_can_be_undone(
    review, tab, trained_cli, after_reload
):
    site = review()
    site.receive(HAM, MISSED)
    log_in(tab, f"{site.url}/messages")
    for row in rows(tab).all():
        press(row, "Mark spam")
    before = trained_cli.json("marks")
    follow(tab, "Corrections")
    double_click(rows(tab).first, "Undo", after_reload)
    expect(notice(tab)).to_contain_text("Removed the spam mark")
    expect_listed(tab, MISSED)
    press(notice(tab), "Undo")
    expect_listed(tab, HAM, MISSED)
    assert trained_cli.json("marks") == before


def test_the_place_is_kept_while_mail_arrives(review, tab):
    site, mail = review(), [made_up("ham", number) for number in range(90)]
    site.receive(HAM, *reversed(mail))
    log_in(tab, f"{site.url}/messages?q=note")
    site.receive(made_up("ham", 100))
    follow(tab, "Next")
    expect_listed(tab, *mail[50:])
    site.receive(made_up("ham", 101))
    row = rows(tab).filter(has_text=subject(mail[80]))

    def expect_same_place():
        expect_listed(tab, *mail[50:])
        expect(row).to_be_in_viewport()

    for scope, name in ((row, "Mark ham"), (row, "Undo"), (notice(tab), "Undo")):
        press(scope, name)
        expect_same_place()
    follow(row, "note")
    press(tab.locator("#verdict"), "Undo")
    follow(tab, "Back to the list")
    expect_same_place()
    follow(tab, "Show 2 newer")
    expect(rows(tab).first).to_contain_text(subject(made_up("ham", 101)))


def test_the_place_is_kept_when_the_last_row_leaves(review, tab, trained_cli, tmp_path):
    trained_cli(
        "mark", "ham", write_folder(tmp_path / "in", [made_up("ham", n) for n in range(30)])
    )
    log_in(tab, f"{review().url}/corrections")
    with tab.expect_navigation():
        rows(tab).last.get_by_role("button").click()
    expect(rows(tab)).to_have_count(29)
    expect(rows(tab).last).to_be_in_viewport()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_mark_that_fails_says_so(review, tab, running, tmp_path, fault):
    redis = running(RedisServer(tmp_path / "redis"))
    site = review(store=redis.url)
    site.receive(HAM)
    log_in(tab, f"{site.url}/messages")
    redis.process.send_signal(fault)
    try:
        press(tab, "Mark spam")
    finally:
        redis.kill()
    expect(notice(tab)).to_contain_text("Not marked, because the store is not available")


class CutOff:
    """A store whose next write is applied, but whose answer is lost."""

    def __init__(self, store, *, stays_down):
        self._store, self._stays_down, self._is_down = store, stays_down, False

    def __getattr__(self, name):
        if self._is_down:
            raise StoreError("connection refused")
        return getattr(self._store, name)

    def update(self, wanted, decide):
        self._store.update(wanted, decide)
        self._is_down = self._stays_down
        raise StoreError("connection lost")


def test_an_undo_that_the_store_cuts_off_is_reported_truly(trained):
    with closing(open_store(StoreSettings(url=trained))) as store:

        def undo(stays_down):
            Marking(store, Settings()).mark(digest(MISSED), "spam", "sales")
            ((identity, (dossier, _)),) = read_marks(store).items()
            marking = Marking(CutOff(store, stays_down=stays_down), Settings())
            marking.withdraw(identity, str(dossier.marks[0].at), "sales")

        undo(stays_down=False)
        assert not read_marks(store)
        with pytest.raises(OutcomeUnknown):
            undo(stays_down=True)


def test_an_undo_on_a_large_site_says_that_it_waits_for_the_daemons_fit(review, trained):
    with closing(open_store(StoreSettings(url=trained))) as store:
        trainer(store).train(lessons("ham", 1000) | lessons("spam", 1000))
        page, message = review(), digest(HAM)
        page.receive(HAM)
        spam_filter, operator = Filter(store, Settings().filter), page.log_in()
        (before,) = spam_filter.judge([message])
        done = operator.do("/mark", id=min(store.keys("recent")), label="spam")
        assert spam_filter.judge([message])[0].score > before.score
        key = re.search(r'name="key" value="(.*?)"', done)[1]
        # The supervisor starts each fit, so none can come before the answer.
        page.daemon.process.send_signal(signal.SIGSTOP)
        try:
            assert "Being undone: Marked" in operator.do("/undo", key=key)
        finally:
            page.daemon.process.send_signal(signal.SIGCONT)
        eventually(lambda: spam_filter.judge([message]) == [before])


def test_an_undo_on_a_small_site_has_changed_the_verdict_when_it_returns(trained):
    with closing(open_store(StoreSettings(url=trained))) as store:
        spam_filter, message = Filter(store, Settings().filter), digest(HAM)
        (before,) = spam_filter.judge([message])
        undo = Marking(store, Settings()).mark(message, "spam", "sales")
        assert spam_filter.judge([message])[0].score > 4.6 > before.score
        assert undo() == ""
        assert spam_filter.judge([message]) == [before]
