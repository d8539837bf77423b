"""Serve HTTP until SIGTERM. Whatever happens in this process, no mail waits for it."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from spamd.base.errors import SpamdError
from spamd.base.log import log_event
from spamd.base.settings import Settings
from spamd.base.settings.conflicts import load_certificate
from spamd.base.settings.schema import WebSettings
from spamd.daemon.endpoints import monitoring_routes
from spamd.daemon.monitor import Monitor
from spamd.daemon.supervisor import accept_signals
from spamd.engine.counters import Counters

_IDLE_SECONDS = 30
_DRAIN_SECONDS = 10

# This logger prints a traceback for each malformed request. The app logs its own failures.
logging.getLogger("aiohttp.server").disabled = True


def run_http(
    settings: Settings,
    hostname: str,
    counters: Counters,
    listener: socket.socket,
    *,
    with_page: bool,
) -> None:
    """Without the review page, it serves only monitoring."""
    os.nice(5)
    monitor = Monitor(settings, hostname, counters)
    if with_page:
        asyncio.run(_serve("web", page_app(settings, monitor), listener, settings.web))
    else:
        app = web.Application()
        app.add_routes(monitoring_routes(monitor))
        asyncio.run(_serve("metrics", app, listener, WebSettings()))


def page_app(settings: Settings, monitor: Monitor) -> web.Application:
    """The review page, which also answers /metrics and /healthz."""
    from spamd.smtp.release import release
    from spamd.web.app import review_app

    app = review_app(settings, monitor.health, partial(release, settings, monitor.hostname))
    app.add_routes(monitoring_routes(monitor))
    return app


async def _serve(
    name: str, app: web.Application, listener: socket.socket, settings: WebSettings
) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with serving(app, listener, settings):
        accept_signals()
        log_event(name, pid=os.getpid())
        await stop.wait()


@asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, settings: WebSettings
) -> AsyncIterator[None]:
    tls = load_certificate(settings)

    def reload_certificate() -> None:
        assert tls and settings.tls_certificate
        try:
            # A load that fails halfway would spoil the context in use, so try a new one first.
            load_certificate(settings)
            tls.load_cert_chain(settings.tls_certificate, settings.tls_key)
            log_event("reloaded", certificate=str(settings.tls_certificate))
        except SpamdError as error:
            log_event("problem", part="certificate", cause=f"{error}; keeping the old one")

    if tls:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload_certificate)
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=_IDLE_SECONDS,
        shutdown_timeout=_DRAIN_SECONDS,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
