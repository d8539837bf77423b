"""Ask the store, the mail server and the workers whether they are well."""

import asyncio
import time
from contextlib import suppress

from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.engine.counters import Counters
from spamd.engine.health import Health
from spamd.filter import still_needed
from spamd.learning.quality import Quality, read_quality
from spamd.learning.schedule import survey
from spamd.smtp.client import Client
from spamd.smtp.link import UpstreamFailure
from spamd.smtp.upstream import Upstream
from spamd.store import StoreError, open_store
from spamd.store.outgoing import Stop, stops
from spamd.store.records import State, describe_loss

# Anyone may ask for the health, so the answer is cached to keep load off the mail server.
_FRESH_SECONDS = 5
_UPSTREAM_PATIENCE_SECONDS = 5
_OURSELVES = Client(parse_ip("127.0.0.1"), port=1024)


class Monitor:
    def __init__(self, settings: Settings, hostname: str, counters: Counters) -> None:
        self.counters = counters
        self.hostname = hostname
        self._settings = settings
        self._store = open_store(settings.store, settings.store.timeout_seconds)
        self._upstream = Upstream(settings.upstream, hostname)
        self._upstream_probe: asyncio.Task[str] | None = None
        self._store_probe: asyncio.Task[tuple[State, list[Stop]]] | None = None
        self._probed_at = 0.0

    async def health(self) -> Health:
        faults, state, stopped = {"store": ""}, None, list[Stop]()
        # Callers share a probe that is under way, so a stalled store holds one thread.
        if not self._store_probe or self._store_probe.done():
            self._store_probe = asyncio.create_task(asyncio.to_thread(self._read_state))
        try:
            state, stopped = await asyncio.shield(self._store_probe)
        except StoreError as error:
            faults["store"] = str(error)
        if self._settings.proxy.listen:
            faults["upstream"] = await self._upstream_fault()
        if self._settings.dns.lookups:
            fault = "the resolver fails, so senders are not checked: run spamd check"
            faults["dns"] = fault if self.counters.dns_is_down() else ""
        silent = self.counters.workers - self.counters.workers_alive()
        faults["workers"] = f"{silent} of {self.counters.workers} do not answer" if silent else ""
        needed = still_needed(state, self._settings.filter) if state else ""
        return Health(faults, state, needed, stopped, self.counters.early_deferrals())

    async def quality(self) -> Quality | None:
        with suppress(StoreError):
            return await asyncio.to_thread(read_quality, self._store, self._settings.filter)
        return None

    def _read_state(self) -> tuple[State, list[Stop]]:
        """Raises if the store has lost its tables. It still answers then, but cannot score mail."""
        state, lost = survey(self._store)
        if lost:
            raise StoreError(f"{self._store.location} {describe_loss(lost)}")
        return state, stops(self._store, self._settings.outgoing)

    async def _upstream_fault(self) -> str:
        probe = self._upstream_probe
        if not probe or (probe.done() and time.monotonic() > self._probed_at + _FRESH_SECONDS):
            self._probed_at = time.monotonic()
            probe = self._upstream_probe = asyncio.create_task(self._greet_upstream())
        return await asyncio.shield(probe)

    async def _greet_upstream(self) -> str:
        try:
            async with asyncio.timeout(_UPSTREAM_PATIENCE_SECONDS):
                (await self._upstream.connect(_OURSELVES)).quit()
        except UpstreamFailure as failure:
            return failure.cause
        except TimeoutError:
            return f"no answer in {_UPSTREAM_PATIENCE_SECONDS} s"
        return ""
