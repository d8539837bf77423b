"""What setup plans for sites of several shapes, and what it writes with --root."""

import subprocess
import tomllib

import pytest

from spamd.base.errors import SpamdError
from spamd.base.settings.load import SYSTEM_CONFIG, parse_settings
from spamd.setup.dovecot import Dovecot
from spamd.setup.plan import Wish, plan
from spamd.setup.postfix import Postfix
from spamd.setup.site import Site
from spamd.setup.steps import Note, Run, Write, apply
from tests.support.processes import program
from tests.support.product import Cli

NEW = Wish(("example.org",))


def settled(text, **facts):
    return Site("spamd", {SYSTEM_CONFIG: text}, parse_settings(text), **facts)


def files(root):
    return {str(f.relative_to(root)): f.read_text() for f in root.rglob("*") if f.is_file()}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def setup(tmp_path, root):
    cli = Cli(tmp_path)
    # No program can be found, so none can be asked.
    cli.env["PATH"] = str(tmp_path)
    return lambda *options, **more: cli("setup", "--root", root, *options, **more)


def test_root_gets_the_files_and_a_second_run_keeps_the_edits(setup, root):
    assert "observe = true" in setup("--domain", "example.org", "--dry-run").stdout
    assert not root.exists()
    setup("--domain", "example.org")
    units = ["spamd.service", "spamd-sync.service", "spamd-backup.service", "spamd-backup.timer"]
    assert {*files(root)} == {"etc/spamd/spamd.toml", *(f"etc/systemd/system/{u}" for u in units)}
    for name, text in files(root).items():
        (root / name).write_text(text.replace("workers = 2", "workers = 8") + "# Mine.\n")
    edited = files(root)
    assert "nothing to change" in setup("--domain", "example.org").stdout
    assert files(root) == edited


def test_the_modes_change_only_their_own_settings_and_keep_a_copy(setup, root):
    (toml := root / "etc/spamd/spamd.toml").parent.mkdir(parents=True)
    mine = (
        "\ufeff# Mine.\nproxy.observe = true\nproxy.workers = 8\nmilter.listen = '127.0.0.1:99'\n"
    )
    toml.write_text(mine)

    def mode(*options):
        setup(*options)
        settings = parse_settings(toml.read_text())
        assert "# Mine." in toml.read_text() and settings.proxy.workers == 8
        return settings.proxy.observe, settings.filter.reject_threshold

    assert mode("--reject", "0.9999") == (False, 0.9999)
    assert [copy.read_text() for copy in toml.parent.glob("*.before-spamd-*")] == [mine]
    assert mode() == (False, 0.9999)
    assert mode("--tag") == (False, None)
    assert mode("--observe") == (True, None)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ((), "--domain example.org"),
        (("--domain", "me@example.org"), "a domain such as"),
        (("--domain", "example.org", "--reject", "0.5"), "no less than filter.threshold"),
        (("--domain", "example.org", "--reject", "15"), "a probability"),
    ],
)
def test_a_bad_wish_writes_nothing(setup, root, options, complaint):
    assert complaint in setup(*options, status=1).stderr
    assert not root.exists()


def test_ports_that_are_taken_or_promised_to_amavis_are_passed_over():
    postfix = Postfix({}, {"submission/inet": {"content_filter": "amavis:[127.0.0.1]:10026"}})
    steps = plan(Site("spamd", busy_ports={8025, 10027}, mail_server=postfix), NEW)
    (text,) = (s.text for s in steps if isinstance(s, Write) and s.path == SYSTEM_CONFIG)
    values = tomllib.loads(text)
    assert values["milter"]["listen"] == "127.0.0.1:10028"
    assert values["quarantine"]["release_to"] == "127.0.0.1:10029"
    assert values["web"]["listen"] == "127.0.0.1:8026"
    assert "+ 127.0.0.1:10029 inet" in "".join(map(str, steps))


@pytest.mark.parametrize(
    ("text", "milters"),
    [
        ("upstream.address = '127.0.0.1:10026'\nmilter.listen = '127.0.0.1:10027'", ""),
        ("milter.listen = '127.0.0.1:10027'", "{ inet:localhost:10027, default_action=accept }"),
    ],
    ids=["another placement", "put in by hand"],
)
def test_postfix_is_left_alone(text, milters):
    steps = plan(settled(text, mail_server=Postfix({"smtpd_milters": milters}, {})), NEW)
    assert "postconf" not in "".join(map(str, steps))


def test_redis_does_not_replace_a_store_that_is_in_use():
    with pytest.raises(SpamdError, match="another store"):
        plan(settled(""), Wish(redis=True))


def test_a_step_that_fails_ends_the_run_and_names_what_is_left(tmp_path):
    steps = [
        Run("true"),
        Run("sh", "-c", "echo no >&2; exit 1"),
        Note(""),
        Write(tmp_path / "a", ""),
    ]
    with pytest.raises(SpamdError, match=r"failed: no\n.*not done:\nrun sh .*\nwrite .*/a$"):
        apply(steps)
    assert not (tmp_path / "a").exists()


def doveconf(tmp_path, lines):
    (config := tmp_path / "dovecot.conf").write_text(f"ssl = no\n{lines}\n")
    return Dovecot(subprocess.check_output([program("doveconf"), "-nc", config], text=True))


@pytest.mark.parametrize(
    ("lines", "patterns"),
    [
        ("mail_location = maildir:/srv/%Ld/%1n/%n/:INDEX=/var/index/%u", ["/srv/*/*/*"]),
        ("mail_location = maildir:~/mail\nmail_home = /srv/%d/%n", ["/srv/*/*/mail"]),
        (
            "mail_location = maildir:%h\nuserdb {\ndriver = static\nargs = home=/srv/%u uid=9\n}",
            ["/srv/*"],
        ),
        ("mail_location = mdbox:~/mdbox", []),
        ("mail_location = mbox:~/mail:INBOX=/var/mail/%u", []),
    ],
)
def test_it_finds_the_maildirs(tmp_path, lines, patterns):
    assert doveconf(tmp_path, lines).maildirs[:1] == patterns


def test_it_finds_the_folder_for_junk(tmp_path):
    lines = """namespace inbox {
        inbox = yes
        prefix = INBOX.
        mailbox Drafts {
          special_use = \\Drafts
        }
        mailbox "Junk E-mail" {
          special_use = \\Junk
        }
    }"""
    assert doveconf(tmp_path, lines).junk == "INBOX.Junk E-mail"
