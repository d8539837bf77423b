"""What the first release stored opens whole. released/README.md says how the files were made."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from spamd.base.settings.schema import FilterSettings, RecentSettings, StoreSettings
from spamd.filter import Filter
from spamd.store import ALL, TABLES, Change, open_store
from spamd.store.recent import Recent
from spamd.sync import memory
from tests.support.mail import made_up
from tests.support.product import CORPUS, Cli

RELEASED = Path(__file__).with_name("released")
PRINTED = json.loads((RELEASED / "printed.json").read_text())
SAMPLES = [CORPUS.parent / line["source"] for line in PRINTED["classify"]]
FOR_EVER = RecentSettings(days=1e6)


def unpacked(path):
    path.write_bytes(gzip.decompress((RELEASED / "store.sqlite.gz").read_bytes()))
    return path


def released_rows(folder):
    with closing(sqlite3.connect(unpacked(folder / "rows.sqlite"))) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: dict(db.execute(f"SELECT * FROM {table}")) for (table,) in tables}


def opened(url):
    return closing(open_store(StoreSettings(str(url))))


@pytest.fixture(params=["in place", "imported"])
def released(request, store_url, tmp_path):
    """The URL of a store that holds what the release wrote."""
    if request.param == "imported":
        Cli(tmp_path, store_url)("import", "--replace", RELEASED / "store.backup")
    elif store_url.startswith("redis:"):
        for table, rows in released_rows(tmp_path).items():
            request.getfixturevalue("redis_server").client.hset(f"{{spamd}}:{table}", mapping=rows)
    else:
        unpacked(Path(store_url))
    return store_url


def only(expected, found):
    """Later releases may print more keys."""
    return [{key: new[key] for key in old} for old, new in zip(expected, found, strict=True)]


def verdicts(lines):
    return [(line["verdict"], line["note"]) for line in lines]


def marks(lines):
    return [(m["identity"], m["subject"], m["label"], m["by"], m["how"], m["at"]) for m in lines]


def test_it_opens_whole_and_scores_as_the_release_did(released, tmp_path):
    # The recent records hold the release's own tokens, which a later tokeniser may not give.
    with opened(unpacked(tmp_path / "tokens.sqlite")) as source:
        digests = [Recent(source, FOR_EVER).get(seen["id"])[1] for seen in PRINTED["recent"]]
    with opened(released) as store:
        judged = Filter(store, FilterSettings()).judge(digests)
        (account,) = store.read({"sync": ALL})["sync"].values()
    assert [(verdict.label, verdict.score, verdict.note) for verdict in judged] == [
        (seen["verdict"], pytest.approx(seen["score"]), seen["note"]) for seen in PRINTED["recent"]
    ]
    assert sorted(track.side for track in memory.unpack(account).tracks.values()) == ["ham", "spam"]
    cli = Cli(tmp_path, released)
    assert only([PRINTED["status"]], cli.json("status")) == [PRINTED["status"]]
    assert marks(cli.json("marks")) == marks(PRINTED["marks"])
    assert verdicts(cli.json("classify", *SAMPLES)) == verdicts(PRINTED["classify"])


def test_it_can_be_trained_on_and_keeps_its_marks(released, tmp_path):
    cli = Cli(tmp_path, released)
    assert "learned 0, already known 48" in cli("train", "--ham", CORPUS / "ham").stdout
    cli("train", "--spam", CORPUS / "spam", "--spam", "-", stdin=made_up("spam", 1))
    (status,) = cli.json("status")
    assert (status["ham"], status["spam"], status["needs_fit"]) == (49, 51, False)
    assert marks(cli.json("marks")) == marks(PRINTED["marks"])
    # The third sample is a near copy of a marked spam, and a new fit may catch it or not.
    found, before = verdicts(cli.json("classify", *SAMPLES)), verdicts(PRINTED["classify"])
    assert found[:2] + found[3:] == before[:2] + before[3:]


def test_its_recent_records_read_and_it_gains_the_new_tables(tmp_path):
    (tmp_path / "config").write_text("[recent]\ndays = 1e6\n")
    path = unpacked(tmp_path / "store.sqlite")
    printed = Cli(tmp_path, str(path))("--config", tmp_path / "config", "recent", "--json").stdout
    assert only(PRINTED["recent"], map(json.loads, printed.splitlines())) == PRINTED["recent"]
    new = {table: {"key": b"value"} for table in set(TABLES) - set(released_rows(tmp_path))}
    with opened(path) as store:
        assert new and not any(store.read(dict.fromkeys(new, ALL)).values())
        store.write(Change(put=new))
        assert store.read(dict.fromkeys(new, ALL)) == new


def test_its_backup_merges_into_a_store_that_has_learned(cli):
    cli("train", "--ham", "-", stdin=made_up("ham", 1))
    assert "50 ham and 50 spam" in cli("import", "--merge", RELEASED / "store.backup").stdout
    assert marks(cli.json("marks")) == marks(PRINTED["marks"])
