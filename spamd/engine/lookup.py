"""The filter for an event loop: it never blocks on the store, and it never fails."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from spamd.base.log import log_crash, log_problem
from spamd.base.settings import Settings
from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence
from spamd.bayes.verdict import UNCHECKED, Verdict
from spamd.filter import Filter
from spamd.message import Digest
from spamd.senders.evidence import Case, weigh
from spamd.store import Store, StoreError
from spamd.store.known_senders import KnownSenders
from spamd.store.timed import TimedStore

Judged = tuple[Verdict, SenderEvidence]

NOT_JUDGED: Judged = UNCHECKED, NOTHING_KNOWN
_MAX_BATCH = 64
# A message that has already arrived needs this many turns of the event loop to get here.
_PATIENT_TURNS = 2


class Lookup:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store = TimedStore(store)
        self._filter = Filter(store, settings.filter)
        self._senders = KnownSenders(store, settings.senders.correspondents)
        self._threshold = settings.filter.threshold
        self._timeout = settings.store.timeout_seconds
        self._lookups = ThreadPoolExecutor(1, "lookup")
        self._waiting: dict[asyncio.Future[Judged], tuple[Digest, Case]] = {}
        # For each message, the reading of the store's clock at which it has waited too long.
        self._deadlines: dict[asyncio.Future[Judged], float] = {}
        self._is_busy = self._is_watching = False

    async def judge(self, digest: Digest, case: Case) -> Judged:
        """The verdict is UNCHECKED if the store is down or slow.

        Only the store's time counts, or costly messages could get the next ones past the filter.
        """
        loop = asyncio.get_running_loop()
        verdict: asyncio.Future[Judged] = loop.create_future()
        self._waiting[verdict] = digest, case
        self._deadlines[verdict] = self._store.seconds_read + self._timeout
        if not self._is_watching:
            self._watch_deadlines()
        if not self._is_busy:
            self._is_busy = True
            loop.call_soon(self._gather, _PATIENT_TURNS, len(self._waiting))
        try:
            return await verdict
        finally:
            del self._deadlines[verdict]
            self._waiting.pop(verdict, None)

    def _watch_deadlines(self) -> None:
        for verdict, deadline in self._deadlines.items():
            if deadline <= self._store.seconds_read and not verdict.done():
                log_problem("store", f"no answer in {self._timeout:g} s")
                verdict.set_result(NOT_JUDGED)
        self._is_watching = bool(self._deadlines)
        if self._is_watching:
            asyncio.get_running_loop().call_later(self._timeout / 20, self._watch_deadlines)

    def _gather(self, turns: int, count: int) -> None:
        """Wait for other messages that are ready, so that all share one round trip to the store."""
        if count < len(self._waiting) < _MAX_BATCH:
            turns = _PATIENT_TURNS
        if turns:
            asyncio.get_running_loop().call_soon(self._gather, turns - 1, len(self._waiting))
        else:
            self._look_up()

    def _look_up(self) -> None:
        self._is_busy = bool(self._waiting)
        if not self._waiting:
            return
        verdicts = list(self._waiting)[:_MAX_BATCH]
        batch = [self._waiting.pop(verdict) for verdict in verdicts]
        loop = asyncio.get_running_loop()

        def in_thread() -> None:
            loop.call_soon_threadsafe(hand_out, self._judge(batch))

        def hand_out(results: list[Judged]) -> None:
            for verdict, result in zip(verdicts, results, strict=True):
                if not verdict.done():
                    verdict.set_result(result)
            self._gather(_PATIENT_TURNS, len(self._waiting))

        self._lookups.submit(in_thread)

    def _judge(self, batch: list[tuple[Digest, Case]]) -> list[Judged]:
        try:
            return self._judge_together(*zip(*batch, strict=True))
        except StoreError as error:
            log_problem("store", str(error))
        except Exception as error:
            log_crash(error)
        return [NOT_JUDGED] * len(batch)

    def _judge_together(self, digests: Sequence[Digest], cases: Sequence[Case]) -> list[Judged]:
        query = self._senders.query([case.question for case in cases])
        stored = self._filter.look_up(digests, query.wanted)
        answers = self._senders.answer(query, stored.rows)
        found = [
            weigh(case, known, self._threshold, self._senders.patterns)
            for case, known in zip(cases, answers, strict=True)
        ]
        recipients = [case.route.recipients for case in cases]
        verdicts = self._filter.verdicts(stored, digests, found, recipients)
        # The signs that counted are recorded. The classic method uses none.
        return [
            (
                verdict,
                replace(sender, signs=verdict.signs)
                if verdict.signs
                else SenderEvidence(proved=sender.proved),
            )
            for verdict, sender in zip(verdicts, found, strict=True)
        ]
