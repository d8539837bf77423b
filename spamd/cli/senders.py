"""spamd senders"""

import json

import click

from spamd.cli.app import App, notice, show
from spamd.store.records import read_state
from spamd.store.sender_rules import (
    WHOLE_SITE,
    Listing,
    SenderRule,
    add_rule,
    all_rules,
    remove_rule,
)

_address = click.argument("address")
_recipient = click.option(
    "--for", "recipient", metavar="RECIPIENT", help="For one user. Default: the whole site."
)


@click.group()
def senders() -> None:
    """Allow or block senders. A running proxy follows at once.

    An ADDRESS is name@example.com, or @example.com for a whole domain. Allowing
    via:example.com trusts a mailing list or forwarder, whose mail then does not count as forged.

    \b
    Example:
      spamd senders block @offers.example.com
      spamd senders allow news@example.com --for sales@example.org
    """


@senders.command()
@_address
@_recipient
@click.pass_obj
def allow(app: App, address: str, recipient: str | None) -> None:
    """Do not tag mail that is authenticated as this sender's."""
    _add(app, "allow", address, recipient)


@senders.command()
@_address
@_recipient
@click.pass_obj
def block(app: App, address: str, recipient: str | None) -> None:
    """Tag this sender's mail as spam."""
    _add(app, "block", address, recipient)


@senders.command()
@_address
@_recipient
@click.pass_obj
def remove(app: App, address: str, recipient: str | None) -> None:
    """Take a sender off the lists."""
    show(f"removed: {_line(remove_rule(app.open()[1], address, recipient))}")


@senders.command("list")
@click.option(
    "--for", "recipient", metavar="RECIPIENT", help="Only the rules for this user's mail."
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def list_rules(app: App, recipient: str | None, as_json: bool) -> None:
    """Show the lists, and the rules that users' marks have made."""
    rules = all_rules(app.open()[1], recipient)
    for rule in rules:
        if as_json:
            click.echo(json.dumps(rule._asdict()))
        else:
            show(_line(rule))
    if not rules:
        notice("no sender is allowed or blocked")


def _add(app: App, action: Listing, address: str, recipient: str | None) -> None:
    settings, store = app.open()
    show(_line(add_rule(store, action, address, recipient)))
    if read_state(store).method == "classic":
        notice("this has no effect while the method is classic, which judges only the words")
    elif action == "allow" and not (settings.dns.lookups or settings.senders.results_from):
        notice("this has no effect while dns.lookups is false, because no sender can be proved")


def _line(rule: SenderRule) -> str:
    who = "the whole site" if rule.recipient == WHOLE_SITE else rule.recipient
    return f"{rule.action} {rule.sender} for {who}" + (" (from marks)" if rule.from_marks else "")
