"""Training from mailboxes as people keep them."""

import gzip
import re

import pytest

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.learning.advice import findings
from spamd.store import ALL, Change, open_store
from spamd.store.correspondents import Lookup, salts_in
from tests.support.mail import HAM, MISSED, SPAM, made_up, message, write_folder
from tests.support.product import CORPUS, Cli

TAGGED = b"X-Spam-Status: Yes, score=9.0 required=4.6 probability=0.9999\nX-Spam-Flag: YES\n"


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path, str(tmp_path / "store.sqlite"))


def counts(cli):
    (status,) = cli.json("status")
    return status["ham"], status["spam"]


def write_account(top, inbox, junk=()):
    write_folder(top / "cur", inbox)
    write_folder(top / ".Junk" / "cur", junk)
    return top


def test_a_rebuild_that_cannot_read_its_input_changes_nothing(trained_cli, tmp_path):
    mbox = b"".join(
        b"From a Mon Jan  5 09:00:00 2026\n%b\n" % made_up("spam", n) for n in range(900)
    )
    packed, cut_short = gzip.compress(mbox), tmp_path / "spam.mbox.gz"
    cut_short.write_bytes(packed[: len(packed) // 2])
    failed = trained_cli(
        "train", "--rebuild", "--ham", CORPUS / "ham", "--spam", cut_short, status=1
    )
    assert str(cut_short) in failed.stderr
    assert counts(trained_cli) == (48, 48)


def test_a_lost_table_is_reported_and_train_fits_it_again(trained_cli, trained):
    store = open_store(StoreSettings(trained))
    store.write(Change(replace={"probability": {}}))
    assert "not ready: the store has lost its probability table" in trained_cli("status").stdout
    assert findings(store, Settings())[0].level == "problem"
    trained_cli("train")
    assert trained_cli.json("classify", "-", stdin=SPAM)[0]["verdict"] == "spam"


def test_a_tree_given_as_both_counts_each_skipped_message_once(cli, tmp_path):
    tree = write_account(tmp_path / "Maildir", [HAM], [SPAM])
    write_folder(tree / ".Trash" / "cur", [MISSED])
    assert "learned 2, already known 0, relabelled 0, skipped 1\n" in (
        cli("train", "--ham", tree, "--spam", tree).stdout
    )


def test_patterns_and_one_junk_copy_against_five_kept(cli, tmp_path):
    for number in range(5):
        write_account(tmp_path / f"user{number}" / "Maildir", [HAM])
    write_account(tmp_path / "user5" / "Maildir", [], [HAM, SPAM])
    shown = cli("train", "--ham", tmp_path / "*/Maildir", "--spam", tmp_path / "*/Maildir/.Junk")
    assert "skipped 1: outvoted" in shown.stdout
    cli("train", "--spam", tmp_path / "user5/Maildir/.Junk")
    assert counts(cli) == (1, 1)


def test_a_user_who_has_moved_a_message_relabels_it(cli, tmp_path):
    tree = write_account(tmp_path / "Maildir", [HAM])
    cli("train", "--ham", tree)
    (tree / "cur/00000.eml").rename(tree / ".Junk/cur/00000.eml")
    assert "relabelled 1" in cli("train", "--ham", tree, "--spam", tree / ".Junk").stdout


def test_unread_mail_that_we_called_spam_is_not_ham(cli, tmp_path):
    tree = write_account(tmp_path / "Maildir", [])
    (tree / ".Rescued/cur").mkdir(parents=True)
    names = ["cur/1:2,", "cur/2:2,S", ".Rescued/cur/3:2,"]
    for number, name in enumerate(names):
        (tree / name).write_bytes(TAGGED + made_up("ham", number))
    (tree / "cur/4:2,").write_bytes(HAM)
    assert "skipped 1: unread in an Inbox" in cli("train", "--ham", tree).stdout
    assert counts(cli) == (3, 0)


@pytest.fixture
def mislabelled(cli, tmp_path):
    """Three spam lie among the ham. They are blatant, as a mild one could be unusual ham."""
    pitch = " ".join(f"spamword{n}" for n in range(150))
    strays = [message(pitch, f"stray {n}") for n in range(3)]
    ham = write_folder(tmp_path / "ham", strays + [made_up("ham", n) for n in range(300)])
    spam = write_folder(tmp_path / "spam", [made_up("spam", n) for n in range(300)])
    assert "3 labels are doubted" in cli("train", "--ham", ham, "--spam", spam).stdout
    return strays


def test_doubts_are_listed_and_answered_in_one_step(cli, mislabelled):
    listed = cli("doubts").stdout
    assert listed.count("from sender@example.com") == 3
    assert all(re.search(rb"Subject: (.*)", raw)[1].decode() in listed for raw in mislabelled)
    first, *others = re.findall(r"^\w+", listed, re.MULTILINE)
    assert "no doubted message has the key" in cli("doubts", "confirm", "zz", status=1).stderr
    cli("doubts", "confirm", status=2)
    assert "corrected 2" in cli("doubts", "correct", *others).stdout
    assert "confirmed 1" in cli("doubts", "confirm", first).stdout
    assert (counts(cli), cli.json("doubts"), cli.json("status")[0]["doubted"]) == (
        (301, 302),
        [],
        0,
    )


def test_single_messages_and_the_operators_marks_are_never_doubted(cli, mislabelled, tmp_path):
    cli("mark", "ham", "-", stdin=mislabelled[2])
    cli("train", "--ham", tmp_path / "ham/00000.eml", "--ham", "-", stdin=mislabelled[1])
    cli("train", "--ham", tmp_path / "ham")
    assert cli.json("status")[0]["doubted"] == 0


def test_status_gives_the_held_out_estimate(cli, mislabelled):
    estimate = cli.json("status")[0]["estimate"]
    assert (estimate["ham"], estimate["spam"], estimate["reject"]) == (300, 300, None)
    assert estimate["tag"]["ham_lost"]["high"] == pytest.approx(0.0126, abs=0.0001)
    assert "tag at 0.99: ham lost 0.00% (0.00% to 1.26%)" in cli("status").stdout


def test_waiting_marks_are_shown_and_answered(trained_cli, tmp_path):
    trained_cli("mark", "spam", "-", "--by", "bob", stdin=MISSED)
    dragged = write_folder(tmp_path / "dragged", [made_up("spam", n) for n in range(12)])
    assert "waits for a second user" in trained_cli("mark", "ham", dragged, "--by", "ann").stdout
    assert "12 marks wait" in trained_cli("status").stdout
    first = trained_cli("waiting").stdout.split()[0]
    assert "approved 1" in trained_cli("waiting", "approve", first).stdout
    assert "dropped 11" in trained_cli("waiting", "drop", "--by", "ann").stdout
    assert (counts(trained_cli), trained_cli.json("waiting")) == ((49, 49), [])


def test_forget_by_a_user_and_by_the_operator(trained_cli):
    assert "forgot 0," in trained_cli("mark", "forget", CORPUS / "spam", "--by", "ann").stdout
    trained_cli("mark", "forget", CORPUS / "spam")
    assert len(trained_cli.json("marks", "--forgotten")) == 48
    assert (
        "brought back 48" in trained_cli("marks", "--forgotten", "--since", "1h", "--undo").stdout
    )
    assert counts(trained_cli) == (48, 48)


@pytest.mark.parametrize("given", ["", ".Sent"])
def test_sent_folders_make_correspondents(cli, tmp_path, given):
    tree = write_account(tmp_path / "Maildir", [HAM])
    write_folder(tree / ".Sent/cur", [made_up("ham", 1)])
    assert "recipients of 1 sent" in cli("train", "--ham", tree / given).stdout
    store = open_store(StoreSettings(cli.env["SPAMD_STORE"]))
    lookup = Lookup(salts_in(store.read({"meta": ALL})["meta"]), ["reader@example.org"], [], [])
    assert lookup.is_correspondent(store.read(lookup.wanted), "reader@example.org")
