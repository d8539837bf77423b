"""Each kind of rule, made as an operator makes it, behind Postfix at both doors."""

import re

import pytest

from tests.placements.conftest import site  # noqa: F401
from tests.placements.site import STRANGER
from tests.support.files import mail_with, zipped
from tests.support.mail import header, message
from tests.support.processes import eventually
from tests.support.product import Cli

SETTING = '[policy]\nblocked_attachments = ["iso"]\n'


@pytest.mark.parametrize("door", ["proxy", "milter"])
def test_rules_behind_postfix(site, door):  # noqa: F811
    # With nothing learned, the rules alone decide.
    site.store = str(site.folder / "empty.sqlite")
    if door == "milter":
        site.as_milter(SETTING)
    else:
        site.behind_postfix("before-queue", SETTING)
    cli, sent = Cli(site.folder, site.store), []

    def spamd(*arguments):
        return cli("--config", site.spamd.config, *arguments)

    def is_tagged(raw, *recipients):
        assert site.send(raw, *recipients)[0] == 250
        sent.append(site.delivered(len(sent) + 1)[-1].message)
        return header(sent[-1], "X-Spam-Status").startswith("Yes")

    shop = message().replace(b"sender@example.com", b"a@mail.example.shop", 1)
    bill = message("可以代开发票。", headers="Content-Type: text/plain; charset=utf-8\n")
    assert not is_tagged(shop) and not is_tagged(bill)
    assert is_tagged(mail_with({"a.zip": zipped({"disk.iso": b"1"})}))
    eventually(lambda: len(cli.json("recent")) == 3)
    tried = spamd("senders", "block", "@.shop", "--dry-run").stdout
    assert "Of 3 recent messages, it matches 1 (1 passed as ham)" in tried
    assert not is_tagged(shop)

    spamd("senders", "block", "@.shop")
    spamd("phrases", "block", "代开发票")
    assert spamd("phrases", "list").stdout == "代开发票\n"
    assert is_tagged(shop) and is_tagged(bill) and not is_tagged(message())
    assert cli("classify", "-", stdin=bill).stdout.startswith("spam")
    assert "blocked phrase" in cli("explain", "-", stdin=bill).stdout

    spamd("senders", "block", f"{STRANGER}/30")
    assert is_tagged(message())
    replaced = spamd("senders", "block", f"{STRANGER}/30", "--reject").stderr
    assert "It replaces the rule to block 127.0.0.8/30 for the whole site." in replaced
    assert is_tagged(message(), "postmaster@example.org")
    code, text = site.send(message("Refused."))
    assert code == 550
    spamd("release", re.search("[0-9a-f]{21}", text)[0])
    assert b"Refused." in site.delivered(len(sent) + 1)[-1].message
