"""The milter, on a real Postfix."""

import re
import socket
import struct

import dkim
import pytest

from spamd.message import digest
from tests.placements.site import STRANGER
from tests.support.mail import HAM, MISSED, SPAM, header, message
from tests.support.milter import ConfiguredDaemon, OpenDkim
from tests.support.processes import eventually
from tests.support.product import Dialogue

REJECTING = "[filter]\nreject_threshold = 0.99\n"
REPORT = message(MISSED, "Fwd: junk", "MIME-Version: 1.0\nContent-Type: message/rfc822\n")


def test_spam_arrives_tagged_and_can_be_traced(site):
    site.as_milter()
    assert site.send(SPAM, "reader@example.org", "sales@example.org")[0] == 250
    delivered = site.only_message()
    assert header(delivered, "X-Spam-Flag") == "YES"
    assert delivered.endswith(SPAM)
    assert site.logged("id") == header(delivered, "X-Spam-Id")
    assert site.logged("client") == STRANGER
    assert site.logged("recipients") == "reader@example.org,sales@example.org"
    assert f"{site.logged('queue_id')}: to=<reader@example.org>" in site.postfix.log
    assert digest(delivered)[:2] == site.as_scored(delivered)
    assert "smtp=" not in site.spamd.log
    assert "warning" not in site.postfix.log + site.postfix.run("postconf", "-n")
    assert "problem" not in site.check().stdout


def test_spam_is_refused_with_its_id_and_the_session_goes_on(site):
    client = site.as_milter(REJECTING).client()
    code, text = site.send(SPAM, client=client)
    assert (code, text.split()[-1]) == (550, site.logged("id"))
    assert site.send(HAM, client=client)[0] == 250
    assert site.only_message().endswith(HAM)


def test_forged_verdicts_are_removed_and_the_subject_is_tagged(site):
    site.as_milter('[filter]\nsubject_tag = "[SPAM]"\n')
    forged = (
        b"x-spam-flag: NO\nX-Spam-Score: -99\nX-Spam-Flag : NO\nX-Spam-Status: No,\n\tscore=-99\n"
    )
    subject = b"Subject: " + header(SPAM, "Subject").encode()
    folded = SPAM.replace(subject, subject + b"\n\t100% \xe9")
    assert site.send(forged + b"X-Spam-Other: stays\n" + folded)[0] == 250
    delivered = site.only_message()
    assert re.findall(rb"(?im)^x-spam-flag.*", delivered) == [b"X-Spam-Flag: YES"]
    assert b"-99" not in delivered
    assert delivered.endswith(
        b"X-Spam-Other: stays\n" + folded.replace(b"Subject:", b"Subject: [SPAM]")
    )


def test_observing_changes_nothing(site):
    site.as_milter(REJECTING + "[proxy]\nobserve = true\n")
    assert site.send(b"X-Spam-Status: No\n" + SPAM)[0] == 250
    assert re.findall(rb"X-Spam.*|\(spamd", site.only_message()) == [b"X-Spam-Status: No"]
    assert site.logged("verdict") == "spam"


def test_postfixs_access_tables_still_hold_mail(site):
    site.as_milter(main="smtpd_sender_restrictions = check_sender_access static:HOLD\n")
    assert site.send(SPAM)[0] == 250
    assert '"queue_name": "hold"' in site.postfix.run("postqueue", "-j")


def test_beside_opendkim_signatures_are_checked_and_made(site, running):
    opendkim = running(OpenDkim(site.folder))
    site.as_milter('[filter]\nsubject_tag = "[SPAM]"\n', before=f"inet:{opendkim.address}, ")
    strict = (b"simple", b"simple")
    signature = dkim.sign(SPAM, b"s", b"example.com", opendkim.private_key, canonicalize=strict)
    assert site.send(signature.replace(b"\r", b"") + SPAM)[0] == 250
    incoming = site.only_message()
    assert b"dkim=pass" in incoming
    assert header(incoming, "X-Spam-Flag") == "YES"

    ours = message().replace(b"sender@example.com", b"reader@example.org")
    assert site.send(ours, "someone@example.net", client=site.signed_in())[0] == 250
    for _, delivered in site.delivered(2):
        assert dkim.verify(delivered, dnsfunc=lambda *_, **__: opendkim.record)


