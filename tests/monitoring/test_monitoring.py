"""/metrics, /healthz, the alert rules and JSON logs."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.daemon.monitor import Monitor
from spamd.engine.counters import Counters
from spamd.store.records import FORMAT
from tests.support.dns import DnsServer, FaultyResolver
from tests.support.http import fetch
from tests.support.mail import HAM, SPAM, made_up, message, write_folder
from tests.support.pages import block
from tests.support.processes import ROOT, eventually, free_port, program
from tests.support.product import environment
from tests.support.redis_server import RedisServer
from tests.support.sink import Sink
from tests.support.spamc import SpamcDaemon

ALERTS = ROOT / "config" / "alerts.yml"
WELL = {"store": "ok", "upstream": "ok", "workers": "ok", "ready": True}


class Watcher:
    def __init__(self):
        self.port = free_port()
        self.options = "--metrics", f"127.0.0.1:{self.port}"

    def health(self):
        response = fetch(self.port, "/healthz")
        return response.status, json.loads(response.text)

    def metrics(self):
        """Values by name and label values, such as "spamd_up store"."""
        families = text_string_to_metric_families(fetch(self.port, "/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {" ".join([s.name, *sorted(s.labels.values())]): s.value for s in samples}


@pytest.fixture
def watcher():
    return Watcher()


def worker_pids(daemon, count):
    eventually(lambda: daemon.log.count("worker pid=") >= count)
    return list(map(int, re.findall(r"worker pid=(\d+)", daemon.log)))


def test_counts_are_summed_over_workers_and_outlive_them(serve, watcher, trained_cli):
    daemon = serve(*watcher.options, "--workers", "2", "--reject-threshold", "0.99")
    assert [daemon.send(raw)[0] for raw in [HAM] * 12 + [SPAM] * 8] == [250] * 12 + [550] * 8
    for pid in worker_pids(daemon, 2):
        os.kill(pid, signal.SIGKILL)
    worker_pids(daemon, 4)
    daemon.send(HAM)

    metrics, (status,) = watcher.metrics(), trained_cli.json("status")
    expected = {
        "spamd_messages_total delivered ham": 13,
        "spamd_messages_total rejected spam": 8,
        "spamd_scored_messages_total ham": 13,
        "spamd_scored_messages_total spam": 8,
        "spamd_replies_total 2xx": 13,
        "spamd_replies_total 5xx": 8,
        "spamd_message_duration_seconds_count": 21,
        "spamd_unchecked_messages_total": 0,
        "spamd_training_messages ham": status["ham"],
        "spamd_training_messages spam": status["spam"],
        "spamd_ready": 1,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert metrics["spamd_message_duration_seconds_sum"] > 0
    assert metrics["spamd_fit_age_seconds"] > 0
    assert fetch(watcher.port, "/login").status == 404


def test_a_store_that_is_down(serve, watcher, running, tmp_path):
    redis = running(RedisServer(tmp_path / "redis"))
    daemon = serve(*watcher.options, store=redis.url)
    eventually(lambda: watcher.health() == (200, WELL | {"ready": False}))
    redis.kill()
    assert [daemon.send(SPAM)[0] for _ in range(3)] == [250] * 3
    assert watcher.health() == (503, WELL | {"store": "down", "ready": False})
    metrics = watcher.metrics()
    assert metrics["spamd_unchecked_messages_total"] == metrics["spamd_errors_total store"] == 3
    assert metrics["spamd_up store"] == 0


def test_a_store_that_has_lost_a_table_is_down(redis_server):
    """This asks no daemon, because one would soon fit the tables again."""
    redis_server.client.hset("{spamd}:meta", mapping={"format": FORMAT, "good_length": 5})
    monitor = Monitor(Settings(store=StoreSettings(url=redis_server.url)), "mx", Counters(1))
    health = asyncio.run(monitor.health())
    assert not health.is_ready
    assert "has lost its" in health.faults["store"]


def test_a_mail_server_that_is_down_and_comes_back(serve, watcher, running):
    port = free_port()
    daemon = serve(*watcher.options, upstream=f"127.0.0.1:{port}")
    assert daemon.send(HAM)[0] == 451
    assert watcher.health() == (503, WELL | {"upstream": "down"})
    assert watcher.metrics()["spamd_errors_total upstream"] == 1
    running(Sink(port=port))
    eventually(lambda: watcher.health() == (200, WELL))


def test_a_resolver_that_refuses_everything_and_comes_back(serve, watcher, running, tmp_path):
    resolver = running(FaultyResolver(running(DnsServer(tmp_path)), lambda name: "refused"))
    config = f'dns.resolver = "{resolver.address}"\nproxy.trusted_peers = ["127.0.0.1"]'
    daemon = serve(*watcher.options, config=config)
    client = running(daemon.dialogue())
    client.say("XCLIENT ADDR=192.0.2.25")
    client.say("EHLO mail.example.com")
    assert client.transaction(HAM)[0] == 250
    eventually(lambda: watcher.health() == (503, WELL | {"dns": "down"}))
    eventually(lambda: re.search("problem part=dns .*REFUSED", daemon.log))
    metrics = watcher.metrics()
    assert metrics["spamd_up dns"] == 0 < metrics["spamd_errors_total dns"]
    resolver.fault = lambda name: 0
    eventually(lambda: watcher.health() == (200, WELL | {"dns": "ok"}))


def test_a_stuck_worker_is_noticed(serve, watcher):
    (pid,) = worker_pids(serve(*watcher.options), 1)
    eventually(lambda: watcher.health() == (200, WELL))
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: watcher.health() == (503, WELL | {"workers": "down"}))


def test_a_spamc_site_is_healthy_with_no_mail_server(watcher, running, tmp_path, trained):
    daemon = running(SpamcDaemon(tmp_path, trained, *watcher.options))
    daemon.spamc("-c", message=SPAM, status=1)
    assert watcher.health() == (200, {"store": "ok", "workers": "ok", "ready": True})
    assert watcher.metrics()["spamd_messages_total answered spam"] == 1


def test_prometheus_takes_the_metrics_and_the_docs_and_alerts_name_real_ones(
    serve, watcher, trained_cli, tmp_path
):
    # The expected share of spam needs more mail than the starter corpus has.
    for label in ("ham", "spam"):
        folder = write_folder(tmp_path / label, [made_up(label, n) for n in range(100)])
        trained_cli("train", f"--{label}", folder)
    serve(*watcher.options).send(HAM)
    text = fetch(watcher.port, "/metrics").text
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)
    assert "example" not in text
    served = set(re.findall(r"# TYPE (\w+)", text))
    assert set(re.findall(r"spamd_\w+", (ROOT / "docs/monitoring.md").read_text())) == served
    assert set(re.findall(r"(spamd_\w+?)(?:_bucket)?\b", ALERTS.read_text())) <= served


def test_the_alerts_fire_when_they_should(tmp_path):
    (tmp_path / "alerts.yml").symlink_to(ALERTS)
    (tmp_path / "prometheus.yml").write_text(block("monitoring.md", "prometheus.yml"))
    subprocess.run(
        [program("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True
    )
    subprocess.run(
        [program("promtool"), "test", "rules", ROOT / "tests/monitoring/alert_cases.yml"],
        check=True,
    )


def test_json_logs_are_one_object_a_line_whatever_the_mail(serve):
    daemon = serve(config=block("monitoring.md", "spamd.toml"))
    daemon.send(message(subject="private matter"), sender='"a\\"} {b"@example.com')
    events = [json.loads(line) for line in daemon.log.splitlines()]
    assert [event["event"] for event in events] == ["store", "listening", "worker", "message"]
    assert events[-1]["sender"] == '"a\\"} {b"@example.com'
    assert events[-1]["recipients"] == ["reader@example.org"]
    assert isinstance(events[-1]["score"], float)
    assert "private matter" not in daemon.log


@pytest.mark.parametrize("module", ["spamd.daemon.serve", "spamd.cli.classify", "spamd.cli.demo"])
def test_large_libraries_are_imported_only_when_needed(module, tmp_path):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(tmp_path))
    assert not re.findall(rb"aiohttp|jinja2|prometheus|spamd\.web|dns\.resolver", loaded)
