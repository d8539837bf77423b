"""docs/first-week.md from top to bottom, with real users, Postfix, Dovecot, DNS and Chromium.

Its commands run as they are given, except for apt, venv, pip and ssh.
"""

import json
import re
import subprocess

from playwright.sync_api import expect

from tests.setup.site import READER, SALES, Site
from tests.support.browser import log_in, notice, press
from tests.support.machine import recipe
from tests.support.mail import HAM, MISSED, SPAM, header, sample
from tests.support.processes import ROOT, eventually
from tests.support.review import PASSWORD

PAGE = "first-week.md"


def test_the_page_has_at_most_12_commands():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / PAGE).read_text(), re.S)
    assert 4 < len("".join(blocks).splitlines()) <= 12


def test_from_install_to_releasing_a_rejected_message(tmp_path, running, sink, tab):
    site = Site(tmp_path, running, sink)
    machine = site.machine

    def type_in(containing, typed="y\n"):
        return site.run_and_reload(recipe(PAGE, containing).splitlines()[-1], typed)

    # 1. Install and train
    output = type_in("setup --domain")
    train = recipe(PAGE, "train --ham")
    assert output.endswith(train)
    assert re.search(r"^spam +48\n +48 +Junk", type_in("--dry-run"), re.M)
    assert machine.run(f"exec 2>&1; {train}").endswith("\nready\n")

    # 2. Observe
    type_in("operators add", f"{PASSWORD}\n")
    assert [site.send(raw)[0] for raw in (HAM, SPAM)] == [250, 250]
    assert b"X-Spam" not in site.arrived(SPAM, "INBOX") + site.arrived(HAM, "INBOX")
    eventually(lambda: header(SPAM, "Subject") in machine.run("spamd recent --verdict spam"))

    # 3. Tag
    assert not re.search("^(problem|warning|note)", type_in("setup --tag"), re.M)
    assert [site.send(raw)[0] for raw in (SPAM, MISSED)] == [250, 250]
    assert header(site.arrived(SPAM, "Junk"), "X-Spam-Flag") == "YES"
    letter = HAM + b"From a user who has signed in.\n"
    assert site.send(letter, login=SALES)[0] == 250
    assert "note=trusted" in header(site.arrived(letter, "INBOX"), "X-Spam-Status")
    missed = header(site.arrived(MISSED, "INBOX"), "X-Spam-Id")
    query = ["mailbox", "INBOX", "header", "X-Spam-Id", missed]
    site.dovecot.doveadm("move", "-u", READER, "Junk", *query)
    sync = machine.start_unit("spamd-sync.service", lambda: True)
    eventually(lambda: "sales" in sync.log)

    # 4. Reject
    assert not re.search("^problem", type_in("spamd check"), re.M)
    assert re.search("^ok +quarantine", type_in("--reject"), re.M)
    wanted = sample("spam-zh")
    code, reply = site.send(wanted)
    assert code == 550
    assert reply.decode().split()[-1] in machine.run("spamd quarantine")
    log_in(tab, f"http://{site.settings['web']['listen']}/quarantine")
    press(tab, "Release")
    expect(notice(tab)).to_contain_text(f"to {READER}")
    assert header(site.arrived(wanted, "INBOX"), "X-Spam-Flag") is None
    marks = map(json.loads, machine.run("spamd marks --json").splitlines())
    assert {(mark["label"], mark["by"]) for mark in marks} == {
        ("spam", READER),
        ("ham", "postmaster"),
    }
    subprocess.run(machine.unit_command("spamd-backup.service"), env={}, check=True)

    # Going back
    type_in("--remove")
    late = SPAM + b"After spamd was taken out.\n"
    assert site.send(late)[0] == 250
    assert b"X-Spam" not in site.arrived(late, "INBOX")
    assert not re.search("Traceback| problem ", machine.units["spamd"].log)
    assert not re.search("Error|Fatal", site.dovecot.log)
    assert sink.deliveries() == []