def test_a_signed_in_user_is_not_tagged_and_may_report(site):
    client = site.as_milter(REJECTING).signed_in()
    assert site.send(SPAM, "someone@example.net", client=client)[0] == 250
    assert site.send(REPORT, "spam@example.org", client=client)[0] == 250
    assert "report label=spam by=reader@example.org" in site.spamd.log
    assert site.send(REPORT, "sales@example.org", "spam@example.org", client=client)[0] == 452
    assert header(site.only_message(), "X-Spam-Status").endswith("note=trusted")
    assert site.send(REPORT, "spam@example.org")[0] == 550
    assert site.marks() == 1


def test_a_report_with_nothing_attached_gets_every_line_of_the_advice(site):
    code, text = site.send(HAM, "spam@example.org", client=site.as_milter().signed_in())
    assert (code, "no message attached" in text, "Forward as attachment" in text) == (
        550,
        True,
        True,
    )


def test_a_message_of_50_mb_passes_whole_and_a_larger_one_is_refused(site):
    site.as_milter(main="message_size_limit = 60000000\n")
    large = SPAM + (b"x" * 98 + b"\n") * 500_000
    assert site.send(large)[0] == 250
    delivered = site.only_message()
    assert delivered.endswith(large)
    assert b"note=" not in delivered[:1000]
    code, text = site.send(large + (b"x" * 98 + b"\n") * 30_000)
    assert (code, "52428800 bytes" in text) == (552, True)


@pytest.mark.parametrize(("action", "code"), [("tempfail", 451), ("accept", 250)])
def test_spamd_is_killed_in_the_middle_of_a_message(site, action, code):
    site.changes["= tempfail"] = f"= {action}"
    site.as_milter()
    with Dialogue(site.smtp, STRANGER) as talk:
        talk.reply()
        talk.say("EHLO client.example.com")
        assert talk.begin()[0] == 354
        talk.write(HAM.replace(b"\n", b"\r\n"))
        site.spamd.kill()
        assert talk.say(".")[0] == code
    assert [raw.endswith(HAM) for _, raw in site.delivered(code == 250)] == [True] * (code == 250)
    assert site.send(HAM, "someone@example.net", client=site.signed_in())[0] == 250


def test_a_slow_sender_cannot_wait_its_way_past_the_filter(site):
    site.changes["= tempfail"] = "= accept"
    client = site.as_milter(
        REJECTING + "[limits]\nidle_seconds = 0.1\ntotal_seconds = 0.2\n"
    ).client()
    client.sock.settimeout(1)
    with pytest.raises(TimeoutError):
        client.sock.recv(1)
    client.sock.settimeout(60)
    assert site.send(SPAM, client=client)[0] == 550


def packet(letter, data=b""):
    return struct.pack("!I", len(data) + 1) + letter + data


OFFER = packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"EHLO client.example.com\r\n", "does not speak the milter protocol"),
        (packet(b"O", struct.pack("!III", 2, 0x3F, 0x7F)), "set milter_protocol = 6"),
        (OFFER + packet(b"E"), "without an envelope"),
    ],
)
def test_on_a_socket_a_client_that_breaks_the_protocol_is_named_in_the_log(
    serve, tmp_path, sent, cause
):
    path = str(tmp_path / "milter")
    daemon = serve("--milter", path, upstream="", kind=ConfiguredDaemon)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(sent)
        eventually(lambda: cause in daemon.log)


def test_only_listed_networks_may_connect(site):
    site.as_milter('networks = ["127.0.0.1"]\n')
    for source, answer in (("127.0.0.1", b"O"), ("127.0.0.2", b"")):
        with socket.create_connection(("127.0.0.1", site.milter), 60, (source, 0)) as connection:
            connection.sendall(OFFER * bool(answer))
            assert connection.recv(5)[4:] == answer
