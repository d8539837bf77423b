"""spamd demo"""

import asyncio
import secrets
import signal
import socket
import tempfile
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from spamd.base.network import Endpoint
from spamd.base.settings.schema import WebSettings
from spamd.cli.app import show
from spamd.cli.explain import show_evidence
from spamd.daemon.sockets import listen, name_of
from spamd.filter import Filter
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.store import open_store
from spamd.store.recent import Recent
from spamd.store.records import read_state

if TYPE_CHECKING:
    from spamd.daemon.demo import Site


@click.command()
@click.option(
    "--web",
    is_flag=False,
    flag_value="127.0.0.1:0",
    metavar="[HOST:PORT]",
    help="Then serve the review page on this mail, until Ctrl-C. Default: a free port.",
)
def demo(web: str | None) -> None:
    """See it work on sample mail, with a temporary store.

    \b
    Example:
      spamd demo
      spamd demo --web
    """
    listener = _listen_on_loopback(web) if web else None
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_run(Path(folder), listener))


def _listen_on_loopback(address: str) -> socket.socket:
    try:
        endpoint = Endpoint(address)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--web") from None
    if endpoint.is_public or endpoint.path:
        raise click.BadParameter("the demo has no TLS, so give 127.0.0.1:PORT", param_hint="--web")
    return listen(endpoint)


async def _run(folder: Path, listener: socket.socket | None) -> None:
    from spamd.daemon.demo import trained_site

    async with trained_site(folder) as site:
        if listener:
            await site.send_starter_corpus()
        await _tour(site)
        if listener:
            await _serve_page(site, listener, folder)


async def _serve_page(site: "Site", listener: socket.socket, folder: Path) -> None:
    from spamd.daemon.http import page_app, serving
    from spamd.daemon.monitor import Monitor
    from spamd.web.operators import Operators

    settings = replace(site.engine.settings, web=WebSettings(operators_file=folder / "operators"))
    password, stop = secrets.token_hex(8), asyncio.Event()
    Operators(settings.web).set_password("postmaster", password)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    chores = site.engine.start_chores()
    monitor = Monitor(settings, site.engine.hostname, site.counters)
    async with serving(page_app(settings, monitor), listener, settings.web):
        _heading(
            f"The review page has this mail and the starter corpus: http://{name_of(listener)}/"
        )
        show(f"   Password: {password}")
        show("   Name: postmaster")
        show("   Ctrl-C ends it.")
        await stop.wait()
    for chore in chores:
        chore.cancel()


async def _tour(site: "Site") -> None:
    from spamd.daemon.demo_dns import REAL_SERVER

    settings = site.engine.settings
    store = open_store(settings.store)
    state, recent = read_state(store), Recent(store, settings.recent)
    _heading(f"1. Learned {state.ham} ham and {state.spam} spam into a temporary store.")

    _heading(f"2. Sending unseen mail through the proxy on 127.0.0.1:{site.port} to a mail server:")
    for sample in ("ham-en.eml", "ham-zh.eml", "spam-zh.eml", "spam-en.eml"):
        delivered = await _send(site, sample)

    _heading("3. The tokens that decided the last one:")
    show_evidence(Filter(store, settings.filter).explain(digest(delivered)).evidence[:6])

    _heading("4. Two messages of a scam that reads like office mail:")
    await _send(site, "mistake-again.eml")
    delivered = await _send(site, "mistake.eml")
    message, spam_filter = digest(delivered), Filter(store, settings.filter)
    (before,) = spam_filter.judge([message])
    Marker(store, settings).mark(message, "spam", by="demo", how="command", operator=True)
    (after,) = spam_filter.judge([message])
    _heading(f"5. Marked one as spam: score {before.score:.1f} -> {after.score:.1f}.")
    show("   Both again. The one that was not marked has moved too:")
    for sample in ("mistake-again.eml", "mistake.eml"):
        await _send(site, sample)

    _heading("6. One innocent message, from its real sender's server and then from a forger's:")
    for source in (REAL_SERVER, "203.0.113.66"):
        delivered = await _send(site, "ham-en.eml", source)
        results = BytesHeaderParser().parsebytes(delivered)["Authentication-Results"]
        show(f"     Authentication-Results: {' '.join(results.split())}")
    _show_signs(recent, delivered)

    _heading("7. An impostor, whose words are innocent too:")
    _show_signs(recent, await _send(site, "impostor.eml"))
    show()
    show("Next, with your own mail: spamd train --ham PATH --spam PATH")


async def _send(site: "Site", sample: str, source: str = "") -> bytes:
    delivered = await site.send(sample, source=source)
    show(f"   {digest(delivered).subject}")
    show(f"     X-Spam-Status: {BytesHeaderParser().parsebytes(delivered)['X-Spam-Status']}")
    return delivered


def _show_signs(recent: Recent, delivered: bytes) -> None:
    seen, _ = recent.get(digest(delivered).stamped_id)
    for sign in seen.evidence.signs:
        show(f"     {sign.reason}")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
