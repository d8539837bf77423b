"""python -m benchmarks CORPORA [TABLE...] prints the tables of docs/benchmarks.md."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import (
    accuracy,
    attachments,
    classifiers,
    corpora,
    impostors,
    labels,
    marks,
    outgoing,
    padding,
    replay,
    speed,
    throughput,
    twins,
    users,
    waits,
)
from tests.support.processes import ROOT, program

# Each is given the folders of the corpora and a scratch folder.
_MAKERS = {
    "classifiers": lambda folders, _: classifiers.table(folders["spamassassin"]),
    "accuracy": accuracy.table,
    "spamassassin": accuracy.spamassassin_table,
    "padding": padding.table,
    "labels": labels.table,
    "draws": labels.draws_table,
    "doubts": labels.doubts_table,
    "users": users.table,
    "sender-rules": lambda folders, _: users.rules_table(folders),
    "marks": lambda folders, _: marks.table(folders),
    "twins": lambda folders, _: twins.table(folders),
    "impostors": impostors.table,
    "outgoing": lambda folders, _: outgoing.table(folders),
    "attachments": lambda _, scratch: attachments.table(scratch),
    "replay": replay.table,
    "throughput": throughput.table,
    "waits": waits.table,
}
TABLES = [*_MAKERS, *speed.PARTS]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table is named {unknown.pop()}")
    _shut_out_the_network()
    # An installation does this, and without it each command would start more slowly.
    compileall.compile_dir(ROOT / "spamd", quiet=1)
    with tempfile.TemporaryDirectory() as name:
        scratch, wanted = Path(name), arguments.tables or TABLES
        scratch.chmod(0o711)  # SpamAssassin runs as nobody.
        folders = {each: corpora.unpack(arguments.corpora, each, scratch) for each in corpora.NAMES}
        for maker in filter(None, map(_MAKERS.get, wanted)):
            _print(maker(folders, scratch))
        if parts := [part for part in speed.PARTS if part in wanted]:
            _print(speed.table(folders["spamassassin"], scratch, parts))


def _shut_out_the_network() -> None:
    """Start again in a network namespace that has loopback alone, so no peer can reach beyond."""
    if not os.environ.get("BENCHMARKS_UNSHARED"):
        command = [program("unshare"), "--net", sys.executable, "-m", "benchmarks", *sys.argv[1:]]
        os.execve(command[0], command, os.environ | {"BENCHMARKS_UNSHARED": "1"})
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)


def _print(rows: Iterator[list[str]]) -> None:
    for number, row in enumerate(rows):
        print("| " + " | ".join(row) + " |", flush=True)
        if not number:
            print("|---" * len(row) + "|")
    print()


main()
