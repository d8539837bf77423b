"""How long each thing takes that a user waits for, on a usual site and on one ten times as large.

Each cell has the median seconds on the clock, and in brackets the processor's, with Redis's share.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import msgspec

from benchmarks import corpora, load, sites
from benchmarks.peers import processor_seconds
from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.store import ALL, TABLES, Change, open_store
from tests.support.dns import DnsServer
from tests.support.processes import Server, free_port
from tests.support.product import Cli, Daemon
from tests.support.redis_server import RedisServer
from tests.support.review import NAME, PASSWORD, ReviewPage
from tests.support.sink import Sink

REPEATS = 3
_PAGES = [
    *("/", "/messages", "/messages?q=linux", "/messages?order=unsure", "/messages/{id}"),
    *("/quarantine", "/quarantine?q=linux", "/corrections", "/corrections/waiting"),
    *("/corrections/doubts", "/senders", "/check"),
]
_CONFIG = """
dns.resolver = "{resolver}"
training.max_per_class = 50_000
quarantine.path = "{home}/quarantine"
upstream.address = "{upstream}"
proxy.accepted_domains = ["example.org"]
proxy.hostname = "mx.example.org"
"""


class Site(ExitStack):
    def __init__(self, home: Path, mail: sites.Mail, size: sites.Size) -> None:
        super().__init__()
        self._home, self._mail, self._size = home, mail, size
        self._servers: list[Server] = []

    def __enter__(self) -> "Site":
        with ExitStack() as started:
            self._redis = started.enter_context(RedisServer(self._home, "--appendonly", "yes"))
            self._config = _CONFIG.format(
                home=self._home,
                resolver=started.enter_context(DnsServer(self._home)).address,
                upstream=started.enter_context(Sink(keep=False)).address,
            )
            (self._home / "spamd.toml").write_text(self._config)
            self.urls = {"Redis": self._redis.url, "SQLite": str(self._home / "store.sqlite")}
            self._fill()
            self.push(started.pop_all())
        return self

    def _fill(self) -> None:
        settings = msgspec.toml.decode(self._config, type=Settings, dec_hook=lambda to, v: to(v))
        sites.make_mailboxes(self._home / "mail", self._mail.messages, self._size)
        with _opened(self._redis.url) as redis, _opened(self.urls["SQLite"]) as sqlite:
            sites.fill(redis, settings, self._mail, self._size)
            self._run(self._redis.url, "sync", self._home / "mail/*/*")
            sqlite.write(Change(redis.read(dict.fromkeys(TABLES, ALL))))
        self._run(self._redis.url, "operators", "add", NAME, stdin=f"{PASSWORD}\n".encode())

    def _run(self, url: str, *arguments: object, stdin: bytes = b"") -> None:
        Cli(self._home, url)("--config", self._home / "spamd.toml", *arguments, stdin=stdin)

    def rows(self, url: str) -> Iterator[tuple[str, str]]:
        with _opened(url) as store:
            ids = iter(sorted(store.keys("recent"), reverse=True))
        self._servers = [self._redis]
        run = partial(self._run, url)
        yield "`status`", self._timed(lambda: run("status"))
        yield "`check`", self._timed(lambda: run("check", "--listen", f"127.0.0.1:{free_port()}"))
        for command in ("recent", "marks", "waiting", "doubts", "quarantine"):
            yield f"`{command}`", self._timed(partial(run, command))
        yield "an idle pass of `sync`", self._timed(lambda: run("sync", self._home / "mail/*/*"))
        yield "`mark`", self._timed(lambda: run("mark", "spam", "--id", next(ids)))
        yield "a fit", self._timed(lambda: run("train"), 1)
        yield "`export`", self._timed(lambda: run("export", self._home / "backup"), 1)
        (self._home / "backup").unlink()
        yield from self._served(url, ids)
        with _opened(url) as store:
            sites.back_to_format_2(store)
        yield "the upgrade from format 2", self._timed(lambda: run("status"), 1)

    def _served(self, url: str, ids: Iterator[str]) -> Iterator[tuple[str, str]]:
        web, milter = free_port(), free_port()
        doors = ["--web", f"127.0.0.1:{web}", "--milter", f"127.0.0.1:{milter}"]
        with Daemon(self._home, url, "", *doors, config=self._config) as daemon:
            self._servers.append(daemon)
            operator = ReviewPage(daemon, web).log_in()

            def get(page: str) -> None:
                assert operator.get(page.format(id=next(ids))).status == 200, page

            def mark() -> None:
                assert "Marked" in operator.do("/mark", id=next(ids), label="spam", back="/check")

            for page in _PAGES:
                yield f"the page `{page}`", self._timed(partial(get, page))
            yield "a mark on a page", self._timed(mark)
            # The milter's client is a stranger, so each sender is checked.
            payloads = [load.as_packets(each.raw) for each in self._mail.messages[::2]]
            seconds = load.drive(load.milter, milter, payloads)[-1]
            yield "mail through one worker, senders checked", f"{len(payloads) / seconds:,.0f}/s"
            worker, page = (f"{p.memory_info().rss / 1e6:.0f} MB" for p in daemon.workers()[:2])
            yield "that worker's memory", worker
            yield "the review page's memory", page
            self._servers.remove(daemon)

    def _timed(self, work: Callable[[], object], repeats: int = REPEATS) -> str:
        def now() -> tuple[float, float]:
            return time.perf_counter(), processor_seconds(*self._servers) + sum(os.times()[2:4])

        costs = []
        for _ in range(repeats):
            before, _, after = now(), work(), now()
            costs.append((after[0] - before[0], after[1] - before[1]))
        return "{:.2f} s ({:.2f})".format(*map(statistics.median, zip(*costs, strict=True)))


def _opened(url: str) -> closing:
    return closing(open_store(StoreSettings(url)))


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    mail, columns = sites.Mail(corpora.read(folders["spamassassin"])), {}
    for name, size in (("usual", sites.USUAL), ("large", sites.LARGE)):
        with Site(scratch / f"{name}-site", mail, size) as site:
            for kind, url in site.urls.items():
                columns[f"{name} site, {kind}"] = dict(site.rows(url))
    yield ["work", *columns]
    for work in next(iter(columns.values())):
        yield [work, *(column[work] for column in columns.values())]
