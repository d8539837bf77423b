"""spamd train"""

import re
from collections import Counter

import click

from spamd.bayes.score import METHODS
from spamd.cli.app import App, notice, show
from spamd.cli.reading import with_progress
from spamd.learning.advice import pending, readiness
from spamd.learning.folders import LabelledMail
from spamd.learning.trainer import Outcome, Trainer
from spamd.message.headers import header_end
from spamd.store.correspondents import remember
from spamd.store.records import read_state

_FLAGGED = re.compile(rb"^X-Spam(-Flag|-Status)?: *yes", re.IGNORECASE | re.MULTILINE)
_MOST_LISTED = 15
_NOT_LEARNED: dict[Outcome, str] = {
    "too old": "older than the newest training.max_per_class",
    "marked otherwise": "marked otherwise, and a mark outranks a folder",
    "outvoted": "outvoted by copies that have the other label",
}


@click.command()
@click.option("--ham", multiple=True, metavar="PATH", help="Good mail. May be repeated.")
@click.option("--spam", multiple=True, metavar="PATH", help="Spam. May be repeated.")
@click.option("--method", type=click.Choice(METHODS), help="Default: the one the store has.")
@click.option("--rebuild", is_flag=True, help="Replace what train taught before.")
@click.option("--dry-run", is_flag=True, help="Show totals and odd folders; learn nothing.")
@click.pass_obj
def train(
    app: App, ham: list[str], spam: list[str], method: str | None, rebuild: bool, dry_run: bool
) -> None:
    """Learn from mailboxes, and fit the tables.

    A PATH is a Maildir, an mbox, a folder, one message, or - for standard input. It is only read.
    It may be a quoted pattern. With no PATH, the tables are fitted from what is already known.

    \b
    Example:
      spamd train --ham ~/Maildir --spam ~/Maildir/.Junk
      spamd train --ham '/home/*/Maildir' --spam '/home/*/Maildir/.Junk'
    """
    settings, store = app.open({"training.method": method})
    mail = LabelledMail(ham, spam, settings, with_progress)
    if dry_run:
        _show_folders(mail)
        return
    before = read_state(store)
    # The mail is read in forked processes, which must not share the connection.
    store.close()
    if not ham and not spam and not before.generation:
        raise click.UsageError("nothing has been learned yet: give --ham or --spam")

    trainer = Trainer(store, settings.training)
    _show_outcomes(trainer.train(mail.lessons(whole=rebuild), rebuild=rebuild), mail)
    if mail.sent and settings.senders.correspondents:
        remember(store, mail.sent)
        show(f"remembered the recipients of {len(mail.sent)} sent messages")
    state = read_state(store)
    if rebuild:
        show(f"rebuilt in place of {before.ham} ham and {before.spam} spam")
    show(f"{state.ham} ham and {state.spam} spam in all, {state.fitted_method}")
    for advice in pending(state):
        show(advice.text)
    notice(readiness(store, settings).text)


def _show_outcomes(outcomes: Counter[Outcome], mail: LabelledMail) -> None:
    skipped = mail.skipped + Counter({why: outcomes[key] for key, why in _NOT_LEARNED.items()})
    show(
        f"learned {outcomes['learned']}, already known {outcomes['already known']},"
        f" relabelled {outcomes['relabelled']}, skipped {skipped.total()}"
    )
    for reason, count in skipped.most_common():
        first = mail.first_skipped.get(reason)
        show(f"  skipped {count}: {reason}" + (f" (first: {first})" if first else ""))
    for line in mail.partly_read:
        notice(line)


def _show_folders(mail: LabelledMail) -> None:
    """The folders of all users that have one name share a line."""
    names = {"ham": Counter[str](), "spam": Counter[str]()}
    flagged, hams = Counter[str](), Counter[str]()
    for label, given, message in mail:
        folder = given.folder
        hams[folder.path] += label == "ham"
        names[label][folder.name] += 1
        header = message.raw[: header_end(message.raw, 0, len(message.raw))]
        flagged[folder.path] += label == "ham" and bool(_FLAGGED.search(header))
    for kind, counts in (*names.items(), ("skipped", mail.skipped)):
        show(f"{kind:7} {counts.total():7}")
        _show_first([f"{count:15}  {name}" for name, count in counts.most_common()])
    odd = [
        f"odd: {path} is taken as ham, but a filter has tagged {count} of its {ham} messages"
        for path, count in flagged.most_common()
        if 2 * count > (ham := hams[path])
    ]
    _show_first(odd)
    _show_first([f"odd: {each.source}: {each.reason}" for each in mail.failures])


def _show_first(lines: list[str]) -> None:
    for line in lines[:_MOST_LISTED]:
        show(line)
    if len(lines) > _MOST_LISTED:
        show(f"{'':17}and {len(lines) - _MOST_LISTED} more")
