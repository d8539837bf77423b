import stat

import pytest

from spamd.learning import backup
from tests.support.mail import HAM, MISSED, SPAM
from tests.support.product import CORPUS, Cli


def scores(cli):
    return cli.json("classify", CORPUS / "samples")


def with_meta(data, count):
    snapshot = backup.parse(data, "")
    snapshot["meta"]["ham"] = count
    return b"".join(backup.pack(snapshot))


@pytest.fixture
def saved(trained_cli, tmp_path):
    """A backup with a mark that no fit has yet taken in."""
    trained_cli("mark", "spam", "-", "--by", "sales", stdin=MISSED)
    trained_cli("export", tmp_path / "backup")
    return tmp_path / "backup"


@pytest.mark.parametrize("way", ["--merge", "--replace"])
def test_scores_and_marks_are_the_same_in_the_new_store(trained_cli, cli, saved, way):
    cli("import", way, "-", stdin=saved.read_bytes())
    assert scores(cli) == scores(trained_cli)
    assert cli.json("marks") == trained_cli.json("marks")
    for each in (cli, trained_cli):
        each("train")
    assert scores(cli) == scores(trained_cli)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_merge_keeps_both_and_replace_only_the_backup(trained_cli, cli, saved):
    cli("mark", "ham", "-", "--by", "support", stdin=MISSED)
    cli("train", "--ham", "-", stdin=HAM)
    cli("import", saved, status=2)
    assert "50 ham and 48 spam" in cli("import", "--merge", saved).stdout
    assert [(m["by"], m["holds"]) for m in cli.json("marks")] == [
        ("support", True),
        ("sales", False),
    ]
    cli("import", "--replace", saved)
    assert scores(cli) == scores(trained_cli)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: data[:-20], "damaged"),
        (lambda data: data[:500] + b"x" + data[500:], "damaged"),
        (lambda data: data.replace(b"backup ", b"backup 9", 1), "newer spamd"),
        (lambda data: with_meta(data, b"\xff"), "damaged"),
        (lambda data: with_meta(data, b"many"), "damaged"),
        (lambda data: HAM, "not a file that spamd export wrote"),
    ],
)
def test_a_bad_backup_replaces_nothing(trained_cli, saved, damage, complaint):
    before = scores(trained_cli)
    failed = trained_cli("import", "--replace", "-", stdin=damage(saved.read_bytes()), status=1)
    assert complaint in failed.stderr
    assert scores(trained_cli) == before


def test_export_overwrites_neither_a_backup_with_nothing_nor_another_file(
    trained_cli, trained, saved, tmp_path
):
    before = saved.read_bytes()
    Cli(tmp_path)("export", saved, status=1)
    assert saved.read_bytes() == before
    assert "not a backup" in trained_cli("export", trained, status=1).stderr


def test_redis_wiped_and_restored_under_a_running_proxy(serve, redis_server, saved, tmp_path):
    cli = Cli(tmp_path, redis_server.url)
    cli("import", "--replace", saved)
    daemon = serve("--reject-threshold", "0.99", store=redis_server.url)
    assert daemon.send(SPAM)[0] == 550
    redis_server.client.flushall()
    assert daemon.send(SPAM)[0] == 250
    cli("import", "--replace", saved)
    assert (daemon.send(SPAM)[0], daemon.send(MISSED)[0], daemon.send(HAM)[0]) == (550, 550, 250)


def test_reset_asks_first(cli):
    cli.train_on_starter_corpus()
    cli("reset", stdin=b"n\n", status=1)
    cli("reset", status=1)
    assert cli.json("status")[0]["ham"] == 48
    cli("reset", stdin=b"y\n")
    (status,) = cli.json("status")
    assert (status["ham"], status["good_tokens"], status["ready"]) == (0, 0, False)
