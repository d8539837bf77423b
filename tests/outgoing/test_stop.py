"""Who is stopped, what is recorded, and what the operator sees."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.base.settings.schema import OutgoingSettings
from spamd.engine.outgoing import as_outgoing
from spamd.message import digest
from spamd.message.sketch import Sketch
from spamd.store.correspondents import Sent, forget, remember
from spamd.store.known_senders import KnownSenders, Question
from spamd.store.outgoing import Stop, count_spam, drop_old_counts, stops
from tests.support.http import fetch
from tests.support.mail import HAM, SPAM, header, made_up, message, write_folder
from tests.support.pages import block
from tests.support.processes import eventually, free_port
from tests.support.product import Cli
from tests.support.redis_server import RedisServer
from tests.support.spamc import SpamcDaemon

LOGIN, MACHINE = "sales@example.org", "192.0.2.25"
NETWORKS = 'proxy.trusted_peers = ["127.0.0.1"]\npolicy.own_networks = ["192.0.2.0/24"]\n'
SITE = NETWORKS + 'senders.own_domains = ["example.com"]\n'
VICTIMS = [f"victim{number}@example.net" for number in range(51)]


def send(daemon, raw, recipients, login=LOGIN, client="198.51.100.7", sender=LOGIN):
    with daemon.dialogue() as talk:
        assert talk.say(f"XCLIENT LOGIN={login or '[UNAVAILABLE]'} ADDR={client}")[0] == 220
        talk.say("EHLO client.example.com")
        return talk.transaction(raw, sender, recipients)[0]


def from_machine(daemon, raw, recipients=VICTIMS, **options):
    return send(daemon, raw, recipients, login="", client=MACHINE, **options)


def recorded(cli, count):
    return eventually(lambda: len(found := cli.json("recent")) >= count and found)


def test_the_operator_sees_a_stop_everywhere(serve, trained_cli):
    port = free_port()
    daemon = serve("--metrics", f"127.0.0.1:{port}", config=SITE)
    assert "spamd_stopped_senders 0" in fetch(port, "/metrics").text
    assert send(daemon, SPAM, VICTIMS, login="Sales@Example.org") == 451
    assert "spamd_stopped_senders 1" in fetch(port, "/metrics").text
    said = f"{LOGIN} is stopped"
    assert said in trained_cli("status").stdout
    assert trained_cli.json("status")[0]["stopped"] == [LOGIN]
    check = trained_cli("--config", daemon.config, "check", status=1).stdout
    assert re.search(f"problem +outgoing +{said}", check)
    listed = trained_cli("outgoing").stdout
    assert said in listed and "51 outside" in listed and header(SPAM, "Subject") in listed
    assert recorded(trained_cli, 1)[0]["id"] in listed
    assert "is not stopped" in trained_cli("outgoing", "resume", "other", status=1).stderr
    trained_cli("outgoing", "resume", "SALES@example.org")
    assert "nobody is stopped" in trained_cli("outgoing").stderr


def test_a_gateway_is_not_stopped_where_our_domains_are_unknown(serve):
    daemon = serve(config=NETWORKS)
    assert from_machine(daemon, SPAM) == from_machine(daemon, HAM, [LOGIN]) == 250
    assert send(daemon, SPAM, VICTIMS) == 451


def test_only_spam_is_recorded_and_it_makes_no_correspondent(serve, sink, trained_cli):
    daemon = serve(config=SITE + 'filter.subject_tag = "[SPAM]"\nfilter.reject_threshold = 0.99\n')
    assert send(daemon, SPAM, VICTIMS[:1]) == send(daemon, HAM, ["friend@example.net"]) == 250
    (seen,) = recorded(trained_cli, 1)
    assert (seen["verdict"], seen["sent_by"]) == ("spam", LOGIN)
    ham, spam = (d.message for d in sorted(sink.deliveries(), key=lambda d: "victim" in d.envelope))
    assert spam.endswith(SPAM) and header(spam, "X-Spam-Status") == header(ham, "X-Spam-Status")
    daemon.signal(15)
    daemon.process.wait()
    assert len(trained_cli.json("recent")) == 1
    trained_cli("outgoing", "forget", "friend@example.net")
    assert "not a correspondent" in trained_cli("outgoing", "forget", VICTIMS[0], status=1).stderr


def test_the_sites_good_name_does_not_hide_spam(serve, trained_cli, tmp_path):
    def as_ours(raw):
        author = b"From: Sales Desk of Example <sales.desk@example.org>"
        route = b"Received: from desk.example.org (office.example.org [198.51.100.7]) by mail\n"
        return route + re.sub(rb"From: .*", author, raw).replace(b"@example.com>", b"@example.org>")

    ours = write_folder(tmp_path / "ham", [as_ours(made_up("spam", n)) for n in range(30)])
    theirs = write_folder(tmp_path / "spam", [made_up("spam", n) for n in range(30, 200)])
    trained_cli("train", "--ham", ours, "--spam", theirs)
    stolen = as_ours(made_up("spam", 999))
    assert trained_cli.json("classify", "-", stdin=stolen)[0]["verdict"] == "ham"
    assert send(serve(config=SITE), stolen, VICTIMS) == 451


def test_outgoing_mail_keeps_the_sketch_that_finds_its_twins():
    whole = digest(made_up("spam", 1))
    assert as_outgoing(whole).tokens.sketch == whole.tokens.sketch != Sketch()


def test_honest_senders_are_not_stopped(serve, trained_cli):
    daemon = serve(config=SITE)
    assert send(daemon, HAM, [f"customer{number}@example.net" for number in range(500)]) == 250
    assert {send(daemon, SPAM, ["home@example.net"]) for _ in range(51)} == {250}
    for domain in ("example.org", "example.com"):
        assert send(daemon, SPAM, [f"user{number}@{domain}" for number in range(51)]) == 250
    assert send(daemon, SPAM, VICTIMS[:49]) == 250
    # The notice has made its first 50 recipients correspondents.
    assert send(daemon, SPAM, [f"customer{number}@example.net" for number in range(50)]) == 250
    assert send(daemon, SPAM, VICTIMS[49:50]) == 451


def test_a_machine_may_forward_and_bounce_only_what_really_came_in(serve, sink):
    daemon = serve(config=SITE)
    assert daemon.send(SPAM)[0] == 250
    received = sink.only_message()
    assert from_machine(daemon, received) == 250
    bounce = message(received, header(SPAM, "Subject"), "Content-Type: message/rfc822\n")
    assert from_machine(daemon, bounce, sender="") == 250
    eventually(lambda: daemon.log.count("verdict=spam") == 3)
    assert send(daemon, received, VICTIMS) == 451
    made_up_id = received.replace(header(received, "X-Spam-Id").encode(), b"f" * 21)
    own_id = next(raw for envelope, raw in sink.deliveries() if "victim" in envelope)
    for number, raw in enumerate([made_up_id, own_id]):
        assert send(daemon, raw, VICTIMS, login="", client=f"192.0.2.{number}", sender="") == 451


def test_a_good_notice_goes_out_once_it_is_marked(serve, trained_cli):
    daemon = serve(config=SITE)
    assert send(daemon, SPAM, VICTIMS) == 451
    trained_cli("mark", "ham", "--id", recorded(trained_cli, 1)[0]["id"])
    trained_cli("outgoing", "resume", LOGIN)
    # A mail program may write a new id and date when it tries again.
    assert send(daemon, SPAM.replace(b"Message-ID: <", b"Message-ID: <2"), VICTIMS) == 250


def test_the_exempt_and_the_observed_are_not_stopped(serve, trained_cli):
    exempting = serve(config=SITE + block("outgoing.md", "spamd.toml"))
    assert send(exempting, SPAM, VICTIMS, login="News@example.org") == 250
    assert from_machine(exempting, SPAM) == 250
    observing = serve("--observe", config=SITE)
    assert send(observing, SPAM, VICTIMS) == 250
    assert trained_cli.json("outgoing") == []
    assert send(exempting, SPAM, VICTIMS, client=MACHINE) == 451
    assert send(observing, SPAM, VICTIMS) == 250


def test_daemons_share_the_count_and_mail_flows_without_the_store(serve, running, tmp_path):
    redis = running(RedisServer(tmp_path))
    Cli(tmp_path, redis.url).train_on_starter_corpus()
    config = SITE + 'store.on_failure = "defer"\n'
    first, second = (serve(store=redis.url, config=config) for _ in range(2))
    assert send(first, SPAM, VICTIMS[:30]) == 250
    assert send(second, SPAM, VICTIMS[30:]) == send(first, HAM, VICTIMS[:1]) == 451
    redis.kill()
    assert send(first, HAM, VICTIMS[:1]) == 250
    assert "problem part=store" in first.log


@pytest.mark.parametrize("believed", [True, False])
def test_spamc_learns_the_login_from_the_received_line(running, tmp_path, trained, believed):
    config = f"policy.login_from_received = {str(believed).lower()}\n"
    daemon = running(SpamcDaemon(tmp_path, trained, config=config))
    line = f"Received: from pc\n\t(Authenticated sender: {LOGIN})\n\tby mail (Postfix)\n".encode()
    daemon.spamc("-c", message=line + SPAM, status=0 if believed else 1)
    copies = f"Cc: {', '.join(VICTIMS)}\n".encode()
    daemon.spamc(message=line + copies + SPAM, status=74 if believed else 0)
    assert (f"stopped name={LOGIN}" in daemon.log) == believed


def spam_at(moment, name=LOGIN):
    return Stop(name, moment, 0, "", "", "")


def test_only_the_last_hour_counts_and_old_counts_go(store):
    assert not count_spam(store, spam_at(0), VICTIMS[:30], 50)
    assert not count_spam(store, spam_at(3601), VICTIMS[30:], 50)
    assert not count_spam(store, spam_at(3601, "other"), VICTIMS[:30], 50)
    assert count_spam(store, spam_at(7200), VICTIMS[:30], 50).recipients == 51
    drop_old_counts(store, 7200)
    assert len(store.keys("outgoing")) == 2
    drop_old_counts(store, 10**6)
    assert store.keys("outgoing") == [stop.name for stop in stops(store, OutgoingSettings())]
    assert store.keys("outgoing") == [LOGIN]


def test_messages_at_the_same_moment_do_not_pass_the_limit(store):
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda to: count_spam(store, spam_at(0), [to], 20), VICTIMS)
    assert list(found).count(None) == 20


def test_forgetting_a_correspondent_leaves_the_others(store):
    remember(store, [Sent("id@example.org", VICTIMS, 0), Sent("one@example.org", VICTIMS[:1], 0)])
    assert forget(store, [VICTIMS[0], "nobody@example.net"]) == {VICTIMS[0]}
    asked = [Question(VICTIMS, replies_to=[id]) for id in ("id@example.org", "one@example.org")]
    many, one = KnownSenders(store).ask(asked)
    assert [to for to in VICTIMS if not many[to].is_correspondent] == VICTIMS[:1]
    assert [to for to in VICTIMS if many[to].replies != "address"] == VICTIMS[:1]
    assert one[VICTIMS[0]].replies is None
