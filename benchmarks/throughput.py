"""Messages a second at each door, beside rspamd, whole and with Bayes alone. They take turns."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpora, load
from benchmarks.peers import Rspamd, WholeRspamd, processor_seconds
from spamd.mailboxes.headers import find_headers
from tests.support.files import mail_with, qr_code, saved
from tests.support.processes import Server, free_port
from tests.support.product import CORPUS, Cli, Daemon
from tests.support.redis_server import RedisServer

ROUNDS = 5
_SETTLE_SECONDS = 0.3


class Work(NamedTuple):
    name: str
    corpus: str
    door: str
    client: load.Client
    prepare: Callable[[bytes], bytes]


WORKS = [
    Work("spamc CHECK", "spamassassin", "spamc", load.spamc, load.as_check),
    Work("the relay, connections kept", "spamassassin", "smtp", load.smtp, load.as_data),
    Work(
        "the relay, a connection for each message",
        *("spamassassin", "smtp", load.smtp_reconnecting, load.as_data),
    ),
    Work(
        "the milter, a connection for each message",
        *("spamassassin", "milter", load.milter, load.as_packets),
    ),
    Work("the relay, connections kept, on modern mail", "modern", "smtp", load.smtp, load.as_data),
]


class Cost(NamedTuple):
    """Seconds for one message."""

    clock: float
    processor: float

    def __str__(self) -> str:
        return f"{1 / self.clock:,.0f}/s, {1000 * self.processor:.2f} ms"


def cost(servers: Sequence[Server], send: Callable[[], object], count: int) -> Cost:
    before, started = processor_seconds(*servers), time.perf_counter()
    send()
    clock = time.perf_counter() - started
    # Recent records are written after the reply, and their cost counts too.
    time.sleep(_SETTLE_SECONDS)
    return Cost(clock / count, (processor_seconds(*servers) - before) / count)


def _as_sent(folder: Path) -> list[corpora.Message]:
    """Some files begin with lines from the program that saved them, which no sender sent."""
    return [m._replace(raw=m.raw[find_headers(m.raw) or 0 :]) for m in corpora.read(folder)]


class Contest(ExitStack):
    """The filters have been taught all the mail that they are then given."""

    def __init__(self, folders: dict[str, Path], scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch
        self._folders = [folders[name] for name in ("spamassassin", "modern")]
        self._mail = {folder.name: _as_sent(folder) for folder in self._folders}
        # These come first, so that a new daemon is not timed while it loads its libraries.
        self._warm_up = [path.read_bytes() for path in sorted(CORPUS.glob("*/*.eml"))]
        # The processes that open files start with the first files, and then stay.
        picture = mail_with({"code.png": saved(qr_code("https://example.com/"))})
        self._warm_up += [picture.replace(b"Ann", "Zoë".encode(), 1)] * 32
        self.resident: list[int] = []

    def __enter__(self) -> "Contest":
        with ExitStack() as started:
            self.redis = started.enter_context(RedisServer(self._scratch / "contest"))
            self.peers = [
                started.enter_context(peer(self._scratch / f"contest-{peer.__name__}"))
                for peer in (WholeRspamd, Rspamd)
            ]
            port = free_port()
            sink = Server([sys.executable, "-m", load.__name__, port], port)
            self._sink = started.enter_context(sink)
            for folder in self._folders:
                training = ["train", "--ham", folder / "ham", "--spam", folder / "spam"]
                Cli(self._scratch, self.redis.url)(*training)
            with ThreadPoolExecutor() as pool:
                list(pool.map(self._teach, self.peers))
            self.push(started.pop_all())
        return self

    def _teach(self, peer: Rspamd) -> None:
        for mail in self._mail.values():
            for message in mail:
                peer.learn(message.raw, message.label)

    def ours(self, work: Work) -> Cost:
        """Each turn has a new daemon, so that no cache has seen this mail."""
        ports = {door: free_port() for door in ("smtp", "spamc", "milter")}
        options = [f"--{door}=127.0.0.1:{ports[door]}" for door in ("spamc", "milter")]
        payloads = [work.prepare(message.raw) for message in self._mail[work.corpus]]
        with Daemon(
            *(self._scratch, self.redis.url, self._sink.address, "--workers", "2", *options),
            port=ports["smtp"],
        ) as daemon:
            load.drive(work.client, ports[work.door], list(map(work.prepare, self._warm_up)))
            spent = cost(
                [daemon, self.redis],
                lambda: load.drive(work.client, ports[work.door], payloads),
                len(payloads),
            )
            self.resident += [worker.memory_info().rss for worker in daemon.workers()]
            if "unchecked" in daemon.log:
                raise SystemExit("some mail was not checked, so the figure would flatter")
        return spent

    def theirs(self, rspamd: Rspamd, corpus: str) -> Cost:
        raws = [message.raw for message in self._mail[corpus]]
        return cost(
            [rspamd.server, rspamd.redis],
            lambda: load.drive(load.rspamd_scan, rspamd.port, raws),
            len(raws),
        )


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    """Each cell has the rate and the processor time. A ratio is spamd's rate over rspamd's."""
    yield ["work", "spamd", "whole rspamd", "ratio", "rspamd's Bayes alone", "ratio"]
    with Contest(folders, scratch) as contest:
        stores = [each.redis.client.info("memory") for each in (contest, *contest.peers)]
        turns = defaultdict[object, list[Cost]](list)
        for _ in range(ROUNDS):
            for corpus, works in groupby(WORKS, lambda work: work.corpus):
                # rspamd's job is the same whatever the door.
                for peer in contest.peers:
                    turns[peer, corpus].append(contest.theirs(peer, corpus))
                for work in works:
                    turns[work].append(contest.ours(work))
    usual = {key: Cost(*map(statistics.median, zip(*turns[key], strict=True))) for key in turns}
    for work in WORKS:
        ours, cells = usual[work], []
        for theirs in (usual[peer, work.corpus] for peer in contest.peers):
            cells += [str(theirs), f"{theirs.clock / ours.clock:.2f}"]
        yield [work.name, str(ours), *cells]
    ours, whole, alone = (f"{info['used_memory'] / 1e6:.0f} MB" for info in stores)
    yield ["Redis memory", ours, whole, "", alone, ""]
    yield ["a worker's resident memory", f"{max(contest.resident) / 1e6:.0f} MB", "", "", "", ""]
