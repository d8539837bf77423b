"""spamd evaluate"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.base.text import printable
from spamd.bayes.score import DEFAULT_METHOD, METHODS, logit
from spamd.classifiers.names import NAMES
from spamd.cli.app import App, show
from spamd.cli.reading import report_skipped
from spamd.evaluation import plot, runs
from spamd.evaluation.measures import measure
from spamd.evaluation.report import Asked, comparison, report
from spamd.evaluation.samples import from_folders, from_index
from spamd.evaluation.trial import Sample
from spamd.learning.folders import LabelledMail


class _Share(click.FloatRange):
    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        # Every comparison with NaN is false, so the range would let it through.
        share: float = super().convert(value, param, ctx)
        return self.fail("expected a number") if math.isnan(share) else share


_SHARE = _Share(1e-9, 1 - 1e-15)
_EARLIER_SCORES = re.compile(rb"(?:ham|spam) \S+ (?:ham|spam)\n|\Z")
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.option("--ham", multiple=True, metavar="PATH", help="Good mail. May be repeated.")
@click.option("--spam", multiple=True, metavar="PATH", help="Spam. May be repeated.")
@click.option("--index", type=Path, metavar="FILE", help="Lines of `ham PATH` or `spam PATH`.")
@click.option("--online", is_flag=True, help="From empty: score each message, then learn it.")
@click.option("--folds", type=click.IntRange(2), metavar="K", help="Cross-validate. Default: 5.")
@click.option("--corrections-only", is_flag=True, help="Learn the first fifth, then only mistakes.")
@click.option("--method", type=click.Choice([*METHODS, *NAMES]), help="Default: weighted.")
@click.option("--compare", is_flag=True, help="Every method, in one table.")
@click.option("--threshold", type=_SHARE, metavar="P", help="Default: filter.threshold.")
@click.option(
    "--ham-loss",
    type=_Share(0, 0.5),
    multiple=True,
    metavar="RATE",
    default=[0, 0.001, 0.01],
    help="Suggest a threshold that loses this share of ham.",
)
@click.option(
    "--precision",
    type=_SHARE,
    default=0.01,
    show_default=True,
    metavar="RATE",
    help="How closely the error rates should be known.",
)
@click.option("--confidence", type=_SHARE, default=0.95, show_default=True, metavar="P")
@click.option("--worst", type=click.IntRange(0), default=5, metavar="N", help="Mistakes to list.")
@click.option("--scores", type=_OUTPUT, help="Write LABEL SCORE VERDICT for each message.")
@click.option("--plot", "picture", type=_OUTPUT, help="Draw the results to a .svg or .html file.")
@click.pass_obj
def evaluate(
    app: App,
    ham: list[str],
    spam: list[str],
    index: Path | None,
    online: bool,
    folds: int | None,
    corrections_only: bool,
    method: str | None,
    compare: bool,
    threshold: float | None,
    ham_loss: list[float],
    precision: float,
    confidence: float,
    worst: int,
    scores: Path | None,
    picture: Path | None,
) -> None:
    """Measure the filter on labelled mail. The store is not touched.

    The mail of folders is shuffled, in the same way each time. An index gives the order itself,
    and its paths are relative to it. With --folds, each part is scored after training on the
    others, and copies of one message stay in one part. --corrections-only is closest to real use.

    (1-ROCA)% is how often a ham scores higher than a spam, so lower is better. Its interval is
    DeLong's, and those of the error rates are Wilson's. Errors count from the first message, and
    a separate line gives them with the wait for filter.min_learned. A suggested threshold fits only
    this sample, so choose a somewhat higher one. Read the worst mistakes, because some may be in
    the wrong folder.

    \b
    Example:
      spamd evaluate --ham ~/Maildir --spam ~/Maildir/.Junk --plot result.html
      spamd evaluate --index corpus/index --folds 5 --compare
    """
    in_turn = online or corrections_only
    misuses = {
        "give either --ham and --spam, or --index": (ham or spam) if index else not (ham and spam),
        "choose one of --online, --folds and --corrections-only": online
        + corrections_only
        + bool(folds)
        > 1,
        "--compare, and methods other than weighted and classic, need --folds": in_turn
        and (compare or method in NAMES),
        "--compare goes with neither --method nor --scores": compare and (method or scores),
        "--plot writes .svg or .html": picture and picture.suffix.lower() not in (".svg", ".html"),
        f"{scores} holds something other than scores": scores and _holds_other_data(scores),
        **{
            f"{path.parent}: no such folder": not path.parent.is_dir()
            for path in (scores, picture)
            if path
        },
    }
    if misuse := next((complaint for complaint, found in misuses.items() if found), None):
        raise click.UsageError(misuse)

    settings = app.settings({"filter.threshold": threshold})
    mail = LabelledMail(ham, spam, settings)
    samples = from_index(index) if index else from_folders(mail)
    report_skipped(mail)
    methods = (
        [*METHODS, *NAMES] if compare else [method or settings.training.method or DEFAULT_METHOD]
    )
    way = "online" if online else "corrections only" if corrections_only else f"{folds or 5} folds"
    done = _run(samples, way, folds or 5, methods, settings)
    found = {run.method: measure(run.results, confidence) for run in done}

    first = found[methods[0]]
    scored = f"{first.ham_lost.total} ham and {first.spam_missed.total} spam scored"
    at = "" if method in NAMES else f", threshold {settings.filter.threshold}"
    lines = [f"{'every method' if compare else methods[0]}, {way}{at}: {scored}", ""]
    if compare:
        lines += comparison(done, confidence)
        drawn = plot.all_methods(found)
    else:
        lines += report(done[0], Asked(confidence, precision, ham_loss, worst))
        drawn = plot.one_method(
            first, None if method in NAMES else logit(settings.filter.threshold)
        )
    for line in lines:
        show(line.rstrip())
    if scores:
        _write(scores, "".join(f"{r.label} {r.score!r} {r.verdict}\n" for r in done[0].results))
    if picture:
        is_page = picture.suffix.lower() == ".html"
        _write(picture, plot.page(drawn, list(map(printable, lines))) if is_page else drawn)


def _run(
    samples: list[Sample], way: str, folds: int, methods: Sequence[str], settings: Settings
) -> list[runs.Run]:
    method = methods[0]
    if method in METHODS and way == "online":
        return [runs.online(tqdm(samples, "scoring", disable=None, leave=False), method, settings)]
    if method in METHODS and way == "corrections only":
        return [runs.corrections_only(samples, method, settings)]
    return runs.folds(
        samples,
        folds,
        methods,
        settings,
        lambda each: tqdm(each, "folds", disable=None, leave=False),
    )


def _holds_other_data(path: Path) -> bool:
    if not path.is_file() or path.is_relative_to("/dev"):
        return False
    with path.open("rb") as file:
        return not _EARLIER_SCORES.match(file.read(100))


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SpamdError(f"{path}: {error.strerror}") from None
