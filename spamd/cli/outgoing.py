"""spamd outgoing"""

import json

import click
import msgspec

from spamd.base.errors import SpamdError
from spamd.cli.app import App, local_time, notice, show
from spamd.store import correspondents
from spamd.store import outgoing as stored
from spamd.store.addresses import canonical


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.pass_context
def outgoing(ctx: click.Context, as_json: bool) -> None:
    """List the logins and machines that are stopped for sending spam.

    \b
    Example:
      spamd outgoing
      spamd outgoing resume sales@example.org
    """
    if ctx.invoked_subcommand:
        return
    settings, store = ctx.obj.open()
    stops = stored.stops(store, settings.outgoing)
    for stop in stops:
        if as_json:
            click.echo(json.dumps(msgspec.structs.asdict(stop)))
        else:
            show(f"{stop.name} is stopped since {local_time(stop.at)}, because {stop.reason}")
            show(f"    The last was {stop.id}, from {stop.client or 'unknown'}: {stop.subject}")
    notice(_WHAT_NEXT if stops else "nobody is stopped")


_WHAT_NEXT = (
    "if that mail was spam, change the password or clean the machine; if it was good, run"
    " spamd mark ham --id ID; then run spamd outgoing resume NAME"
)


@outgoing.command()
@click.argument("name")
@click.pass_obj
def resume(app: App, name: str) -> None:
    """Let a login, or the machine with this address, send again."""
    show(f"{stored.resume(app.open()[1], name).name} can send again")


@outgoing.command()
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True)
@click.pass_obj
def forget(app: App, addresses: tuple[str, ...]) -> None:
    """Remove correspondents, and the ids of the mail that was sent to them."""
    wanted = {canonical(address.strip("<> ")) for address in addresses}
    removed = correspondents.forget(app.open()[1], wanted)
    for address in sorted(removed):
        show(f"removed: {address}")
    if unknown := sorted(wanted - removed):
        raise SpamdError(f"not a correspondent: {', '.join(unknown)}")
