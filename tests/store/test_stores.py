"""One suite for both stores."""

import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from spamd.base.errors import SpamdError
from spamd.base.settings.schema import StoreSettings
from spamd.store import ALL, TABLES, Change, StoreError, open_store
from spamd.store.records import FORMAT
from tests.support.mail import SPAM
from tests.support.processes import free_port
from tests.support.product import CORPUS, Cli
from tests.support.redis_server import PASSWORD


def test_rows_come_back_as_they_went_in(store):
    rows = {"发票": b"\0\xff", "'; DROP TABLE good; --": b"1", 'a"\\b': b"2", "007": b"3", "7": b""}
    assert store.write(Change(put={"good": rows}))
    assert store.read({"good": ALL, "bad": ALL}) == {"good": rows, "bad": {}}
    assert store.read({"good": [*rows, "absent"], "bad": []}) == {"good": rows, "bad": {}}
    assert sorted(store.keys("good")) == sorted(rows)


def test_a_read_can_ask_which_tables_are_present(store):
    wanted = {"present": ["good", "bad", "probability"], "good": ["a"]}
    assert store.read(wanted) == {"present": {}, "good": {}}
    store.write(Change(put={"good": {"a": b"1"}, "bad": {"a": b"1"}}))
    store.write(Change(delete={"bad": ["a"]}))
    assert store.read(wanted) == {"present": {"good": b""}, "good": {"a": b"1"}}


def test_replace_then_delete_then_put(store):
    store.write(Change(put={"good": {"old": b"1"}, "bad": {"old": b"1"}}))
    new = {str(n): b"2" for n in range(12_000)}
    store.write(
        Change(
            replace={"good": new, "bad": {}}, delete={"good": ["0", "1"]}, put={"good": {"1": b"3"}}
        )
    )
    del new["0"]
    assert store.read({"good": ALL, "bad": ALL}) == {"good": new | {"1": b"3"}, "bad": {}}


@pytest.mark.parametrize(
    ("wanted", "other", "tries"),
    [
        ({"lists": ["a"]}, Change(put={"lists": {"a": b"2"}}), 2),
        ({"lists": ["a"]}, Change(delete={"lists": ["a"]}), 2),
        ({"lists": ["b"]}, Change(put={"lists": {"b": b""}}), 2),
        ({"lists": ALL}, Change(put={"lists": {"b": b"2"}}), 2),
        ({"present": ["people"]}, Change(put={"people": {"b": b"2"}}), 2),
        ({"lists": ["a"]}, Change(put={"lists": {"b": b"2"}}), 1),
    ],
)
def test_an_update_starts_again_only_if_what_it_read_has_changed(store, wanted, other, tries):
    store.write(Change(put={"lists": {"a": b"1"}}))
    seen = []

    def decide(found):
        seen.append(found)
        store.write(other)
        return Change(put={"sync": {str(len(seen)): b""}}), len(seen)

    assert store.update(wanted, decide) == tries
    assert seen[-1] == store.read(wanted) and store.keys("sync") == [str(tries)]


def test_writers_at_once_lose_no_update_and_readers_see_no_half(store, store_url):
    def add_one(found):
        assert found["meta"] == found["good"]
        new = {"n": b"%d" % (int(found["meta"].get("n", 0)) + 1)}
        return Change(replace={"good": new}, put={"meta": new}), None

    def count_to_25(_):
        with closing(open_store(StoreSettings(url=store_url))) as own:
            for _ in range(25):
                own.update({"meta": ALL, "good": ALL}, add_one)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_to_25, range(4)))
    assert store.read({"meta": ["n"]})["meta"] == {"n": b"100"}


@pytest.mark.parametrize(
    "command",
    [["status"], ["classify", "-"], ["mark", "spam", "-"], ["train", "--ham", "-"], ["serve"]],
    ids=lambda command: command[0],
)
def test_a_newer_format_is_refused(store, cli, command):
    newer = {"format": b"%d" % (FORMAT + 1)}
    store.write(Change(put={"meta": newer}))
    assert "upgrade spamd" in cli(*command, stdin=SPAM, status=1).stderr
    assert store.read({"meta": ALL})["meta"] == newer


def test_redis_cli_can_read_the_three_tables(tmp_path, redis_server):
    done = Cli(tmp_path, redis_server.url).train_on_starter_corpus()
    good, bad, probability = (
        float(redis_server.client.hget(f"{{spamd}}:{table}", "now"))
        for table in ("good", "bad", "probability")
    )
    assert probability == pytest.approx((bad + 1) / (good + bad + 2))
    assert all(redis_server.client.ttl(f"{{spamd}}:{table}") < 0 for table in TABLES)
    assert f"redis://{redis_server.address}/0" in done.stderr
    assert PASSWORD not in done.stdout + done.stderr


def test_prefixes_keep_two_sites_apart(redis_server):
    one, other = (open_store(StoreSettings(redis_server.url, prefix)) for prefix in ("a", "b"))
    one.write(Change(put={"good": {"x": b"1"}}))
    assert {key[:4] for key in redis_server.client.scan_iter()} == {"{a}:"}
    assert (one.keys("good"), other.keys("good")) == (["x"], [])


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1:{}",
        "redis://:hun/ter2@127.0.0.1:{}",
        "redis://127.0.0.1:{}/0?password=hunter2",
        "redis://127.0.0.1:{}/0?password=hun@ter2",
        "redis://:hunter2@127.0.0.1:{}?nonsense=1",
        "redis:/:hunter2@127.0.0.1:{}",
        "127.0.0.1:{}",
        "rds://:hunter2@127.0.0.1:{}",
    ],
)
def test_errors_never_show_the_password(url):
    with pytest.raises(SpamdError) as raised:
        open_store(StoreSettings(url.format(free_port()))).keys("good")
    assert "hun" not in str(raised.value) and "ter2" not in str(raised.value)


def test_the_default_store_is_a_private_file_that_only_writing_creates(tmp_path):
    cli, path = Cli(tmp_path), tmp_path / "data" / "spamd" / "spamd.sqlite"
    for command in (["status"], ["classify", "-"], ["explain", "-"], ["recent"], ["marks"]):
        done = cli(*command, stdin=SPAM)
        assert str(path) in done.stdout + done.stderr
    cli("train", "--dry-run", "--ham", CORPUS / "ham")
    assert not (tmp_path / "data").exists()
    cli.train_on_starter_corpus()
    with closing(open_store(StoreSettings(str(path)))) as store:
        assert store.keys("good")
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}


def test_another_programs_file_is_left_alone(tmp_path):
    database, text = tmp_path / "other.db", tmp_path / "notes.txt"
    with closing(sqlite3.connect(database)) as db:
        db.execute("CREATE TABLE theirs (x)")
    text.write_text("notes\n" * 100)
    for path in (database, text):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=path.name):
            open_store(StoreSettings(str(path))).write(Change(put={"good": {"a": b"1"}}))
        assert path.read_bytes() == before
