"""What a mail client does on a real Dovecot, seen over IMAP and in the Maildir."""

from msgspec.structs import replace

from spamd.store import ALL, Change
from spamd.sync import memory
from tests.support.files import mail_with, pdf
from tests.support.mail import MISSED, SPAM
from tests.sync.site import READER, SALES


def test_a_move_is_a_mark_by_the_accounts_user(site):
    for subject in ("missed", "flagged", "copied", "filed"):
        site.deliver(subject)
    for subject in ("wanted", "binned", "dug out"):
        site.deliver(subject, "Junk", called="spam")
    site.sync()
    site.move("missed", "INBOX", "Junk")
    site.move("flagged", "INBOX", "Junk", "copy and flag")
    site.move("copied", "INBOX", "Junk", "copy")
    site.move("filed", "INBOX", "Archive")
    site.move("wanted", "Junk", "Archive")
    site.move("binned", "Junk", "Trash")
    site.move("dug out", "Junk", "Trash")
    assert "marked 1 ham and 2 spam" in site.sync().stdout
    assert site.marks() == {"missed": "spam", "flagged": "spam", "wanted": "ham"}

    site.move("dug out", "Trash", "INBOX")
    site.move("missed", "Junk", "INBOX")
    site.move("copied", "INBOX", "Trash")
    site.sync()
    assert {m["subject"]: (m["label"], m["by"], m["how"]) for m in site.cli.json("marks")} == {
        subject: (label, "reader@example.org", "sync")
        for label, subjects in (("ham", "missed,wanted,dug out"), ("spam", "flagged,copied"))
        for subject in subjects.split(",")
    }


def test_mail_through_the_proxy_is_corrected_though_moved_before_any_sync(
    site, serve, sink, trained
):
    site.cli.env["SPAMD_STORE"] = trained
    daemon = serve()
    for raw in (MISSED, SPAM):
        assert daemon.send(raw)[0] == 250
    missed, tagged = (delivery.message for delivery in sink.deliveries())
    assert b"X-Spam-Status: No" in missed
    with site.client() as client:
        client.append("Junk", missed)
        client.append("INBOX", tagged)
    assert "1 tagged as spam but first seen in the Inbox" in site.sync().stderr
    assert list(site.marks().values()) == ["spam"]
    daemon.send(MISSED)
    assert b"X-Spam-Status: Yes" in sink.deliveries()[-1].message


def test_tagged_mail_in_the_inbox_is_a_rescue_where_the_server_files_it(site):
    site.deliver("rescued", called="spam")
    site.deliver("filed by a list rule", "Lists", called="spam")
    site.deliver("from before the rule", called="spam", days=90, seen=True)
    site.sync("--tagged-goes-to-junk")
    assert site.marks() == {"rescued": "ham"}
    assert site.learned() == (1, 0)


def test_a_prompt_rescue_teaches_once_it_is_read_where_the_account_files_spam(new_site):
    site = new_site(users=(READER, SALES))
    site.account.append(site.url(SALES))
    for number in range(3):
        site.deliver(f"filed {number}", "Junk", called="spam", days=1)
        site.deliver(f"not filed {number}", called="spam", days=1, seen=True, user=SALES)
    site.sync()
    site.deliver("rescued", called="spam")
    site.deliver("not filed today", called="spam", seen=True, user=SALES)
    site.sync()
    assert site.learned() == (0, 0)
    with site.client() as client:
        client.select_folder("INBOX")
        client.add_flags(client.search(), ["\\Seen"])
    site.sync()
    assert site.marks() == {"rescued": "ham"}


def test_sent_mail_makes_correspondents(site, tmp_path):
    with site.client() as client:
        client.create_folder("Sent")
        for folder, fields in (
            ("Sent", "To: buyer@example.com\r\nBcc: hidden@example.com"),
            ("Sent", "To: spammer@example.com\r\nAuto-Submitted: auto-replied"),
            ("INBOX", "To: stranger@example.com"),
        ):
            client.append(folder, f"From: {READER}\r\n{fields}\r\n\r\nHello\r\n")
    (tmp_path / "off.toml").write_text("senders.correspondents = false")
    site.cli("--config", tmp_path / "off.toml", "sync", *site.account)
    assert site.correspondents("buyer") == []
    site.sync()
    assert site.correspondents("buyer", "hidden", "spammer", "stranger") == ["buyer", "hidden"]
    assert site.learned() == (0, 0)


def test_sent_mail_that_an_earlier_release_read_is_read_once_more(site):
    with site.client() as client:
        client.create_folder("Sent")
        client.append("Sent", f"From: {READER}\r\nTo: buyer@example.com\r\n\r\nHello\r\n")
    site.sync()

    def notes_after_sync(**fields):
        with site._store() as store:
            ((account, row),) = store.read({"sync": ALL})["sync"].items()
            stored = memory.unpack(row)
            tracks = {key: replace(track, **fields) for key, track in stored.tracks.items()}
            row = memory.pack(replace(stored, tracks=tracks))
            store.write(Change(replace={"notes": {}}, put={"sync": {account: row}}))
            site.sync()
            return store.keys("notes")

    assert notes_after_sync(introduced=True)
    assert not notes_after_sync()


