"""A message's page shows what a mail client hides."""

from playwright.sync_api import expect

from tests.support.browser import follow, log_in
from tests.support.files import mail_with, pdf, zipped
from tests.web.test_check import upload

FILES = {
    "<b>bill.pdf": pdf("Your bill", link="https://bank.example@pay.example.net/"),
    "scans.zip": zipped({f"{n}.png": b"1" for n in range(20)} | {"a\u202efdp.exe": b"1"}),
}
RAW = b"Reply-To: Ann <ann@example.com>\n" + mail_with(FILES)


def expect_the_outline(tab):
    def value(name):
        return tab.locator(f"dt:text-is('{name}') + dd")

    expect(value("Reply-To")).to_have_text("Ann <ann@example.com>")
    expect(value("Links lead to")).to_have_text("pay.example.net")
    expect(value("Attached")).to_contain_text(
        "fdp.exe (in scans.zip), <b>bill.pdf, scans.zip, 0.png"
    )
    expect(value("Attached")).to_contain_text("and 8 more")
    assert "\u202e" not in value("Attached").text_content()


def test_of_delivered_and_of_uploaded_mail(review, tab):
    (page := review()).receive(RAW)
    log_in(tab, f"{page.url}/messages")
    follow(tab, "The file")
    expect_the_outline(tab)
    follow(tab, "Check")
    upload(tab, RAW, "Check")
    expect_the_outline(tab)
