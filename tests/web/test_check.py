"""Pasting and uploading a message."""

from playwright.sync_api import expect

from spamd.web.uploads import UPLOADS_KEPT
from tests.support.browser import follow, log_in, notice, press, subject
from tests.support.mail import HAM, MISSED, SPAM, made_up, message, sample


def upload(tab, content, button, name="mail"):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    tab.get_by_label("choose a file").set_input_files(file)
    press(tab.locator("#upload"), button)


def paste(tab, text, button):
    tab.get_by_label("Paste").fill(text)
    press(tab.locator("#paste"), button)


def test_paste_and_upload(review, tab, trained_cli):
    log_in(tab, f"{review().url}/check")
    paste(tab, MISSED.decode(), "Check")
    expect(tab.locator("#verdict .figure")).to_have_text("Ham")
    assert trained_cli.json("marks") == []
    press(tab, "Mark spam")
    expect(tab.locator("#verdict .figure")).to_have_text("Spam")
    assert trained_cli.json("classify", "-", stdin=MISSED)[0]["verdict"] == "spam"

    follow(tab, "Check")
    upload(tab, sample("spam-zh"), "Teach as ham")
    expect(tab.get_by_role("heading", level=1)).to_have_text(subject(sample("spam-zh")))
    assert trained_cli.json("classify", "-", stdin=sample("spam-zh"))[0]["verdict"] == "ham"


def test_a_paste_is_taught_and_not_a_file_chosen_before(review, tab, trained_cli):
    log_in(tab, f"{review().url}/check")
    upload(tab, HAM, "Check")
    tab.go_back()
    paste(tab, MISSED.decode(), "Teach as spam")
    assert [mark["subject"] for mark in trained_cli.json("marks")] == [subject(MISSED)]


def test_the_score_is_that_of_classify(review, tab, trained_cli, tmp_path):
    parts = [("gb2312", "代开发票，现金红包"), ("iso-8859-1", "café bonus")]
    head = b'From: a@example.com\nSubject: Two\nContent-Type: multipart/mixed; boundary="b"\n\n'
    part = "--b\nContent-Type: text/plain; charset={}\n\n{}\n"
    two_charsets = head + b"".join(part.format(*each).encode(each[0]) for each in parts)
    as_shown = head.decode() + "".join(part.format(*each) for each in parts)
    # Only its name shows that this is one message.
    like_mbox = b"From a@example.com Mon Jan  5 09:00:00 2026\n%b\n" * 2 % (SPAM, HAM)
    log_in(tab, f"{review().url}/check")
    for raw, text in [(two_charsets, as_shown), (SPAM, SPAM.decode()), (like_mbox, "")]:
        (tmp_path / "mail.EML").write_bytes(raw)
        (told,) = trained_cli.json("classify", tmp_path / "mail.EML")
        paste(tab, text, "Check") if text else upload(tab, raw, "Check", "mail.EML")
        score = f"{told['score']:+.1f}".replace("-", "−")
        expect(tab.locator("#verdict")).to_contain_text(f"score is {score},")
        follow(tab, "Check")


def test_an_upload_that_is_not_one_message_teaches_nothing(review, tab, trained_cli):
    log_in(tab, review(config="limits.message_bytes = 100000").url + "/check")
    entry = b"From sender@example.com Mon Jan  5 09:00:00 2026\n%b\n"
    for content, complaint in [
        (entry % HAM + entry % SPAM, "a mailbox, not one message"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0", "not a message"),
        (b"", "empty file"),
        (message("x" * 200_000), "The limit is 100,000 bytes"),
    ]:
        upload(tab, content, "Teach as spam")
        expect(tab.get_by_role("alert")).to_contain_text(complaint)
    assert trained_cli.json("marks") == []


def test_a_paste_that_cannot_be_read_is_given_back(review, tab):
    log_in(tab, f"{review().url}/check")
    text = "Content-Type: text/plain; charset=iso-8859-1\n\n\t发票 </textarea>\u202e\n"
    paste(tab, text, "Teach as spam")
    expect(notice(tab)).to_contain_text("Not read")
    expect(tab.get_by_label("Paste")).to_have_value(text)


def test_an_expired_upload_gives_the_true_reason(review, tab):
    site = review()
    log_in(tab, f"{site.url}/check")
    upload(tab, HAM, "Check")
    operator = site.log_in()
    for number in range(UPLOADS_KEPT):
        operator.post("/check", text=made_up("ham", number).decode())
    press(tab, "Mark ham")
    expect(notice(tab)).to_contain_text("Not marked: this upload is no longer kept")
    expect(tab.locator("main")).to_contain_text("Paste or upload the message again")


def test_teaching_says_when_the_real_message_may_not_be_marked(review, tab, trained_cli):
    site, text = review(), "本公司长期代开各类发票，现金红包等你来领取"
    unlabelled = message(text.encode("gbk"), "Invoices")
    site.receive(MISSED, unlabelled)
    log_in(tab, f"{site.url}/check")
    paste(tab, MISSED.decode(), "Teach as spam")
    expect(notice(tab).locator("p")).to_have_text(f"Marked “{subject(MISSED)}” as spam.")
    for pasted in (unlabelled.decode("gbk"), f"Look at this.\n\n{HAM.decode()}"):
        follow(tab, "Check")
        paste(tab, pasted, "Teach as spam")
        expect(notice(tab)).to_contain_text("the real message may not be marked")
    follow(tab, "Check")
    paste(tab, "Receıved: x\nA second line", "Check")
    expect(notice(tab)).to_contain_text("read as plain text")
    assert trained_cli.json("classify", "-", stdin=HAM)[0]["note"] != "marked"


def test_a_file_taught_twice_has_nothing_to_undo(review, tab, trained_cli):
    log_in(tab, f"{review().url}/check")
    upload(tab, MISSED, "Teach as spam")
    follow(tab, "Check")
    upload(tab, MISSED, "Teach as spam")
    expect(notice(tab)).to_contain_text("You had already marked")
    expect(notice(tab).get_by_role("button")).to_have_count(0)
    assert len(trained_cli.json("marks")) == 1


def test_a_pasted_mailbox_teaches_nothing(review, trained_cli):
    mailbox = b"From a@example.com Mon Jan  5 09:00:00 2026\n%b\n" * 2 % (SPAM, HAM)
    page = review().log_in().do("/check", text=mailbox.decode(), label="spam")
    assert "a mailbox, not one message" in page
    assert trained_cli.json("marks") == []
