"""spamd senders"""

import json

import click

from spamd.cli.app import App, local_time, notice, show
from spamd.senders.rule_review import preview, replacement
from spamd.store.rule_names import kind_of
from spamd.store.sender_rules import SenderRule, add_rule, all_rules, checked_rule, remove_rule

dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Only show the recent mail that it would have matched."
)
_address = click.argument("address")
_recipient = click.option(
    "--for", "recipient", metavar="RECIPIENT", help="For one user. Default: the whole site."
)


@click.group()
def senders() -> None:
    """Allow or block senders. A running proxy follows at once.

    An ADDRESS is name@example.com, @example.com for a domain, or @.example.com for a domain with
    its subdomains. A block also takes @.shop, or a client such as 192.0.2.7 or 192.0.2.0/24.
    Allowing via:example.com trusts a mailing list or forwarder, whose mail then does not count as
    forged.

    \b
    Example:
      spamd senders block @.example.shop --reject
      spamd senders allow news@example.com --for sales@example.org
    """


@senders.command()
@_address
@_recipient
@dry_run_option
@click.pass_obj
def allow(app: App, address: str, recipient: str | None, dry_run: bool) -> None:
    """Do not tag mail that is authenticated as this sender's."""
    add(app, checked_rule("allow", address, recipient), dry_run)


@senders.command()
@_address
@_recipient
@click.option("--reject", is_flag=True, help="Refuse the mail, and keep a copy in the quarantine.")
@dry_run_option
@click.pass_obj
def block(app: App, address: str, recipient: str | None, reject: bool, dry_run: bool) -> None:
    """Tag this sender's mail as spam."""
    add(app, checked_rule("reject" if reject else "block", address, recipient), dry_run)


@senders.command()
@_address
@_recipient
@click.pass_obj
def remove(app: App, address: str, recipient: str | None) -> None:
    """Take a sender off the lists."""
    show(f"removed: {line(remove_rule(app.open()[1], address, recipient))}")


@senders.command("list")
@click.option(
    "--for", "recipient", metavar="RECIPIENT", help="Only the rules for this user's mail."
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_obj
def list_rules(app: App, recipient: str | None, as_json: bool) -> None:
    """Show the lists, and the rules that users' marks have made."""
    rules = [r for r in all_rules(app.open()[1], recipient) if kind_of(r.sender) != "phrase"]
    for rule in rules:
        if as_json:
            click.echo(json.dumps(rule._asdict()))
        else:
            show(line(rule))
    if not rules:
        notice("no sender is allowed or blocked")


def add(app: App, rule: SenderRule, dry_run: bool) -> None:
    settings, store = app.open()
    found, tell = preview(store, settings, rule), show if dry_run else notice
    tell(found.summary)
    for seen in found.examples:
        tell(f"  {seen.id} {local_time(seen.at)} {seen.label} {seen.author}: {seen.subject}")
    for warning in found.warnings:
        tell(warning)
    if not dry_run:
        was = add_rule(store, rule.action, rule.sender, rule.recipient or None)
        show(line(rule))
        if was:
            notice(replacement(rule, was))


def line(rule: SenderRule) -> str:
    return f"{rule.action} {rule.scope}" + (" (from marks)" if rule.from_marks else "")
