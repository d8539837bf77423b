"""Passes that are raced, cut short, or left running."""

import errno
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from spamd.base.settings import Settings
from spamd.learning.marks import entries
from spamd.mailboxes import FolderPolicy
from spamd.mailboxes.maildir import user_of
from spamd.store import Change
from spamd.sync import maildir
from spamd.sync.maildir import MaildirAccount
from spamd.sync.syncer import Syncer
from tests.support.mail import made_up
from tests.support.processes import eventually
from tests.support.redis_server import RedisServer
from tests.sync.site import Running


@pytest.fixture
def top(tmp_path):
    for folder in ("", ".Junk", ".Archive"):
        (tmp_path / "reader" / "Maildir" / folder / "cur").mkdir(parents=True)
    return tmp_path / "reader" / "Maildir"


def put(folder, number, flags=""):
    file = folder / "cur" / f"1700000000.{number}.example.org:2,{flags}"
    file.write_bytes(made_up("spam", number))
    return file


def move(file, folder):
    return file.rename(folder / "cur" / file.name)


def sync(store, top):
    syncer = Syncer(store, Settings(), tagged_goes_to_junk=False)
    report = syncer.sync(MaildirAccount(top, FolderPolicy()))
    syncer.learn_labels()
    return report


@pytest.mark.parametrize("reads_before_the_move", range(12))
def test_a_move_at_any_point_of_a_pass_is_not_lost(store, top, monkeypatch, reads_before_the_move):
    file = put(top, 1)
    sync(store, top)
    file = move(file, top / ".Junk")
    (top / ".Spam" / "cur").mkdir(parents=True)
    read, calls = maildir._Tree.read, []

    def read_while_the_user_is_busy(*arguments, **options):
        if len(calls) == reads_before_the_move:
            move(file, top / ".Spam")
        calls.append(None)
        return read(*arguments, **options)

    monkeypatch.setattr(maildir._Tree, "read", read_while_the_user_is_busy)
    for _ in range(3):
        sync(store, top)
    assert not file.exists()
    assert [entry.mark.label for entry in entries(store)] == ["spam"]


def test_a_pass_with_nothing_new_writes_nothing(store, top, monkeypatch):
    put(top, 1, "S")
    put(top / ".Junk", 2)
    (top / ".Sent" / "cur").mkdir(parents=True)
    put(top / ".Sent", 3)
    assert sync(store, top).labels == {"ham": 1, "spam": 1}
    writes = []
    monkeypatch.setattr(store, "write", lambda change: writes.append(change) or True)
    sync(store, top)
    assert writes == []


def test_a_killed_sync_loses_no_move(cli, top, running, tmp_path, store):
    files = [put(top, number) for number in range(100)]
    cli("sync", top)
    for file in files:
        move(file, top / ".Junk")
    process = running(Running(cli, tmp_path, top, "--every", 60))
    eventually(lambda: entries(store))
    process.kill()
    cli("sync", top)
    assert len(entries(store)) == 100


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(store, top, monkeypatch):
    file = put(top / ".Junk", 1)
    sync(store, top)
    shutil.copy(file, top / ".Archive" / "cur")
    put(top, 2, "S")
    scandir = os.scandir

    # Permissions do not stop root.
    def refuse_junk(path):
        if path == str(file.parent):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_junk)
    report = sync(store, top)
    assert [skipped.source for skipped in report.survey.failed_folders] == ["Junk"]
    assert (report.marks, report.labels) == ({}, {"ham": 1})


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
def test_memory_goes_with_a_backup_and_a_newer_store_is_refused(cli, top, tmp_path, store):
    put(top, 1, "S")
    file = put(top, 2)
    cli("sync", top)
    cli("export", tmp_path / "backup")
    cli("reset", "--yes")
    cli("import", "--replace", tmp_path / "backup")
    move(file, top / ".Junk")
    assert "marked 0 ham and 1 spam, labelled 0 ham" in cli("sync", top).stdout
    store.write(Change(put={"meta": {"format": b"99"}}))
    assert "upgrade spamd" in cli("sync", top, "--every", 1, status=1).stderr


def test_continuous_sync_outlives_server_and_store_and_ends_on_sigterm(
    imap_site, running, tmp_path
):
    site = imap_site
    redis = running(RedisServer(tmp_path / "redis", "--appendonly", "yes"))
    site.cli.env["SPAMD_STORE"] = redis.url
    site.deliver("missed")
    process = running(Running(site.cli, tmp_path, *site.account, "--every", 1))
    eventually(lambda: "marked 0 ham" in process.log)
    for outages, server in enumerate((site.dovecot, redis), start=1):
        server.kill()
        eventually(lambda outages=outages: process.log.count("Connection refused") == outages)
        server.start()
        eventually(lambda outages=outages: process.log.count("working again") == outages)
    site.move("missed", "INBOX", "Junk")
    eventually(lambda: site.marks() == {"missed": "spam"})
    process.signal(signal.SIGTERM)
    assert process.process.wait(30) == 0
    assert "Traceback" not in process.log


def test_sigterm_does_not_wait_for_a_silent_server(trained_cli, running, tmp_path):
    trained_cli.env["SPAMD_IMAP_PASSWORD"] = "unused"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        url = f"imap://reader@127.0.0.1:{listener.getsockname()[1]}"
        process = running(Running(trained_cli, tmp_path, url, "--every", 1))
        with listener.accept()[0]:
            # Python misses a signal that comes just before it blocks, until the next one comes.
            eventually(lambda: process.signal(signal.SIGTERM) or process.process.poll() is not None)
            assert process.process.returncode == 0


def test_only_the_top_of_one_account_is_taken(trained_cli, top):
    put(top / ".Junk", 1, "S")
    wrong = [top / ".Junk", top.parent, top / "missing"]
    done = trained_cli("sync", *wrong, top, status=1)
    for complaint in ("give the whole account", "top of one user's Maildir", "No such file"):
        assert complaint in done.stderr
    assert done.stdout == f"{top}: marked 0 ham and 0 spam, labelled 0 ham and 1 spam\n"


@pytest.mark.parametrize(
    ("path", "user"),
    [
        ("/home/reader/Maildir", "reader"),
        ("/var/vmail/example.org/sales/Maildir", "sales@example.org"),
        ("/var/vmail/example.org/sales", "sales@example.org"),
        ("/var/vmail/example.org/sales@example.org/mail", "sales@example.org"),
        ("/home/reader/.mail/work", "work"),
    ],
)
def test_a_maildirs_user_is_in_its_path(path, user):
    assert user_of(Path(path)) == user
