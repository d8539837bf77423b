"""spamd rules"""

import json

import click

from spamd.bayes.tables import Example
from spamd.classifiers.mail import fit
from spamd.classifiers.names import NAMES
from spamd.cli.app import App, notice, show
from spamd.cli.reading import one_message, report_skipped
from spamd.evaluation.samples import from_folders
from spamd.learning import fitting, ledger
from spamd.learning.folders import LabelledMail
from spamd.message import digest

# These methods give a tree or an ordered list, where a line's meaning depends on those above it.
_READ_WHOLE = ("id3", "c45", "cba", "adt", "msr", "arcs")


@click.command()
@click.argument("path", required=False)
@click.option("--method", type=click.Choice(NAMES), default="cmar", show_default=True)
@click.option("--ham", multiple=True, metavar="PATH", help="Learn from here, not from the store.")
@click.option("--spam", multiple=True, metavar="PATH", help="Likewise.")
@click.option(
    "--label",
    type=click.Choice(["spam", "ham", "both"]),
    help="Whose rules to list. Default: spam's, but both in a tree or an ordered list.",
)
@click.option("--limit", default=40, show_default=True, type=click.IntRange(0), help="0 shows all.")
@click.option("--json", "as_json", is_flag=True, help="The whole model, or all matching rules.")
@click.pass_obj
def rules(
    app: App,
    path: str | None,
    method: str,
    ham: list[str],
    spam: list[str],
    label: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """Show what marks spam here, as rules or a tree. Given a message, the rules that it matches.

    The model is fitted for the occasion, and the daemon does not use it. Where rules add up, a
    weight says how much each counts. `otherwise` is the rule for all that no other rule takes.

    \b
    Example:
      spamd rules
      spamd rules --method c45 message.eml
    """
    message = digest(one_message(path, app.settings()).raw) if path else None
    model = fit(method, _examples(app, ham, spam))
    if message:
        verdict = "spam" if model.is_spam(message.tokens) else "ham"
        chosen = [r for r in model.matching(message.tokens) if label in (None, "both", r.label)]
        data = {"method": method, "verdict": verdict, "rules": [rule.as_data() for rule in chosen]}
        lines = [f"{method} says {verdict}", *map(str, chosen)]
    else:
        label = label or ("both" if method in _READ_WHOLE or as_json else "spam")
        chosen = [rule for rule in model.rules if label in ("both", rule.label)]
        data = model.as_data() | {"rules": [rule.as_data() for rule in chosen]}
        lines = model.lines() if label == "both" else list(map(str, chosen))
        notice(f"{method}: {model.size}")
    if as_json:
        click.echo(json.dumps(data))
        return
    for line in lines[: limit or None]:
        show(line)
    if 0 < limit < len(lines):
        notice(f"the first {limit} lines of {len(lines)}; --limit 0 shows all")


def _examples(app: App, ham: list[str], spam: list[str]) -> list[Example]:
    if ham or spam:
        mail = LabelledMail(ham, spam, app.settings())
        samples = {sample.digest.identity: sample for sample in from_folders(mail)}
        report_skipped(mail)
        return [Example(sample.digest.tokens, sample.label) for sample in samples.values()]
    _, store = app.open()
    _, known = ledger.read(store)
    return [example for _, example in fitting.examples(known, known.rulings())]
