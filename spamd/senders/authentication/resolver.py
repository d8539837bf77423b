"""DNS lookups that are shared, cached and limited in time, and that never block the event loop."""

import asyncio
import socket
from itertools import cycle, islice
from secrets import token_hex
from typing import Any, Literal, NamedTuple

import dns.asyncquery
import dns.exception
import dns.message
import dns.name
import dns.rcode
import dns.resolver
from cachetools import TLRUCache
from dns.message import Message

from spamd.base.log import log_problem
from spamd.base.network import Endpoint, parse_ip

Kind = Literal["A", "AAAA", "MX", "PTR", "TXT"]
Server = tuple[str, int]

# For all the lookups of one message. It leaves a margin below the 5 s that the manual promises.
TIME_LIMIT = 4.5
# While the resolver answers nothing at all, a message waits only this long for it to come back.
_TIME_LIMIT_WHILE_SILENT = 0.2
_RETRY_SECONDS = 1.0
_TRIES = 3
_WATCH_SECONDS = 5
_MAX_PENDING = 1000
_CACHE_BYTES = 5_000_000
_BYTES_PER_ENTRY, _BYTES_PER_RECORD = 600, 300
_SHORTEST_TTL, _LONGEST_TTL = 10, 3600
_ERRORS = (dns.exception.DNSException, OSError, EOFError)


class DnsFailure(Exception):
    """The resolver gave no usable answer in time. This says nothing about the mail."""


class Answer(NamedTuple):
    # dnspython's record objects, whose attributes depend on the kind.
    records: tuple[Any, ...] = ()
    name_exists: bool = False
    failure: str = ""
    ttl: int = _SHORTEST_TTL
    size: int = _BYTES_PER_ENTRY


_TIMED_OUT = Answer(failure="no answer in time")


class Resolver:
    """Asks the server at `address`, or else the system's. One serves all of a worker's mail."""

    def __init__(self, address: Endpoint | None) -> None:
        self._address = address
        self._servers: list[Server] = []
        self._cache: TLRUCache[tuple[str, Kind], Answer] = TLRUCache(
            _CACHE_BYTES, lambda _, answer, now: now + answer.ttl, getsizeof=lambda a: a.size
        )
        self._pending: dict[tuple[str, Kind], asyncio.Future[Answer]] = {}
        self._watch: asyncio.Task[None] | None = None
        self._replies = 0
        self.is_silent = False

    def begin(self, name: str, kind: Kind) -> asyncio.Future[Answer]:
        """Start a lookup, or join the same one if it is under way. Do not cancel the future."""
        key = name, kind
        if key in self._pending:
            return self._pending[key]
        if answer := self._cache.get(key):
            ready = asyncio.get_running_loop().create_future()
            ready.set_result(answer)
            return ready
        if len(self._pending) >= _MAX_PENDING:
            # The oldest is the least likely to be answered. If the newest gave way instead, mail
            # from dead domains would switch off the checks for everyone.
            self._pending.pop(next(iter(self._pending))).cancel()
            log_problem("pool", f"{_MAX_PENDING} lookups are waiting, so the oldest is given up")
        task = self._pending[key] = asyncio.create_task(self.look_up(name, kind))
        task.add_done_callback(lambda _: self._pending.get(key) is task and self._pending.pop(key))
        return task

    async def look_up(self, name: str, kind: Kind) -> Answer:
        """Ask now, whatever the cache holds."""
        try:
            query = _query(name, kind)
        except dns.exception.DNSException:
            # The name is too long or has an empty label, so it cannot exist.
            return Answer()
        try:
            self._servers = self._servers or await self._find_servers()
        except _ERRORS as error:
            self._begin_watch()
            return _failed(error)
        answer = await self._ask(query, self._servers, TIME_LIMIT)
        if not self.is_silent:
            self._cache[name, kind] = answer
        return answer

    def _begin_watch(self) -> None:
        if not self._watch or self._watch.done():
            self._watch = asyncio.create_task(self._watch_servers())

    async def _watch_servers(self) -> None:
        """Test the servers until all are well, and meanwhile put the failing ones last.

        Any sender can make a lookup fail, so only our own question tells whether a server is down.
        """
        while True:
            replies_before = self._replies
            try:
                servers = await self._find_servers()
                # This ends before the lookup that began it, so the next message knows the outcome.
                seconds, query = TIME_LIMIT - _RETRY_SECONDS - 0.1, _query(uncached_name(), "A")
                answers = await asyncio.gather(*(self._ask(query, [s], seconds) for s in servers))
                faults = [answer.failure for answer in answers]
                self._servers = sorted(servers, key=lambda s: bool(faults[servers.index(s)]))
            except _ERRORS as error:
                faults = [_failed(error).failure]
            self.is_silent = self._replies == replies_before
            if all(faults):
                log_problem("dns", f"the resolver fails ({faults[0]}), so senders are not checked")
            await asyncio.sleep(_WATCH_SECONDS)
            if not any(faults):
                return

    async def _ask(self, query: Message, servers: list[Server], seconds: float) -> Answer:
        """The first usable answer. A retry leaves earlier tries open, as they may only be slow."""
        clock = asyncio.get_running_loop().time
        deadline, answer = clock() + seconds - 0.1, _TIMED_OUT
        turns = list(islice(cycle(servers), _TRIES))
        tries: dict[asyncio.Task[Answer], Server] = {}
        try:
            while (turns or tries) and (left := deadline - clock()) > 0:
                if turns:
                    server = turns.pop(0)
                    tries[asyncio.create_task(self._exchange(query, server))] = server
                patience = min(_RETRY_SECONDS, left) if turns else left
                done, _ = await asyncio.wait(tries, timeout=patience, return_when="FIRST_COMPLETED")
                for task in done:
                    answer, server = task.result(), tries.pop(task)
                    if not answer.failure:
                        return answer
                    turns = [other for other in turns if other != server]
                self._begin_watch()
            return answer
        finally:
            for task in tries:
                task.cancel()

    async def _exchange(self, query: Message, server: Server) -> Answer:
        host, port = server
        try:
            reply, _ = await dns.asyncquery.udp_with_fallback(
                query, host, port=port, ignore_unexpected=True, ignore_errors=True
            )
            self._replies += 1
            self.is_silent = False
            return _read(reply)
        except _ERRORS as error:
            return _failed(error)

    async def _find_servers(self) -> list[Server]:
        if not self._address:
            system = dns.resolver.Resolver()
            return [(str(host), system.port) for host in system.nameservers]
        host, port = self._address.host, self._address.port
        if parse_ip(host):
            return [(host, port)]
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        return [(str(address[0]), port) for *_, address in found]


