import re
import shutil

import pytest

from spamd.base.errors import SpamdError
from spamd.mailboxes import FolderPolicy, Role
from spamd.sync import imap
from spamd.sync.accounts import AccountOptions, Accounts
from spamd.sync.imap_folders import own_folders
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.processes import eventually

READER = "reader@example.org"

ALL_MAIL = """
mail_plugins = virtual
namespace gmail {
  prefix = Views.
  separator = .
  location = virtual:@FOLDER@/views:INDEX=~/views
  subscriptions = no
  mailbox Everything {
    special_use = \\All
  }
}
"""


def test_an_untrusted_certificate_or_a_wrong_name_is_refused(imap_site):
    site = imap_site
    starttls = f"imap://{READER}@127.0.0.1:{site.dovecot.imap}"
    wrong_name = ["--ca-file", site.ca_file, site.url().replace("127.0.0.1", "localhost")]
    for account in ([site.url()], [starttls], wrong_name):
        assert "certificate is not trusted" in site.cli("sync", *account, status=1).stderr
    assert "Login:" not in site.dovecot.log
    site.cli("sync", "--ca-file", site.ca_file, starttls)
    eventually(lambda: re.search("Login:.*TLS", site.dovecot.log))


def test_no_password_is_sent_to_a_server_without_tls(running, trained_cli):
    dovecot = running(Dovecot())
    trained_cli.env["SPAMD_IMAP_PASSWORD"] = PASSWORD
    refused = trained_cli("sync", f"imap://{READER}@127.0.0.1:{dovecot.imap}", status=1)
    assert "STARTTLS" in refused.stderr
    eventually(lambda: "no auth attempts" in dovecot.log)
    assert "Login:" not in dovecot.log


def test_a_password_file_outranks_the_environment(new_site, tmp_path):
    site = new_site(users={READER: 'pä"ss wört'})
    refused = site.sync(status=1).stderr
    assert "refused the login" in refused
    assert PASSWORD not in refused
    (tmp_path / "secret").write_text('pä"ss wört\n')
    site.sync("--password-file", tmp_path / "secret")


def test_only_new_headers_and_bodies_to_learn_are_fetched(imap_site):
    site = imap_site

    def fetched():
        def sessions():
            return re.findall(r"hdr_count=(\d+) .* body_count=(\d+)", site.dovecot.log)

        eventually(lambda: len(sessions()) == site.dovecot.log.count("Login:"))
        before = len(sessions())
        site.sync()
        ((headers, bodies),) = eventually(lambda: sessions()[before:])
        return int(headers), int(bodies)

    site.deliver("old", days=30, seen=True)
    site.deliver("missed")
    site.deliver("unread")
    assert fetched() == (3, 1)
    assert fetched() == (0, 0)
    site.move("missed", "INBOX", "Junk")
    assert fetched() == (1, 1)


def test_new_uids_lose_no_move_and_invent_none(imap_site):
    site = imap_site
    site.deliver("missed")
    site.deliver("wanted")
    site.deliver("undone", "Junk", called="ham")
    site.sync()
    site.cli("marks", "--by", READER, "--undo")
    site.move("missed", "INBOX", "Junk")
    for folder in ("INBOX", "Junk"):
        site.dovecot.doveadm("mailbox", "update", "-u", READER, "--uid-validity", "7", folder)
    with site.client() as client:
        assert client.select_folder("Junk", readonly=True)[b"UIDVALIDITY"] == 7
    site.sync()
    assert site.marks() == {"missed": "spam"}


def test_a_folder_that_the_server_cannot_open_does_not_stop_the_others(imap_site):
    site = imap_site
    site.deliver("filed", "Archive")
    site.deliver("missed", "Junk", called="ham")
    (site.dovecot.maildir() / ".Archive" / "cur").chmod(0)
    assert "skipped Archive" in site.sync(status=1).stderr
    assert site.marks() == {"missed": "spam"}


def test_a_large_folder_is_listed_and_fetched_in_parts(imap_site, monkeypatch):
    for number in range(5):
        imap_site.deliver(f"note {number}", seen=number % 2)
    monkeypatch.setattr(imap, "_MESSAGES_PER_SEARCH", 2)
    monkeypatch.setattr(imap, "_MESSAGES_PER_FETCH", 3)
    monkeypatch.setattr(imap, "_BYTES_PER_FETCH", 400)
    monkeypatch.setenv("SPAMD_IMAP_PASSWORD", PASSWORD)
    options = AccountOptions(ca_file=imap_site.ca_file)
    (account,) = Accounts([imap_site.url()], options, FolderPolicy())
    with account.open() as source:
        (inbox,) = (listed for listed in source.folders() if listed.messages)
        read = dict(source.read(inbox.place, list(inbox.messages), "whole"))
    assert [flags.seen for flags in inbox.messages.values()] == [False, True, False, True, False]
    assert [read[str(n + 1)].raw[-9:] for n in range(5)] == [b"note %d.\r\n" % n for n in range(5)]


