"""spamd mark and spamd marks"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import click

from spamd.cli.app import App, local_time, login_name, notice, show
from spamd.cli.moment import Moment
from spamd.cli.reading import all_folders, messages, read_mail
from spamd.filter import Filter
from spamd.learning.folders import folder_policy
from spamd.learning.marks import Marker, entries, forgotten
from spamd.learning.training_set import FORGOTTEN_DAYS
from spamd.message import Digest
from spamd.store.people import Person
from spamd.store.recent import Recent
from spamd.store.records import read_state
from spamd.store.rulings import Standing
from spamd.store.statements import Dossier, Statement

_REMARKS: dict[Standing | None, str] = {
    "holds": "",
    "waits": "  [waits for a second user or the operator]",
    "outvoted": "  [overruled by others]",
    "dropped": "  [dropped by the operator]",
}


@click.command()
@click.argument("label", type=click.Choice(["spam", "ham", "forget"]))
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--id", "ids", multiple=True, metavar="ID", help="From X-Spam-Id, the log or a 550.")
@click.option("--by", metavar="NAME", help="The user who says so. Default: you, as the operator.")
@click.option("--how", metavar="WORD", help="By what means, for scripts. Default: command or id.")
@click.pass_obj
def mark(
    app: App,
    label: Literal["spam", "ham", "forget"],
    paths: list[str],
    ids: list[str],
    by: str | None,
    how: str | None,
) -> None:
    """Correct the filter. From then on, the message gets this verdict.

    A PATH is a message, a mailbox, or - for standard input. forget removes a message, whatever
    taught it. With --by, it withdraws only what that user taught.

    \b
    Example:
      spamd mark spam missed.eml
      spamd mark ham --id 19b75a3c2e1f04d9c7b21
    """
    if not paths and not ids:
        raise click.UsageError("give PATH (- for standard input) or --id")
    settings, store = app.open()
    folders, policy = all_folders(paths, settings), folder_policy(settings)
    recorded = [(id, Recent(store, settings.recent).get(id)[1]) for id in ids]

    def chosen() -> Iterator[tuple[str, Digest, str]]:
        yield from ((id, message, "id") for id, message in recorded)
        for mail in messages(folders) if paths else ():
            if label == "forget" or policy.label(mail.role, label):
                yield mail.source, read_mail(mail), "command"
            else:
                notice(f"skipped {mail.source}: its folder is not for {label}; name it on its own")

    marker = Marker(store, settings)
    is_operator = by is None
    if label == "forget":
        found = [message for _, message, _ in chosen()]
        identities = {key for each in found for key in (each.identity, each.wrapper_identity)}
        forget = marker.forget if is_operator else marker.withdraw
        known = forget(identities - {""}, by or login_name())
        unknown = max(len({each.identity for each in found}) - known, 0)
        show(f"forgot {known}, {'not known' if is_operator else 'not taught by them'} {unknown}")
        if known and is_operator:
            notice(f"for {FORGOTTEN_DAYS} days, spamd marks --forgotten can list and undo this")
        return
    standings: Counter[Standing] = Counter()
    marker.trainer.refit_if_lost()
    spam_filter = Filter(store, settings.filter)
    for source, message, means in chosen():
        (before,) = spam_filter.judge([message])
        result = marker.mark(
            message,
            label,
            by=by or login_name(),
            how=how or means,
            verdict_id=source.strip().lower() if means == "id" else "",
            operator=is_operator,
        )
        outcome = "already marked" if result.is_repeat else "marked"
        scores = f"{before.score:.1f} -> {spam_filter.judge([message])[0].score:.1f}"
        show(f"{outcome} {label}: score {scores}  {source}{_REMARKS[result.standing]}")
        standings[result.standing] += 1
    if standings["waits"]:
        # A mark that waits may make earlier ones wait too, and only a fit takes those back.
        marker.trainer.refit_if_due()
    if read_state(store).marks >= settings.training.max_marks:
        notice(
            f"only {settings.training.max_marks} marks are kept (training.max_marks), so the oldest"
            " give way; for whole folders, use spamd train"
        )


@click.command()
@click.option("--by", metavar="NAME", help="Only this person's.")
@click.option("--since", type=Moment(), help="An age such as 3d, or a time such as 2026-01-31.")
@click.option("--until", type=Moment(), help="Likewise.")
@click.option(
    "--forgotten", "are_forgotten", is_flag=True, help="List what the operator's forget removed."
)
@click.option("--undo", is_flag=True, help="Withdraw them, and fit the tables again.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def marks(
    app: App,
    by: str | None,
    since: float | None,
    until: float | None,
    are_forgotten: bool,
    undo: bool,
    as_json: bool,
) -> None:
    """List marks, or undo them by person or time.

    \b
    Example:
      spamd marks --by sales@example.org --since 3d
      spamd marks --by sales@example.org --since 3d --undo
      spamd marks --forgotten --since 1h --undo
    """
    if undo and by is None and since is None and until is None:
        raise click.UsageError("--undo needs --by, --since or --until")
    settings, store = app.open()
    marker = Marker(store, settings)

    def chosen(said: Statement) -> bool:
        in_time = (since or 0) <= said.at <= (math.inf if until is None else until)
        return in_time and (by is None or Person.called(by).is_called(said.by))

    if are_forgotten:
        gone = {key: each for key, each in forgotten(store).items() if chosen(each.forgotten[-1])}
        if undo:
            show(f"brought back {marker.restore(gone)}")
        else:
            _show_forgotten(gone, as_json)
        return
    if undo:
        kinds = ("mark", "synced") if by and since is None and until is None else ("mark",)
        show(f"undid {marker.undo(lambda _, said: said.kind in kinds and chosen(said))}")
        return
    for identity, subject, sender, made, standing, _ in entries(store):
        if not chosen(made):
            continue
        if as_json:
            facts = {"identity": identity, "subject": subject, "sender": sender}
            said = {"label": made.label, "by": made.by, "how": made.how, "at": made.at}
            click.echo(
                json.dumps(said | facts | {"standing": standing, "holds": standing == "holds"})
            )
        else:
            show(
                f"{local_time(made.at)}  {made.label:4}  {made.by} ({made.how})"
                f"  {subject}{_REMARKS[standing]}"
            )


def _show_forgotten(gone: dict[str, Dossier], as_json: bool) -> None:
    for identity, each in sorted(gone.items(), key=lambda item: -item[1].forgotten[-1].at):
        said = each.forgotten[-1]
        if as_json:
            facts = {"identity": identity, "subject": each.subject, "sender": each.sender}
            click.echo(json.dumps({"label": said.label, "by": said.by, "at": said.at} | facts))
        else:
            show(f"{local_time(said.at)}  {said.label:4}  {said.by} (forget)  {each.subject}")
