"""Redis, a resolver, spamd and a mail server on loopback, and the ways to break them."""

import os
import random
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.reliability.ledger import Arrival, read_ledger
from tests.support.dns import DnsServer, txt
from tests.support.milter import ConfiguredDaemon
from tests.support.postfix import Postfix
from tests.support.processes import ROOT, Server, eventually, free_port, is_listening
from tests.support.product import Cli, Daemon
from tests.support.redis_server import RedisServer

# So that a stall outlasts them in a second or two.
SHORT_TIMEOUTS = {
    "proxy": "store.timeout_seconds = 0.5\nupstream.timeout_seconds = 2\n",
    "milter": "store.timeout_seconds = 0.5\n",
}
_MAIN_CF = """
smtpd_milters = inet:{milter}
milter_default_action = tempfail
milter_connect_timeout = 2s
milter_command_timeout = 2s
milter_content_timeout = 2s
local_header_rewrite_clients =
smtpd_authorized_xclient_hosts = 127.0.0.1
"""
_CONFIG = """
dns.resolver = "{resolver}"
proxy.trusted_peers = ["127.0.0.1"]
proxy.accepted_domains = ["example.org"]
"""
_ZONE = [txt("example.com", "v=spf1 ip4:192.0.2.0/24 -all")]


class Fault(NamedTuple):
    # The fault is seen to have taken hold on entry, and is mended on exit.
    strike: Callable[[], AbstractContextManager[None]]
    # A count that rises when mail feels the fault. Without one, mail is retried or goes unchecked.
    symptom: Callable[[], int] | None = None


class Site(ExitStack):
    """Senders connect to the proxy, which passes their mail on to the ledger."""

    def __init__(self, folder: Path, workers: int, config: str = "", betrayal: str = "") -> None:
        super().__init__()
        self._folder, self._workers = folder, workers
        self.ledger = folder / "ledger"
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.reliability.ledger", port, self.ledger]
        env = os.environ | {"PYTHONPATH": str(ROOT)}
        self.upstream = Server([*command, betrayal], port, folder / "ledger.log", env)
        self.redis = RedisServer(folder / "redis", "--appendonly", "yes")
        self.resolver = DnsServer(folder, _ZONE)
        config += _CONFIG.format(resolver=self.resolver.address)
        self.spamd = self._daemon("--workers", workers, config=config)
        self.port = self.spamd.port
        self._log_read, self._unchecked, self._events = 0, 0, ""

    def _daemon(self, *options: object, config: str) -> Daemon:
        return Daemon(self._folder, self.redis.url, self.upstream.address, *options, config=config)

    def __enter__(self) -> "Site":
        with ExitStack() as started:
            started.enter_context(self.redis)
            Cli(self._folder, self.redis.url).train_on_starter_corpus()
            started.enter_context(self.upstream)
            started.enter_context(self.resolver)
            started.enter_context(self.spamd)
            self.push(started.pop_all())
        return self

    def faults(self) -> dict[str, Fault]:
        return {
            "worker killed": Fault(self._worker_killed),
            "worker stalled": Fault(lambda: _stalled(random.choice(self.workers()).pid)),
            "whole daemon killed": Fault(self._daemon_killed),
            "Redis killed": Fault(partial(_killed, self.redis)),
            "Redis stalled": Fault(lambda: _stalled(self.redis.process.pid)),
            # In the first, dropping old records makes room. In the second, nothing does.
            "Redis full": Fault(partial(self._redis_limited, 1), self._dropped),
            "Redis far too small": Fault(partial(self._redis_limited, 0.01), self._dropped),
            "resolver killed": Fault(partial(_killed, self.resolver), self.unverified),
            "resolver stalled": Fault(lambda: _stalled(self.resolver.process.pid), self.unverified),
            "upstream killed": Fault(partial(_killed, self.upstream)),
            "upstream stalled": Fault(lambda: _stalled(self.upstream.process.pid)),
        }

    def arrivals(self) -> list[Arrival]:
        return read_ledger(self.ledger)

    def workers(self) -> list[psutil.Process]:
        eventually(lambda: len(self.spamd.workers()) == self._workers)
        return self.spamd.workers()

    def megabytes(self) -> float:
        return sum(worker.memory_info().rss for worker in self.workers()) / 1e6

    def unchecked(self) -> int:
        """How many messages have gone on without a verdict so far."""
        self.events()
        return self._unchecked

    def unverified(self) -> int:
        """How many messages have arrived with a sender check that the resolver made fail."""
        return self.upstream.log_path.stat().st_size

    def events(self) -> str:
        """spamd's log, without the line that each message gets."""
        with self.spamd.log_path.open("rb") as log:
            log.seek(self._log_read)
            text = log.read().rpartition(b"\n")[0]
        self._log_read += len(text)
        self._unchecked += text.count(b" note=unchecked ")
        lines = text.decode().split("\n")
        self._events += "".join(
            f"{line}\n" for line in lines if line and " message id=" not in line
        )
        return self._events

    def _dropped(self) -> int:
        return int(self.redis.client.get("{spamd}:dropped") or 0)

    @contextmanager
    def _redis_limited(self, share: float) -> Iterator[None]:
        memory = self.redis.client.info("memory")
        used = memory["used_memory"] - memory["mem_not_counted_for_evict"]
        self.redis.client.config_set("maxmemory", int(used * share))
        yield
        self.redis.client.config_set("maxmemory", 0)

    @contextmanager
    def _daemon_killed(self) -> Iterator[None]:
        with _killed(self.spamd):
            yield
            # The start reads the whole log again and again, so it must not grow with the run.
            self.events()
            self.spamd.log_path.write_bytes(b"")
            self._log_read = 0

    @contextmanager
    def _worker_killed(self) -> Iterator[None]:
        worker = random.choice(self.workers())
        worker.kill()
        eventually(lambda: f"died name=worker pid={worker.pid} status=-9" in self.events())
        yield
        self.workers()


class MilterSite(Site):
    """Senders connect to Postfix, which asks the milter and delivers to the ledger."""

    def _daemon(self, *options: object, config: str) -> Daemon:
        port = free_port()
        options = ("--milter", f"127.0.0.1:{port}", *options)
        return ConfiguredDaemon(
            self._folder, self.redis.url, "", *options, config=config, port=port
        )

    def __enter__(self) -> "Site":
        self.port = free_port()
        master = f"127.0.0.1:{self.port} inet n - n - - smtpd\n"
        main = _MAIN_CF.format(milter=self.spamd.address)
        with ExitStack() as started:
            self._postfix = started.enter_context(Postfix(self.upstream, self.port, master, main))
            super().__enter__()
            self.push(started.pop_all())
        return self

    def faults(self) -> dict[str, Fault]:
        """The ledger is behind Postfix's queue, so its failures would not reach spamd."""
        return {name: fault for name, fault in super().faults().items() if "upstream" not in name}

    def arrivals(self) -> list[Arrival]:
        eventually(self._postfix.is_idle, 600)
        return super().arrivals()


@contextmanager
def _killed(server: Server) -> Iterator[None]:
    server.kill()
    assert server.process.returncode == -signal.SIGKILL, f"it had already ended:\n{server.log}"
    eventually(lambda: not is_listening(server.port))
    yield
    server.start()


@contextmanager
def _stalled(pid: int) -> Iterator[None]:
    process = psutil.Process(pid)
    process.suspend()
    try:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()