def test_special_use_names_junk_and_its_subfolders(new_site):
    site = new_site("namespace inbox {\nmailbox Odd {\nauto = create\nspecial_use = \\Junk\n}\n}")
    site.deliver("one")
    site.deliver("two")
    site.sync()
    site.move("one", "INBOX", "Odd")
    site.move("two", "INBOX", "Odd.Worst")
    site.sync()
    assert site.marks() == {"one": "spam", "two": "spam"}


def test_all_mail_does_not_make_ham_of_what_it_repeats(new_site):
    def prepare(dovecot):
        view = dovecot.folder / "views" / "Everything"
        view.mkdir(parents=True)
        (view / "dovecot-virtual").write_text("INBOX\nJunk\nTrash\nSent\n  all\n")
        for path in (view, view.parent):
            shutil.chown(path, "nobody")

    site = new_site(ALL_MAIL, prepare=prepare)
    site.deliver("sent", "Sent", days=30, seen=True)
    site.deliver("binned", "Junk")
    site.deliver("missed")
    assert re.search(r"3 +Views/Everything +\(only", site.sync("--dry-run").stdout)
    site.sync()
    site.move("binned", "Junk", "Trash")
    site.move("missed", "INBOX", "Junk")
    site.sync()
    assert site.marks() == {"missed": "spam"}
    assert site.learned() == (0, 1)


def test_folders_as_gmail_and_sharing_servers_list_them():
    listed = [
        ((), b"/", "Inbox"),
        ((b"\\Noselect",), b"/", "[Gmail]"),
        ((b"\\All",), b"/", "[Gmail]/All Mail"),
        ((b"\\Important",), b"/", "[Gmail]/Important"),
        ((b"\\Flagged",), b"/", "[Gmail]/Starred"),
        ((b"\\Junk",), b"/", "[Gmail]/Ανεπιθύμητα"),
        ((), b"/", "Shared"),
        ((), b"/", "Shared/sales/Junk"),
        ((), None, "Shared plans"),
    ]
    assert [folder[1:] for folder in own_folders(listed, ["Shared/"], FolderPolicy())] == [
        ("INBOX", Role.ORDINARY, False),
        ("[Gmail]/All Mail", Role.ORDINARY, True),
        ("[Gmail]/Ανεπιθύμητα", Role.JUNK, False),
        ("Shared plans", Role.ORDINARY, False),
    ]


def listed_users(file, content):
    file.write_bytes(content)
    options = AccountOptions(token_command="unused", users_file=file)
    return [account.user for account in Accounts(["imaps://127.0.0.1:1"], options, FolderPolicy())]


def test_a_file_of_users_may_have_comments(tmp_path):
    text = "# Staff\r\n\r\n reader  # since May\r\n  #sales\r\nc#@example.org\r\nzoë"
    users = listed_users(tmp_path / "users", text.encode("utf-8-sig"))
    assert users == ["reader", "c#@example.org", "zoë"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "latin-1"])
def test_a_file_of_users_in_another_encoding_is_refused(tmp_path, encoding):
    text = "zoë\n" if encoding == "latin-1" else "reader\n"
    with pytest.raises(SpamdError, match="save it as UTF-8"):
        listed_users(tmp_path / "users", text.encode(encoding))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["imaps://reader:hunter2@127.0.0.1:1"], "--password-file"),
        (["pop3://reader@127.0.0.1:1"], "expected a Maildir's path"),
        (["imaps://reader@127.0.0.1:hunter2"], "expected a Maildir's path"),
        (["imaps://reader@127.0.0.1:1/INBOX"], "expected a Maildir's path"),
        (["imaps://127.0.0.1:1"], "name the user"),
        (["imaps://reader@127.0.0.1:1", "imaps://reader@127.0.0.1:2"], "several servers"),
        (["imaps://reader@127.0.0.1:1", "--ca-file", __file__], "expected PEM"),
        (["imaps://127.0.0.1:1", "--users", __file__], "--master-user"),
        (["imaps://a@127.0.0.1:1", "--token-file", "a", "--master-user", "b"], "no other login"),
    ],
)
def test_wrong_accounts_are_refused_before_connecting(trained_cli, arguments, complaint):
    trained_cli.env["SPAMD_IMAP_PASSWORD"] = "hunter2"
    refused = trained_cli("sync", *arguments, status=1).stderr
    assert complaint in refused
    assert "hunter2" not in refused
