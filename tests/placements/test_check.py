"""`spamd check` against a real Postfix and a real Redis."""

import pytest

from tests.support.postfix import Postfix
from tests.support.processes import free_port
from tests.support.product import Cli
from tests.support.redis_server import RedisServer

XFORWARD = 'upstream.client_address = "xforward"\n'
BEHIND_POSTFIX = XFORWARD + 'proxy.trusted_peers = ["127.0.0.1"]\n'
OUR_DOMAINS = 'proxy.accepted_domains = ["example.org"]\n'
DISTRUSTFUL = "mynetworks = 192.0.2.1"


@pytest.fixture
def check(tmp_path, trained):
    def run(upstream, config="", store=trained, status=0):
        (tmp_path / "spamd.toml").write_text(config)
        arguments = ["--config", tmp_path / "spamd.toml", "check", "--upstream", upstream.address]
        lines = Cli(tmp_path, store)(*arguments, status=status).stdout.splitlines()
        return "\n".join(" ".join(line.split()) for line in lines)

    return run


@pytest.fixture
def postfix(running, sink):
    def start(main=""):
        port = free_port()
        master = f"127.0.0.1:{port} inet n - y - - smtpd\n"
        master += "  -o smtpd_authorized_xforward_hosts=127.0.0.1"
        return running(Postfix(sink, port, master, main))

    return start


@pytest.mark.parametrize(
    ("main", "config", "finding"),
    [
        ("", "", "problem relay the mail server would relay anywhere for us, and so for whoever"),
        ("", OUR_DOMAINS, "warning relay the mail server would relay anywhere for us; only"),
        ("", BEHIND_POSTFIX, "ok relay the mail server would relay anywhere for us, as a port"),
        ("", BEHIND_POSTFIX + OUR_DOMAINS + "proxy.proxy_protocol = true", "warning relay"),
        ("", XFORWARD, "warning config every client will look local"),
        (DISTRUSTFUL, "", "ok relay it does not relay for a stranger"),
        (DISTRUSTFUL, BEHIND_POSTFIX, "warning relay users' outgoing mail would be refused"),
        (
            "smtpd_recipient_restrictions = check_recipient_access inline:{example.net=REJECT}",
            "",
            "warning relay cannot tell",
        ),
    ],
)
def test_it_says_whether_postfix_would_relay(check, postfix, sink, main, config, finding):
    server = postfix(main)
    assert finding in check(server, config, status=int(finding.startswith("problem")))
    assert server.is_idle()
    assert sink.deliveries() == []


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--appendonly yes", None),
        ("--appendonly yes --maxmemory-policy volatile-lru", None),
        ("--appendonly no", "CONFIG SET appendonly yes"),
        ("--appendonly yes --maxmemory-policy allkeys-lru", "set maxmemory-policy noeviction"),
        ("--appendonly yes --maxmemory-policy volatile-lru --maxmemory 1gb", "noeviction"),
    ],
)
def test_it_says_how_redis_could_lose_training(check, running, tmp_path, sink, options, remedy):
    redis = running(RedisServer(tmp_path / "redis", *options.split()))
    report = check(sink, BEHIND_POSTFIX, redis.url, status=int(bool(remedy)))
    problems = [line for line in report.splitlines() if line.startswith("problem")]
    assert [remedy in problem for problem in problems] == [True] * bool(remedy)
    assert "warning training not ready" in report
    assert redis.client.dbsize() == 0


def test_it_names_an_open_redis_and_a_wrong_password(check, running, tmp_path, sink):
    redis = running(RedisServer(tmp_path / "redis", "--appendonly", "yes"))
    report = check(sink, BEHIND_POSTFIX, f"redis://:mistyped@{redis.address}", status=1)
    assert "store.url and its password" in report
    assert "mistyped" not in report
    redis.client.config_set("requirepass", "")
    assert "set requirepass" in check(sink, BEHIND_POSTFIX, f"redis://{redis.address}", status=1)


def test_it_names_a_mail_server_that_is_down(check, sink):
    sink.kill()
    assert f"problem upstream {sink.address}: cannot connect" in check(sink, status=1)


def test_it_says_whether_rejected_mail_could_be_kept_and_released(check, sink, tmp_path):
    rejecting = BEHIND_POSTFIX + "filter.reject_threshold = 0.9999\n"
    assert f"releases to {sink.address}" in check(sink, rejecting)
    nowhere = f'quarantine.release_to = "127.0.0.1:{free_port()}"'
    assert "warning quarantine nothing can be released" in check(sink, rejecting + nowhere)
    report = check(sink, rejecting + 'quarantine.path = "spamd.toml/kept"', status=1)
    assert "so spam is tagged and never rejected" in report


def test_a_rule_that_rejects_needs_the_quarantine_too(check, sink, tmp_path):
    spamd = Cli(tmp_path, store := str(tmp_path / "rules.db"))
    spamd.train_on_starter_corpus()
    assert "releases to" not in check(sink, BEHIND_POSTFIX, store)
    spamd("senders", "block", "@.shop", "--reject")
    assert f"releases to {sink.address}" in check(sink, BEHIND_POSTFIX, store)


def test_it_names_a_lost_table(check, running, tmp_path, sink):
    redis = running(RedisServer(tmp_path / "redis", "--appendonly", "yes"))
    Cli(tmp_path, redis.url).train_on_starter_corpus()
    redis.client.delete("{spamd}:probability")
    assert "problem training not ready" in check(sink, BEHIND_POSTFIX, redis.url, status=1)
