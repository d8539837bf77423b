"""The layout and the fields are those of Proton's export tool, proton-mail-export."""

import gzip
import json

import pytest

from spamd.mailboxes import Role
from tests.support.mail import made_up
from tests.support.product import Cli

EXPORT = "reader@example.org/mail_20250303_090000"
INBOX, TRASH, SPAM, ALL_MAIL = "0", "3", "4", "5"


def versioned(payload):
    return json.dumps({"Version": 1, "Payload": payload}, indent=2).encode()


@pytest.fixture
def export(write):
    def export(name, *labels, directory=EXPORT):
        own = [
            {"ID": "a==", "Name": "Old", "Path": "Junk/Old"},
            {"ID": "b==", "Name": "Bills", "Path": "Bills"},
        ]
        write(f"{directory}/labels.json", versioned(own))
        notes = {"ID": name, "LabelIDs": [ALL_MAIL, *labels], "Time": 1740992400, "Unread": 1}
        write(f"{directory}/{name}.metadata.json", versioned(notes))
        return write(f"{directory}/{name}.eml", made_up("ham", sum(name.encode())))

    return export


@pytest.mark.parametrize(
    ("labels", "role"),
    [
        ([INBOX, "10"], Role.ORDINARY),
        (["6"], Role.ORDINARY),
        (["b=="], Role.ORDINARY),
        (["a=="], Role.JUNK),
        ([SPAM], Role.JUNK),
        (["2", TRASH], Role.TRASH),
        (["2", "7"], Role.SENT),
        (["1", "8"], Role.DRAFTS),
    ],
)
def test_notes_give_each_message_its_role(export, read, tmp_path, labels, role):
    file = export("x-_Q==", *labels)
    for path in (file.parent, tmp_path):
        [mail] = read(path)
        assert (mail.role, mail.delivered_at, mail.is_unread) == (role, 1740992400, True)


def test_train_learns_neither_spam_nor_trash_as_ham(export, tmp_path):
    for name, label in zip("abcd", (INBOX, INBOX, SPAM, TRASH), strict=True):
        export(name, label)
    cli = Cli(tmp_path, str(tmp_path / "store.sqlite"))
    cli("train", "--ham", tmp_path / EXPORT, "--spam", tmp_path / EXPORT)
    assert "18 more ham and 19 more spam" in cli("status").stdout


def test_notes_do_not_overrule_what_the_user_picked_out(export, read):
    file = export("missed", INBOX, directory="spam")
    assert [mail.role for mail in read(file) + read(file.parent)] == [Role.UNSORTED] * 2


@pytest.mark.parametrize("notes", [None, b"", b"[]", b"{}", versioned({"LabelIDs": 4}), b"\xff{"])
def test_a_message_whose_folder_is_unknown_is_not_read(export, read, notes):
    export("a", INBOX)
    file = export("b", SPAM).with_suffix(".metadata.json")
    file.unlink() if notes is None else file.write_bytes(notes)
    good, bad = read(file.parent)
    assert good.role is Role.ORDINARY
    assert bad.failed
    assert "Proton Mail" in bad.reason


def test_the_list_of_labels_may_be_empty_or_absent_but_not_damaged(export, write, read):
    directory = export("a", SPAM).parent
    assert "labels.json" in read(write(f"{EXPORT}/labels.json", b"{").parent)[0].reason
    assert read(write(f"{EXPORT}/labels.json", versioned(None)).parent)[0].role is Role.JUNK
    (directory / "labels.json").unlink()
    assert read(directory)[0].role is Role.JUNK


def test_compressed_notes_are_not_passed_over_in_silence(export, read):
    file = export("a", SPAM).with_suffix(".metadata.json")
    file.with_suffix(".json.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    assert "Proton Mail" in read(file.parent)[0].reason


def test_the_pieces_of_a_message_that_the_tool_could_not_build_are_not_mail(export, write, read):
    file = export("a", SPAM)
    write(f"{EXPORT}/a/1_attached.eml", file.read_bytes())
    file.unlink()
    assert [item.reason for item in read(file.parent)] == ["Proton Mail exported it in pieces"]
