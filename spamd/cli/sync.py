"""spamd sync"""

import os
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from spamd.bayes.score import Label
from spamd.cli.app import App, notice, show
from spamd.learning.folders import folder_policy
from spamd.mailboxes import Role
from spamd.sync.accounts import PASSWORD_VARIABLE, AccountOptions, Accounts
from spamd.sync.runs import Runs
from spamd.sync.source import Account
from spamd.sync.syncer import Report, Syncer

_FILE = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("given", nargs=-1, required=True, metavar="ACCOUNT...")
@click.option(
    "--every",
    type=click.IntRange(1, 7 * 86400),
    metavar="SECONDS",
    help="Keep going, with this pause between runs.",
)
@click.option("--dry-run", is_flag=True, help="Show each folder's label and count; learn nothing.")
@click.option(
    "--tagged-goes-to-junk",
    is_flag=True,
    help="Take all tagged mail in an Inbox as rescued. Default: work it out for each account.",
)
@click.option("--by", metavar="NAME", help="Whose marks they are. Default: each account's user.")
@click.option("--password-file", type=_FILE, help=f"For IMAP. Default: ${PASSWORD_VARIABLE}.")
@click.option("--token-file", type=_FILE, help="For IMAP with OAuth 2: it holds the access token.")
@click.option("--token-command", metavar="COMMAND", help="Likewise: it prints the access token.")
@click.option("--ca-file", type=_FILE, help="Trust these certificates instead of the system's.")
@click.option("--master-user", metavar="NAME", help="Log in as this user, on behalf of each other.")
@click.option(
    "--users",
    "users_file",
    type=_FILE,
    help="The users of imaps://HOST, one a line. # starts a comment. It is read at each run.",
)
@click.pass_obj
def sync(
    app: App,
    /,
    given: list[str],
    every: int | None,
    dry_run: bool,
    tagged_goes_to_junk: bool,
    **options: Any,
) -> None:
    """Learn from mail that people move into and out of Junk.

    An ACCOUNT is a Maildir, a quoted pattern of them, imaps://USER@HOST, or imap://USER@HOST for
    STARTTLS. It is only read. Mail that stays where it is gets learned after a week, and Sent
    folders tell who your correspondents are. Marks are by the IMAP user, or by the user in the
    Maildir's path. One command talks to one server, so that its password cannot reach another.

    For OAuth 2, another program must get and renew the token. Sync reads the file or runs the
    command for each login. The command runs without a shell, has 60 seconds, and finds the user's
    name in $SPAMD_IMAP_USER. It must print the token alone.

    Give --tagged-goes-to-junk only if the server files all tagged mail into Junk. Otherwise it
    turns caught spam into ham marks.

    \b
    Example:
      spamd sync ~/Maildir
      spamd sync --every 60 --password-file secret imaps://reader@example.org@mail.example.org
    """
    if every and dry_run:
        raise click.UsageError("--dry-run makes one run, so it does not go with --every")
    settings, store = app.open()
    accounts = Accounts(given, AccountOptions(**options), folder_policy(settings))
    syncer = Syncer(store, settings, tagged_goes_to_junk=tagged_goes_to_junk)
    runs = Runs(syncer, accounts, _show_preview if dry_run else _show_result, notice)
    if every:
        # It is safe to stop a run at any point, so we exit at once. A SystemExit would be
        # ignored if it were raised in a finaliser.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: os._exit(0))
        runs.forever(every)
    succeeded = runs.preview() if dry_run else runs.once()
    sys.exit(0 if succeeded else 1)


def _show_result(account: Account, report: Report) -> None:
    show(f"{account.name}: marked {_both(report.marks)}, labelled {_both(report.labels)}")
    if count := report.plan.tagged_in_inbox:
        notice(
            f"{account.name}: {count} tagged as spam but first seen in the Inbox. Such mail is"
            " learned as ham only if it is read, and the account files other tagged mail into Junk."
        )


def _show_preview(account: Account, report: Report) -> None:
    show(f"{account.name}, with marks by {account.user}")
    for place, messages in sorted(report.survey.folders.items(), key=lambda f: f[0].name):
        label = {Role.ORDINARY: "ham", Role.JUNK: "spam"}.get(place.role)
        remark = "" if label else f"  ({place.role.value} folder)"
        remark = "  (only mail in no other folder)" if place.is_view else remark
        show(f"{label or 'skipped':7} {len(messages):7}  {place.name}{remark}")
    show(f"would mark {_both(report.marks)}, and label {_both(report.labels)}")


def _both(counts: Counter[Label]) -> str:
    return f"{counts['ham']} ham and {counts['spam']} spam"
