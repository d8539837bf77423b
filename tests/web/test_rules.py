from playwright.sync_api import expect

from tests.support.browser import follow, log_in, notice, press
from tests.support.mail import message


def test_each_kind_of_rule_is_tried_added_and_removed(review, tab, trained_cli):
    site = review(config='[policy]\nblocked_attachments = ["img"]\n')
    site.receive(message(subject="Wire the funds"))
    log_in(tab, f"{site.url}/senders")
    expect(tab.locator("main")).to_contain_text("also blocks img")
    tab.get_by_label("Phrase").fill("Wire the funds!")
    press(tab.locator("form", has_text="Block phrase"), "Preview")
    expect(tab.locator("#preview")).to_contain_text("it matches 1 (1 passed as ham)")
    assert trained_cli("phrases", "list").stdout == ""
    press(tab, "Block phrase")
    tab.get_by_label("Attachment type").fill(".ISO")
    press(tab, "Block type")
    for action in ("Block", "Reject"):
        tab.get_by_label("Sender an address").fill("192.0.2.0/24")
        press(tab, action)
    expect(notice(tab)).to_contain_text("It replaces the rule to block 192.0.2.0/24")
    assert trained_cli("phrases", "list").stdout == "wire the funds\n"
    assert trained_cli("senders", "list").stdout.splitlines() == [
        "reject 192.0.2.0/24 for the whole site",
        "block attachments of type iso",
    ]
    for _ in range(3):
        press(tab.locator(".rows li").first, "Remove")
    expect(tab.locator(".rows")).to_have_text("Nothing is allowed or blocked.")


def test_undo_leaves_a_newer_rule_and_the_verdict_follows(review, tab, trained_cli):
    site = review()
    log_in(tab, f"{site.url}/senders")
    tab.get_by_label("Sender an address").fill("Shop <mailto:sender@example.com>")
    press(tab, "Block")
    site.receive(message())
    trained_cli("senders", "allow", "sender@example.com")
    press(notice(tab), "Undo")
    expect(notice(tab)).to_contain_text("is now to allow, so it was left as it is")
    follow(tab, "Recent mail")
    follow(tab, "A note")
    expect(tab.locator("#signs")).to_contain_text("cannot hold: dns.lookups is false")
    expect(tab.locator("#signs")).not_to_contain_text("blocked")
    expect(tab.locator("#verdict .figure")).to_have_text("Ham")


def test_a_phone_shows_the_whole_of_a_rule(review, tab, trained_cli):
    long = "newsletter-of-the-week@mail.a-shop-with-a-long-name.example.com"
    trained_cli("senders", "block", long, "--for", long)
    tab.set_viewport_size({"width": 340, "height": 700})
    log_in(tab, f"{review().url}/senders")
    overflows = "lines => lines.map(line => line.scrollWidth > line.clientWidth)"
    assert tab.locator(".what > *").evaluate_all(overflows) == [False, False]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
