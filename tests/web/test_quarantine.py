"""Reading and releasing rejected mail in the browser."""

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
)
from tests.support.mail import SPAM, header, message, sample
from tests.support.postfix import Postfix
from tests.support.processes import free_port

REJECT_ALL = ("--threshold", "1e-30", "--reject-threshold", "1e-30")


def test_one_click_releases_a_message_once(review, tab, sink, trained_cli):
    site = review("--reject-threshold", "0.99")
    assert [site.daemon.send(raw)[0] for raw in (SPAM, sample("spam-zh"))] == [550, 550]
    log_in(tab, f"{site.url}/quarantine")
    expect_listed(tab, sample("spam-zh"), SPAM)
    search(tab, "bonus reader@example.org cash")
    expect_listed(tab, SPAM)
    stale = tab.context.new_page()
    stale.goto(tab.url)
    rows(tab).get_by_role("button", name="Release").dblclick(delay=20)
    expect(notice(tab)).to_contain_text(f"Released “{subject(SPAM)}” to reader@example.org")
    expect_listed(tab)
    # Any sooner, it would count as part of the double click.
    stale.wait_for_timeout(1200)
    press(stale, "Release")
    expect(notice(stale)).to_contain_text("Not released")
    delivered = sink.only_message()
    assert delivered.endswith(SPAM)
    assert header(delivered, "X-Spam-Flag") is None
    (mark,) = trained_cli.json("marks")
    assert (mark["label"], mark["by"]) == ("ham", "postmaster")
    tab.goto(f"{site.url}/messages?q=bonus+cash")
    expect(rows(tab)).to_contain_text("Released to reader@example.org")
    expect(rows(tab)).not_to_contain_text("rejected")
    follow(tab, subject(SPAM))
    expect(tab.locator("dl")).to_contain_text("Released to")


def test_a_release_that_reaches_only_some_says_so(review, tab, sink, running):
    port = free_port()
    running(Postfix(sink, port, f"127.0.0.1:{port} inet n - n - - smtpd"))
    site = review(*REJECT_ALL, config=f'quarantine.release_to = "127.0.0.1:{port}"')
    site.daemon.send(SPAM, recipients=["gone@example.org", "reader@example.org"])
    log_in(tab, f"{site.url}/quarantine")
    press(tab, "Release")
    expect(notice(tab)).to_contain_text("User unknown")
    expect(notice(tab)).to_contain_text("The copy is kept for gone@example.org")
    expect(notice(tab)).not_to_contain_text("Not released")
    expect(rows(tab)).to_contain_text("Released to reader@example.org")


def test_a_failed_release_keeps_the_copy_and_says_why(review, tab, sink):
    site = review("--reject-threshold", "0.99")
    site.daemon.send(SPAM)
    log_in(tab, f"{site.url}/quarantine")
    sink.kill()
    press(tab, "Release")
    expect(notice(tab)).to_contain_text(f"Not released: the mail server at {sink.address} failed")
    expect_listed(tab, SPAM)


def test_the_text_is_text_and_needs_no_recent_record(review, tab, sink):
    site = review(*REJECT_ALL, config="recent.keep = 0")
    body = (
        '<link rel=stylesheet href="http://example.com/s"><img src="http://example.com/i">'
        '<script>alert(1)</script><p>Dear <a href="http://example.com/">reader</a>,</p>'
        "<p>&lt;img src=x&gt; 你好</p>"
    )
    site.daemon.send(message(body, headers="Content-Type: text/html; charset=utf-8\n"))
    log_in(tab, f"{site.url}/quarantine")
    follow(tab, "A note")
    expect(tab.locator("#text pre")).to_have_text("Dear reader, <img src=x> 你好")
    expect(tab.locator("#text pre *")).to_have_count(0)
    press(tab, "Mark ham")
    expect(notice(tab)).to_contain_text("press Release to deliver it")
    press(tab, "Release")
    expect(tab.get_by_text("No rejected mail is kept")).to_be_visible()
    assert len(sink.deliveries()) == 1
