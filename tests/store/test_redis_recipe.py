"""Turning on appendonly, as the manual and `spamd check` tell it, keeps all that Redis holds."""

import re
import signal
import subprocess
from contextlib import closing, suppress

import pytest
import redis

from spamd.base.settings.schema import StoreSettings
from spamd.setup.steps import SaveEveryChange
from spamd.store import open_store
from tests.support.processes import ROOT, Server, eventually, program
from tests.support.product import Cli


class SnapshotRedis(Server):
    """Its file has Debian's `appendonly no`, and it saves a snapshot when it stops."""

    def __init__(self, folder):
        self.folder, self.conf = folder, folder / "redis.conf"
        self.socket = folder / "redis-server.sock"
        # Saving is slowed, so that a recipe that does not wait for it loses data.
        self.conf.write_text(
            f"port 0\nunixsocket {self.socket}\ndir {folder}\nsave 3600 1\nappendonly no\n"
            "rdb-key-save-delay 20000\n"
        )
        super().__init__([program("redis-server"), self.conf], 0, folder / "redis.log")
        self.client = redis.Redis(unix_socket_path=str(self.socket), retry=None)

    def is_ready(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def restart(self):
        self.signal(signal.SIGTERM)
        self.process.wait(30)
        self.start()

    def shell(self, lines):
        def here(text):
            return re.sub("/(etc|run)/redis(?=/)", str(self.folder), text).replace("sudo ", "")

        return subprocess.check_output(["sh", "-ec", here(lines)], cwd=self.folder, text=True)


def follow_the_manual(server, _):
    section = (ROOT / "docs/stores.md").read_text().split("## Making Redis save every change")[1]
    assert server.shell(re.search("```sh\n(.*?)```", section, re.S)[1]).split().count("OK") == 2


def follow_check(server, advice):
    first, asked, shown, last = re.search(
        "in redis-cli, run (.*), wait until (.*) shows (.*), and then run (.*?)[.]", advice
    ).groups()
    cli = f"redis-cli -s {server.socket} "
    server.shell(cli + first)
    eventually(lambda: {*re.split(", | and ", shown)} <= {*server.shell(cli + asked).split()})
    server.shell(cli + last)


def run_setups_step(server, _):
    SaveEveryChange(f"unix://{server.socket}").apply()


@pytest.mark.parametrize("follow", [follow_the_manual, follow_check, run_setups_step])
def test_a_redis_with_a_snapshot_keeps_its_data(follow, running, tmp_path_factory):
    # The folder's name is short, as a socket's path must be.
    server = running(SnapshotRedis(tmp_path_factory.mktemp("run")))
    cli = Cli(server.folder, f"unix://{server.socket}")
    cli.train_on_starter_corpus()
    server.client.set("another program's", "key")
    server.restart()

    def advice():
        with closing(open_store(StoreSettings(f"unix://{server.socket}"))) as store:
            return "\n".join(risk.text for risk in store.risks())

    follow(server, advice())
    server.client.set("after the snapshot", "key")
    server.kill()
    server.start()
    server.restart()
    assert server.client.exists("another program's", "after the snapshot") == 2
    assert cli.json("status")[0]["spam"] == 48
    assert not advice()
