"""As smtpd_proxy_filter and as content_filter."""

import pytest

from spamd.message import digest
from tests.placements.site import MASTER, TOML
from tests.support.mail import HAM, SPAM, header, message
from tests.support.processes import eventually
from tests.support.product import Cli

REJECTING = "[filter]\nreject_threshold = 0.99\n"
PAGES = ["before-queue", "after-queue"]


def test_before_the_queue_spam_is_refused_and_nothing_is_bounced(site):
    site.behind_postfix("before-queue", REJECTING)
    code, text = site.send(SPAM)
    assert (code, site.logged("id") in text) == (550, True)
    assert site.delivered(0) == []
    assert site.send(SPAM, "postmaster@example.org")[0] == 250
    assert header(site.only_message(), "X-Spam-Flag") == "YES"


def test_before_the_queue_senders_wait_while_spamd_is_down(site):
    site.behind_postfix("before-queue").spamd.kill()
    assert site.send(HAM)[0] == 451


def test_after_the_queue_it_will_not_start_with_refusals_on(site):
    config = site.folder / "refusing.toml"
    config.write_text(site.lines("after-queue", TOML) + REJECTING)
    done = Cli(site.folder, site.store)("--config", config, "serve", status=1)
    assert "not with proxy.after_queue" in done.stderr


def test_after_the_queue_mail_waits_while_spamd_is_down(site):
    site.behind_postfix("after-queue").spamd.kill()
    assert site.send(HAM)[0] == 250
    eventually(lambda: "status=deferred" in site.postfix.log)
    site.spamd.start()
    site.postfix.flush()
    assert header(site.only_message(), "X-Spam-Status").startswith("No, ")


def test_after_the_queue_our_headers_bounce_nothing_that_only_just_fitted(site):
    site.behind_postfix("after-queue", main="message_size_limit = 10000")
    client, sizes = site.client(), range(8000, 10000, 100)
    codes = [site.send(message(("x" * 79 + "\n") * (n // 80)), client=client)[0] for n in sizes]
    assert set(codes) == {250, 552}
    assert len(site.delivered(codes.count(250))) == codes.count(250)
    assert "status=bounced" not in site.postfix.log


@pytest.mark.parametrize("page", PAGES)
def test_address_mappings_apply_once_and_leave_the_message_alone(site, page):
    site.behind_postfix(
        page,
        main="virtual_alias_maps =\n"
        "  inline:{{reader@example.org=reader@example.org,sales@example.org}}\n"
        "canonical_maps = inline:{sender@example.com=other@example.com}\n"
        "local_header_rewrite_clients = permit_mynetworks",
    )
    assert site.send(message())[0] == 250
    ((envelope, delivered),) = site.delivered(2)
    assert envelope.count("X-Rcpt-Args") == 2
    assert site.logged("recipients") == "reader@example.org"
    assert delivered.endswith(message())
    assert digest(delivered)[:2] == site.as_scored(delivered)


@pytest.mark.parametrize("page", PAGES)
def test_rules_meant_for_strangers_are_not_applied_to_spamd(site, page):
    stages = ["client", "helo", "sender", "recipient", "data", "end_of_data"]
    rule = "check_client_access inline:{127.0.0.1=REJECT}"
    site.behind_postfix(page, main="".join(f"smtpd_{x}_restrictions = {rule}\n" for x in stages))
    assert site.send(HAM)[0] == 250
    assert site.only_message().endswith(HAM)


def test_mail_is_deferred_if_postfix_does_not_take_xforward(site):
    master = site.lines("before-queue", MASTER).replace(
        "xforward_hosts=127.0.0.1", "xforward_hosts="
    )
    site.start(master, site.lines("before-queue", TOML))
    assert site.send(HAM)[0] == 451
    assert "smtpd_authorized_xforward_hosts" in site.check(status=1).stdout
