"""spamd doubts and spamd waiting"""

import json
from collections.abc import Collection

import click

from spamd.base.errors import SpamdError
from spamd.cli.app import App, local_time, login_name, notice, show
from spamd.learning.findings import doubts as list_doubts
from spamd.learning.marks import REASONS, Marker, waiting_marks
from spamd.store.people import Person

_KEY_LENGTH = 10


@click.command()
@click.argument("answer", required=False, type=click.Choice(["confirm", "correct"]))
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@click.option("--all", "every", is_flag=True, help="Answer all of them.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def doubts(app: App, answer: str | None, keys: list[str], every: bool, as_json: bool) -> None:
    """List the labels that the last fit doubted, and confirm or correct them.

    confirm says that a label is right, and correct gives the message the other label.

    \b
    Example:
      spamd doubts
      spamd doubts correct 3f9a01c27e 88d0b6e514
    """
    if answer and not (keys or every):
        raise click.UsageError(f"{answer} needs a KEY from the list, or --all")
    settings, store = app.open()
    found = {doubt.identity: doubt for doubt in list_doubts(store)}
    if answer:
        chosen = [found[identity] for identity in _pick(found, keys, "doubted message")]
        labels = {d.identity: d.label if answer == "confirm" else d.other_label for d in chosen}
        count = Marker(store, settings).overrule(labels, by=login_name(), how="command")
        show(f"{answer}ed {count}")
        return
    for doubt in found.values():
        why = REASONS["sender"] if doubt.score is None else f"scores {doubt.score:+.1f}"
        if as_json:
            click.echo(json.dumps(doubt._asdict()))
        else:
            show(f"{doubt.identity[:_KEY_LENGTH]}  labelled {doubt.label}, but {why}")
            show(f"    {doubt.subject or '(no subject)'}")
            show(f"    from {doubt.sender or '(nobody)'}; {doubt.origin}")
    notice("answer with spamd doubts confirm|correct KEY" if found else "no label is doubted")


@click.command()
@click.argument("answer", required=False, type=click.Choice(["approve", "drop"]))
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@click.option("--by", metavar="NAME", help="Only this user's.")
@click.option("--all", "every", is_flag=True, help="Answer all of them.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def waiting(
    app: App, answer: str | None, keys: list[str], by: str | None, every: bool, as_json: bool
) -> None:
    """List the marks that wait for a second user or for you, and approve or drop them.

    A mark that is dropped teaches nothing, but still holds for the user who made it.

    \b
    Example:
      spamd waiting
      spamd waiting drop --by sales@example.org
    """
    if answer and not (keys or by or every):
        raise click.UsageError(f"{answer} needs a KEY from the list, --by or --all")
    settings, store = app.open()
    found = [e for e in waiting_marks(store) if not by or Person.called(by).is_called(e.mark.by)]
    if answer:
        marker = Marker(store, settings)
        picked = set(_pick({entry.identity for entry in found}, keys, "waiting mark"))
        marks = [entry for entry in reversed(found) if entry.identity in picked]
        if answer == "approve":
            labels = {entry.identity: entry.mark.label for entry in marks}
            show(f"approved {marker.overrule(labels, by=login_name(), how='command')}")
        else:
            show(f"dropped {marker.drop(marks, by=login_name(), how='command')}")
        return
    for identity, subject, sender, made, _, why in found:
        if as_json:
            facts = {"identity": identity, "subject": subject, "sender": sender}
            said = {"label": made.label, "by": made.by, "at": made.at, "reason": why}
            click.echo(json.dumps(said | facts))
        else:
            said_by = f"{made.by} marked {made.label} at {local_time(made.at)}"
            show(f"{identity[:_KEY_LENGTH]}  {said_by}: {REASONS[why]}")
            show(f"    {subject or '(no subject)'}")
            show(f"    from {sender or '(nobody)'}")
    notice("answer with spamd waiting approve|drop KEY" if found else "no mark is waiting")


def _pick(identities: Collection[str], keys: list[str], what: str) -> list[str]:
    """A key is the start of an identity. With no keys, all are picked."""
    picked = []
    for key in keys:
        matches = [identity for identity in identities if key and identity.startswith(key.lower())]
        if len(matches) != 1:
            raise SpamdError(f"{'more than one' if matches else 'no'} {what} has the key {key!r}")
        picked += matches
    return picked or list(identities)
