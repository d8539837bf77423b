"""Start the daemon: check, listen, and supervise its processes."""

import os
import resource
import socket
import time
from contextlib import closing, suppress
from functools import partial

from spamd.base.errors import SpamdError
from spamd.base.log import log_event, start_logging
from spamd.base.network import Endpoint, own_name
from spamd.base.settings import Settings
from spamd.base.settings.conflicts import conflicts, load_certificate
from spamd.daemon.sockets import listen, name_of
from spamd.daemon.supervisor import Child, accept_signals, supervise
from spamd.daemon.worker import run_worker
from spamd.filter import still_needed
from spamd.learning.advice import OLDER_TABLES
from spamd.learning.trainer import Trainer
from spamd.senders.authentication.known_lists import chosen_lists
from spamd.smtp.upstream import Upstream
from spamd.store import StoreError, open_store
from spamd.store.records import NewerFormat, read_state
from spamd.store.upgrade import upgrade


def serve(settings: Settings) -> None:
    if found := conflicts(settings):
        raise SpamdError("\n".join(found))
    start_logging(settings.log.format)
    hostname = own_name(settings.proxy.hostname)
    Upstream(settings.upstream, hostname)  # A bad CA file is an error now, not in each worker.
    chosen_lists(settings.dns)  # So is a missing key.
    tls = load_certificate(settings.proxy)
    load_certificate(settings.web)
    _report_store(settings)
    _allow_open_files()
    workers = settings.proxy.workers
    listeners = {door: listen(endpoint) for door, endpoint in settings.doors.items()}
    web, metrics = _listen_if(settings.web.listen), _listen_if(settings.metrics.listen)
    counters = None
    if web or metrics:
        from spamd.engine.counters import Counters

        counters = Counters(workers)

    def worker(number: int) -> None:
        tally = counters.tally(number) if counters else None
        run_worker(settings, hostname, listeners, tls, tally)

    def http(listener: socket.socket, with_page: bool) -> None:
        # This is imported in the child, so that the workers do not load the web framework.
        from spamd.daemon.http import run_http

        assert counters
        run_http(settings, hostname, counters, listener, with_page=with_page)

    def reload_certificate() -> None:
        nonlocal tls
        try:
            tls = load_certificate(settings.proxy)
            log_event("reloaded", certificate=str(settings.proxy.tls_certificate or ""))
        except SpamdError as error:
            log_event("problem", part="certificate", cause=f"{error}; keeping the old one")

    children = [Child("worker", partial(worker, number)) for number in range(workers)]
    if web:
        children.append(Child("web", partial(http, web, with_page=True)))
    if metrics:
        children.append(Child("metrics", partial(http, metrics, with_page=False)))
    pause = settings.training.refit_minutes * 60
    children.append(
        Child("refit", partial(_refit, settings), pause, next_start=time.monotonic() + pause)
    )
    every = {**listeners, "web": web, "metrics": metrics}
    log_event(
        "listening",
        **{name: str(name_of(listener)) for name, listener in every.items() if listener},
        upstream=str(settings.upstream.address) if settings.proxy.listen else "",
        workers=workers,
        mode="observe" if settings.proxy.observe else "",
    )
    supervise(children, reload_certificate)


def _listen_if(endpoint: Endpoint | None) -> socket.socket | None:
    return listen(endpoint) if endpoint else None


def _report_store(settings: Settings) -> None:
    """A store that is down does not stop the start, as mail must still flow."""
    with closing(open_store(settings.store, settings.store.timeout_seconds)) as store:
        try:
            upgrade(store)
            state = read_state(store)
        except NewerFormat:
            raise
        except StoreError as error:
            log_event("problem", part="store", cause=str(error))
            return
    # Mail does not wait for the fit, because the older tables do far better than no check.
    if state.has_older_formula:
        log_event("problem", part="training", cause=OLDER_TABLES)
    needed = still_needed(state, settings.filter)
    log_event(
        "store",
        location=store.location,
        method=state.fitted_method,
        ham=state.ham,
        spam=state.spam,
        untrained=needed and f"nothing is called spam until it has learned {needed}",
    )


def _allow_open_files() -> None:
    """Each connection may need three files: the client, the mail server and a spool file."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _refit(settings: Settings) -> None:
    """This runs in its own process, so that a fit takes no time or memory from a worker."""
    accept_signals()
    os.nice(10)
    Trainer(open_store(settings.store), settings.training).refit()
