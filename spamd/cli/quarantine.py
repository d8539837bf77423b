"""spamd quarantine and spamd release"""

import click

from spamd.base.errors import SpamdError
from spamd.base.network import own_name
from spamd.cli.app import App, local_time, login_name, notice, show
from spamd.cli.recent import addresses, show_release
from spamd.engine.quarantine import Quarantine
from spamd.store.recent import search_words


@click.command()
@click.argument("words", nargs=-1)
@click.option("--limit", default=50, show_default=True, type=click.IntRange(0), help="0 shows all.")
@click.pass_obj
def quarantine(app: App, words: tuple[str, ...], limit: int) -> None:
    """List the rejected mail that is kept, newest first.

    Each of the WORDS must be in the subject, the From field, an address or the id.

    \b
    Example:
      spamd quarantine invoice billing@example.com
    """
    settings = app.settings()
    copies = Quarantine(settings.quarantine)
    ids = copies.ids(search_words(" ".join(words), settings.filter.subject_tag))
    for kept in copies.entries(ids[: limit or None]):
        show(
            f"{kept.id}  {local_time(kept.at)}  {kept.score:+6.1f}"
            f"  {addresses(kept.author, kept.sender, kept.recipients)}  {kept.subject}"
        )
        show_release(kept.released_to)
    notice(f"{len(ids)} {'found' if words else 'kept'} in {copies.folder}")


@click.command()
@click.argument("verdict_id", metavar="ID")
@click.option("--to", metavar="ADDRESS", help="Deliver it only to this address.")
@click.pass_obj
def release(app: App, verdict_id: str, to: str | None) -> None:
    """Deliver a rejected message after all, and mark it ham.

    ID is in the 550 reply that its sender got, and in the list that spamd quarantine prints.

    \b
    Example:
      spamd release 19b75a3c2e1f04d9c7b21
    """
    from spamd.smtp.release import release as deliver

    settings = app.settings()
    hostname = own_name(settings.proxy.hostname)
    try:
        done = deliver(settings, hostname, verdict_id, by=login_name(), how="release", to=to or "")
    except SpamdError as error:
        raise SpamdError(f"not released: {error}") from None
    if not done.is_complete:
        raise SpamdError(done.report)
    show(done.report)
