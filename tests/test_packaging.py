"""The files that install spamd, as far as they can be tried without Docker or a running systemd."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from spamd.base.settings import load, load_settings
from spamd.daemon.supervisor import DRAIN_SECONDS
from spamd.setup.steps import shipped
from tests.support.machine import Machine, recipe
from tests.support.mail import SPAM, header
from tests.support.pages import changed
from tests.support.processes import ROOT, Server, eventually, free_port, program
from tests.support.product import COMMAND, CORPUS, Cli

UNIT = shipped("spamd.service")
SERVICES = ["spamd.service", "spamd-sync.service", "spamd-backup.service"]


def analyze(folder, name, *arguments):
    Cli(folder)("setup", "--domain", "example.org", "--root", folder)
    command = [program("systemd-analyze"), *arguments, folder / "etc/systemd/system" / name]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def is_healthy(config):
    command = [sys.executable, ROOT / "config" / "healthcheck.py"]
    env = Cli(config.parent).env | {"SPAMD_CONFIG": str(config)}
    return subprocess.run(command, env=env, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("name", [*SERVICES, "spamd-backup.timer"])
def test_systemd_finds_no_fault_in_the_unit(tmp_path, name):
    done = analyze(tmp_path, name, "verify")
    assert done.returncode == 0, done.stderr
    assert name not in done.stderr


@pytest.mark.parametrize("name", SERVICES)
def test_systemd_rates_the_units_exposure_at_most_2_of_10(tmp_path, name):
    done = analyze(tmp_path, name, "security", "--offline=yes", "--threshold=20")
    assert done.returncode == 0, done.stdout + done.stderr


def test_systemd_and_docker_wait_for_messages_in_flight():
    compose = (ROOT / "config" / "compose.yaml").read_text()
    assert int(re.search(r"TimeoutStopSec=(\d+)", UNIT)[1]) > DRAIN_SECONDS + 15
    assert int(re.search(r"stop_grace_period: (\d+)s", compose)[1]) > DRAIN_SECONDS + 15


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    lines = re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M)
    copied = set(" ".join(lines).split())
    assert copied >= {project["project"]["readme"], *wheel["packages"], *wheel["force-include"]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied)


def test_the_shipped_settings_work_together(tmp_path_factory, running, serve, sink):
    # Short, as a socket's path must be.
    folder, port = tmp_path_factory.mktemp("run"), free_port()
    changes = {"/run/redis": folder, "10025": port, "10026": sink.port}
    conf, toml = (
        changed((ROOT / "config" / name).read_text(), changes)
        for name in ("redis.conf", "spamd.toml")
    )
    (folder / "redis.conf").write_text(conf)
    command = [program("redis-server"), folder / "redis.conf", "--dir", folder]
    command += re.search(
        r'(--appendonly), "(yes)"', (ROOT / "config/compose.yaml").read_text()
    ).groups()
    redis = Server(command, 0, folder / "redis.log")
    redis.is_ready = (folder / "redis-server.sock").exists
    running(redis)
    daemon = serve(store=None, upstream="", config=toml, port=port)
    cli = Cli(folder)
    cli("--config", daemon.config, "train", "--ham", CORPUS / "ham", "--spam", CORPUS / "spam")

    redis.kill()
    redis.start()
    eventually(lambda: redis.log.count("ready to accept connections") == 2)
    daemon.send(SPAM)
    assert header(sink.only_message(), "X-Spam-Flag") == "YES"
    report = cli("--config", daemon.config, "check").stdout
    assert set(re.findall(r"^\w+", report, re.M)) == {"ok"}


@pytest.mark.parametrize(
    "more",
    [
        "",
        'proxy_protocol = true\ntrusted_peers = ["127.0.0.1"]\naccepted_domains = ["example.org"]',
    ],
    ids=["plain", "behind PROXY"],
)
def test_the_health_check_follows_the_daemon(serve, more):
    port = free_port()
    daemon = serve(config=f'[proxy]\nlisten = "127.0.0.1:{port}"\n{more}', port=port)
    assert is_healthy(daemon.config)
    daemon.kill()
    assert not is_healthy(daemon.config)


@pytest.mark.parametrize("door", ["spamc", "milter"])
@pytest.mark.parametrize("over_tcp", [True, False])
def test_the_health_check_needs_no_smtp(running, trained_cli, tmp_path_factory, door, over_tcp):
    folder = tmp_path_factory.mktemp("run")
    config = folder / "spamd.toml"
    address = f"127.0.0.1:{free_port()}" if over_tcp else folder / "socket"
    config.write_text(f'dns.lookups = false\n[{door}]\nlisten = "{address}"\n')
    daemon = Server([*COMMAND, "--config", config, "serve"], 0, folder / "log", trained_cli.env)
    daemon.is_ready = lambda: "pid" in daemon.log
    running(daemon)
    assert is_healthy(config)
    daemon.kill()
    assert not is_healthy(config)


@pytest.mark.parametrize("with_redis", [True, False])
def test_the_nightly_backup_restores_an_erased_store(tmp_path, running, with_redis):
    machine = running(Machine(tmp_path, running)).install(with_redis=with_redis).train()
    scores = machine.run(f"spamd classify --json {CORPUS}/samples")
    subprocess.run(machine.unit_command("spamd-backup.service"), env={}, check=True)
    today = machine.run("date +%u").strip()
    assert machine.run("cd /var/lib/spamd-backups; stat -c '%n %U %a' *") == (
        f"{today}.backup spamd 600\n"
    )
    machine.run("spamd reset --yes")
    assert json.loads(machine.run("spamd status --json"))["ham"] == 0
    machine.run(recipe("upgrading.md", "1.backup").replace("1.backup", f"{today}.backup"))
    assert machine.run(f"spamd classify --json {CORPUS}/samples") == scores


def test_root_and_the_service_use_one_store_if_the_system_file_names_none(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "SYSTEM_CONFIG", tmp_path / "spamd.toml")
    assert load_settings(None).store.url == ""
    load.SYSTEM_CONFIG.write_text("proxy.workers = 2")
    state = Path("/var/lib", re.search(r"StateDirectory=(.*)", UNIT)[1], "spamd.sqlite")
    assert (
        load_settings(None).store.url == load_settings(load.SYSTEM_CONFIG).store.url == str(state)
    )
    assert load_settings(None, {"store.url": "mine.sqlite"}).store.url == "mine.sqlite"


def test_a_store_that_root_makes_in_the_services_folder_is_the_services(tmp_path):
    folder = tmp_path / "state"
    folder.mkdir()
    shutil.chown(folder, "nobody")
    Cli(tmp_path, str(folder / "spamd.sqlite")).train_on_starter_corpus()
    assert {(file.owner(), file.stat().st_mode & 0o777) for file in folder.iterdir()} == {
        ("nobody", 0o600)
    }
