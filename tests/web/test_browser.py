"""Recent mail and the page of a message, in Chromium."""

import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    expect_listed,
    follow,
    log_in,
    notice,
    press,
    rows,
    search,
    subject,
    tile,
)
from tests.support.mail import HAM, MISSED, SPAM, header, message, sample
from tests.support.product import COMMAND, environment
from tests.support.review import NAME, PASSWORD

CHINESE_HAM, CHINESE_SPAM = sample("ham-zh"), sample("spam-zh")


def test_search_filter_and_order(review, tab, trained_cli):
    site, mail = review(), [HAM, CHINESE_SPAM, MISSED, SPAM, CHINESE_HAM]
    site.receive(*mail)
    log_in(tab, f"{site.url}/messages")
    expect_listed(tab, *reversed(mail))

    tab.get_by_label("Order").select_option(label="Least sure first")
    press(tab, "Show")
    scores = {seen["subject"]: seen["score"] for seen in trained_cli.json("recent")}
    expect_listed(tab, *sorted(mail, key=lambda raw: abs(scores[subject(raw)] - 4.595)))

    tab.get_by_label("Order").select_option(label="Newest first")
    tab.get_by_label("Verdict").select_option("spam")
    press(tab, "Show")
    expect_listed(tab, SPAM, CHINESE_SPAM)
    tab.get_by_label("Search").fill("红包")
    press(tab, "Show")
    expect_listed(tab, CHINESE_SPAM)


def test_search_takes_what_people_paste(review, tab, sink):
    site = review(config='filter.subject_tag = "[SPAM]"')
    contract = message(subject="The\tnew\u3000contract").replace(b"sender@", b"alice@")
    offer = message(subject="Bob's and Ann’s offer")
    site.receive(HAM, contract, offer, SPAM)
    id = header(sink.deliveries()[-1].message, "X-Spam-Id")
    log_in(tab, f"{site.url}/messages")
    for text, found in [
        ("alice contract", contract),
        ("The new contract", contract),
        (f"[SPAM] {subject(SPAM)}", SPAM),
        (f"X-Spam-Id: {id}", SPAM),
        (f"id: {id}.", SPAM),
        (f"550 5.7.1 Refused as spam. If it is not, give postmaster this id: {id}", SPAM),
        (f"Subject: RE: Fwd: [SPAM] {subject(SPAM)}", SPAM),
        ("回复：The new contract", contract),
        ("“The new contract”.", contract),
        ("mailto:alice@example.com", contract),
        ("alice@example.com<mailto:alice@example.com>.", contract),
        ("Bob’s offer", offer),
        ("Ann's offer", offer),
    ]:
        search(tab, text)
        expect_listed(tab, found)


def test_least_sure_stays_still_until_it_is_sorted_again(review, tab, trained_cli):
    site, again = review(), MISSED.replace(b"Subject: ", b"Subject: Again, ")
    site.receive(HAM, MISSED, MISSED, again)
    log_in(tab, f"{site.url}/messages?order=unsure")
    expect(rows(tab)).to_have_count(3)
    before = rows(tab).filter(has_text=subject(again)).locator("b").inner_text()
    order, marked = rows(tab).get_by_role("link").all_inner_texts(), subject(MISSED)
    press(rows(tab).nth(order.index(marked)), "Mark spam")
    expect(rows(tab).get_by_role("link")).to_have_text(order)
    expect(tab.locator("li:target")).to_contain_text(marked)
    expect(tab.locator("li:target").get_by_role("button")).to_have_text("Undo")
    follow(tab, "Sort again")
    expect(rows(tab)).to_have_count(2)
    now = f"{trained_cli.json('classify', '-', stdin=again)[0]['score']:+.1f}".replace("-", "−")
    assert rows(tab).filter(has_text=subject(again)).locator("b").inner_text() == now != before
    # It came as ham, and is spam now.
    for verdict, listed in [("spam", again), ("ham", HAM)]:
        tab.get_by_label("Verdict").select_option(verdict)
        press(tab, "Show")
        expect_listed(tab, listed)


def test_a_mark_changes_the_next_delivery_and_undo_takes_it_back(review, tab, sink, trained_cli):
    site = review()

    def status():
        site.daemon.send(MISSED)
        return header(sink.deliveries()[-1].message, "X-Spam-Status")

    site.receive(MISSED)
    before = status()
    log_in(tab, f"{site.url}/messages")
    press(tab.locator(".rows li").first, "Mark spam")
    expect(tab.get_by_text("Marked spam").first).to_be_visible()
    assert re.fullmatch("Yes, .* note=marked", status())
    (mark,) = trained_cli.json("marks")
    assert (mark["by"], mark["how"]) == (NAME, "web")

    tab.get_by_role("link", name="Corrections").click()
    press(tab, "Undo")
    expect(tab.get_by_text("No corrections yet")).to_be_visible()
    assert status() == before


