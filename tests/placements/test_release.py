"""Mail that was refused at any door can be brought back, through real Postfix."""

import re

import pytest

from tests.placements.site import MASTER, TOML
from tests.support.mail import SPAM, header
from tests.support.processes import eventually, free_port
from tests.support.product import Cli, Dialogue
from tests.support.redis_server import RedisServer
from tests.support.sink import Sink
from tests.support.spamc import request

REJECTING = "[filter]\nreject_threshold = 0.99\n"
RECIPIENTS = ("reader@example.org", "sales@example.org")
FORGED = b"X-Spam-Flag: YES\n" + SPAM + b".\n\xe4\xb8\xad\n"


def recipients_of(deliveries):
    envelopes = "".join(delivery.envelope for delivery in deliveries).lower()
    return sorted(re.findall(r"x-rcpt-args: <(.*?)>", envelopes))


def command(site):
    cli = Cli(site.folder, site.store)
    return lambda *arguments, **options: cli("--config", site.spamd.config, *arguments, **options)


@pytest.mark.parametrize("placement", ["before-queue", "milter", "PROXY", "XCLIENT"])
def test_a_rejected_message_is_released_whole_untagged_and_once(site, placement):
    if placement == "milter":
        site.as_milter(REJECTING)
    elif placement.isupper():
        site.as_mx(placement, toml=REJECTING)
    else:
        site.behind_postfix(placement, REJECTING)
    code, text = site.send(FORGED, *RECIPIENTS)
    spamd, verdict_id = command(site), text.split()[-1]
    assert code == 550
    assert spamd("quarantine").stdout.startswith(verdict_id)

    assert "to reader@example.org, sales@" in spamd("release", verdict_id).stdout
    assert "released already" in spamd("release", verdict_id, status=1).stderr
    ((envelope, delivered),) = site.delivered(2)
    assert "<sender@example.com>" in envelope and envelope.count("X-Rcpt-Args") == 2
    assert delivered.endswith(FORGED.partition(b"\n")[2])
    assert header(delivered, "X-Spam-Flag") is None
    assert header(delivered, "X-Spam-Status").startswith("No, ")
    assert spamd("quarantine").stdout == ""
    assert " released " in eventually(lambda: spamd("recent").stdout)
    # The mark lets the sender's next attempt through.
    assert site.send(FORGED)[0] == 250


def test_a_failed_release_says_why_and_keeps_the_copy(site):
    site.as_milter(REJECTING)
    spamd, verdict_id = command(site), site.send(SPAM)[1].split()[-1]
    site.postfix.kill()
    assert "cannot connect" in spamd("release", verdict_id, status=1).stderr
    site.postfix.log_path.write_text("")
    site.postfix.start()
    refused = spamd("release", verdict_id, "--to", "gone@example.org", status=1)
    assert "User unknown" in refused.stderr
    assert site.marks() == 0
    spamd("release", verdict_id)
    assert site.only_message().endswith(SPAM)


def test_mail_that_a_spamc_client_may_have_refused_is_released_to_a_named_address(site):
    spamc = free_port()
    toml = site.lines("before-queue", TOML) + f'[spamc]\nlisten = "127.0.0.1:{spamc}"\n'
    site.start(site.lines("before-queue", MASTER), toml + REJECTING)
    with Dialogue(spamc) as talk:
        talk.write(request("CHECK", SPAM))
        assert b"Spam: True" in talk.socket.makefile("rb").read()
    spamd, verdict_id = command(site), site.logged("id")
    assert "--to ADDRESS" in spamd("release", verdict_id, status=1).stderr
    spamd("release", verdict_id, "--to", "reader@example.org")
    assert site.only_message().endswith(SPAM)


def test_results_forged_in_our_name_are_not_released(serve, sink, trained_cli):
    config = f'proxy.hostname = "mx.example.org"\nquarantine.release_to = "{sink.address}"\n'
    daemon = serve(config=config + REJECTING)
    others = b"Authentication-Results: other.example; spf=pass\n"
    forged = b"Authentication-Results: MX.example.org;\n\tdmarc=pass header.from=example.com\n"
    verdict_id = daemon.send(forged + others + SPAM)[1].split()[-1]
    trained_cli("--config", daemon.config, "release", verdict_id)
    delivered = sink.only_message().replace(b"\r\n", b"\n")
    assert delivered.endswith(others + SPAM) and b"dmarc=pass" not in delivered


def test_if_no_copy_can_be_kept_the_message_is_delivered_tagged(serve, sink, tmp_path):
    (tmp_path / "a file").touch()
    daemon = serve(config=f'quarantine.path = "a file/kept"\n{REJECTING}')
    assert daemon.send(SPAM)[0] == 250
    assert header(sink.only_message(), "X-Spam-Flag") == "YES"
    assert "part=quarantine" in daemon.log


