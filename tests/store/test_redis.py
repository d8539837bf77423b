"""A Redis that is full, is busy, loses its connection, or hides its settings."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from spamd.base.settings.schema import RecentSettings, StoreSettings
from spamd.message import Tokens
from spamd.store import ALL, TABLES, Change, StoreError, open_store
from spamd.store.recent import Recent, Sighting, new_id
from tests.support.mail import MISSED, SPAM
from tests.support.processes import eventually
from tests.support.product import Cli
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay


@pytest.fixture
def server(running, tmp_path):
    return running(RedisServer(tmp_path / "redis"))


@pytest.fixture
def store(server):
    with closing(open_store(StoreSettings(server.url))) as opened:
        yield opened


def leave_room(server, size):
    server.client.config_set("maxmemory", server.client.info()["used_memory"] + size)


def big_rows(count):
    return {str(n): os.urandom(2000) for n in range(count)}


def add_recent(store, count):
    """Each record takes about 5 KB. Returns their ids, oldest first."""
    ids = sorted(new_id() for _ in range(count))
    for id in ids:
        seen = Sighting(id, 0, "", "ham", 0, "", "delivered", "", "")
        Recent(store, RecentSettings()).add([(seen, Tokens({os.urandom(5000).hex(): 1}, []))])
    return ids


def test_a_full_redis_scores_exports_and_resets(server, serve, tmp_path):
    cli = Cli(tmp_path, server.url)
    cli.train_on_starter_corpus()
    server.client.config_set("maxmemory", 1)
    assert serve("--reject-threshold", "0.99", store=server.url).send(SPAM)[0] == 550
    assert cli.json("status")[0]["spam"] == 48
    assert "48 ham and 48 spam" in cli("export", tmp_path / "backup").stderr
    assert "raise its maxmemory" in cli("mark", "spam", "-", stdin=MISSED, status=1).stderr
    cli("reset", "--yes")
    assert [table for table in TABLES if server.client.exists(f"{{spamd}}:{table}")] == ["meta"]


def test_old_recent_records_give_way_to_new_ones_and_to_training(server, store, tmp_path):
    # Even just after the older half has gone, the records hold more than training needs.
    leave_room(server, 4_000_000)
    ids = add_recent(store, 1000)
    kept = sorted(store.keys("recent"))
    assert 250 < len(kept) < 800
    assert kept == ids[-len(kept) :] == sorted(store.keys("recent_tokens"))
    leave_room(server, -100_000)
    Cli(tmp_path, server.url).train_on_starter_corpus()
    assert len(store.keys("messages")) == 96 and len(store.keys("recent")) < len(kept)


def test_a_full_redis_takes_a_change_that_frees_space_whole_or_not_at_all(server, store):
    rows = {str(n): b"x" for n in range(30_000)}
    store.write(Change(put={"sync": rows, "meta": {"revision": b"1"}}))
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="Redis is full"):
        store.write(Change(delete={"sync": ["0"]}, put={"lists": {"0": b"x" * 100}}))
    assert len(store.keys("sync")) == len(rows)
    freeing = Change(delete={"sync": list(rows)[1:]}, put={"meta": {"revision": b"2"}})
    store.update({"meta": ALL}, lambda _: (freeing, None))
    left = store.read({"meta": ALL, "sync": ALL})
    assert left == {"meta": {"revision": b"2"}, "sync": {"0": b"x"}}


@pytest.mark.parametrize("way", ["replace", "put"])
@pytest.mark.parametrize("hidden", ["flushall", "info"])
def test_a_write_that_does_not_fit_changes_nothing(server, store, way, hidden):
    store.write(Change(put={"sync": big_rows(600)}))
    add_recent(store, 100)
    before, keys = store.read(dict.fromkeys(TABLES, ALL)), set(server.client.keys())
    leave_room(server, 1_000_000)
    server.client.execute_command("ACL", "SETUSER", "default", f"-{hidden}")
    with pytest.raises(StoreError, match="Redis is full"):
        store.write(Change(delete={"sync": ["0"]}, **{way: {"sync": big_rows(2000)}}))
    assert store.read(dict.fromkeys(TABLES, ALL)) == before
    assert set(server.client.keys()) <= keys


def test_a_redis_that_is_three_quarters_full_exports_and_takes_its_backup_back(
    server, store, tmp_path
):
    cli = Cli(tmp_path, server.url)
    cli.train_on_starter_corpus()
    store.write(Change(put={"sync": big_rows(8000)}))
    ids = add_recent(store, 100)
    limit = server.client.info()["used_memory"] * 4 // 3
    server.client.config_set("maxmemory", limit)
    cli("export", tmp_path / "backup")
    saved = store.read({"sync": ALL, "good": ALL})
    cli("mark", "spam", "-", stdin=MISSED)
    store.write(Change(delete={"sync": ["0"]}, put={"sync": {"1": b"changed", "new": b"1"}}))
    cli("import", "--replace", tmp_path / "backup")
    assert store.read({"sync": ALL, "good": ALL}) == saved
    assert sorted(store.keys("recent")) == ids
    assert server.client.info()["used_memory_peak"] < limit


def test_a_long_read_is_of_one_moment_and_ends_while_others_write(store):
    store.write(Change(put={"sync": big_rows(5000)}))
    spread, done = [str(n) for n in range(0, 5000, 250)], threading.Event()

    def write():
        while not done.is_set():
            rows = dict.fromkeys(spread, os.urandom(8))
            store.write(Change(put={"sync": rows, "sent": rows}))

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write) for _ in range(2)]
        try:
            eventually(lambda: store.keys("sent"))
            readings = [store.read({"sync": ALL, "sent": ALL}) for _ in range(5)]
        finally:
            done.set()
    assert not any(writer.result() for writer in writers)
    for found in readings:
        assert len(found["sync"]) == 5000 and found["sent"].items() <= found["sync"].items()


def test_a_write_whose_reply_is_lost_is_applied_once_and_succeeds(server, store):
    def add_one(found):
        count = int(found["meta"].get("n", 0)) + 1
        return Change(put={"meta": {"n": b"%d" % count, "lose the reply": b""}}), count

    # The reply that is lost is the one to the first request that names this key.
    with Relay(server, lambda requests: b"lose the reply" in requests[-1]) as relay:
        assert relay.store.update({"meta": ["n"]}, add_one) == 1
    assert relay.has_cut and store.read({"meta": ["n"]}) == {"meta": {"n": b"1"}}


def test_a_large_write_that_is_cut_off_at_any_point_is_whole_or_absent(server, store):
    old = {"sync": big_rows(900), "good": {"old": b"1"}, "meta": {"n": b"1"}}
    new = {"sync": big_rows(700), "good": big_rows(300), "meta": {"n": b"2"}}
    change = Change(
        replace={"good": new["good"]},
        delete={"sync": list(old["sync"])},
        put={"sync": new["sync"], "meta": new["meta"]},
    )
    outcomes = []
    for cut in itertools.count(1):
        store.write(Change(replace=old))
        complaint = ""
        with Relay(server, lambda asked, cut=cut: len(asked) == cut, stays_down=True) as relay:
            try:
                relay.store.update({"meta": ALL}, lambda _: (change, None))
            except StoreError as error:
                complaint = str(error)
        is_stored = not complaint or "may have been stored" in complaint
        assert store.read(dict.fromkeys(old, ALL)) == (new if is_stored else old)
        outcomes.append((is_stored, bool(complaint)))
        if not relay.has_cut:
            break
    assert outcomes.count((False, True)) > 5 and outcomes.count((True, False)) > 5
    assert outcomes.count((True, True)) == 1


@pytest.mark.parametrize(
    ("denied", "level", "words"),
    [
        ("-flushall", "problem", "CONFIG SET appendonly yes"),
        ("-config", "warning", "ask your provider to turn on appendonly"),
        ("-@dangerous", "warning", "does not allow INFO"),
    ],
)
def test_what_redis_hides_is_a_warning(server, denied, level, words):
    server.client.execute_command("ACL", "SETUSER", "site", "on", ">pw", "~*", "+@all", denied)
    with closing(open_store(StoreSettings(f"redis://site:pw@{server.address}"))) as store:
        assert store.write(Change(replace={"good": {"a": b"1"}}))
        (risk,) = store.risks()
    assert risk.level == level and words in risk.text


def test_a_nearly_full_redis_is_a_warning(server, store):
    leave_room(server, 0)
    assert [risk.level for risk in store.risks() if "nearly full" in risk.text] == ["warning"]
