"""spamd explain and spamd tokens"""

import click

from spamd.bayes.score import logit, tokens_read
from spamd.cli.app import App, local_time, show
from spamd.cli.reading import one_message, read_mail
from spamd.filter import Evidence, Filter
from spamd.learning.advice import readiness
from spamd.message.clue_meanings import meaning
from spamd.senders.rule_review import RulesNow
from spamd.store.recent import Recent, Sighting


@click.command()
@click.argument("path", required=False)
@click.option("--id", "verdict_id", metavar="ID", help="From X-Spam-Id, the log or a 550 reply.")
@click.option("--top", default=20, show_default=True, type=click.IntRange(0), help="0 shows all.")
@click.pass_obj
def explain(app: App, path: str | None, verdict_id: str | None, top: int) -> None:
    """Show the tokens that decided a message's verdict.

    \b
    Example:
      spamd explain message.eml
      spamd explain --id 19b75a3c2e1f04d9c7b21
    """
    if bool(path) == bool(verdict_id):
        raise click.UsageError("give either PATH or --id")
    settings, store = app.open()
    recent = Recent(store, settings.recent)
    seen: Sighting | None
    if verdict_id:
        seen, message = recent.get(verdict_id)
        show(f"from:    <{seen.sender}> to {', '.join(seen.recipients)}")
        show(
            f"then:    {seen.label}, score {seen.score:.1f}, {seen.action} {local_time(seen.at)}"
            + (f" ({seen.note})" if seen.note else "")
            + (f", queue id {seen.queue_id}" if seen.queue_id else "")
        )
    else:
        message = read_mail(one_message(path or "-", settings))
        seen = recent.sighting_of(message)
    (sender,) = RulesNow(store, settings).evidence([(message, seen)])
    why = Filter(store, settings.filter).explain(message, sender)
    verdict = why.verdict
    show(f"subject: {message.subject}")
    show(
        f"verdict: {verdict.label}, probability {verdict.probability:.4f},"
        f" score {verdict.score:.1f} (spam from {logit(settings.filter.threshold):.1f})"
    )
    if mark := why.mark:
        show(
            f"marked {mark.label} by {mark.by} ({mark.how}) at {local_time(mark.at)};"
            " a mark holds whatever the score"
        )
    elif verdict.note:
        show(readiness(store, settings).text)
    if sender.forwarder:
        show(f"It came through {sender.forwarder}. If that is a list or forwarder that you trust:")
        show(f"  spamd senders allow via:{sender.forwarder}")
    for spam in why.twin_of.values():
        show(
            f"twin of: {spam.subject}, from {spam.sender},"
            f" marked by {spam.marks[-1].by} at {local_time(spam.marks[-1].at)}"
        )
    show(f"tokens:  {len(why.evidence)} known of {why.token_count}, {why.state.fitted_method}")
    for clue in message.tokens.clues:
        if clue.startswith("unread:"):
            show(f"unread:  {meaning(clue)} ({clue})")
    # A sign that pushes little may still be the answer to the question.
    show_evidence([e for rank, e in enumerate(why.evidence) if rank < top or not top or e.reason])


def show_evidence(evidence: list[Evidence]) -> None:
    if evidence:
        show()
        show(f"{'push':>7} {'good':>9} {'bad':>9} {'P(A|t)':>7}  token")
    for e in evidence:
        counts = " " * 19 if e.reason else f"{round(e.good, 3):9g} {round(e.bad, 3):9g}"
        reason = f"  ({e.reason})" if e.reason else ""
        show(f"{e.push:+7.2f} {counts} {e.probability:7.4f}  {e.token}{reason}")


@click.command()
@click.argument("path")
@click.pass_obj
def tokens(app: App, path: str) -> None:
    """List a message's tokens, one a line.

    \b
    Example:
      spamd tokens message.eml
    """
    settings = app.settings()
    message = read_mail(one_message(path, settings))
    for token in tokens_read(settings.training.method or "weighted", message.tokens):
        show(token)
