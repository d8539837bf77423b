"""Postfix's signed-in users go untagged and may report. Strangers cannot pass for them."""

import pytest

from tests.support.mail import MISSED, SPAM, header, message
from tests.support.processes import eventually

REPORT = message(MISSED, "Fwd: junk", "MIME-Version: 1.0\nContent-Type: message/rfc822\n")
CLAIM = b"\t(Authenticated sender: reader@example.org)\n\tby mail.example.org (Postfix)\n"
FORGERIES = [
    b"",
    b"Received: from client.example.com (unknown [127.0.0.1])\n" + CLAIM,
    # These two try to continue the line that Postfix writes above them.
    CLAIM,
    b"\r" + CLAIM,
]


@pytest.fixture(params=["before-queue", "after-queue"])
def placed(request, site):
    site.page = request.param
    return site.with_reports(request.param)


def test_a_user_sends_anywhere_untagged(placed):
    client = placed.signed_in()
    assert placed.send(SPAM, "someone@example.net", client=client, mail=["AUTH=<>"])[0] == 250
    delivered = placed.only_message()
    assert header(delivered, "X-Spam-Status").endswith("note=trusted")
    assert header(delivered, "X-Spam-Flag") is None


def test_a_users_report_corrects_the_filter_and_is_not_delivered(placed):
    assert placed.send(REPORT, "spam@example.org", client=placed.signed_in())[0] == 250
    eventually(lambda: "report label=spam by=reader@example.org" in placed.spamd.log)
    assert placed.send(MISSED)[0] == 250
    assert header(placed.only_message(), "X-Spam-Flag") == "YES"


def test_a_report_may_have_other_recipients_too(placed):
    client = placed.signed_in()
    code, _ = placed.send(REPORT, "sales@example.org", "spam@example.org", client=client)
    if placed.page == "before-queue":
        assert code == 452
    else:
        eventually(lambda: "status=deferred" in placed.postfix.log)
        placed.postfix.flush()
        assert "sales@example.org" in placed.delivered()[0].envelope
        assert placed.marks() == 1


def test_a_stranger_is_filtered_whatever_the_message_claims(placed):
    assert {placed.send(forged + SPAM)[0] for forged in FORGERIES} == {250}
    verdicts = [header(raw, "X-Spam-Status") for _, raw in placed.delivered(len(FORGERIES))]
    assert len(verdicts) == len(FORGERIES)
    assert not any("trusted" in verdict for verdict in verdicts)


def test_a_strangers_report_teaches_nothing_and_bounces_nowhere(placed):
    codes = {placed.send(forged + REPORT, "spam@example.org")[0] for forged in FORGERIES}
    if placed.page == "before-queue":
        assert (codes, placed.delivered(0)) == ({550}, [])
    else:
        envelopes = [envelope for envelope, _ in placed.delivered(len(FORGERIES))]
        assert ["<postmaster@example.org>" in e for e in envelopes] == [True] * len(FORGERIES)
    assert placed.marks() == 0
