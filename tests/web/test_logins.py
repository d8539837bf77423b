"""Operators' accounts, and what becomes of their work when a login ends."""

import re
import stat
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.browser import enter, log_in, notice, press, rows, subject
from tests.support.http import fetch
from tests.support.mail import HAM, MISSED, SPAM, made_up
from tests.support.review import NAME, PASSWORD


def test_the_command(trained_cli, account, tmp_path):
    assert "added 售后 " in account("售后").stdout
    assert "changed the password of 售后 " in account("售后", "another password").stdout
    account("Sales")
    assert trained_cli("operators", "list").stdout.split() == ["sales", "售后"]
    file = tmp_path / "data/spamd/operators"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "password" not in file.read_text() and PASSWORD not in file.read_text()
    for arguments, stdin, complaint in [
        (["add", "helpdesk"], b"short\n", "8 or more characters"),
        (["add", "a:b\nc"], b"long enough\n", "expected a name"),
        (["remove", "nobody"], b"", "no operator named nobody"),
    ]:
        assert complaint in trained_cli("operators", *arguments, stdin=stdin, status=1).stderr
    trained_cli("operators", "remove", "SALES")
    file.write_text(file.read_text() + "helpdesk:a password in the clear\n")
    assert "line 2 is damaged" in trained_cli("operators", "list", status=1).stderr


def test_names_in_any_script_and_comments_in_the_file(review, account, trained_cli, tmp_path):
    site, file = review(), tmp_path / "data/spamd/operators"
    file.write_text(f"# On call\n{file.read_text()}")
    assert site.try_password().status == 303
    for name in ("İpek", "अनिल", "สมศักดิ์"):
        account(name)
        assert site.try_password(name=name).status == 303
    trained_cli("operators", "remove", "ipek")
    account(NAME, "another password")
    names = [line.partition(":")[0] for line in file.read_text().splitlines()]
    assert names == ["# On call", NAME, "अनिल", "สมศักดิ์"]


def test_with_no_account_mail_flows_and_the_page_says_what_to_do(review, tab, account):
    site = review(config="[web]")
    assert site.daemon.send(HAM)[0] == 250
    assert site.try_password("", name="").status == 403
    tab.goto(site.url)
    expect(tab.get_by_role("status")).to_contain_text("spamd operators add NAME")
    account("售后")
    enter(tab, "售后")
    expect(tab.get_by_role("banner")).to_contain_text("售后")


def test_a_new_password_or_a_removal_ends_a_login(review, tab, account, trained_cli):
    account("sales")
    log_in(tab, f"{review().url}/check", "sales")
    account("sales", "another password")
    tab.reload()
    enter(tab, "sales", "another password")
    expect(tab.get_by_label("Paste")).to_be_visible()
    trained_cli("operators", "remove", "sales")
    tab.reload()
    expect(tab.get_by_label("Password")).to_be_visible()


def test_a_retyped_password_never_becomes_a_name(review, tab, account):
    account("sales")
    site = review()
    tab.goto(site.url)
    enter(tab, "my-secret", "wrong")
    enter(tab, "sales", "a typo")
    expect(tab.get_by_label("Password")).to_be_focused()
    tab.keyboard.type(f"{PASSWORD}\n")
    expect(tab.get_by_role("banner")).to_contain_text("sales")
    assert "secret" not in site.daemon.log and "for tests" not in site.daemon.log


def test_a_mark_and_a_paste_outlive_a_restart(review, tab, account, trained_cli):
    account("sales")
    site, mail = review(), [made_up("ham", number) for number in range(30)]
    site.receive(*reversed(mail))
    log_in(tab, f"{site.url}/messages")
    other = tab.context.new_page()
    other.goto(f"{site.url}/check")
    other.get_by_label("Paste").fill(MISSED.decode())
    site.daemon.kill()
    site.daemon.start()

    press(rows(tab).nth(25), "Mark ham")
    expect(tab.get_by_role("status")).to_contain_text(re.compile("as ham.*not done yet", re.S))
    enter(tab, "sales", "a typo")
    assert trained_cli.json("marks") == []
    enter(tab, "sales")
    expect(rows(tab).nth(25).get_by_text("Marked ham")).to_be_in_viewport()

    # This tab's form is from the old login, and the browser now has the new one's cookie.
    press(other.locator("#paste"), "Teach as spam")
    enter(other, "sales")
    expect(notice(other)).to_contain_text(f"Marked “{subject(MISSED)}” as spam")
    assert [mark["by"] for mark in trained_cli.json("marks")] == ["sales"] * 2
    press(rows(tab).nth(25), "Undo")
    expect(notice(tab)).to_contain_text("Removed")


