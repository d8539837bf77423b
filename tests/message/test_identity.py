"""The copy in a mailbox is the same message as the one on the wire."""

import pytest

from spamd.bayes.verdict import Verdict
from spamd.engine.stamp import stamp
from spamd.message import digest
from spamd.message.headers import header_end
from spamd.smtp.client import Client, received
from tests.support.mail import SPAM, message

SENT = b"Received: from out.example.com by relay.example.com; 5 Jan 2026 09:00:00 +0000\n" + SPAM
ABOVE = b"Return-Path: <a@example.com>\nReceived: from localhost by store.example.org\n"


def same(one, other):
    return hashes(one) == hashes(other) and one.tokens == other.tokens


def hashes(read):
    return read.identity, read.appearance


def through_proxy(raw, tag=""):
    edits = stamp(raw[: header_end(raw)], Verdict("spam", 9), 0.99, "1", tag)
    line = received(Client(helo="out.example.com"), "mx.example.org", "1")
    return edits.with_first("Received", line).apply(raw)


@pytest.mark.parametrize("raw", [SENT, b"From: a@example.com\n\nno subject\n", b"\nonly a body\n"])
@pytest.mark.parametrize("tag", ["", "[Suspect]", "可疑"])
def test_delivery_changes_nothing(raw, tag):
    assert same(digest(ABOVE + through_proxy(raw, tag)), digest(raw, on_wire=True))


@pytest.mark.parametrize(
    "saved",
    [
        SENT.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + SENT,
        b"\n\n" + SENT,
        b"From a@example.com Mon Jan  5 09:00:00 2026\n" + SENT,
        b"a stray line\n" + SENT,
        SENT + b"\n\n",
    ],
    ids=["CRLF", "BOM", "blank lines", "From_", "stray line", "blank end"],
)
def test_saving_changes_nothing(saved):
    assert same(digest(saved), digest(SENT))


@pytest.mark.parametrize(
    "field",
    [
        "Delivered-To: reader@example.org",
        "Status: RO",
        "X-UID: 7",
        "X-Mozilla-Status: 0001",
        "X-Gmail-Labels: Spam",
        "X-Spam-Status: Yes, score=20",
        "X-Bogosity: Spam",
        "X-Rspamd-Score: 15",
        "Authentication-Results: mx.example.org; spf=fail",
        "X-Some-Appliance-Verdict: bulk",
    ],
)
def test_bookkeeping_and_other_filters_verdicts_are_not_evidence(field):
    for raw in (
        field.encode() + b"\n" + SENT,
        SENT.replace(b"\n\n", b"\n%b\n\n" % field.encode(), 1),
    ):
        assert same(digest(raw), digest(SENT))


@pytest.mark.parametrize(
    "tag",
    ["[SPAM]", "***SPAM***", "*****SPAM(7.1)*****", "{Spam?}", "SPAM:", "[spam 9.1] [垃圾邮件]"],
)
def test_another_filters_subject_tag_is_not_evidence(tag):
    assert same(digest(SENT.replace(b"Subject:", b"Subject: " + tag.encode())), digest(SENT))


def test_a_subject_about_spam_keeps_its_words():
    assert digest(message(subject="[spam-talk] Spam filters")).subject == "[spam-talk] Spam filters"


def test_a_forged_line_of_ours_hides_nothing_on_the_wire():
    forged = SENT.replace(b"\n\n", b"\nReceived: by x (spamd proxy)\n\n", 1)
    assert "subject:cash" in digest(forged, on_wire=True).tokens.clues
    assert same(digest(through_proxy(forged)), digest(forged, on_wire=True))


def test_mbox_escaping_changes_neither_hash():
    plain = message("From here\n\nFrom now on")
    escaped = plain.replace(b"\nFrom ", b"\n>From ")
    assert hashes(digest(escaped)) == hashes(digest(plain))


def test_breaking_a_long_line_changes_neither_hash():
    line = "some words " * 200
    broken = message(line).replace(line.encode(), f"{line[:998]}\n {line[998:]}".encode())
    assert hashes(digest(broken)) == hashes(digest(message(line)))


MARKED = message("<p style='display:none'>pills</p>", headers="Content-Type: text/html\n")
FILLER = b"X-Filler: x\n" * 5000


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"Date:", b"Buy cheap pills\nDate:"),
        (b"Date:", b"Reply-To: thief@example.net\nDate:"),
        (b"Date:", FILLER + b"REPLY-TO : thief@example.net\nDate:"),
        (b"Date:", b"Cc: Cheap pills <a@example.net>\nDate:"),
        (b"Date:", b"From: Your bank <a@example.net>\nDate:"),
        (b"Date:", b"Content-Transfer-Encoding: base64\nDate:"),
        (b"Content-Type:", b"Subject: Cheap pills\nContent-Type:"),
        (b"A note", b"A note" + b" " * 5000 + b"Cheap pills"),
        (b"text/html", b"text/plain"),
        (b"display", b"dis play"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_a_client_would_show_changes_the_appearance(old, new):
    marked, resent = digest(MARKED), digest(MARKED.replace(old, new), on_wire=True)
    assert resent.identity == marked.identity
    assert resent.appearance != marked.appearance
    assert hashes(digest(ABOVE + through_proxy(MARKED.replace(old, new)))) == hashes(resent)


def test_one_message_id_does_not_make_one_message():
    assert digest(SENT + b"more").identity != digest(SENT).identity


def test_identity_covers_all_of_a_large_message():
    large = message("some words\n" * 300_000)
    wire = large.replace(b"\n", b"\r\n")
    assert hashes(digest(wire)) == hashes(digest(large))
    assert digest(large + b"x").identity != digest(large).identity


@pytest.mark.parametrize(
    ("subject", "identity"),
    [
        ("café 发票".encode(), "e872f29aa37d"),
        (b"=?gb2312?b?sGzGsQ==?= a", "8482e63d45d8"),
        (b"=?us-ascii?q?a_b?=", "8da4dc0d7f0e"),
        (b"=?utf-8?q?=EF=BB=BFa?=", "9d27d86274d4"),
        (b"=?utf-16?b?/v8AYQ==?=", "9d27d86274d4"),
        (b"=?utf-7?q?+AOk-?=", "e6e2dadb9dde"),
        (b"=?utf-8?b?%b?=" % (b"YWJj" * 2000), "2fb3a6bbada8"),
        (b"long " * 2000, "d3455ab63848"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_properly_encoded_subject_has_the_identity_that_stores_have(subject, identity):
    assert digest(b"Subject: %b\n\nOne" % subject).identity[:12] == identity


def test_identity_does_not_depend_on_the_detector(monkeypatch):
    raws = [b"Subject: %b\n\nOne" % text.encode("gbk") for text in ("确认合同", "确认发票")]
    before = [digest(raw) for raw in raws]
    monkeypatch.setattr("spamd.message.encodings._detected_codec", lambda data: "koi8-r")
    assert digest(raws[0]).subject != before[0].subject == "确认合同"
    assert digest(raws[0]).identity == before[0].identity != before[1].identity


def test_identity_is_as_stores_have_it():
    """Stored marks are found by it, so it may never change."""
    raw = b"From: a@example.com\nSubject: Hi\n\nOne two\n"
    # sha256 of "\na@example.com\n\n\nHi\nOnetwo"
    assert digest(raw).identity == "4014dcc9639a254140ce5b18c927c048"
    # sha256 of "\rfroma@example.com\nOne two"
    assert digest(raw).appearance == "efad2f350ef4a8e3"
