"""The commands, as a user runs them."""

import os
import pty
import re
import subprocess
import termios

import pytest

from spamd.cli import main
from tests.support.mail import HAM, MISSED, SPAM, made_up, message, write_folder
from tests.support.product import COMMAND, CORPUS, Cli


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_an_example(name):
    assert re.search(r"Example:\n +spamd ", main.get_command(None, name).help)


def test_the_help_lists_each_command_once_under_a_job(cli):
    jobs = cli("--help").stdout.partition("\nSet up:\n")[2]
    assert re.findall(r"^  (\w+)  ", jobs, re.M) == main.list_commands(None)
    assert re.search(r"^Answer a complaint:\n  recent +Search", jobs, re.M)
    assert "..." not in jobs


def test_train_says_what_it_did(cli, tmp_path):
    folder = write_folder(tmp_path / "mail", [HAM, HAM, SPAM])
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    first = cli("train", "--ham", folder)
    assert "learned 2, already known 1, relabelled 0, skipped 1" in first.stdout
    assert "skipped 1: not a message" in first.stdout
    assert "18 more ham and 20 more spam" in first.stderr
    assert (
        "learned 0, already known 0, relabelled 1" in cli("train", "--spam", "-", stdin=SPAM).stdout
    )
    (status,) = cli.json("status")
    assert (status["ham"], status["spam"], status["ready"]) == (1, 1, False)


def test_a_wrong_path_is_named_before_anything_changes(cli, tmp_path):
    failed = cli("train", "--ham", CORPUS / "ham", "--spam", tmp_path / "typo", status=1)
    assert str(tmp_path / "typo") in failed.stderr
    assert cli.json("status")[0]["ham"] == 0
    assert not (tmp_path / "typo").exists()


def test_rebuild_from_nothing_erases_nothing(trained_cli, tmp_path):
    trained_cli("train", "--rebuild", "--ham", write_folder(tmp_path / "empty", []), status=1)
    assert trained_cli.json("status")[0]["ham"] == 48


def test_a_whole_account_as_ham_leaves_out_junk_and_sent(tmp_path):
    tree, cli = tmp_path / "Maildir", Cli(tmp_path)
    for folder, raw in (("", HAM), (".&V4NXPpCuTvY-", SPAM), (".Sent", MISSED)):
        write_folder(tree / folder / "cur", [raw])
    plan = cli("train", "--dry-run", "--ham", tree).stdout
    assert " ".join(plan.split()).startswith("ham 1 1 INBOX spam 0 skipped 2 ")
    assert "1  junk folder, under --ham" in plan and "1  sent folder, under --ham" in plan
    assert "1 ham and 1 spam" in cli("train", "--ham", tree, "--spam", tree).stdout


def test_a_dry_run_over_many_users_prints_totals_and_the_odd_folder(tmp_path):
    for user in range(100):
        for folder, raw in (("", HAM), (".Junk", SPAM), (f".Project {user}", HAM)):
            write_folder(tmp_path / f"user{user}/Maildir" / folder / "cur", [raw])
    odd = tmp_path / "user7/Maildir/.Rubbish I got"
    write_folder(odd / "cur", [b"X-Spam-Flag: YES\n" + SPAM] * 2)
    every = tmp_path / "*/Maildir"
    output = Cli(tmp_path)("train", "--dry-run", "--ham", every, "--spam", every).stdout
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[:3] == ["ham 202", "100 INBOX", "2 Rubbish I got"]
    assert lines[16:] == [
        "and 87 more",
        "spam 100",
        "100 Junk",
        "skipped 0",
        f"odd: {odd} is taken as ham, but a filter has tagged 2 of its 2 messages",
    ]


def test_train_shows_progress_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [*COMMAND, "train", "--ham", CORPUS / "ham"]
    subprocess.run(command, stderr=theirs, env=Cli(tmp_path).env, check=True)
    assert b"/48" in os.read(ours, 65536)


def test_classify_keeps_the_order_of_a_large_folder(trained_cli, tmp_path):
    folder = write_folder(tmp_path / "mail", [SPAM if n % 7 else HAM for n in range(450)])
    results = trained_cli.json("classify", folder)
    assert [r["source"] for r in results] == sorted(map(str, folder.iterdir()))
    assert [r["verdict"] for r in results] == ["spam" if n % 7 else "ham" for n in range(450)]
    assert results[0]["probability"] < 0.01 < 0.99 < results[1]["probability"]


