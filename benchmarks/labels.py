"""What it costs to learn from folders with wrong labels, or with another filter's reports."""

import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import contenders, corpora
from benchmarks.accuracy import figures
from benchmarks.corpora import Message
from benchmarks.marks import called_spam, samples
from spamd.base.settings import Settings
from spamd.bayes import weighted
from spamd.bayes.reading import read
from spamd.bayes.score import logit
from spamd.bayes.tables import Example
from spamd.evaluation.measures import measure
from spamd.evaluation.trial import Result, Sample, Trial
from spamd.message import headers

_WRONG = {
    "15% of the spam labelled ham": ("spam", 0.15),
    "3% of the ham labelled spam": ("ham", 0.03),
}
_DRAWS = 10
_NEWEST_SHARE = 0.1
# Each class of modern must keep the 100 lessons without which a fit doubts nothing.
_FOLDS = 6
# This has the form that SpamAssassin's default, report_safe 1, gives to a spam.
_REPORT = b"""\
Received: from localhost by mx.example.org with SpamAssassin (version 4.0.1);
\tMon, 05 Jan 2026 09:00:00 +0000
%(fields)bX-Spam-Flag: YES
X-Spam-Status: Yes, score=9.1 required=5.0
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="----------=_report"

------------=_report
Content-Type: text/plain; charset=UTF-8

Spam detection software on mx.example.org has identified this message as spam.
The original is attached. It scored 9.1 points, and 5.0 are required.

------------=_report
Content-Type: message/rfc822; x-spam-type=original
Content-Description: original message before SpamAssassin
Content-Disposition: attachment

%(original)b
------------=_report--
"""


def misfiled(messages: list[Message], label: str, share: float, draw: int) -> list[Message]:
    """Give the other label to a share of those that have `label`. `draw` seeds the choice."""
    places = [place for place, message in enumerate(messages) if message.label == label]
    moved = set(random.Random(draw).sample(places, round(share * len(places))))
    other = "ham" if label == "spam" else "spam"
    return [m._replace(label=other) if place in moved else m for place, m in enumerate(messages)]


def wrapped(message: Message) -> Message:
    header = message.raw.replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n"
    copied = headers.find_fields(header, b"from|to|subject|date|message-id")
    fields = b"".join(b"%b: %b\n" % (name.encode(), value.strip()) for name, value in copied)
    return message._replace(raw=_REPORT % {b"fields": fields, b"original": message.raw})


def cases(learned: list[Message]) -> dict[str, list[Message]]:
    return {
        "right labels": learned,
        **{case: misfiled(learned, *wrong, draw=0) for case, wrong in _WRONG.items()},
        "all spam wrapped in reports": [wrapped(m) if m.label == "spam" else m for m in learned],
    }


def errors(contender, home: Path, learned: list[Message], tested: list[Message]) -> tuple[int, int]:
    """Ham lost and spam missed."""
    ham, spam = corpora.by_label(tested)
    with contender(home, learned) as judge:
        return judge(ham), len(spam) - judge(spam)


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    names = [contender.__name__ for contender in contenders.ALL]
    yield ["Corpus", "Folders", *(f"{n}: {e}" for n in names for e in ("ham lost", "spam missed"))]
    for name in ("spamassassin", "chinese"):
        mail = corpora.read(folders[name])
        for number, (case, learned) in enumerate(cases(mail[::2]).items()):
            row = [name, case]
            for contender in contenders.ALL:
                home = scratch / f"labels-{name}-{number}-{contender.__name__}"
                row += map(str, errors(contender, home, learned, mail[1::2]))
            yield row


def draws_table(folders: dict[str, Path], _: Path) -> Iterator[list[str]]:
    """The result depends on which labels are wrong, so spamd is tried on several choices."""
    yield ["Corpus", "Folders", "Ham lost in each draw", "Spam missed in each draw"]
    for name in ("spamassassin", "chinese"):
        mail = samples(corpora.read(folders[name]))
        ham, spam = corpora.by_label(mail[1::2])
        for case, wrong in _WRONG.items():
            found = []
            for draw in range(_DRAWS):
                trial = Trial("weighted", Settings())
                trial.train(misfiled(mail[::2], *wrong, draw))
                found.append((called_spam(trial, ham), len(spam) - called_spam(trial, spam)))
            yield [name, case, *(", ".join(map(str, each)) for each in zip(*found, strict=True))]


def newest_misfiled(mail: list[Sample]) -> list[Sample]:
    """The newest spam lies in the inbox, as it does when an old filter has begun to miss it."""
    places = [place for place, sample in enumerate(mail) if sample.label == "spam"]
    start = places[-round(_NEWEST_SHARE * len(places))]
    return mail[:start] + [sample._replace(label="ham") for sample in mail[start:]]


def _fit_and_test(
    learned: list[Sample], tested: list[Sample], doubting: bool
) -> tuple[list[int], list[Result]]:
    """The doubted places in `learned`, which is in order of arrival, and the results."""
    order = sorted(range(len(learned)), key=lambda place: learned[place].digest.identity)
    fit = weighted.fit(
        Example(learned[n].digest.tokens, learned[n].label, certain=not doubting, delivered_at=n)
        for n in order
    )
    log_odds = defaultdict(float, {t: logit(p) for t, p in fit.tables.probability.items()})
    least = logit(Settings().filter.threshold)
    scores = [read("weighted", sample.digest.tokens, log_odds).score for sample in tested]
    return [order[place] for place in fit.doubted], [
        Result("", sample.label, score, "spam" if score >= least else "ham")
        for sample, score in zip(tested, scores, strict=True)
    ]


def doubts_table(folders: dict[str, Path], _: Path) -> Iterator[list[str]]:
    """What doubting does where it is hardest: a misfiled campaign, and clean but hard mail."""
    yield [
        *("Corpus", "Folders", "Doubting", "Wrong labels doubted", "Right labels doubted"),
        *("(1−ROCA)%", "Ham lost", "Spam missed"),
    ]
    for name in ("spamassassin", "recent"):
        mail = samples(corpora.read(folders[name]))
        learned = newest_misfiled(mail[::2])
        wrong = {n for n, sample in enumerate(mail[::2]) if sample.label != learned[n].label}
        for doubting in (False, True):
            doubted, results = _fit_and_test(learned, mail[1::2], doubting)
            found = len(wrong.intersection(doubted))
            yield [
                *(name, "the newest tenth of the spam labelled ham", "on" if doubting else "off"),
                *(f"{found} of {len(wrong)}", str(len(doubted) - found), *_cells([results])),
            ]
    mail = samples(corpora.read(folders["modern"]))
    for doubting in (False, True):
        counts, runs = [], [[] for _ in range(_DRAWS)]
        for draw, results in enumerate(runs):
            shuffled = random.Random(draw).sample(mail, len(mail))
            for fold in range(_FOLDS):
                learned = [sample for n, sample in enumerate(shuffled) if n % _FOLDS != fold]
                doubted, more = _fit_and_test(learned, shuffled[fold::_FOLDS], doubting)
                counts.append(len(doubted))
                results += more
        yield [
            *("modern", "right labels", "on" if doubting else "off"),
            *("", f"{statistics.mean(counts):.2g}", *_cells(runs)),
        ]


def _cells(runs: list[list[Result]]) -> list[str]:
    each = zip(*(figures(measure(results)) for results in runs), strict=True)
    return [f"{statistics.mean(figure):.3g}" for figure in each]
