"""spamd recent"""

import json

import click
import msgspec

from spamd.bayes.score import Label
from spamd.cli.app import App, local_time, notice, show
from spamd.cli.moment import Moment
from spamd.engine.quarantine import Quarantine
from spamd.store.recent import Recent


@click.command()
@click.argument("words", nargs=-1)
@click.option("--recipient", "--to", default="", metavar="ADDRESS", help="Or any part of one.")
@click.option("--verdict", type=click.Choice(["ham", "spam"]))
@click.option("--since", type=Moment(), help="An age such as 2h, or a time such as 2026-01-31.")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(0), help="0 shows all.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def recent(
    app: App,
    words: tuple[str, ...],
    recipient: str,
    verdict: Label | None,
    since: float | None,
    limit: int,
    as_json: bool,
) -> None:
    """Search recent verdicts, newest first.

    Each of the WORDS must be in the subject, the From field, an address, the id or the queue id.
    You can paste a subject with its spam tag, or an X-Spam-Id line.

    \b
    Example:
      spamd recent invoice --recipient sales@example.org --verdict spam
    """
    settings, store = app.open()
    found = Recent(store, settings.recent).search(
        " ".join(words),
        recipient=recipient,
        label=verdict,
        since=since or 0,
        subject_tag=settings.filter.subject_tag,
    )
    quarantine = Quarantine(settings.quarantine)
    for seen in found[: limit or None]:
        released_to = quarantine.released_to(seen.id)
        action = "released" if released_to else seen.action
        if as_json:
            facts = msgspec.structs.asdict(seen)
            del facts["appearance"], facts["evidence"], facts["outline"]
            facts |= {"action": action, "released_to": released_to}
            signs = [msgspec.structs.asdict(sign) for sign in seen.evidence.signs]
            click.echo(json.dumps({"verdict": facts.pop("label"), **facts, "signs": signs}))
        else:
            show(
                f"{seen.id}  {local_time(seen.at)}  {seen.label:4} {seen.score:+6.1f}"
                f"  {action:9}  {addresses(seen.author, seen.sender, seen.recipients)}"
                f"  {seen.subject}"
            )
            show_release(released_to)
            if seen.sent_by:
                show(f"    Outgoing mail, sent by {seen.sent_by}")
            for sign in seen.evidence.signs:
                show(f"    {sign.reason}")
            if seen.action in ("refused", "deferred") and seen.reply:
                show(f"    The reply was: {seen.reply}")
    if not found:
        notice("nothing found" if settings.recent.keep else "recent.keep is 0, so none are kept")
    elif 0 < limit < len(found):
        notice(f"the newest {limit} of {len(found)}; --limit 0 shows all")


def addresses(author: str, sender: str, recipients: list[str]) -> str:
    return f"{author or '(nobody)'}, envelope <{sender}> to {', '.join(recipients)}"


def show_release(released_to: list[str]) -> None:
    if released_to:
        show(f"    Released to {', '.join(released_to)}")
