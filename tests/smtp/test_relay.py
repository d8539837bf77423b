"""What reaches the mail server, and what the sender is told."""

import re
import signal
import socket
import time
from email import message_from_bytes, policy

import pytest

from tests.support.mail import HAM, SPAM, header, message
from tests.support.processes import eventually, free_port
from tests.support.product import Cli
from tests.support.redis_server import RedisServer
from tests.support.sink import Sink

OUR_FIELDS = re.compile(
    rb"Received: .*\n\t.*\(spamd proxy\).*\n\t.*\n(?:X-Spam-.*\n)+?X-Spam-Id: .*\n"
)


def without_ours(delivered):
    return delivered[OUR_FIELDS.match(delivered).end() :]


def test_ham_gains_our_fields_and_is_otherwise_unchanged(serve, sink):
    assert serve().send(HAM) == (250, "2.0.0 Ok")
    delivered = sink.only_message()
    assert without_ours(delivered) == HAM
    assert re.fullmatch(
        r"No, score=-\d+\.\d required=4\.6 probability=0\.\d{4}", header(delivered, "X-Spam-Status")
    )
    assert header(delivered, "X-Spam-Flag") is None
    assert header(delivered, "Received").startswith("from client.example.com ([127.0.0.1])")


def test_spam_is_tagged_with_the_score_that_classify_gives(serve, sink, trained_cli):
    serve().send(SPAM)
    delivered = sink.only_message()
    sent, stored = (trained_cli.json("classify", "-", stdin=raw)[0] for raw in (SPAM, delivered))
    assert header(delivered, "X-Spam-Status").startswith(f"Yes, score={sent['score']:.1f} ")
    assert header(delivered, "X-Spam-Flag") == "YES"
    assert without_ours(delivered) == SPAM
    assert stored["score"] == sent["score"]


@pytest.mark.parametrize(
    "raw",
    [
        message("x" * 200_000),
        message(".\n..\n.leading dot\n"),
        message(bytes(range(1, 256)).replace(b"\r", b"")),
        message(("." + "y" * 70 + "\n") * 40_000),
        b"no header at all\n",
        b"\nan empty header\n",
        b"Subject: only a header\n",
    ],
    ids=["long line", "dots", "8-bit", "spooled", "no header", "empty header", "no body"],
)
def test_awkward_messages_arrive_byte_for_byte(serve, sink, raw):
    assert serve().send(raw)[0] == 250
    assert without_ours(sink.only_message()) == raw


def test_forged_verdicts_are_removed_from_the_header_alone(serve, sink):
    forged = b"x-spam-flag : NO\nX-Spam-Status: No,\n\tscore=-99\nX-Spam-Id: 1\n"
    body = b"X-Spam-Flag: quoted in the body\n"
    serve().send(b"X-Spam-Other: stays\n" + forged + SPAM + body)
    assert without_ours(sink.only_message()) == b"X-Spam-Other: stays\n" + SPAM + body


@pytest.mark.parametrize("ending", [b"\n.\r\n", b"\r\n.\n", b"\n.\n", b"\r.\r", b"\r.\r\n"])
def test_a_bare_line_end_cannot_smuggle_a_second_message(serve, sink, ending):
    smuggled = b"MAIL FROM:<boss@example.org>\r\nRCPT TO:<x@example.org>\r\nDATA\r\nsecond"
    with serve().dialogue() as talk:
        talk.begin()
        talk.write(b"Subject: one\r\n\r\nfirst" + ending + smuggled + b"\r\n.\r\n")
        assert talk.reply()[0] == 250
        assert talk.say("QUIT")[0] == 221
    assert sink.only_message().endswith(smuggled.replace(b"\r", b"") + b"\n")


def test_reject_threshold_refuses_spam_and_the_session_goes_on(serve, sink):
    daemon = serve("--reject-threshold", "0.999")
    with daemon.dialogue() as talk:
        code, text = talk.transaction(SPAM)
        assert sink.stays_empty()
        assert talk.transaction(HAM)[0] == 250
    assert code == 550
    assert f"id={text.split()[-1]} verdict=spam" in daemon.log
    assert without_ours(sink.only_message()) == HAM


