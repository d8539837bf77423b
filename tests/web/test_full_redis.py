from contextlib import closing

from spamd.base.settings.schema import StoreSettings
from spamd.store import open_store
from tests.store.test_redis import add_recent, leave_room
from tests.support.mail import SPAM
from tests.support.processes import eventually
from tests.support.product import Cli
from tests.support.redis_server import RedisServer


def test_dropped_records_show_in_the_log_in_status_and_on_the_overview(running, review, tmp_path):
    server = running(RedisServer(tmp_path / "redis"))
    cli = Cli(tmp_path, server.url)
    cli.train_on_starter_corpus()
    with closing(open_store(StoreSettings(server.url))) as store:
        ids, site = set(add_recent(store, 400)), review(store=server.url)
        assert "dropped" not in cli("status").stdout + site.log_in().get("/").text
        leave_room(server, -300_000)
        site.daemon.send(SPAM)
        eventually(lambda: set(store.keys("recent")) - ids)
        dropped = len(ids - set(store.keys("recent")))
    assert 40 < dropped < 200
    for text in (site.daemon.log, cli("status").stdout, site.log_in().get("/").text):
        assert f"Redis was full, so {dropped} recent verdicts were dropped" in text