def test_an_old_mailbox_gives_labels_and_no_marks(site):
    site.deliver("kept", days=8, seen=True)
    site.deliver("archived", "Archive.2025", days=400, seen=True)
    site.deliver("read spam", "Junk", called="spam", days=8, seen=True)
    site.deliver("moved long ago", "垃圾邮件", called="ham", days=60)
    site.deliver("unread", days=60)
    site.deliver("fresh", days=6, seen=True)
    site.deliver("unread spam", "Junk", called="spam", days=60)
    site.deliver("unfiled spam", called="spam", days=60, seen=True)
    for folder in ("Trash", "Sent", "Drafts"):
        site.deliver(folder, folder, days=60, seen=True)

    preview = site.sync("--dry-run").stdout
    rows = [line.split()[:3] for line in preview.splitlines()]
    for row in ("ham 4 INBOX", "spam 2 Junk", "spam 1 垃圾邮件", "skipped 1 Sent"):
        assert row.split() in rows
    assert "with marks by reader@example.org" in preview
    assert "would mark 0 ham and 0 spam, and label 2 ham and 3 spam" in preview
    assert not list(site.ca_file.parent.glob("store*"))

    site.sync()
    assert site.learned() == (2, 3)
    assert site.marks() == {}


def test_what_is_undone_or_forgotten_stays_so(site):
    site.deliver("undone", "Junk", called="ham", days=1, seen=True)
    labelled = site.deliver("labelled", days=30, seen=True)
    site.sync()
    assert site.learned() == (1, 1)
    site.cli("marks", "--by", "reader@example.org", "--undo")
    site.cli("mark", "forget", "-", stdin=labelled)
    site.sync()
    assert site.learned() == (0, 0)


def test_renaming_a_folder_moves_nothing(site):
    site.deliver("spam", "Junk", days=1)
    site.deliver("project", "Work", days=1)
    site.sync()
    with site.client() as client:
        client.rename_folder("Junk", "Samples")
        client.rename_folder("Work", "Spam")
    site.sync()
    assert site.marks() == {}
    site.move("project", "Spam", "INBOX")
    site.sync()
    assert site.marks() == {"project": "ham"}


def test_configured_names_count(site, tmp_path):
    (tmp_path / "spamd.toml").write_text('[folders]\njunk = ["Quarantine"]\n')
    site.cli.env["SPAMD_CONFIG"] = str(tmp_path / "spamd.toml")
    site.deliver("missed")
    site.sync()
    site.move("missed", "INBOX", "Quarantine")
    site.sync("--by", "postmaster")
    assert (site.marks(), site.marks("by")) == ({"missed": "spam"}, {"missed": "postmaster"})


def test_no_message_is_touched(site):
    site.deliver("unread", "Junk", called="ham")
    site.deliver("read", days=30, seen=True)

    def files():
        return {file: file.read_bytes() for file in site.dovecot.maildir().glob("**/[cn]??/*")}

    before = files()
    site.sync()
    assert site.learned() == (1, 1)
    assert len(before) == 2
    assert files() == before


def test_an_unreadable_file_stops_nothing_and_is_tried_again(site):
    for subject in ("first", "broken", "last"):
        site.deliver(subject, "Junk", called="ham")
    files = site.dovecot.maildir().glob(".Junk/[cn]??/*")
    (broken,) = (file for file in files if b"broken" in file.read_bytes())
    content = broken.read_bytes()
    # Closed to Dovecot, and damaged for root.
    broken.write_bytes(b"\x1f\x8b not gzip")
    broken.chmod(0)
    assert "skipped" in site.sync().stderr
    assert site.marks() == {"first": "spam", "last": "spam"}
    broken.write_bytes(content)
    broken.chmod(0o600)
    site.sync()
    assert site.marks()["broken"] == "spam"


def test_a_move_and_a_mark_teach_the_words_in_an_attachment(site, trained):
    site.cli.env["SPAMD_STORE"] = trained
    moved, marked = (mail_with({"a": pdf(word)}, word[0]) for word in ("gondola", "lagoon"))
    with site.client() as client:
        client.append("INBOX", moved)
    site.sync()
    site.move("The file", "INBOX", "Junk")
    site.sync()
    site.cli("mark", "spam", "-", stdin=marked)
    later = mail_with({"b": pdf("gondola lagoon")})
    shown = site.cli("explain", "--top", "0", "-", stdin=later).stdout
    assert "gondola" in shown
    assert "lagoon" in shown