def test_a_message_shows_what_explain_does(review, tab, trained_cli):
    site = review()
    site.receive(CHINESE_SPAM)
    log_in(tab, f"{site.url}/messages")
    tab.get_by_role("link", name=subject(CHINESE_SPAM)).click()
    expect(tab.locator("#verdict .figure")).to_have_text("Spam")
    follow(tab, "Show all")

    lines = trained_cli("explain", "--top", "0", "-", stdin=CHINESE_SPAM).stdout.split("token\n")[1]
    told = {
        row[4].split("  (")[0]: row
        for row in (line.split(maxsplit=4) for line in lines.splitlines())
    }
    for label, sign in (("spam", "+"), ("ham", "-")):
        table = tab.locator(f"#towards-{label} tbody tr")
        shown = table.evaluate_all(
            "rows => rows.map(r => [...r.querySelectorAll('bdi, td + td')].map(c => c.textContent))"
        )
        assert shown
        for token, _, *numbers in shown:
            push, *expected, _ = told[token]
            assert push[0] == sign
            assert list(map(float, numbers)) == pytest.approx(list(map(float, expected)), abs=0.01)
        widths = table.locator("rect").evaluate_all("bars => bars.map(b => b.getBBox().width)")
        assert widths == sorted(widths, reverse=True)
        assert widths[0] > 0


def test_clues_are_explained_and_other_scripts_show_as_written(review, tab):
    site, written = review(), "👩\u200d💻 می\u200cخواهم 🩷"
    site.receive(message(subject=f"A\tnote {written}"))
    log_in(tab, f"{site.url}/messages")
    assert rows(tab).get_by_role("link").inner_text() == f"A note {written}"
    follow(tab, "note")
    tab.goto(tab.url + "&all")
    clues = tab.locator(".tokens td:first-child").filter(has_text=re.compile(r"^\s*date:"))
    expect(clues.locator("small").filter(has_text="writes the date in this form")).to_be_visible()


def test_hostile_text_stays_text_and_fits_a_phone(review, tab):
    site, markup = review(), '"><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}'
    hostile = f"{markup}\u202e\x1b[31m{'W' * 100}"
    site.receive(CHINESE_SPAM, f"From: {markup}\nSubject: {hostile}\n\n{'w' * 39}\n".encode())
    tab.set_viewport_size({"width": 340, "height": 700})
    log_in(tab, f"{site.url}/messages")
    links = [link.get_attribute("href") for link in tab.locator(".what a").all()]
    press(tab.locator(".rows li").first, "Mark spam")
    expect(notice(tab)).to_contain_text(markup)
    others = (links[1], "/check", "/senders", "/quarantine", "/corrections/doubts")
    for path in ("/", "/messages", links[0], "/corrections", *others):
        tab.goto(site.url + path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340, path
        assert tab.locator("main img, script").count() == 0
        if path not in others:
            expect(tab.locator("main")).to_contain_text(markup + r"\u202e\x1b[31m")


def test_a_row_shows_its_recipients_and_has_a_link_on_a_phone(review, tab):
    site, people = review(), [f"reader{number}@example.org" for number in range(4)]
    site.daemon.send(message(subject="=?utf-8?q?_=E2=80=8B?="), recipients=people)
    site.receive(HAM)
    tab.set_viewport_size({"width": 340, "height": 700})
    log_in(tab, f"{site.url}/messages?q=reader3")
    line = rows(tab).locator(".quiet").first
    expect(line).to_contain_text("reader2@example.org and 1 more")
    assert line.evaluate("line => line.scrollWidth <= line.clientWidth")
    follow(tab, "(no subject)")
    expect(tab.get_by_role("heading", level=1)).to_have_text("(no subject)")


def test_by_keyboard_alone(review, tab):
    site, keys = review(), tab.keyboard
    site.receive(HAM, CHINESE_HAM, SPAM)

    def tab_to(text, most):
        # Chromium moves to a link's fragment when it draws the page, which can be after "load".
        tab.evaluate("new Promise(ok => requestAnimationFrame(() => requestAnimationFrame(ok)))")
        for _ in range(most):
            keys.press("Tab")
            if tab.evaluate("document.activeElement.textContent") == text:
                with tab.expect_navigation():
                    return keys.press("Enter")
        pytest.fail(f"{text} is not within {most} presses of Tab")

    tab.goto(site.url)
    expect(tab.get_by_label("Your name")).to_be_focused()
    keys.type(NAME)
    keys.press("Tab")
    keys.type(PASSWORD)
    tab_to("Log in", 1)
    tab_to("Recent mail", 4)
    tab_to("Mark ham", 15)
    # The focus comes back at the same row.
    tab_to("Undo", 2)
    tab_to(subject(CHINESE_HAM), 4)
    tab_to("Log out", 9)
    expect(tab.get_by_label("Password")).to_be_visible()


def test_the_demo(tab, tmp_path):
    command, env = [*COMMAND, "demo", "--web"], environment(tmp_path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as demo:
        try:
            url = next(found[0] for line in demo.stdout if (found := re.search(r"http:\S+", line)))
            log_in(tab, url, NAME, next(demo.stdout).split()[-1])
            expect(tile(tab, "Filter")).to_contain_text("Ready")
            expect(tile(tab, "Health")).not_to_contain_text("down")
            tab.get_by_role("link", name="Recent mail").click()
            expect(tab.get_by_role("link", name=subject(CHINESE_SPAM))).to_be_visible()
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
