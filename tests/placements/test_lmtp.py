import subprocess

import pytest

from spamd.message import digest
from spamd.setup.steps import shipped
from tests.placements.site import MAIN, MASTER, STRANGER, TOML
from tests.support.dovecot import Dovecot
from tests.support.mail import HAM, SPAM, header, message
from tests.support.pages import changed
from tests.support.processes import eventually, free_port, program

USERS = ("reader@example.org", "sales@example.org")
DOVECOT = "/etc/dovecot/conf.d/99-spamd.conf"


@pytest.fixture(params=["by TCP", "by Unix socket"])
def dovecot(request, site, running):
    dovecot, port = Dovecot(users=USERS), free_port()
    site.changes |= {
        "/etc/dovecot": dovecot.folder,
        "/run/dovecot": dovecot.folder / "run",
        "port = 24": f"port = {port}",
    }
    dovecot.configure(changed(shipped("dovecot-2.3.conf"), site.changes))
    if request.param == "by TCP":
        dovecot.configure(site.lines("lmtp", DOVECOT))
        site.changes["/run/dovecot/lmtp"] = f"127.0.0.1:{port}"
    rule = dovecot.folder / "spamd-junk.sieve"
    rule.write_text(shipped(rule.name))
    running(dovecot)
    subprocess.run([program("sievec"), "-c", dovecot.config, rule], check=True)
    site.start(
        f"127.0.0.1:{site.smtp} inet n - y - - smtpd\n" + site.lines("lmtp", MASTER),
        site.lines("lmtp", TOML),
        site.lines("lmtp", MAIN),
    )
    return dovecot


def test_each_recipient_gets_ham_in_the_inbox_and_spam_in_junk(site, dovecot):
    assert site.send(b"X-Spam-Flag: YES\n" + HAM, *USERS)[0] == 250
    assert site.send(SPAM, *USERS)[0] == 250
    eventually(lambda: site.postfix.log.count("status=sent") == 4)
    for user in USERS:
        (ham,), (spam,) = dovecot.messages(user), dovecot.messages(user, "Junk")
        assert ham.endswith(HAM)
        assert spam.endswith(SPAM)
    assert site.logged("client") == STRANGER
    assert site.logged("queue_id") in dovecot.log
    assert "Error" not in dovecot.log
    assert "warning" not in site.check().stdout


def test_the_mailboxs_copy_is_the_message_that_was_scored(site, dovecot):
    bare = b"From: sender\nSubject: No date and no id\n\n" + b"long " * 400 + "café\n".encode()
    assert site.send(bare, mail=["BODY=8BITMIME"])[0] == 250
    (stored,) = eventually(dovecot.messages)
    assert stored.endswith(bare)
    assert digest(stored)[:2] == site.as_scored(stored)


def test_one_recipients_trouble_does_not_touch_anothers_copy(site, dovecot):
    (dovecot.maildir(USERS[0]) / "tmp").chmod(0)
    assert site.send(message(), *USERS)[0] == 250
    eventually(lambda: "status=deferred" in site.postfix.log and dovecot.messages(USERS[1]))
    (dovecot.maildir(USERS[0]) / "tmp").chmod(0o700)
    site.postfix.flush()
    assert [len(dovecot.messages(user)) for user in USERS] == [1, 1]
    assert "status=bounced" not in site.postfix.log


def test_a_client_with_several_recipients_is_told_to_send_the_rest_again(site, dovecot):
    client = site.client(site.filter)
    refused = client.sendmail("sender@example.com", USERS, HAM.replace(b"\n", b"\r\n"))
    assert {user: code for user, (code, _) in refused.items()} == {USERS[1]: 452}
    assert site.send(HAM, USERS[1], client=client)[0] == 250
    assert site.send(HAM, "nobody-here@example.org", client=client)[0] == 550
    for user in USERS:
        (stored,) = dovecot.messages(user)
        assert header(stored, "Delivered-To") == user
