"""The recipes of docs/sync.md. IMAPSieve and the unit run as shipped, on a private machine."""

import json
import shlex
import subprocess

import pytest

from tests.support.machine import Machine, recipe
from tests.support.pages import block, changed
from tests.support.processes import ROOT, eventually, program
from tests.support.product import COMMAND
from tests.sync.site import READER, SALES


def run_recipe(site, script, status=0):
    doveadm = f"{program('doveadm')} -c {site.dovecot.config}"
    script = f'spamd() {{ {shlex.join(COMMAND)} "$@"; }}\n{script.replace("doveadm", doveadm)}'
    env = site.cli.env | {"SSL_CERT_FILE": str(site.ca_file)}
    done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


def each_user_moves_one(site, sync):
    for user in (READER, SALES):
        site.deliver(f"for {user}", user=user)
    sync()
    for user in (READER, SALES):
        site.move(f"for {user}", "INBOX", "Junk", user=user)
    sync()
    assert site.marks("by") == {f"for {user}": user for user in (READER, SALES)}


def test_every_maildir_of_a_server_compressed_too(new_site):
    site = new_site("mail_plugins = zlib\nplugin {\nzlib_save = gz\n}", users=(READER, SALES))
    domain = site.dovecot.folder / "vmail" / "example.org"
    (domain / "broken" / "Maildir").mkdir(parents=True)
    for user in (READER, SALES):
        (domain / user.partition("@")[0]).symlink_to(site.dovecot.home(user))
    script = changed(recipe("sync.md", "/var/vmail/*"), {"/var/vmail": domain.parent})

    def sync():
        assert "broken/Maildir: expected the top" in run_recipe(site, script, status=1)

    each_user_moves_one(site, sync)
    assert site.dovecot.messages(mailbox="Junk")[0].startswith(b"\x1f\x8b")


def test_every_mdbox_of_a_server_through_a_master_user(new_site, tmp_path):
    site = new_site(
        "mail_location = mdbox:~/mdbox\n"
        + block("sync.md", "/etc/dovecot/conf.d/99-spamd-master.conf, for 2.3").replace(
            "/etc/dovecot", "@FOLDER@"
        ),
        users=(READER, SALES),
        prepare=lambda dovecot: (dovecot.folder / "master-users").write_text("spamd:{PLAIN}k3y\n"),
    )
    (tmp_path / "master-password").write_text("k3y\n")
    places = {"/etc/spamd": tmp_path, "imaps://mail.example.org": site.url("")}
    script = changed(recipe("sync.md", "doveadm user"), places)
    each_user_moves_one(site, lambda: run_recipe(site, script))

    (tmp_path / "users").write_text(f"departed@example.org\n{SALES}\n")
    site.move(f"for {SALES}", "Junk", "INBOX", user=SALES)
    script = script.partition("\n")[2]
    assert "departed@example.org on 127.0.0.1: the server refused" in run_recipe(site, script, 1)
    assert site.marks()[f"for {SALES}"] == "ham"
    assert "--master-user" in site.cli("sync", site.dovecot.home() / "mdbox", status=1).stderr


@pytest.fixture(params=["Redis", "SQLite"])
def machine(request, tmp_path, running):
    return running(Machine(tmp_path, running)).install(with_redis=request.param == "Redis").train()


def marks(machine):
    entries = map(json.loads, machine.run("spamd marks --json").splitlines())
    return {(m["subject"], m["label"], m["by"], m["how"]) for m in entries}


@pytest.fixture
def sieve_site(new_site, machine):
    def install(dovecot):
        dovecot.move_to(machine)
        machine.run(f"cd {ROOT}\n" + recipe("sync.md", "cp -r config/imapsieve"))
        if not machine.path("/run/redis").exists():
            machine.run("sed -i '/extra_groups = redis/d' /etc/dovecot/spamd/dovecot.conf")
        dovecot.configure(recipe("sync.md", "spamd/dovecot.conf"))
        compile_scripts = recipe("sync.md", "sievec").splitlines()[0]
        machine.run(compile_scripts.replace("sievec", f"sievec -c {dovecot.config}"))

    return new_site(prepare=install)


def test_imapsieve_marks_at_the_moment_of_the_move(sieve_site, machine, tmp_path):
    site = sieve_site
    sync = f"spamd sync {site.dovecot.maildir()}"
    (tmp_path / "missed.eml").write_bytes(site.deliver("missed"))
    site.deliver("filed")
    for subject in ("wanted", "binned", "sorted", "left"):
        site.deliver(subject, "Junk", called="spam")
    machine.run(sync)
    site.move("filed", "INBOX", "Archive")
    site.move("binned", "Junk", "Trash")
    site.move("sorted", "Junk", "Junk.Phishing")
    site.move("missed", "INBOX", "Junk")
    site.move("wanted", "Junk", "INBOX", "copy and flag")
    assert "Error" not in site.dovecot.log
    assert marks(machine) == {
        ("missed", "spam", READER, "imapsieve"),
        ("wanted", "ham", READER, "imapsieve"),
    }

    # A sync that comes upon the same move later does not overrule the postmaster.
    machine.run(f"spamd mark ham {tmp_path}/missed.eml")
    corrected = marks(machine)
    assert len(corrected) == 3
    machine.run(sync)
    assert marks(machine) == corrected


@pytest.mark.parametrize("machine", ["Redis"], indirect=True)
def test_imapsieve_lets_the_move_through_when_the_store_fails(sieve_site, machine):
    machine.run("rm /run/redis/redis-server.sock")
    sieve_site.deliver("missed")
    sieve_site.move("missed", "INBOX", "Junk")
    assert sieve_site.dovecot.messages() == []
    assert len(sieve_site.dovecot.messages(mailbox="Junk")) == 1
    eventually(lambda: "redis-server.sock" in sieve_site.dovecot.log)


def test_the_service_reads_maildirs_that_only_their_owner_can_open(new_site, machine):
    site = new_site(users=(READER, SALES), prepare=lambda dovecot: dovecot.move_to(machine))
    for user in (READER, SALES):
        site.deliver(f"for {user}", "Junk", called="ham", user=user)
        home = f"/var/vmail/example.org/{user.partition('@')[0]}"
        machine.run(f"mkdir -p {home}; cp -r {site.dovecot.maildir(user)} {home}")
    machine.run("chown -R vmail: /var/vmail; chmod -R go= /var/vmail")
    service = machine.start_unit("spamd-sync.service", lambda: True)
    eventually(lambda: service.log.count("marked 0 ham and 1 spam") == 2)
    assert marks(machine) == {(f"for {user}", "spam", user, "sync") for user in (READER, SALES)}
