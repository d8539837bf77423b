import base64
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.mailboxes import Mail, Skipped, maildir

MESSAGE = b"From: a@example.com\nSubject: one\n\nfirst\n"


@pytest.mark.parametrize(
    ("name", "parsed"),
    [
        ("1740992400.M1P2.host,S=40:2,RSa", ("1740992400.M1P2.host,S=40", "RSa", 1740992400)),
        ("1740992400.M1P2.host", ("1740992400.M1P2.host", "", 1740992400)),
        ("1740992400.1_1.host,U=7;2,ST", ("1740992400.1_1.host,U=7", "ST", 1740992400)),
        ("1740992400123456.eml", ("1740992400123456.eml", "", None)),
    ],
)
def test_file_names(name, parsed):
    assert maildir.parse_file_name(name) == parsed


def test_flags_are_upper_case_and_keywords_are_not_flags():
    flagged, keywords = map(maildir.parse_file_name, ["x:2,ST", "x:2,st"])
    assert (flagged.seen, flagged.trashed) == (True, True)
    assert (keywords.seen, keywords.trashed) == (False, False)


@pytest.mark.parametrize(
    ("name", "decoded"),
    [
        *[("&V4NXPpCuTvY-", "垃圾邮件"), ("R&-D", "R&D")],
        *[
            (plain, plain)
            for plain in ("Q&A-2025", "&2D0-", "Entwürfe", "Tom & Jerry", "R&", "\udcff")
        ],
    ],
)
def test_folder_names(name, decoded):
    assert maildir.decode_folder_name(name) == decoded


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_any_name_survives_modified_utf7(name):
    def shift(run):
        encoded = base64.b64encode(run[0].encode("utf-16-be"), b"+,").rstrip(b"=")
        return f"&{encoded.decode()}-"

    encoded = re.sub(r"[^ -~]+", shift, name.replace("&", "&-"))
    assert maildir.decode_folder_name(encoded) == name


def test_cur_and_new_are_read_in_order_of_name(write, read, tmp_path):
    first = write("new/1740992400.a.host", MESSAGE)
    second = write("cur/1740992401.b.host:2,S", MESSAGE)
    trashed = write("cur/1740992402.c.host:2,ST", MESSAGE)
    for name in ("tmp/1740992403.d.host", "dovecot-uidlist", "dovecot.index.log", "maildirsize"):
        write(name, MESSAGE)
    assert read(tmp_path) == [
        Mail(str(first), MESSAGE, 1740992400, is_unread=True),
        Mail(str(second), MESSAGE, 1740992401),
        Skipped(str(trashed), "deleted in Maildir"),
    ]
    assert read(trashed) == [Mail(str(trashed), MESSAGE, 1740992402)]


def test_a_maildir_file_is_never_split(write, contents, tmp_path):
    from_line = b"From a@example.com Mon Mar  3 09:00:00 2025\n"
    message = MESSAGE + b"\n" + from_line + MESSAGE
    write("cur/1740992400.a.host:2,", from_line + message)
    assert contents(tmp_path) == [message]