@pytest.mark.parametrize("tag", ["[Suspect]", "【可疑】"])
def test_subject_tag_goes_on_spam_alone_and_is_not_evidence(serve, sink, trained_cli, tag):
    daemon = serve("--subject-tag", tag)
    daemon.send(SPAM)
    tagged = sink.only_message()
    subject = message_from_bytes(tagged, policy=policy.default)["Subject"]
    assert subject == f"{tag} {header(SPAM, 'Subject')}"
    assert len({trained_cli("tokens", "-", stdin=raw).stdout for raw in (SPAM, tagged)}) == 1
    daemon.send(HAM)
    assert HAM in [without_ours(delivery.message) for delivery in sink.deliveries()]


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize(
    ("option", "wording", "reply"), [("-f", "-B", "553 5.1.9 No"), ("-r", "-b", "450 4.2.9 Later")]
)
def test_the_mail_servers_refusals_come_back_as_they_are(
    serve, running, command, option, wording, reply
):
    upstream = running(Sink(option, command, wording, reply))
    assert serve(upstream=upstream.address).send(HAM) == (int(reply[:3]), reply[4:])


@pytest.mark.parametrize(
    "options",
    [
        *(["-q", command] for command in ("CONNECT", "EHLO", "MAIL", "RCPT", "DATA", ".")),
        *(["-W", f"{command}:30"] for command in ("CONNECT", "MAIL", "RCPT", ".")),
        ["-f", "CONNECT"],
        ["-f", "EHLO,HELO"],
        ["-Q", "RCPT"],
        ["-f", "MAIL", "-B", "530 5.7.0 Must issue a STARTTLS command first"],
        ["-f", "DATA", "-B", "530 5.7.0 Authentication required"],
    ],
    ids=" ".join,
)
def test_any_failure_of_the_upstream_connection_is_temporary(serve, running, options):
    upstream = running(Sink(*options))
    daemon = serve(upstream=upstream.address, config="upstream.timeout_seconds = 0.5")
    assert daemon.send(HAM)[0] in (421, 451)


def test_pipelined_commands_after_a_deferral_get_no_permanent_reply(serve):
    with serve(upstream=f"127.0.0.1:{free_port()}").dialogue() as talk:
        talk.write("MAIL FROM:<a@example.com>\r\nRCPT TO:<b@example.org>\r\nDATA\r\n")
        assert [talk.reply()[0] for _ in range(3)] == [451, 451, 451]


def test_mail_flows_again_in_the_same_session_after_the_mail_server_restarts(serve, sink):
    with serve().dialogue() as talk:
        assert talk.transaction(HAM)[0] == 250
        sink.kill()
        sink.start()
        assert talk.transaction(SPAM)[0] == 250
    assert len(sink.deliveries()) == 2


def test_a_mail_server_without_esmtp_is_greeted_with_helo(serve, running):
    upstream = running(Sink("-e"))
    assert serve(upstream=upstream.address).send(HAM)[0] == 250


def test_a_client_that_vanishes_in_data_leaves_nothing_behind(serve, sink):
    daemon = serve()
    with daemon.dialogue() as talk:
        talk.begin()
        talk.write(b"Subject: half\r\n\r\nof a mess")
    assert sink.stays_empty()
    assert daemon.send(HAM)[0] == 250


def test_a_client_that_closes_its_side_early_is_still_served(serve, sink):
    with serve().dialogue() as talk:
        talk.begin()
        talk.write(b"Subject: whole\r\n\r\nmessage\r\n.\r\nQUIT\r\n")
        talk.socket.shutdown(socket.SHUT_WR)
        assert [talk.reply()[0] for _ in range(3)] == [250, 221, 0]
    assert sink.only_message().endswith(b"message\n")


@pytest.fixture
def own_redis(running, tmp_path):
    server = running(RedisServer(tmp_path / "redis", "--appendonly", "yes"))
    Cli(tmp_path, server.url).train_on_starter_corpus()
    return server


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "stalled"])
def test_without_the_store_mail_is_delivered_unchecked_until_it_is_back(
    serve, sink, own_redis, fault
):
    daemon = serve(
        "--reject-threshold", "0.99", store=own_redis.url, config="store.timeout_seconds = 0.5"
    )
    assert daemon.send(SPAM)[0] == 550
    own_redis.signal(fault)
    assert daemon.send(SPAM)[0] == 250
    status = header(sink.only_message(), "X-Spam-Status")
    assert status.startswith("No, ") and status.endswith("note=unchecked")
    own_redis.kill()
    own_redis.start()
    eventually(lambda: daemon.send(SPAM)[0] == 550)
    assert "s3cret" not in daemon.log


def test_without_the_store_mail_can_be_deferred_instead(serve, sink):
    daemon = serve(store=f"redis://127.0.0.1:{free_port()}", config='store.on_failure = "defer"')
    assert daemon.send(HAM)[0] == 451
    assert sink.stays_empty()


