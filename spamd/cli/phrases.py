"""spamd phrases"""

import click

from spamd.cli.app import App, notice, show
from spamd.cli.senders import add, dry_run_option, line
from spamd.store.rule_names import PHRASE, kind_of
from spamd.store.sender_rules import all_rules, checked_rule, remove_rule

_text = click.argument("text", nargs=-1, required=True)


@click.group()
def phrases() -> None:
    """Block words or phrases. A running daemon follows at once.

    A phrase matches whole words in the subject, the sender's name and the text, whatever their
    case and punctuation.

    \b
    Example:
      spamd phrases block "wire the funds" --dry-run
      spamd phrases block 代开发票
    """


@phrases.command()
@_text
@dry_run_option
@click.pass_obj
def block(app: App, text: tuple[str, ...], dry_run: bool) -> None:
    """Tag mail that holds this phrase as spam."""
    add(app, checked_rule("block", PHRASE + " ".join(text)), dry_run)


@phrases.command()
@_text
@click.pass_obj
def remove(app: App, text: tuple[str, ...]) -> None:
    """Take a phrase off the list."""
    show(f"removed: {line(remove_rule(app.open()[1], PHRASE + ' '.join(text)))}")


@phrases.command("list")
@click.pass_obj
def list_phrases(app: App) -> None:
    """Show the blocked phrases, one a line."""
    names = [rule.sender for rule in all_rules(app.open()[1]) if kind_of(rule.sender) == "phrase"]
    for name in names:
        show(name.removeprefix(PHRASE))
    if not names:
        notice("no phrase is blocked")
