"""Whatever a reader raises, and however long it takes, the rest of the message is judged."""

import asyncio
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from spamd.cli import main
from spamd.engine.scan import Scanner
from spamd.engine.spool import Spool
from spamd.message import digest, html, visible_text
from spamd.message.facts import GTUBE
from tests.message.parts import attached, multipart, part
from tests.support.mail import HAM

RAW = b"From: Ann <ann@example.com>\nSubject: Prize\n" + multipart(
    "mixed",
    part("text/html", f"<p>poison {GTUBE}"),
    attached("a.html", b"<a href='//go.example.net'>jackpot</a>"),
    attached("a.pdf.exe", b"MZ"),
)


def raises(*arguments):
    raise OverflowError("words of the mail")


def recurses(*arguments):
    recurses()


def never_ends(*arguments):
    while True:
        try:
            re.match("(a+)+b", "a" * 60)
        except Exception:
            continue


def break_html(monkeypatch, fault):
    read = html.read
    monkeypatch.setattr(
        html, "read", lambda page, to: (fault if "poison" in page else read)(page, to)
    )
    monkeypatch.setattr("spamd.message.reading._STEP_SECONDS", 0.2)


@pytest.mark.parametrize("fault", [raises, recurses, never_ends])
def test_a_part_that_cannot_be_read_costs_only_itself(monkeypatch, fault):
    identity = digest(RAW).identity
    break_html(monkeypatch, fault)
    read = digest(RAW)
    expected = {"subject:prize", "from:ann", "jackpot", "link:go.example.net", "unread:failure"}
    assert expected <= set(read.tokens.distinct())
    assert (read.identity, read.facts.authors) == (identity, ["ann@example.com"])
    assert read.facts.has_gtube and read.facts.attachments[-1].file_name == "a.pdf.exe"
    (failure,) = read.failures
    assert failure.startswith("a part of type text/html") and "words of the mail" not in failure
    assert visible_text(RAW) == "jackpot"


@pytest.mark.parametrize(
    ("reader", "kept"),
    [
        ("digest.wrapped_original", "jackpot"),
        ("digest._Message._text_in_header", "jackpot"),
        ("walk.Walk.visit", "subject:prize"),
        ("content.to_text", "file:exe"),
        ("tokens.cut", "link:go.example.net"),
        ("tokens.find_links", "jackpot"),
        ("tokens.header_clues", "jackpot"),
    ],
)
def test_any_reader_may_fail(monkeypatch, reader, kept):
    module, *classes, name = reader.split(".")
    owner = sys.modules[f"spamd.message.{module}"]
    monkeypatch.setattr(getattr(owner, *classes) if classes else owner, name, raises)
    read = digest(RAW)
    assert {kept, "unread:failure"} <= set(read.tokens.distinct())
    assert read.facts.has_gtube and read.facts.authors == ["ann@example.com"]


def test_the_daemon_logs_it(monkeypatch):
    break_html(monkeypatch, raises)
    lines = []
    monkeypatch.setattr("spamd.engine.scan.log_problem", lambda *line: lines.append(line))
    with closing(Spool(2**20)) as spool:
        spool.write(RAW)
        read = asyncio.run(Scanner(on_the_spot=60).scan(spool))
    assert read.facts.has_gtube
    assert lines == [("scan", *read.failures)] and "OverflowError" in lines[0][1]


@pytest.mark.parametrize(
    "command",
    ["train --spam", "train --rebuild --spam", "classify", "explain", "tokens", "mark spam"],
)
def test_a_command_names_the_file_and_goes_on(monkeypatch, tmp_path, command):
    (tmp_path / "good.eml").write_bytes(HAM)
    (tmp_path / "bad.eml").write_bytes(RAW)
    monkeypatch.chdir(tmp_path)
    assert spamd("train --ham good.eml").exit_code == 0
    break_html(monkeypatch, raises)
    done = spamd(f"{command} bad.eml")
    assert done.exit_code == 0
    assert "bad.eml: a part of type text/html could not be read" in done.stderr


def test_explain_says_that_a_limit_was_reached(monkeypatch, tmp_path):
    (tmp_path / "long.eml").write_bytes(b"Subject: a\n\n" + b"filler " * 100_000)
    monkeypatch.chdir(tmp_path)
    spamd("train --ham long.eml")
    assert "its middle was left out" in spamd("explain long.eml").stdout


def spamd(arguments):
    """It runs in this process, so that a reader can be broken."""
    Path("spamd.toml").touch()
    return CliRunner().invoke(main, f"--config spamd.toml --store store.db {arguments}")