def test_a_double_click_on_log_in_releases_once_and_says_so(review, tab, sink):
    site = review("--reject-threshold", "0.99")
    site.daemon.send(SPAM)
    log_in(tab, f"{site.url}/quarantine")
    tab.context.clear_cookies()
    press(tab, "Release")
    expect(tab.get_by_role("status")).to_contain_text("release a rejected message")
    tab.get_by_label("Your name").fill(NAME)
    tab.get_by_label("Password").fill(PASSWORD)
    tab.get_by_role("button", name="Log in").dblclick(delay=60)
    expect(notice(tab)).to_contain_text(f"Released “{subject(SPAM)}”")
    assert sink.only_message().endswith(SPAM)


def test_two_logins_with_one_held_form_both_hear_its_outcome(review):
    site = review()
    teach = {"text": MISSED.decode(), "label": "spam"}
    asked = fetch(site.port, "/check", teach, {"Sec-Fetch-Site": "same-origin"})
    held = re.search('name="held" value="(.*?)"', asked.text)[1]
    form = {"name": NAME, "password": PASSWORD, "held": held}
    with ThreadPoolExecutor() as pool:
        for answer in pool.map(lambda _: fetch(site.port, "/login", form), range(2)):
            cookie = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
            assert "Marked “" in fetch(site.port, "/check", None, cookie).text


def test_only_what_can_be_done_after_a_login_is_promised(review, tab, trained_cli):
    site, other = review(), tab.context.new_page()
    log_in(tab, f"{site.url}/check")
    other.goto(tab.url)
    for each, raw, button in [(tab, MISSED, "Teach as spam"), (other, HAM, "Check")]:
        each.get_by_label("Paste").fill(raw.decode())
        press(each.locator("#paste"), button)
    site.daemon.kill()
    site.daemon.start()
    press(notice(tab), "Undo")
    press(other, "Mark ham")
    for each, wish in [(tab, "undo your last change"), (other, "mark a message as ham")]:
        expect(each.get_by_role("status")).to_contain_text(f"You asked to {wish}")
        expect(each.get_by_role("status")).to_contain_text("It was not done")
    enter(other)
    assert len(trained_cli.json("marks")) == 1


def test_the_login_page_passes_on_someone_who_is_logged_in(review):
    operator = review().log_in()
    for back, place in [("/senders", "/senders"), ("//example.com", "/")]:
        assert operator.get(f"/login?back={back}").headers["Location"] == place


def test_an_upload_too_large_to_hold_is_said_to_be_lost(review, tab, trained_cli):
    log_in(tab, f"{review().url}/check")
    file = {"name": "a.eml", "mimeType": "text/plain", "buffer": HAM + b"long\n" * 400_000}
    tab.get_by_label("choose a file").set_input_files(file)
    tab.context.clear_cookies()
    press(tab.locator("#upload"), "Teach as ham")
    expect(tab.get_by_role("status")).to_contain_text("was not done")
    enter(tab)
    expect(tab.get_by_label("choose a file")).to_be_visible()
    assert trained_cli.json("marks") == []


def test_a_second_login_ends_the_first_and_either_tab_logs_out(review, tab, account):
    account("sales")
    site, other = review(), tab.context.new_page()
    other.goto(f"{site.url}/login")
    log_in(tab, f"{site.url}/")
    cookies = [tab.context.cookies()]
    enter(other, "sales")
    cookies.append(tab.context.cookies())
    press(tab, "Log out")
    for cookie in cookies:
        tab.context.add_cookies(cookie)
        tab.goto(site.url)
        expect(tab.get_by_label("Password")).to_be_visible()


def test_tunnels_to_two_servers_keep_their_own_logins(review, tab):
    first, second = review(), review()
    log_in(tab, f"{first.url}/")
    log_in(tab, f"{second.url}/")
    tab.goto(first.url)
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")