def test_nothing_is_spam_until_trained_and_training_takes_effect_at_once(
    serve, sink, cli, store_url
):
    daemon = serve("--reject-threshold", "0.99", store=store_url)
    assert daemon.send(SPAM)[0] == 250
    assert header(sink.only_message(), "X-Spam-Status").endswith("note=untrained")
    assert "20 more ham and 20 more spam" in daemon.log
    cli.train_on_starter_corpus()
    assert daemon.send(SPAM)[0] == 550


def test_one_log_line_a_message_whatever_the_addresses_hold(serve):
    daemon = serve()
    daemon.send(HAM, '"a b verdict=spam\u2028"@example.com', ["x@example.org", "y@example.org"])
    (line,) = [line for line in daemon.log.splitlines() if " message " in line]
    assert r'sender="\"a b verdict=spam\u2028\"@example.com"' in line
    assert " recipients=x@example.org,y@example.org " in line


def test_a_public_listener_needs_its_domains(trained_cli):
    refused = trained_cli("serve", "--listen", f"0.0.0.0:{free_port()}", status=1)
    assert "proxy.accepted_domains" in refused.stderr


def test_a_bare_cr_in_the_header_does_not_end_it(serve, sink, trained_cli):
    sent = b"Subject: one\rtwo\r\r\nTo: reader@example.org\r\r\n\r\r\nbody\rmore\r\n"
    with serve().dialogue() as talk:
        talk.begin()
        talk.write(sent + b".\r\n")
        assert talk.reply()[0] == 250
    delivered = sink.only_message()
    assert without_ours(delivered) == b"Subject: one two\nTo: reader@example.org\n\nbody\nmore\n"
    assert len({trained_cli("tokens", "-", stdin=raw).stdout for raw in (sent, delivered)}) == 1


def test_an_mbox_from_line_stays_first(serve, sink):
    line = b"From sender@example.com Mon Jan  5 09:00:00 2026\n"
    serve().send(line + HAM)
    assert without_ours(sink.only_message().removeprefix(line)) == HAM
    assert sink.only_message().startswith(line)


ENVELOPE = "MAIL FROM:<a@example.com>\r\nRCPT TO:<b@example.{}>\r\nDATA\r\n"


@pytest.mark.parametrize("refuser", ["spamd", "the mail server"])
def test_a_refused_recipient_that_was_pipelined_does_not_get_the_message(serve, sink, refuser):
    daemon = serve(config='proxy.accepted_domains = ["example.org"]')
    with (daemon if refuser == "spamd" else serve(upstream=daemon.address)).dialogue() as talk:
        talk.write(ENVELOPE.format("net"))
        assert [talk.reply()[0] for _ in range(3)] == [250, 550, 503]
        assert [talk.say(line)[0] for line in ("RCPT TO:<c@example.org>", "DATA")] == [250, 354]
        assert talk.say("Subject: x\r\n\r\nx\r\n.")[0] == 250
    (delivery,) = sink.deliveries()
    assert re.findall("Rcpt-Args: <(.*)>", delivery.envelope) == ["c@example.org"]


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ([], [250, 250, 354, 250]),
        (["-p"], [250, 250, 354, 250]),
        (["-f", "MAIL"], [500, 503, 503]),
        (["-r", "RCPT"], [250, 450, 451]),
        (["-r", "DATA"], [250, 250, 354, 450]),
        (["-q", "DATA"], [250, 250, 354, 451]),
    ],
    ids=str,
)
def test_a_pipelined_envelope_gets_the_reply_to_each_command(serve, running, options, codes):
    with serve(upstream=running(Sink(*options)).address).dialogue() as talk:
        for _ in range(2):
            talk.write(ENVELOPE.format("org"))
            replies = [talk.reply()[0] for _ in range(3)]
            if replies[-1] == 354:
                replies.append(talk.say("Subject: x\r\n\r\nx\r\n.")[0])
            assert replies == codes
            talk.say("RSET")


def test_after_a_pipelined_envelope_spam_is_still_refused_and_a_slow_client_served(serve, sink):
    with serve("--reject-threshold", "0.999").dialogue() as talk:
        for raw, pause, code in ((SPAM, 0, 550), (HAM, 5.5, 250)):
            talk.write(ENVELOPE.format("org"))
            assert [talk.reply()[0] for _ in range(3)] == [250, 250, 354]
            time.sleep(pause)
            assert sink.stays_empty()
            talk.write(raw.replace(b"\n", b"\r\n") + b".\r\n")
            assert talk.reply()[0] == code
    assert without_ours(sink.only_message()) == HAM
