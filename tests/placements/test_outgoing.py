"""A stolen login behind real Postfix, set up as each page says."""

import pytest

from tests.placements.site import MASTER, TOML
from tests.support.mail import HAM, SPAM, header, message
from tests.support.pages import block
from tests.support.processes import eventually
from tests.support.product import Cli

LOGIN = "reader@example.org"
VICTIMS = [f"victim{number}@example.net" for number in range(60)]
REPORT = message(SPAM, "Fwd: junk", "MIME-Version: 1.0\nContent-Type: message/rfc822\n")
OWN_MACHINE = '[policy]\nown_networks = ["127.0.0.1"]\n[senders]\nown_domains = ["example.org"]\n'


def as_mx(site):
    submission, milter = (block("outgoing.md", name, site.changes) for name in (MASTER, TOML))
    master = site.lines("mx", f"{MASTER}, with PROXY") + submission
    return site.as_mx("PROXY", master, main=site.with_logins(), toml=milter)


PLACEMENTS = {
    "milter": lambda site: site.as_milter(),
    "before-queue": lambda site: site.with_reports("before-queue"),
    "mx": as_mx,
}


@pytest.mark.parametrize("page", PLACEMENTS)
def test_a_stolen_login_is_stopped_until_the_operator_resumes_it(site, page):
    client, cli = PLACEMENTS[page](site).signed_in(), Cli(site.folder, site.store)
    assert site.send(SPAM, *VICTIMS[:50], client=client)[0] == 250
    code, text = site.send(SPAM, VICTIMS[50], client=client)
    assert code == 451 and "Ask your postmaster" in text
    assert f"stopped name={LOGIN} " in site.spamd.log
    assert site.send(HAM, "friend@example.net", client=site.signed_in())[0] == 451
    assert site.send(HAM, "postmaster@example.org", client=client)[0] == 250
    assert site.send(HAM)[0] == 250
    cli("outgoing", "resume", LOGIN)
    assert site.send(HAM, "friend@example.net", client=client)[0] == 250
    deliveries = site.delivered(53)
    assert not any(VICTIMS[50] in envelope for envelope, _ in deliveries)
    assert not any(header(raw, "X-Spam-Flag") for _, raw in deliveries)


def test_after_the_queue_the_mail_waits_in_the_queue(site):
    client = site.with_reports("after-queue").signed_in()
    assert site.send(SPAM, *VICTIMS[:50], client=client)[0] == 250
    site.delivered(50)
    assert site.send(SPAM, VICTIMS[50], client=client)[0] == 250
    eventually(lambda: "status=deferred" in site.postfix.log)
    assert "Ask your postmaster" in site.postfix.run("postqueue", "-j")
    Cli(site.folder, site.store)("outgoing", "resume", LOGIN)
    site.postfix.flush()
    assert any(VICTIMS[50] in envelope for envelope, _ in site.delivered(51))


def test_reports_do_not_count_and_a_stopped_login_cannot_make_them(site):
    client = site.as_milter("[outgoing]\nmax_spam_recipients = 1\n").signed_in()
    assert site.send(SPAM, VICTIMS[0], client=client)[0] == 250
    assert site.send(REPORT, "spam@example.org", client=client)[0] == 250
    assert site.send(SPAM, VICTIMS[1], client=client)[0] == 451
    assert site.send(REPORT, "ham@example.org", client=client)[0] == 451


def test_a_machine_is_stopped_by_its_address_but_not_for_what_it_forwards(site):
    site.as_milter(OWN_MACHINE)
    assert site.send(SPAM)[0] == 250
    received, machine = site.only_message(), site.client(source="127.0.0.1")
    assert site.send(received, *VICTIMS, client=machine)[0] == 250
    assert site.send(SPAM, *VICTIMS, client=machine)[0] == 451
    assert "stopped name=127.0.0.1 " in site.spamd.log


def test_a_released_message_does_not_count(site):
    site.as_milter(
        OWN_MACHINE + "[outgoing]\nmax_spam_recipients = 1\n[filter]\nreject_threshold = 0.99\n"
    )
    code, text = site.send(SPAM, "reader@example.org", "sales@example.org")
    assert code == 550
    cli = Cli(site.folder, site.store)
    cli("--config", site.spamd.config, "release", text.split()[-1])
    assert site.delivered(2)
    assert cli.json("outgoing") == []
