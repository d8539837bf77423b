"""Everyone's marks, the marks that wait, the doubted labels, and the sender lists."""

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
from tests.support.mail import HAM, MISSED, header, made_up, write_folder
from tests.support.product import Cli


def test_corrections_show_every_mark_with_its_sender_and_a_link(review, tab, trained_cli):
    for label in ("ham", "spam"):
        trained_cli("mark", label, "-", "--by", "ann", stdin=MISSED)
    trained_cli("mark", "ham", "-", "--by", "bob", stdin=HAM)
    log_in(tab, f"{review().url}/corrections")
    expect_listed(tab, HAM, MISSED, MISSED)
    expect(rows(tab).last).to_contain_text("marked again since")
    expect(rows(tab).first).to_contain_text(header(HAM, "From"))
    search(tab, "bob agenda")
    expect_listed(tab, HAM)
    follow(tab, subject(HAM))
    expect(tab.locator("dl")).to_contain_text("ham by bob")
    follow(tab, "Back to the list")
    expect_listed(tab, HAM)


def test_undo_never_removes_the_mark_of_someone_else(review, tab, trained_cli):
    def marks():
        return [(mark["by"], mark["label"]) for mark in trained_cli.json("marks")]

    site = review()
    site.receive(MISSED)
    log_in(tab, f"{site.url}/messages")
    press(tab, "Mark spam")
    trained_cli("mark", "ham", "-", "--by", "ann", stdin=MISSED)
    press(notice(tab), "Undo")
    assert marks() == [("ann", "ham")]
    expect(rows(tab)).to_contain_text("Marked ham by ann")
    expect(tab.get_by_role("button", name="Undo")).to_have_count(0)
    follow(tab, "Corrections")
    expect(tab.get_by_role("button", name="Undo")).to_have_count(0)
    press(tab, "Remove ann’s mark")
    assert marks() == []
    press(notice(tab), "Undo")
    assert marks() == [("ann", "ham")]


def test_waiting_marks_are_approved_or_dropped(review, tab, trained_cli, tmp_path):
    dragged = [made_up("spam", number) for number in range(15)]
    trained_cli("mark", "spam", "-", "--by", "bob", stdin=MISSED)
    trained_cli("mark", "ham", write_folder(tmp_path / "dragged", dragged[:14]), "--by", "ann")
    log_in(tab, f"{review().url}/")
    follow(tab, "14 marks waiting")
    expect(rows(tab).first).to_contain_text("part of a bulk move")
    press(rows(tab).first, "Approve")
    assert trained_cli.json("status")[0]["ham"] == 49
    press(tab, "Drop all")
    expect(notice(tab)).to_contain_text("Dropped 13 marks by ann")
    assert trained_cli.json("waiting") == []
    press(notice(tab), "Undo")
    expect(rows(tab)).to_have_count(13)
    # The operator has not seen this one, so "all" must leave it.
    trained_cli("mark", "ham", "-", "--by", "ann", stdin=dragged[14])
    press(tab, "Drop all")
    expect_listed(tab, dragged[14])


def test_doubts_are_answered_and_the_estimate_is_that_of_status(review, tab, tmp_path):
    cli = Cli(tmp_path, store := str(tmp_path / "mislabelled.sqlite"))
    strays = [made_up("spam", number) for number in range(500, 512)]
    ham = write_folder(tmp_path / "ham", strays + [made_up("ham", n) for n in range(300)])
    spam = write_folder(tmp_path / "spam", [made_up("spam", n) for n in range(300)])
    cli("train", "--ham", ham, "--spam", spam)
    log_in(tab, f"{review(store=store).url}/")
    (before,) = cli.json("status")
    lost = before["estimate"]["tag"]["ham_lost"]
    expect(tile(tab, "Accuracy on your own mail").locator("tbody td").first).to_have_text(
        "{value:.2%} {low:.2%} to {high:.2%}".format(**lost)
    )
    follow(tab, f"{before['doubted']} doubted labels")
    rows(tab).first.get_by_role("link").first.click()
    follow(tab, "Back to the list")
    # A fit may follow each answer, and may doubt other labels than the last one did.
    for answer in ("Correct to spam", "Confirm ham"):
        press(rows(tab).filter(has=tab.get_by_role("button", name=answer)).first, answer)
    (status,) = cli.json("status")
    assert (status["ham"], status["spam"], status["marks"]) == (311, 301, 2)
    press(notice(tab), "Undo")
    assert cli.json("status")[0]["marks"] == 1


def test_a_sender_is_blocked_and_the_message_says_so(review, tab, sink, trained_cli):
    def listed():
        return trained_cli("senders", "list").stdout.strip()

    site = review()
    log_in(tab, f"{site.url}/senders")
    tab.get_by_label("Sender an address").fill("example.com")
    press(tab, "Block")
    expect(notice(tab)).to_contain_text("Not listed: expected a sender such as")
    expect(tab.get_by_label("Sender an address")).to_have_value("example.com")
    for action in ("Block", "Allow"):
        tab.get_by_label("Sender an address").fill("@example.com")
        press(tab, action)
    assert listed() == "allow @example.com for the whole site"
    press(notice(tab), "Undo")
    assert listed() == "block @example.com for the whole site"

    site.receive(HAM)
    assert header(sink.only_message(), "X-Spam-Flag") == "YES"
    follow(tab, "Recent mail")
    follow(tab, subject(HAM))
    expect(tab.locator("#verdict .figure")).to_have_text("Spam")
    expect(tile(tab, "About the sender")).to_contain_text("@example.com is blocked")
    follow(tab, "Senders")
    press(tab, "Remove")
    assert listed() == ""


def test_drop_all_leaves_another_users_opposite_marks(review, trained_cli, tmp_path):
    disputed = [made_up("spam", n).replace(b"sender@", b"%d@" % n) for n in range(26)]
    folder = write_folder(tmp_path / "disputed", disputed)
    for label, user in (("ham", "ann"), ("spam", "bob")):
        trained_cli("mark", label, folder, "--by", user)
    assert "Dropped 26 marks by ann" in review().log_in().do("/drop", by="ann", until="9")
    assert [mark["by"] for mark in trained_cli.json("waiting")] == ["bob"] * 26
