"""What earlier releases stored opens whole. released/README.md says how the files were made."""

import gzip
import itertools
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from msgspec import msgpack

from spamd.base.settings import Settings
from spamd.base.settings.schema import FilterSettings, RecentSettings, StoreSettings
from spamd.filter import Filter
from spamd.learning.marks import Marker
from spamd.store import ALL, TABLES, Change, StoreError, open_store, upgrade
from spamd.store.interface import RETIRED
from spamd.store.recent import Recent, Sighting
from tests.support.learning import killed_at_each_write, made_up_digest
from tests.support.mail import SPAM, made_up
from tests.support.processes import eventually
from tests.support.product import CORPUS, Cli
from tests.support.redis_server import RedisServer

# The upgrade has no reason to touch these.
UNCHANGED = ("sync", "lists", "tastes", "correspondents", "sent")


class Release:
    def __init__(self, number, scratch):
        self.folder = Path(__file__).with_name("released") / str(number)
        self.printed = json.loads((self.folder / "printed.json").read_text())
        self.backup = self.folder / "store.backup"
        with closing(sqlite3.connect(self.unpack(scratch / "rows.sqlite"))) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = {table: dict(db.execute(f"SELECT * FROM {table}")) for (table,) in tables}
        self.rows = {table: {} for table in TABLES} | rows

    def unpack(self, path):
        path.write_bytes(gzip.decompress((self.folder / "store.sqlite.gz").read_bytes()))
        return path

    def put(self, url):
        if not url.startswith("redis:"):
            self.unpack(Path(url))
        with opened(url) as store:
            store.write(Change(replace=self.rows))


def opened(url):
    return closing(open_store(StoreSettings(str(url))))


def everything(store):
    return store.read(dict.fromkeys((*TABLES, *RETIRED), ALL))


@pytest.fixture(params=[1, 2], ids="format {}".format)
def release(request, tmp_path):
    return Release(request.param, tmp_path)


@pytest.fixture(params=["in place", "imported"])
def released(request, release, cli, store_url):
    """The command, on a store that holds what the release wrote."""
    if request.param == "imported":
        cli("import", "--replace", release.backup)
    elif store_url.startswith("redis:"):
        release.put(store_url)
    else:
        release.unpack(Path(store_url))
    return cli


def only(expected, found):
    """Later releases may print more keys."""
    return [{key: new[key] for key in old} for old, new in zip(expected, found, strict=True)]


def marks(lines):
    return [[m[key] for key in ("identity", "subject", "label", "by", "how", "at")] for m in lines]


def test_it_opens_whole(release, released, store):
    printed, (status,) = release.printed, released.json("status")
    counts = ("ham", "spam", "marks", "waiting", "doubted", "method", "ready")
    assert [status[key] for key in counts if key in printed["status"]] == [
        printed["status"][key] for key in counts if key in printed["status"]
    ]
    assert marks(released.json("marks")) == marks(printed["marks"])
    rows = everything(store)
    assert [rows[table] for table in UNCHANGED] == [release.rows.get(t, {}) for t in UNCHANGED]
    assert not any(rows[table] for table in RETIRED)
    if "waiting" in printed:
        for command in ("marks", "waiting", "marks --forgotten"):
            assert released.json(*command.split()) == printed[command]
        doubted = [
            [d["identity"] for d in found] for found in (released.json("doubts"), printed["doubts"])
        ]
        assert doubted[0] == doubted[1] != []
        assert released("senders", "list").stdout == printed["senders list"]


def test_a_command_fits_its_tables_for_the_present_formula(released):
    released("marks")
    assert not released.json("status")[0]["needs_fit"]
    assert "earlier release" not in released("status").stdout


def test_until_they_are_fitted_the_status_and_the_log_say_so(release, store_url, cli, serve):
    release.put(store_url)
    assert "an earlier release fitted the tables" in cli("status").stdout
    assert "an earlier release fitted the tables" in serve(store=store_url).log
    eventually(lambda: not cli.json("status")[0]["needs_fit"])


def test_classic_tables_need_no_such_warning(release, store_url, cli):
    release.rows["meta"] |= {"method": b"classic", "fitted_method": b"classic"}
    release.put(store_url)
    assert "earlier release" not in cli("status").stdout


@pytest.mark.parametrize("damage", ["record", "tokens"])
def test_a_damaged_row_is_named_and_the_others_open(release, store_url, cli, damage):
    lessons = release.rows["lessons"]
    key = min(lessons.keys() - release.rows["marks"].keys())
    record = msgpack.decode(lessons[key]) | {"packed_tokens": b"damaged"}
    lessons[key] = msgpack.encode(record) if damage == "tokens" else lessons[key][:20]
    release.put(store_url)
    assert f"left out a damaged record: lessons '{key}'" in cli("marks").stderr
    (status,), was = cli.json("status"), release.printed["status"]
    assert status["ham"] + status["spam"] == was["ham"] + was["spam"] - 1
    assert not status["needs_fit"]


def test_a_full_redis_is_upgraded_and_still_judges_mail(release, tmp_path, running, serve):
    server = running(RedisServer(tmp_path / "redis"))
    release.put(server.url)
    server.client.config_set("maxmemory", 1)
    daemon = serve(store=server.url)
    daemon.send(SPAM)
    eventually(lambda: " score=" in daemon.log)
    assert "unchecked" not in daemon.log
    cli = Cli(tmp_path, server.url)
    assert marks(cli.json("marks")) == marks(release.printed["marks"])
    assert server.client.hlen("{spamd}:recent") == len(release.rows["recent"])