def test_the_copy_is_kept_until_each_recipient_has_had_it(site):
    site.as_milter(REJECTING)
    spamd, verdict_id = command(site), site.send(SPAM, *RECIPIENTS)[1].split()[-1]
    first = spamd("release", verdict_id, "--to", "Reader@example.org")
    assert "kept for sales@example.org" in first.stdout
    assert "Released to Reader@example.org" in spamd("quarantine").stdout
    again = spamd("release", verdict_id, "--to", "reader@example.org", status=1)
    assert "released already" in again.stderr
    spamd("release", verdict_id)
    assert recipients_of(site.delivered(2)) == list(RECIPIENTS)
    assert spamd("quarantine").stdout == ""


def test_refused_recipients_do_not_hold_up_the_others(site, serve, trained_cli):
    site.as_milter()
    daemon = serve(config=f'quarantine.release_to = "127.0.0.1:{site.filtered}"\n{REJECTING}')
    # Postfix hangs up after 20 errors.
    gone = [f"gone{number}@example.org" for number in range(25)]
    verdict_id = daemon.send(SPAM, recipients=[*gone, *RECIPIENTS])[1].split()[-1]
    for _ in range(2):
        said = trained_cli("--config", daemon.config, "release", verdict_id, status=1).stderr
        assert "refused <gone24@example.org>: 550" in said
    assert recipients_of(site.delivered(2)) == list(RECIPIENTS)
    assert verdict_id in trained_cli("--config", daemon.config, "quarantine").stdout


def test_an_lmtp_server_gets_it_for_each_recipient(serve, running, trained_cli):
    sink = running(Sink("-L"))
    daemon = serve(config=REJECTING)
    verdict_id = daemon.send(SPAM, recipients=list(RECIPIENTS))[1].split()[-1]
    config = daemon.config.with_name("lmtp.toml")
    config.write_text(f'[upstream]\naddress = "{sink.address}"\nprotocol = "lmtp"\n')
    trained_cli("--config", config, "release", verdict_id)
    assert recipients_of(sink.deliveries()) == list(RECIPIENTS)


@pytest.mark.parametrize(
    ("fault", "is_in_doubt"), [("-q .", True), ("-q DATA", False), ("-f .", False)]
)
def test_only_a_lost_answer_to_the_message_leaves_doubt(
    serve, running, trained_cli, fault, is_in_doubt
):
    failing = running(Sink(*fault.split()))
    daemon = serve(config=f'quarantine.release_to = "{failing.address}"\n{REJECTING}')
    verdict_id = daemon.send(SPAM)[1].split()[-1]
    said = trained_cli("--config", daemon.config, "release", verdict_id, status=1).stderr
    assert ("may have been delivered" in said) == is_in_doubt
    assert ("not released" in said) != is_in_doubt
    assert verdict_id in trained_cli("quarantine").stdout
    assert trained_cli.json("marks") == []


@pytest.mark.parametrize("state", ["down", "full"])
def test_a_release_needs_no_store(site, running, tmp_path, state):
    site.as_milter(REJECTING)
    verdict_id, redis = site.send(SPAM)[1].split()[-1], running(RedisServer(tmp_path / "redis"))
    if state == "down":
        redis.kill()
    else:
        redis.client.config_set("maxmemory", 1)
    done = Cli(site.folder, redis.url)("--config", site.spamd.config, "release", verdict_id)
    assert "Marking it as ham failed" in done.stdout
    assert site.only_message().endswith(SPAM)
    assert " released " in eventually(lambda: command(site)("recent").stdout)


def test_released_mail_passes_if_the_mail_server_shows_it_to_spamd_again(site):
    site.as_milter(REJECTING)
    verdict_id, config = site.send(SPAM)[1].split()[-1], site.folder / "again.toml"
    config.write_text(f'quarantine.release_to = "127.0.0.1:{site.smtp}"\n')
    Cli(site.folder, site.store)("--config", config, "release", verdict_id)
    delivered = site.only_message()
    assert header(delivered, "X-Spam-Id") != verdict_id
    assert header(delivered, "X-Spam-Flag") is None


@pytest.mark.parametrize("listing", ["recent", "quarantine"])
def test_lists_show_and_find_the_from_address(serve, trained_cli, listing):
    daemon = serve("--reject-threshold", "0.99")
    for author in (b"=?utf-8?q?Zo=C3=AB?= <zoe@shop.example>", b"other@shop.example"):
        assert daemon.send(re.sub(rb"(?m)^From: .*", b"From: " + author, SPAM))[0] == 550
    found = eventually(lambda: trained_cli(listing, "From: ZOE@shop.example").stdout)
    assert "Zoë <zoe@shop.example>, envelope <sender@example.com> to" in found
    assert "other@" not in found


def test_release_finds_the_mail_server_that_only_the_command_line_named(serve, sink, trained_cli):
    verdict_id = serve("--reject-threshold", "0.99").send(SPAM)[1].split()[-1]
    refused = trained_cli("release", verdict_id, "--to", "a@example.org>\r\nRSET", status=1)
    assert "expected an address" in refused.stderr
    trained_cli("release", verdict_id)
    assert sink.only_message().endswith(SPAM)
