"""Online accuracy: from empty, score each message and then learn its label."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.peers import Bogofilter, Rspamd, SpamAssassin, WholeRspamd
from spamd.evaluation.measures import Measures, measure
from spamd.evaluation.trial import Result
from tests.support.product import Cli

# The guard allows at most this (1-ROCA)%, ham lost and spam missed.
TARGETS = {
    "spamassassin": (0.0752, 12, 134),
    "chinese": (0.25, 4, 103),
    "modern": (4.28, 1, 68),
    "recent": (0.12, 3, 38),
}
_HEADINGS = ["Corpus", "Filter", "(1−ROCA)%", "Ham lost", "Spam missed"]


def ours(folder: Path, scratch: Path) -> Measures:
    scores = scratch / "scores"
    Cli(scratch)("evaluate", "--index", folder / "index", "--online", "--scores", scores)
    rows = map(str.split, scores.read_text().splitlines())
    return measure([Result("", label, float(score), verdict) for label, score, verdict in rows])


def theirs(peer, folder: Path) -> Measures:
    results = []
    with peer:
        for label, _, raw in corpora.read(folder):
            score, is_spam = peer.score(raw)
            results.append(Result("", label, score, "spam" if is_spam else "ham"))
            peer.learn(raw, label)
    return measure(results)


def figures(found: Measures) -> tuple[float, int, int]:
    return 100 * found.roc_loss.value, found.ham_lost.errors, found.spam_missed.errors


def _cells(roc_loss: float, lost: int, missed: int) -> list[str]:
    return [f"{roc_loss:.3g}", str(lost), str(missed)]


def _in_words(roc_loss: float, lost: int, missed: int) -> str:
    return f"(1-ROCA)% {roc_loss:.3g}, {lost} ham lost, {missed} spam missed"


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    yield _HEADINGS
    for name, folder in folders.items():
        yield [name, "spamd", *_cells(*figures(ours(folder, scratch)))]
        for peer in (Bogofilter, Rspamd, WholeRspamd):
            found = theirs(peer(scratch / f"{peer.__name__}-{name}"), folder)
            yield [name, peer.name, *_cells(*figures(found))]


def spamassassin_table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    """Its rules fire on the headers that the other corpora removed or anonymised."""
    yield _HEADINGS
    found = theirs(SpamAssassin(scratch / "SpamAssassin"), folders["spamassassin"])
    yield ["spamassassin", SpamAssassin.name, *_cells(*figures(found))]


def guard(source: Path) -> bool:
    """Whether spamd alone still meets every target."""
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name, target in TARGETS.items():
            found = figures(ours(corpora.unpack(source, name, Path(scratch)), Path(scratch)))
            within = all(figure <= most for figure, most in zip(found, target, strict=True))
            print(f"{name}: {_in_words(*found)}", flush=True)
            if not within:
                print(f"  FAILED: the limits are {_in_words(*target)}")
            met &= within
    return met


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit("usage: python -m benchmarks.accuracy CORPORA")
    raise SystemExit(not guard(Path(sys.argv[1])))
