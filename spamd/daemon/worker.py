"""One worker process: an event loop that serves mail until SIGTERM."""

import asyncio
import ctypes
import gc
import os
import signal
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import uvloop

from spamd.base.errors import SpamdError
from spamd.base.log import log_event
from spamd.base.settings import Settings
from spamd.base.settings.conflicts import load_certificate
from spamd.daemon.sockets import BACKLOG
from spamd.daemon.supervisor import DRAIN_SECONDS, HURRY, accept_signals
from spamd.engine.connection import Connection, Connections
from spamd.engine.engine import Engine
from spamd.learning.schedule import fit_is_due
from spamd.milter.session import MilterSession
from spamd.smtp.session import Session
from spamd.smtp.upstream import Upstream
from spamd.spamc.exchange import Exchange
from spamd.store import StoreError, open_store

if TYPE_CHECKING:
    from spamd.engine.counters import Tally

_FIT_CHECK_SECONDS = 2
_M_ARENA_MAX = -8


def run_worker(
    settings: Settings,
    hostname: str,
    listeners: Mapping[str, socket.socket],
    tls: ssl.SSLContext | None,
    tally: "Tally | None",
) -> None:
    # Imported objects are never freed, so the collector need not look at them again.
    gc.freeze()
    # glibc would give each thread a heap of its own, and keep each at its largest size.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    uvloop.run(_serve(Engine(settings, hostname, tally), listeners, tls))


async def _serve(
    engine: Engine, listeners: Mapping[str, socket.socket], tls: ssl.SSLContext | None
) -> None:
    loop, stop, settings = asyncio.get_running_loop(), asyncio.Event(), engine.settings
    connections, upstream = Connections(settings), Upstream(settings.upstream, engine.hostname)
    doors: dict[str, Callable[[], Connection]] = {
        "smtp": lambda: Session(engine, connections, upstream, tls),
        "milter": lambda: MilterSession(engine, connections),
        "spamc": lambda: Exchange(engine, connections),
    }

    def reload_certificate() -> None:
        nonlocal tls
        # The supervisor has logged any error, and the old certificate stays in use.
        with suppress(SpamdError):
            tls = load_certificate(settings.proxy)

    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGHUP, reload_certificate)
    accept_signals()
    servers = [
        await loop.create_server(doors[door], sock=listener, backlog=BACKLOG)
        for door, listener in listeners.items()
    ]
    chores = [*engine.start_chores(), loop.create_task(_keep_asking_for_fits(settings))]
    log_event("worker", pid=os.getpid())
    await stop.wait()
    # The doors stay open at first. The SMTP door answers new clients with 421. The other doors
    # still serve them, because a client that is sent away may deliver its mail unfiltered.
    deadline = loop.time() + DRAIN_SECONDS
    await connections.wind_down(DRAIN_SECONDS)
    for server in servers:
        server.close()
    await connections.wind_down(deadline - loop.time())
    for chore in chores:
        chore.cancel()
    await engine.close()


async def _keep_asking_for_fits(settings: Settings) -> None:
    """A fit would hold up mail, so the supervisor runs it in another process."""
    store, supervisor = open_store(settings.store, settings.store.timeout_seconds), os.getppid()
    while os.getppid() == supervisor:
        with suppress(StoreError, ProcessLookupError):
            if await asyncio.to_thread(fit_is_due, store):
                os.kill(supervisor, HURRY)
        await asyncio.sleep(_FIT_CHECK_SECONDS)
