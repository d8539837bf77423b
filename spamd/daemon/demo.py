"""A whole small site on loopback for the demo: a store, the proxy, a mail server and DNS."""

import asyncio
import smtplib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from aiosmtpd.smtp import SMTP, Envelope

from spamd.base.network import Endpoint, Network
from spamd.base.settings import Settings
from spamd.base.settings.schema import (
    DnsSettings,
    ProxySettings,
    QuarantineSettings,
    StoreSettings,
    UpstreamSettings,
)
from spamd.daemon.demo_dns import DemoDns
from spamd.engine.connection import Connections
from spamd.engine.counters import Counters
from spamd.engine.engine import Engine
from spamd.learning.lessons import Lesson, filed, make_lesson
from spamd.learning.trainer import Trainer
from spamd.message import digest
from spamd.smtp.session import Session
from spamd.smtp.upstream import Upstream
from spamd.store import open_store

# The corpus is inside the package in a wheel, and beside the package in a checkout.
_PACKAGE = Path(__file__).parents[1]
CORPUS = _PACKAGE / "corpus" if (_PACKAGE / "corpus").is_dir() else _PACKAGE.parent / "corpus"
_HOSTNAME = "mx.example.org"


@dataclass
class Inbox:
    messages: list[bytes] = field(default_factory=list)

    async def handle_DATA(self, server: SMTP, session: object, envelope: Envelope) -> str:
        self.messages.append(envelope.original_content or b"")
        return f"250 2.0.0 Ok: queued as {len(self.messages):04}"


@dataclass
class Site:
    engine: Engine
    port: int
    inbox: Inbox
    counters: Counters

    async def send(self, sample: str, folder: str = "samples", source: str = "") -> bytes:
        """Relay a sample through the proxy. Returns it as the mail server received it.

        With a `source`, the proxy is told that the message comes from that address.
        """

        def send() -> None:
            message = (CORPUS / folder / sample).read_bytes().replace(b"\n", b"\r\n")
            with smtplib.SMTP("127.0.0.1", self.port, "sender.example.com") as client:
                if source:
                    client.ehlo()
                    client.docmd(f"XCLIENT ADDR={source}")
                    client.ehlo()
                client.sendmail("sender@example.com", ["reader@example.org"], message)

        await asyncio.to_thread(send)
        await self.engine.flush()
        return self.inbox.messages[-1]

    async def send_starter_corpus(self) -> None:
        for path in sorted(CORPUS.glob("*am/*.eml"), key=lambda path: path.name):
            await self.send(path.name, path.parent.name)


@asynccontextmanager
async def trained_site(folder: Path) -> AsyncIterator[Site]:
    """Run the demo site. It reads no config file, and keeps its own store in `folder`."""
    loop, inbox = asyncio.get_running_loop(), Inbox()
    sink = await loop.create_server(lambda: SMTP(inbox, hostname=_HOSTNAME), "127.0.0.1", 0)
    names, _ = await loop.create_datagram_endpoint(DemoDns, ("127.0.0.1", 0))
    settings = Settings(
        proxy=ProxySettings(trusted_peers=(Network("127.0.0.1"),)),
        dns=DnsSettings(resolver=Endpoint(f"127.0.0.1:{names.get_extra_info('sockname')[1]}")),
        store=StoreSettings(url=str(folder / "demo.sqlite")),
        quarantine=QuarantineSettings(folder / "quarantine"),
        upstream=UpstreamSettings(Endpoint(f"127.0.0.1:{sink.sockets[0].getsockname()[1]}")),
    )
    Trainer(open_store(settings.store), settings.training).train(_starter_lessons())
    counters = Counters(1)
    engine = Engine(settings, _HOSTNAME, counters.tally(0))
    connections, upstream = Connections(settings), Upstream(settings.upstream, _HOSTNAME)
    server = await loop.create_server(
        lambda: Session(engine, connections, upstream, tls=None), "127.0.0.1", 0
    )
    try:
        yield Site(engine, server.sockets[0].getsockname()[1], inbox, counters)
    finally:
        await connections.wind_down(1)
        await engine.close()
        server.close()
        sink.close()
        names.close()


def _starter_lessons() -> dict[str, Lesson]:
    return {
        message.identity: make_lesson(message, filed(label, "starter corpus"))
        for label in ("ham", "spam")
        for message in (digest(path.read_bytes()) for path in (CORPUS / label).glob("*.eml"))
    }
