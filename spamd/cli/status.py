"""spamd status"""

import json
from contextlib import closing

import click

from spamd.bayes.intervals import Estimate
from spamd.cli.app import App, local_time, show
from spamd.learning import advice
from spamd.learning.quality import CONFIDENCE, Errors, Quality, read_quality
from spamd.learning.schedule import survey
from spamd.store import open_store
from spamd.store.outgoing import stops
from spamd.store.upgrade import upgrade


@click.command()
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@click.pass_obj
def status(app: App, as_json: bool) -> None:
    """Show the store, what it has learned, how good it is, and whether it is ready.

    \b
    Example:
      spamd --store redis://127.0.0.1:6379/0 status
    """
    settings = app.settings()
    with closing(open_store(settings.store)) as store:
        upgrade(store)
        state, lost = survey(store)
        ready, quality = advice.readiness(store, settings), read_quality(store, settings.filter)
        shortage, stopped = store.shortage(), stops(store, settings.outgoing)
    if as_json:
        facts = {
            "store": store.location,
            "format": state.format,
            "method": state.fitted_method,
            "ready": ready.level == "ok",
            "ham": state.ham,
            "spam": state.spam,
            "marks": state.marks,
            "waiting": state.waiting,
            "doubted": state.doubted,
            "good_tokens": state.good_length,
            "bad_tokens": state.bad_length,
            "lost_tables": lost,
            "fitted_at": state.fitted_at or None,
            "needs_fit": state.needs_fit or bool(lost),
            "older_tokeniser": state.older_tokeniser,
            "shortage": shortage and shortage.text,
            "stopped": [stop.name for stop in stopped],
            "estimate": _as_json(quality),
        }
        click.echo(json.dumps(facts))
        return
    show(f"store:   {store.location}")
    show(f"method:  {state.fitted_method}")
    show(f"learned: {state.ham} ham and {state.spam} spam, with {state.marks} marked")
    show(f"tables:  {state.good_length} good tokens and {state.bad_length} bad")
    show(f"fitted:  {local_time(state.fitted_at) if state.fitted_at else 'never'}")
    if quality:
        _show_quality(quality, state.doubted)
    if state.needs_fit:
        show("there are changes since that fit; spamd train fits now, and the daemon soon")
    for each in filter(None, [shortage, *advice.pending(state), ready]):
        show(each.text)
    for stop in stopped:
        show(str(stop))


def _show_quality(quality: Quality, doubted: int) -> None:
    show(
        f"tested:  on {quality.ham} ham and {quality.spam} spam, each held out of the tables"
        f" ({CONFIDENCE:.0%} intervals)"
    )
    for action, errors in (("tag", quality.tag), ("reject", quality.reject)):
        if errors:
            show(
                f"  {action} at {errors.threshold}: ham lost {_share(errors.ham_lost)},"
                f" spam missed {_share(errors.spam_missed)}"
            )
    if doubted:
        show("  doubted labels are not counted, and any that are right would be further mistakes")


def _share(estimate: Estimate) -> str:
    return f"{estimate.value:.2%} ({estimate.low:.2%} to {estimate.high:.2%})"


def _as_json(value: object) -> object:
    if isinstance(value, Quality | Errors | Estimate):
        return {name: _as_json(field) for name, field in value._asdict().items()}
    return value