def test_classic_end_to_end_worked_out_by_hand(cli, tmp_path):
    cli("train", "--method", "classic", "--ham", "-", stdin=message("lunch lunch offer", "today"))
    cli("train", "--spam", "-", stdin=message("offer offer offer", "today"))
    # offer: (3/2) / (1/3 + 3/2) = 9/11. today: (1/2) / (1/3 + 1/2) = 3/5. Together: 27/31.
    (result,) = cli.json("classify", "-", stdin=message("offer offer unknown", "today"))
    assert result["probability"] == pytest.approx(27 / 31)


def test_explain_adds_up_to_the_score(trained_cli):
    lines = trained_cli("explain", "--top", "0", "-", stdin=SPAM).stdout.splitlines()
    rows = [line.split() for line in lines[lines.index("") + 2 :]]
    (result,) = trained_cli.json("classify", "-", stdin=SPAM)
    assert sum(float(row[0]) for row in rows) == pytest.approx(result["score"], abs=0.3)
    good, bad, probability = map(float, rows[0][1:4])
    assert probability == pytest.approx((bad + 1) / (good + bad + 2), abs=0.001)


def test_tokens(trained_cli):
    listed = trained_cli("tokens", "-", stdin=message("ABC32 ￥234 发票")).stdout.splitlines()
    assert {"abc32", "¥234", "发票", "subject:note"} <= set(listed)


def test_mail_cannot_act_on_the_terminal(trained_cli, tmp_path):
    path = tmp_path / "a\x1b[2J\n.eml"
    path.write_bytes(message(subject="=?utf-8?q?=1B]0;x=07=0Averdict:_ham=E2=80=AE?="))
    for command in (["mark", "spam", path], ["marks"], ["explain", path], ["classify", path]):
        output = trained_cli(*command).stdout
        assert r"\x1b" in output
        assert all(line.isprintable() for line in output.split("\n"))
        assert "\nverdict: ham" not in output


def test_other_scripts_show_as_written(trained_cli, tmp_path):
    written = "👩\u200d💻 می\u200cخواهم 🩷"
    path = tmp_path / "会议\u3000通知.eml"
    path.write_bytes(message(subject=f"A\tnote {written}"))
    assert str(path) in trained_cli("classify", path).stdout
    trained_cli("mark", "ham", path)
    assert f"A note {written}" in trained_cli("marks").stdout


def test_mark_shows_the_scores_and_marks_lists_and_undoes(trained_cli, tmp_path):
    before = trained_cli.json("classify", "-", stdin=MISSED)
    shown = trained_cli("mark", "spam", "-", "--by", "sales", stdin=MISSED).stdout
    (after,) = trained_cli.json("classify", "-", stdin=MISSED)
    assert f"score {before[0]['score']:.1f} -> {after['score']:.1f}" in shown
    assert (before[0]["verdict"], after["verdict"]) == ("ham", "spam")
    assert "marked spam by sales (command)" in trained_cli("explain", "-", stdin=MISSED).stdout
    assert [entry["by"] for entry in trained_cli.json("marks", "--since", "1h")] == ["sales"]
    assert "undid 0" in trained_cli("marks", "--undo", "--until", "2020-01-01").stdout
    trained_cli("marks", "--undo", status=2)
    assert "undid 1" in trained_cli("marks", "--undo", "--by", "sales").stdout
    assert trained_cli.json("classify", "-", stdin=MISSED) == before


def test_mark_and_forget_a_folder(trained_cli, tmp_path):
    folder = write_folder(tmp_path / "mail", [made_up("spam", n) for n in range(3)])
    assert trained_cli("mark", "spam", folder).stdout.count("marked spam") == 3
    assert "forgot 51," in trained_cli("mark", "forget", folder, CORPUS / "spam").stdout
    assert trained_cli.json("status")[0]["spam"] == 0


def test_the_demo_uses_no_store_but_its_own(tmp_path):
    output = Cli(tmp_path, str(tmp_path / "real.sqlite"))("demo").stdout
    verdicts = [line.split()[1] for line in output.splitlines() if "X-Spam-Status" in line]
    assert verdicts[:6] == ["No,", "No,", "Yes,", "Yes,", "No,", "No,"]
    assert verdicts[-2:] == ["Yes,", "Yes,"]
    assert "It is from examp1e.org, which looks like our own example.org." in output
    assert not any(tmp_path.iterdir())
