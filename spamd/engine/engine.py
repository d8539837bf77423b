"""Decide what becomes of a message. Every door asks here, and then only speaks its protocol."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from spamd.base.log import log_crash, log_event, log_problem
from spamd.base.settings import Settings
from spamd.bayes.score import Label
from spamd.bayes.sender import NOTHING_KNOWN
from spamd.bayes.verdict import TRUSTED, Verdict
from spamd.engine import policy, reports
from spamd.engine.decision import Decision
from spamd.engine.envelope import Envelope
from spamd.engine.journal import Journal, log_refusal
from spamd.engine.lookup import NOT_JUDGED, Lookup
from spamd.engine.outgoing import Watch
from spamd.engine.quarantine import Kept, Quarantine
from spamd.engine.reply import OK, OUR_FAULT, STORE_DOWN, Refusal, Reply
from spamd.engine.scan import Scanner
from spamd.engine.senders import Incoming, Outgoing
from spamd.engine.spool import Spool
from spamd.engine.stamp import stamp
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.store import StoreError, open_store
from spamd.store.recent import Fate, new_id

if TYPE_CHECKING:
    from spamd.engine.counters import Tally

Result = TypeVar("Result")

_TRIM_EVERY_SECONDS = 3600


class Engine:
    def __init__(self, settings: Settings, hostname: str, tally: "Tally | None" = None) -> None:
        self.settings = settings
        self.hostname = hostname
        self._tally = tally
        self._scanner = Scanner()
        # Each part has its own connection to the store, so that no write can hold up a verdict.
        timeout = settings.store.timeout_seconds
        self._lookup = Lookup(open_store(settings.store, timeout), settings)
        for_records = open_store(settings.store, max(timeout, 10))
        self._journal = Journal(for_records, settings.recent, tally)
        self._incoming = Incoming(settings, hostname)
        self._outgoing = Outgoing(settings, for_records)
        self._watch = Watch(open_store(settings.store, timeout), settings)
        self._quarantine = Quarantine(settings.quarantine)
        self._marker = Marker(open_store(settings.store), settings, fits=False)
        self._marking = ThreadPoolExecutor(1, "mark")

    def is_report_address(self, recipient: str) -> bool:
        observing = self.settings.proxy.observe
        return not observing and bool(reports.report_label(self.settings.reports, recipient))

    def admit_recipient(self, accepted: Sequence[str], recipient: str) -> None:
        """Raises Refusal if the sender must send to this recipient in another message."""
        most, addresses = self.settings.limits.recipients, self.settings.reports
        if len(accepted) >= most:
            raise Refusal(452, f"4.5.3 Too many recipients: the limit is {most} a message")
        label = partial(reports.report_label, addresses)
        if accepted and label(accepted[0]) != label(recipient) and not self.settings.proxy.observe:
            raise Refusal(452, "4.5.3 Send to this recipient in a message of its own")

    async def decide(self, envelope: Envelope, spool: Spool) -> Decision:
        """It never raises: a failure becomes a deferral. The door calls `record` afterwards."""
        try:
            sent_by = policy.sent_by(self.settings, envelope)
            refusal = spool.refusal or self._header_refusal(envelope, spool)
            if sent_by and not refusal:
                refusal = await self._watch.refusal(sent_by, envelope)
            if refusal:
                log_refusal(envelope, refusal)
                return Decision.answering(refusal)
            if reply := await self._take_report(envelope, spool):
                return Decision.answering(reply)
            if sent_by:
                return await self._judge_outgoing(envelope, spool, sent_by)
            return await self._judge(envelope, spool)
        except StoreError as error:
            log_problem("store", str(error))
            return Decision.answering(STORE_DOWN)
        except Exception as error:
            log_crash(error)
            return Decision.answering(OUR_FAULT)

    def record(
        self,
        envelope: Envelope,
        spool: Spool,
        decision: Decision,
        servers_reply: Reply | None = None,
        queue_id: str = "",
    ) -> None:
        """Log, count and remember a verdict, with the mail server's reply if there was one."""
        if not decision.id:
            return
        outcome: Fate = "answered" if envelope.is_question else "delivered"
        reply = servers_reply if decision.action == "deliver" else decision.reply
        if decision.action == "reject":
            outcome = "rejected"
        elif reply and not reply.is_success:
            outcome = "deferred" if reply.code < 500 else "refused"
        try:
            self._journal.message(envelope, decision, outcome, spool.size, reply, queue_id)
            if outcome in ("delivered", "answered") and decision.verdict.label == "ham":
                self._outgoing.note(envelope, spool)
        except Exception as error:
            # The mail has been dealt with, so a failure here must not change the sender's answer.
            log_crash(error)

    def count_early_deferral(self) -> None:
        if self._tally:
            self._tally.early_deferral()

    async def teach(self, spool: Spool, label: Label | None, by: str, how: str) -> bool:
        """Mark a message, or forget it if `label` is None. Returns whether anything changed."""

        def work(marker: Marker) -> bool:
            message = digest(spool.read(0, spool.size))
            if label is None:
                return marker.withdraw([message.identity, message.wrapper_identity], by) > 0
            return not marker.mark(message, label, by=by, how=how).is_repeat

        return await self._with_marker(work)

    def start_chores(self) -> list[asyncio.Task[None]]:
        """Start the work that goes on in the background for as long as mail is served."""
        chores = [
            self._journal.keep_writing(),
            self._outgoing.keep_writing(),
            self._keep_trimming(),
        ]
        if self._tally:
            chores.append(self._tally.keep_watch())
        return list(map(asyncio.create_task, chores))

    async def flush(self) -> None:
        await self._journal.flush()
        await self._outgoing.flush()

    async def close(self) -> None:
        await self.flush()
        await self._scanner.close()

    async def _judge(self, envelope: Envelope, spool: Spool) -> Decision:
        settings, started, verdict_id = self.settings, time.perf_counter(), new_id()
        is_allowed = policy.is_allowed(settings, envelope)
        message = None if is_allowed else await self._scanner.scan(spool, envelope.origin)
        # An allowed sender's mail is not judged, but it must still lose any forged results.
        case = await self._incoming.examine(envelope, spool, message.facts if message else None)
        verdict, evidence = (TRUSTED, NOTHING_KNOWN) if is_allowed else NOT_JUDGED
        if message:
            verdict, evidence = await self._lookup.judge(message, case)
        if (
            message
            and b"X-Spam-Id:" in spool.header
            and await asyncio.to_thread(self._quarantine.is_releasing, spool.header, message)
        ):
            verdict = Verdict("ham", verdict.score, "marked")
        decision = Decision("deliver", OK, None, verdict, verdict_id, message, started, evidence)
        if settings.proxy.observe:
            return decision
        # A client that only asks for a verdict may refuse the mail itself, so we keep a copy then
        # too.
        if (
            policy.should_reject(settings, envelope, verdict)
            and await self._keep_copy(envelope, spool, decision)
            and not envelope.is_question
        ):
            text = f"5.7.1 Refused as spam. If it is not, give postmaster this id: {verdict_id}"
            return decision._replace(action="reject", reply=Reply(550, text))
        if verdict.note == "unchecked" and settings.store.on_failure == "defer":
            return decision._replace(action="defer", reply=STORE_DOWN)
        tag = policy.subject_tag(settings, spool.header)
        edits = stamp(spool.header, verdict, settings.filter.threshold, verdict_id, tag)
        return decision._replace(edits=self._incoming.with_results(edits, case))

    async def _judge_outgoing(self, envelope: Envelope, spool: Spool, sent_by: str) -> Decision:
        """Whatever it scores, it is stamped as trusted, so a thief cannot read its score."""
        settings, started, verdict_id = self.settings, time.perf_counter(), new_id()
        passed = Decision("deliver", OK, None, TRUSTED, verdict_id, None, started, sent_by=sent_by)
        if not settings.proxy.observe:
            edits = stamp(spool.header, TRUSTED, settings.filter.threshold, verdict_id)
            passed = passed._replace(edits=edits)
        message = await self._scanner.scan(spool, envelope.origin)
        return await self._watch.judge(envelope, spool, message, passed) if message else passed

    async def _keep_copy(self, envelope: Envelope, spool: Spool, decision: Decision) -> bool:
        """Put a copy in the quarantine. False means that it failed, so we must not reject."""
        assert decision.digest
        kept = Kept(
            id=decision.id,
            at=time.time(),
            score=decision.verdict.score,
            subject=decision.digest.subject,
            author=decision.digest.sender,
            sender=envelope.sender,
            # spamc gives a user's name, which need not be anyone's address.
            recipients=[] if envelope.is_question else list(envelope.recipients),
            client=str(envelope.client or ""),
            helo=envelope.helo,
            upstream=str(self.settings.upstream.address),
        )
        try:
            await asyncio.to_thread(self._quarantine.keep, kept, spool.pieces())
        except OSError as error:
            log_problem("quarantine", f"{error}; the message is delivered instead of rejected")
            return False
        return True

    async def _keep_trimming(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self._quarantine.trim)
            except OSError as error:
                log_problem("quarantine", str(error))
            await self._watch.drop_old_counts()
            await asyncio.sleep(_TRIM_EVERY_SECONDS)

    def _header_refusal(self, envelope: Envelope, spool: Spool) -> Reply | None:
        is_ours_to_refuse = not (self.settings.proxy.observe or envelope.is_question)
        return policy.header_refusal(spool.header) if is_ours_to_refuse else None

    async def _take_report(self, envelope: Envelope, spool: Spool) -> Reply | None:
        """Handle mail to a report address. Returns None if it should go on as ordinary mail."""
        settings = self.settings
        label = not envelope.is_question and reports.report_label(
            settings.reports, envelope.recipients[0]
        )
        if not label:
            return None
        by, client = reports.reporter(settings.reports, envelope), str(envelope.client or "")
        if settings.proxy.observe:
            log_event("report", label=label, by=by, client=client, note=reports.OBSERVED)
            return None
        if by:
            reply = await self._with_marker(
                lambda marker: reports.learn_report(marker, spool, label, by)
            )
        elif settings.proxy.after_queue:
            # The mail is already queued, so a refusal would bounce to a sender who may be forged.
            return None
        else:
            reply = reports.NOT_ALLOWED
        log_event("report", label=label, by=by, client=client, reply=str(reply))
        return reply

    async def _with_marker(self, work: Callable[[Marker], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._marking, work, self._marker)
