"""Note what became of each message: a log line and counts now, and a recent record soon after."""

import asyncio
import time
from typing import TYPE_CHECKING

from spamd.base.log import log_crash, log_event, log_problem
from spamd.base.settings.schema import RecentSettings
from spamd.engine.decision import Decision
from spamd.engine.envelope import Envelope
from spamd.engine.reply import Reply
from spamd.message import Tokens
from spamd.store import Store, StoreError
from spamd.store.recent import Fate, Outline, Recent, Sighting

if TYPE_CHECKING:
    from spamd.engine.counters import Tally

WRITE_EVERY_SECONDS = 0.1
_TRIM_EVERY_SECONDS = 60
# With the store stalled, records are dropped rather than piled up.
_MAX_UNWRITTEN = 500


class Journal:
    def __init__(
        self, store: Store, settings: RecentSettings, tally: "Tally | None" = None
    ) -> None:
        self._tally = tally
        self._recent = Recent(store, settings)
        self._keep = settings.keep
        self._unwritten: list[tuple[Sighting, Tokens]] = []
        self._written_since_trim = 0
        self._next_trim = 0.0

    def message(
        self,
        envelope: Envelope,
        decision: Decision,
        outcome: Fate,
        size: int,
        reply: Reply | None,
        queue_id: str,
    ) -> None:
        verdict, digest = decision.verdict, decision.digest
        seconds, client = time.perf_counter() - decision.started, str(envelope.client or "")
        sender, queue_id = _storable(envelope.sender), _storable(queue_id)
        recipients = list(map(_storable, envelope.recipients))
        said = f"{reply.code} {reply.text}" if reply else ""
        log_event(
            "message",
            id=decision.id,
            verdict=verdict.label,
            score=round(verdict.score, 1),
            note=verdict.note,
            signs=",".join(sign.token.removeprefix("sign:") for sign in verdict.signs),
            action=outcome,
            client=client,
            sent_by=decision.sent_by,
            sender=sender,
            recipients=recipients,
            size=size,
            ms=round(seconds * 1000, 1),
            queue_id=queue_id,
            reply=said,
        )
        if self._tally:
            self._tally.message(verdict, outcome, said, seconds)
        if digest and self._keep and len(self._unwritten) < _MAX_UNWRITTEN:
            sighting = Sighting(
                decision.id, time.time(), digest.identity,
                verdict.label, verdict.score, verdict.note, outcome,
                digest.subject, digest.sender, sender, recipients, client, queue_id,
                appearance=digest.appearance, reply=_storable(said), evidence=decision.evidence,
                outline=Outline.of(digest.facts), sent_by=decision.sent_by,
            )  # fmt: skip
            self._unwritten.append((sighting, digest.tokens))

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(WRITE_EVERY_SECONDS)
            await self.flush()

    async def flush(self) -> None:
        batch, self._unwritten = self._unwritten, []
        if batch or time.monotonic() > self._next_trim:
            await asyncio.to_thread(self._write, batch)

    def _write(self, batch: list[tuple[Sighting, Tokens]]) -> None:
        self._written_since_trim += len(batch)
        trim = self._written_since_trim > self._keep // 10 or time.monotonic() > self._next_trim
        if trim:
            self._written_since_trim, self._next_trim = 0, time.monotonic() + _TRIM_EVERY_SECONDS
        try:
            if batch:
                self._recent.add(batch)
            if trim:
                self._recent.trim()
        except StoreError as error:
            log_problem("recent", str(error))
        except Exception as error:
            log_crash(error)


def log_refusal(envelope: Envelope, reply: object) -> None:
    """For mail that was turned away before it got a verdict."""
    log_event(
        "refusal",
        client=str(envelope.client or ""),
        login=envelope.login,
        sender=envelope.sender,
        recipients=list(envelope.recipients),
        reply=str(reply),
    )


def _storable(text: str) -> str:
    """An address may hold bytes that are not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
