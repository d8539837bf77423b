"""`python -m benchmarks.faults`, run small, and its reconciler."""

import re
import subprocess
import sys

import pytest

from benchmarks.reliability.ledger import Arrival, read_ledger
from benchmarks.reliability.reconcile import Outcome, late_growth, reconcile
from tests.support.processes import ROOT


def run(*arguments, status=0):
    command = [sys.executable, "-m", "benchmarks.faults", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return dict(re.findall(r"(.+?): +(.*)", done.stdout))


@pytest.mark.parametrize(("door", "faults"), [("proxy", 11), ("milter", 9)])
def test_no_fault_loses_damages_or_bounces_mail(door, faults):
    figures = run("--door", door, "--messages", "600")
    assert figures["answered 250"] == "600"
    assert sum(value.startswith("1 times") for value in figures.values()) == faults
    assert figures["client dropped within a message"] == "6"
    assert figures["client dropped before the reply"] == "6"
    assert int(figures["retries"]) > 0
    assert int(figures["passed on without a verdict"]) > 0


def test_mail_flows_past_a_thousand_idle_connections():
    figures = run("idle", "--messages", "200")
    assert figures["idle connections still answering"] == "1000"
    assert figures["answered 250"] == "200"


@pytest.mark.parametrize(
    ("betrayal", "kind"), [("lose", "lost"), ("cut", "damaged"), ("bounce", "bounced")]
)
def test_the_run_fails_when_the_promise_is_broken(betrayal, kind):
    figures = run("memory", "--messages", "200", "--betray", betrayal, status=1)
    assert int(figures[kind]) >= 4


def test_each_outcome_is_told_apart():
    told = {0: Outcome("a", 250), 1: Outcome("b", 250), 2: Outcome("c", 250), 3: Outcome("d", 554)}
    arrivals = [Arrival(0, "a")] * 3 + [Arrival(2, "half of c"), Arrival(2, "c")]
    reckoning = reconcile(5, told, arrivals)
    assert reckoning._asdict() == {
        "lost": [1],
        "damaged": [2],
        "bounced": [3],
        "unanswered": [4],
        "duplicates": [0, 0],
    }
    assert len(reckoning.breaches()) == 4


def test_a_duplicate_is_no_breach():
    assert not reconcile(1, {0: Outcome("a", 250)}, [Arrival(0, "a")] * 2).breaches()


def test_an_entry_cut_short_by_a_kill_is_no_arrival(tmp_path):
    (tmp_path / "ledger").write_text("\n1 aa .\n2 b\n3 cc .")
    assert read_ledger(tmp_path / "ledger") == [Arrival(1, "aa"), Arrival(3, "cc")]


def test_a_leak_is_growth_but_a_cache_that_fills_and_empties_is_not():
    assert late_growth([50, 70, 50, 70, 50, 60, 70, 50]) == 0
    assert late_growth([50, 70, 54, 74, 58, 78, 62, 82]) == 8