def test_it_can_be_trained_on_and_keeps_its_marks(release, released):
    assert "learned 0, already known 48" in released("train", "--ham", CORPUS / "ham").stdout
    released("train", "--spam", CORPUS / "spam", "--spam", "-", stdin=made_up("spam", 1))
    (status,), was = released.json("status"), release.printed["status"]
    assert (status["ham"], status["spam"], status["needs_fit"]) == (
        was["ham"],
        was["spam"] + 1,
        False,
    )
    assert marks(released.json("marks")) == marks(release.printed["marks"])


def test_its_recent_records_read_and_their_marks_hold(release, tmp_path):
    (tmp_path / "config").write_text("[recent]\ndays = 1e6\n")
    path, recent = release.unpack(tmp_path / "store.sqlite"), release.printed["recent"]
    printed = Cli(tmp_path, str(path))("--config", tmp_path / "config", "recent", "--json").stdout
    assert only(recent, map(json.loads, printed.splitlines())) == recent
    with opened(path) as store:
        digests = [Recent(store, RecentSettings(days=1e6)).get(seen["id"])[1] for seen in recent]
        judged = Filter(store, FilterSettings()).judge(digests)
    assert [verdict.note == "marked" and verdict.label for verdict in judged] == [
        seen["note"] == "marked" and seen["verdict"] for seen in recent
    ]


def test_a_record_whose_signs_needed_a_proof_says_that_it_had_one(store, store_url, tmp_path):
    Release(2, tmp_path).put(store_url)
    old = msgpack.decode(min(store.read({"recent": ALL})["recent"].values()))[:15]
    names = ["allowed", "correspondent", "reply"]
    rows = {n: msgpack.encode([*old, [[[f"sign:{n}", 0.1, "", False]], False]]) for n in names}
    store.write(Change({"recent": rows | {"damaged": b"?"}}))
    upgrade.upgrade(store)
    after = everything(store)
    found = [msgpack.decode(after["recent"][name], type=Sighting) for name in names]
    assert [seen.evidence.proved for seen in found] == [True, True, None]
    with patch.object(store, "read", wraps=store.read) as read:
        upgrade.upgrade(store)
    assert (read.call_count, everything(store)) == (1, after)


def test_its_backup_merges_into_a_store_that_has_learned(release, cli):
    cli("train", "--ham", "-", stdin=made_up("ham", 999))
    ham, spam = release.printed["status"]["ham"] + 1, release.printed["status"]["spam"]
    assert f"{ham} ham and {spam} spam" in cli("import", "--merge", release.backup).stdout
    assert marks(cli.json("marks")) == marks(release.printed["marks"])


def test_what_format_2_set_aside_comes_back_and_its_bulk_move_goes_on(tmp_path, monkeypatch):
    release = Release(2, tmp_path)
    cli = Cli(tmp_path, str(release.unpack(tmp_path / "store.sqlite")))
    assert "brought back 3" in cli("marks", "--forgotten", "--by", "root", "--undo").stdout
    assert cli.json("status")[0]["spam"] == release.printed["status"]["spam"] + 2
    last = max(mark["at"] for mark in release.printed["marks"])
    monkeypatch.setattr(time, "time", lambda: last + 60)
    with opened(tmp_path / "store.sqlite") as store:
        result = Marker(store, Settings()).mark(
            made_up_digest("spam", 999), "ham", by="Ann", how=""
        )
    assert result.why_waiting == "bulk"


@pytest.mark.parametrize("is_applied", [False, True], ids=["before a write", "after a write"])
def test_an_upgrade_killed_at_each_write_can_be_finished(
    release, store, store_url, monkeypatch, is_applied
):
    monkeypatch.setattr(upgrade, "_BATCH", 40)
    release.put(store_url)
    upgrade.upgrade(store)
    whole, old = everything(store), release.rows
    store.write(Change(replace=old))
    for _ in killed_at_each_write(store, upgrade.upgrade, is_applied):
        if everything(store) != whole:
            with pytest.raises(StoreError, match="not yet upgraded"):
                Filter(store, FilterSettings()).judge([made_up_digest("ham", 0)])
        upgrade.upgrade(store)
        assert everything(store) == whole
        store.write(Change(replace=old))


def test_an_upgrade_that_another_overtakes_at_any_write_changes_nothing_more(
    release, store, store_url, monkeypatch
):
    monkeypatch.setattr(upgrade, "_BATCH", 40)
    release.put(store_url)
    real, old = store.write, release.rows
    for overtaken_at in range(5):
        real(Change(replace=old))
        numbers, left = itertools.count(), []

        def write(change, at=overtaken_at, numbers=numbers, left=left):
            if next(numbers) == at:
                with opened(store_url) as other:
                    upgrade.upgrade(other)
                    Marker(other, Settings()).forget(other.keys("statements"))
                    left.append(everything(other))
            return real(change)

        monkeypatch.setattr(store, "write", write)
        upgrade.upgrade(store)
        assert left == [everything(store)]


def test_two_daemons_start_together_on_it(release, store_url, serve, sink, cli):
    release.put(store_url)
    with ThreadPoolExecutor() as pool:
        daemons = list(pool.map(lambda _: serve(store=store_url, upstream=sink.address), range(2)))
    for daemon in daemons:
        assert f"ham={release.printed['status']['ham']} " in daemon.log
    assert marks(cli.json("marks")) == marks(release.printed["marks"])


def test_a_daemon_upgrades_a_store_that_was_down_when_it_started(release, tmp_path, serve, running):
    with RedisServer(tmp_path / "redis") as server:
        release.put(server.url)
        server.client.save()
    serve(store=server.url)
    running(server)
    eventually(lambda: server.client.hlen("{spamd}:statements") > 90)
