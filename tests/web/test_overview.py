"""The Overview says only what is so."""

from playwright.sync_api import expect

from tests.placements.site import Site
from tests.support.browser import follow, log_in, rows, tile
from tests.support.mail import HAM, MISSED, SPAM, message, sample
from tests.support.processes import eventually, free_port


def test_a_healthy_site(review, tab, trained_cli):
    site = review("--reject-threshold", "0.999999", config='policy.never_reject = ["reader@"]')
    site.receive(HAM, sample("ham-zh"), SPAM)
    trained_cli("mark", "spam", "-", stdin=MISSED)
    log_in(tab, f"{site.url}/")
    expect(tile(tab, "Filter")).to_contain_text("Ready")
    expect(tile(tab, "Last 24 hours")).to_contain_text("2 ham 1 spam")
    expect(tile(tab, "Corrections")).to_contain_text("0 as ham, 1 as spam")
    expect(tile(tab, "Health").locator("li")).to_have_text(
        ["Store ok", "Mail server ok", "Workers ok"]
    )
    scores = tab.get_by_role("img", name="each score")
    expect(scores.locator("text.threshold")).to_have_text(["spam", "reject"])
    line = scores.locator("line.threshold").first.bounding_box()["x"]
    spam = scores.locator("rect.spam").bounding_box()
    assert scores.locator("rect.ham").last.bounding_box()["x"] < line < spam["x"] + spam["width"]


def test_not_ready_says_what_to_do(review, tab, tmp_path):
    log_in(tab, review(store=str(tmp_path / "empty")).url + "/")
    expect(tile(tab, "Filter")).to_contain_text("until it learns 20 more ham and 20 more spam")
    expect(tile(tab, "What to do")).to_contain_text("spamd train")


def test_with_the_mail_server_down_it_is_not_ready(review, tab):
    site = review(upstream=f"127.0.0.1:{free_port()}")
    assert site.daemon.send(HAM)[0] == 451
    log_in(tab, f"{site.url}/")
    expect(tile(tab, "Filter").locator(".down")).to_have_text("Deferring mail")
    expect(tab.get_by_role("alert")).to_contain_text("Mail server")
    expect(tile(tab, "Last 24 hours")).to_contain_text("asked to retry 1 time.")


def test_with_the_store_down_no_count_is_shown(review, tab):
    log_in(tab, review(store=f"redis://127.0.0.1:{free_port()}/0").url + "/")
    expect(tab.locator(".figure")).to_have_text(["Not checking", "Unknown", "Unknown"])
    expect(tab.locator(".chart")).to_have_count(0)
    follow(tab, "Recent mail")
    expect(tab.get_by_role("heading")).to_have_text("The store is not available")


def test_the_counts_are_what_postfix_did(running, serve, sink, tmp_path, trained, tab, account):
    account("postmaster")
    port, site = free_port(), Site(running, serve, sink, tmp_path, trained)
    checks = "{/^Subject: later/ REJECT 4.7.1 Come back}, {/^Subject: never/ REJECT Not wanted}"
    toml = f'[web]\nlisten = "127.0.0.1:{port}"\n[filter]\nreject_threshold = 0.99\n'
    site.behind_postfix("before-queue", toml, f"header_checks = regexp:{{ {checks} }}\n")
    sent = [HAM, sample("ham-zh"), SPAM, *[message(subject="later")] * 3, message(subject="never")]
    assert [site.send(raw)[0] for raw in sent] == [250, 250, 550, 451, 451, 451, 550]
    assert len(site.delivered(2)) == 2

    log_in(tab, f"http://127.0.0.1:{port}/messages")
    eventually(lambda: tab.reload() and rows(tab).count() == len(sent))
    expect(rows(tab).first).to_contain_text("550 5.7.1 Not wanted")
    follow(tab, "Overview")
    expect(tile(tab, "Last 24 hours").locator("p")).to_have_text(
        [
            "3",
            "2 ham 1 spam",
            "The mail server refused 1 more.",
            "Senders were asked to retry 3 times.",
        ]
    )
    expect(tab.get_by_role("heading", name="Scores of")).to_contain_text("last 3 messages")