class Lookups:
    """One message's lookups. They share one time limit, and a name keeps its first answer."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._begun: dict[tuple[str, Kind], asyncio.Future[Answer]] = {}
        self._clock = asyncio.get_running_loop().time
        self._started = self._clock()

    @property
    def seconds_left(self) -> float:
        return self._started + TIME_LIMIT - self._clock()

    def begin(self, name: str, kind: Kind) -> asyncio.Future[Answer]:
        key = name.lower().removesuffix("."), kind
        if key not in self._begun:
            self._begun[key] = self._resolver.begin(*key)
        return self._begun[key]

    async def answer(self, name: str, kind: Kind) -> Answer:
        """Raises DnsFailure."""
        future = self.begin(name, kind)
        if not future.done() and self._resolver.is_silent:
            waited = self._clock() - self._started
            await asyncio.wait([future], timeout=_TIME_LIMIT_WHILE_SILENT - waited)
        if not future.done() and not self._resolver.is_silent:
            await asyncio.wait([future], timeout=self.seconds_left)
        answer = outcome(future)
        if answer.failure:
            raise DnsFailure(answer.failure)
        return answer

    async def texts(self, name: str) -> list[bytes]:
        return [b"".join(record.strings) for record in (await self.answer(name, "TXT")).records]


def outcome(lookup: asyncio.Future[Answer]) -> Answer:
    """A lookup that is still under way, or was given up, counts as a failure."""
    return lookup.result() if lookup.done() and not lookup.cancelled() else _TIMED_OUT


def uncached_name() -> str:
    """A resolver that is cut off from the Internet still answers for names in its cache."""
    return f"spamd-{token_hex(8)}.com"


def _failed(error: Exception) -> Answer:
    return Answer(failure=str(error) or type(error).__name__)


def _query(name: str, kind: Kind) -> Message:
    # Built from labels, so that a backslash in a name from mail is not read as an escape.
    labels = name.encode(errors="replace").split(b".") if name else []
    return dns.message.make_query(dns.name.Name([*labels, b""]), kind, use_edns=0, payload=1232)


def _read(reply: Message) -> Answer:
    if reply.rcode() not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
        return Answer(failure=f"it answered {dns.rcode.to_text(reply.rcode())}")
    assert isinstance(reply, dns.message.QueryMessage)
    found = reply.resolve_chaining()
    records = tuple(found.answer or ())
    return Answer(
        records,
        name_exists=reply.rcode() == dns.rcode.NOERROR,
        ttl=max(_SHORTEST_TTL, min(found.minimum_ttl, _LONGEST_TTL)),
        size=_BYTES_PER_ENTRY + _BYTES_PER_RECORD * len(records) + len(reply.wire or b""),
    )
