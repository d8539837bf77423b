"""What people do to a SQLite file while it is in use."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from spamd.base.settings.schema import StoreSettings
from spamd.store import ALL, Change, StoreError, open_store
from tests.support.mail import HAM, SPAM
from tests.support.product import CORPUS, Cli


def opened(path):
    return closing(open_store(StoreSettings(str(path))))


def integrity(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchone()[0]


@pytest.mark.parametrize("then", ["mail", "a command", "stop", "kill"])
def test_a_file_moved_over_a_store_in_use_stays_whole(serve, trained, trained_cli, tmp_path, then):
    expected, path = trained_cli.json("classify", CORPUS / "samples"), tmp_path / "live.sqlite"
    cli = Cli(tmp_path, str(path))
    cli("train", "--ham", "-", stdin=HAM)
    daemon = serve("--reject-threshold", "0.99", "--workers", "2", store=str(path))
    assert daemon.send(SPAM)[0] == 250
    cli("train", "--ham", CORPUS / "spam")
    shutil.move(trained, path)
    if then == "a command":
        assert cli.json("status")[0]["spam"] == 48
    if then in ("mail", "a command"):
        assert [daemon.send(SPAM)[0] for _ in range(6)] == [550] * 6
    if then == "kill":
        daemon.kill()
    else:
        daemon.process.terminate()
        daemon.process.wait()
    assert cli.json("classify", CORPUS / "samples") == expected
    assert integrity(path) == "ok"


def test_a_store_moved_away_while_in_use_keeps_its_latest_changes(tmp_path):
    path = tmp_path / "store.sqlite"
    with opened(path) as running:
        running.write(Change(put={"good": {"old": b"1"}}))
        path.rename(tmp_path / "old.sqlite")
        with opened(path) as other:
            other.write(Change(put={"good": {"new": b"1"}}))
            assert running.keys("good") == ["new"]
    with opened(tmp_path / "old.sqlite") as old:
        assert old.keys("good") == ["old"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["old.sqlite", "store.sqlite"]


def test_a_folder_copied_whole_keeps_its_log(tmp_path):
    with opened(tmp_path / "a" / "store.sqlite") as store:
        store.write(Change(put={"good": {"only in the log": b"1"}}))
        shutil.copytree(tmp_path / "a", tmp_path / "b")
    with opened(tmp_path / "b" / "store.sqlite") as copy:
        assert copy.keys("good") == ["only in the log"]


def test_a_dropped_table_is_empty_until_it_is_written(trained):
    with opened(trained) as store:
        assert store.keys("good")
        with closing(sqlite3.connect(trained)) as db:
            db.execute("DROP TABLE good")
        assert store.read({"good": ["now"], "present": ["good"]}) == {"good": {}, "present": {}}
        assert store.keys("good") == []
        store.write(Change(put={"good": {"a": b"1"}}))
        assert store.read({"good": ALL}) == {"good": {"a": b"1"}}


def test_connect_is_called_as_python_3_15_requires(trained, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: connect(path, **options))
    with opened(trained) as store:
        assert len(store.keys("messages")) == 96


def test_a_write_that_fills_the_disk_changes_nothing(tmp_path):
    with opened(tmp_path / "store") as store:
        store.write(Change(put={"good": {"old": b"1"}}))
        # Past this limit, SQLite fails as it does on a full disk.
        store._connection.execute("PRAGMA max_page_count = 100")
        with pytest.raises(StoreError, match="full"):
            store.write(Change(delete={"good": ["old"]}, put={"sync": {"new": bytes(10**6)}}))
        assert (store.keys("good"), store.keys("sync")) == (["old"], [])
