"""spamd classify"""

import json
from functools import cache

import click

from spamd.base.parallel import map_in_batches
from spamd.base.text import printable
from spamd.bayes.verdict import Verdict
from spamd.cli.app import App, notice
from spamd.cli.reading import all_folders, messages, read_mail
from spamd.filter import Filter
from spamd.learning.advice import readiness
from spamd.mailboxes import Mail
from spamd.senders.rule_review import RulesNow
from spamd.store import open_store


@click.command()
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.pass_obj
def classify(app: App, as_json: bool, paths: list[str]) -> None:
    """Give each message's verdict, probability and score.

    \b
    Example:
      spamd classify ~/Maildir/new message.eml
    """
    settings, store = app.open()
    folders = all_folders(paths, settings)
    ready = readiness(store, settings)
    store.close()
    if ready.level != "ok":
        notice(ready.text)

    @cache
    def judges() -> tuple[Filter, RulesNow]:
        own_store = open_store(settings.store)
        return Filter(own_store, settings.filter), RulesNow(own_store, settings)

    def lines(batch: list[Mail]) -> list[str]:
        (own_filter, rules), digests = judges(), list(map(read_mail, batch))
        verdicts = own_filter.judge(digests, rules.evidence([(each, None) for each in digests]))
        describe = _as_json if as_json else _as_text
        return ["\n".join(map(describe, [mail.source for mail in batch], verdicts))]

    for text in map_in_batches(lines, messages(folders), lambda mail: len(mail.raw)):
        click.echo(text)


def _as_text(source: str, verdict: Verdict) -> str:
    note = f" ({verdict.note})" if verdict.note else ""
    figures = f"{verdict.probability:.4f} {verdict.score:+7.1f}"
    return f"{verdict.label:4} {figures}  {printable(source)}{note}"


def _as_json(source: str, verdict: Verdict) -> str:
    return json.dumps(
        {
            "source": source,
            "verdict": verdict.label,
            "probability": verdict.probability,
            "score": verdict.score,
            "note": verdict.note or None,
        }
    )
