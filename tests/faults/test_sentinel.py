"""Two proxies share one model through a real failover, set up as docs/stores.md says."""

import signal

import pytest

from tests.support.mail import MISSED, SPAM, header
from tests.support.pages import block
from tests.support.processes import eventually
from tests.support.product import CORPUS, Cli
from tests.support.redis_server import PASSWORD
from tests.support.sentinel import SENTINEL_PASSWORD, SentinelGroup


@pytest.fixture
def group(running, tmp_path):
    return running(SentinelGroup(tmp_path))


@pytest.fixture
def config(group, tmp_path):
    (tmp_path / "redis-password").write_text(PASSWORD + "\n")
    (tmp_path / "sentinel-password").write_text(SENTINEL_PASSWORD + "\n")
    addresses = {f"192.0.2.{n}:26379": s.address for n, s in enumerate(group.sentinels, 1)}
    return block("stores.md", "/etc/spamd/spamd.toml, with Sentinel", addresses)


@pytest.fixture
def cli(config, tmp_path):
    (tmp_path / "spamd.toml").write_text(config)
    cli = Cli(tmp_path)
    cli.env["SPAMD_CONFIG"] = str(tmp_path / "spamd.toml")
    return cli


@pytest.mark.parametrize("fault", ["killed", "stalled"])
def test_two_proxies_and_training_follow_a_failover(group, config, cli, serve, sink, fault):
    cli.train_on_starter_corpus()
    proxies = [serve(store=None, config=config) for _ in range(2)]

    def verdicts(message):
        assert [proxy.send(message)[0] for proxy in proxies] == [250, 250]
        return {header(raw, "X-Spam-Status") for _, raw in sink.deliveries()[-2:]}

    (before,) = verdicts(SPAM)
    assert before.startswith("Yes, ")
    group.wait_for_replica()

    if fault == "killed":
        group.master.kill()
        # The first that the proxies would ask, as if it had shared the master's machine.
        group.sentinels[0].kill()
    else:
        group.master.signal(signal.SIGSTOP)
    assert all(v == before or v.endswith("note=unchecked") for v in verdicts(SPAM))
    group.wait_for_failover()
    eventually(lambda: verdicts(SPAM) == {before})

    assert all(verdict.startswith("No, ") for verdict in verdicts(MISSED))
    cli("train", "--spam", CORPUS / "samples" / "mistake.eml")
    (after,) = verdicts(MISSED)
    assert after.startswith("Yes, ")

    # The old master comes back with the old tables, and must not be believed.
    group.master.start() if fault == "killed" else group.master.signal(signal.SIGCONT)
    assert verdicts(MISSED) == {after}
    assert cli.json("classify", "-", stdin=MISSED)[0]["verdict"] == "spam"


def test_a_wrong_name_or_password_is_explained_and_no_password_is_shown(cli, config, tmp_path):
    (tmp_path / "spamd.toml").write_text(config.replace("//Mail", "//mail"))
    assert "no Sentinel knows a working master named 'mail'" in cli("status", status=1).stderr
    (tmp_path / "sentinel-password").write_text("mistyped")
    error = cli("status", status=1).stderr
    assert "invalid username-password pair" in error
    assert "mistyped" not in error
    assert PASSWORD not in error
