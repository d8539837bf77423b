"""Relay one client's mail. The envelope is passed on at once, and the message after its verdict."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from spamd.base.addresses import is_ours
from spamd.base.log import log_problem
from spamd.engine.decision import Decision
from spamd.engine.edits import Edits
from spamd.engine.engine import Engine
from spamd.engine.envelope import Envelope, login_in_received
from spamd.engine.reply import OK, Refusal, Reply, too_big
from spamd.engine.spool import Spool
from spamd.engine.stamp import SPAM_FLAG
from spamd.smtp.client import Client, received
from spamd.smtp.extensions import broken_promise
from spamd.smtp.link import UpstreamFailure
from spamd.smtp.paths import Path
from spamd.smtp.upstream import Conversation, Upstream, size_limit_of

# A mail server has few processes, and each connection holds one. If a client keeps us waiting this
# long, we close its connection to the mail server. When the client goes on, we open a new one and
# repeat the envelope.
_HOLD_SECONDS = 5
# This finds the queue id in the replies of Postfix, Exim, Sendmail and Dovecot.
_QUEUE_ID = re.compile(r"(?:queued as |\bid=)([\w.-]++)|(?<!\S)(\S++) (?:Saved|Message accepted)")


@dataclass(slots=True)
class Transaction:
    client: Client
    sender: Path
    recipients: list[str] = field(default_factory=list)
    # The recipients that the mail server has accepted.
    passed_on: list[Path] = field(default_factory=list)
    # These are report addresses. They are passed on only if the message is not taken as a report.
    held_back: list[Path] = field(default_factory=list)


class Relay:
    def __init__(self, engine: Engine, upstream: Upstream) -> None:
        self._engine = engine
        self._settings = engine.settings
        self._upstream = upstream
        self._conversation: Conversation | None = None
        self._hold: asyncio.TimerHandle | None = None
        self._last_client: Client | None = None
        self.promised: list[str] = []
        self.transaction: Transaction | None = None

    async def mail(self, path: Path, client: Client, only_recipient: Path | None) -> Reply:
        """Give `only_recipient` if the client has already sent its RCPT, and then DATA."""
        if self.transaction:
            raise Refusal(503, "5.5.1 Nested MAIL command")
        size, limit = path.parameters.get("SIZE", "")[:20], self._settings.limits.message_bytes
        if size.isdecimal() and int(size) > limit:
            raise Refusal(*too_big(limit))
        transaction, self._last_client = Transaction(client, path), client
        try:
            if (reply := await self._begin(transaction, only_recipient)).is_success:
                self.transaction = transaction
        finally:
            self._wait_for_client()
        return reply

    async def recipient(self, path: Path) -> Reply:
        transaction = self.transaction
        assert transaction
        self._engine.admit_recipient(transaction.recipients, path.address)
        # LMTP answers for each recipient and SMTP once for all, so LMTP gets one at a time.
        if transaction.recipients and self._settings.upstream.protocol == "lmtp":
            raise Refusal(452, "4.5.3 Too many recipients: the limit is 1 a message")
        if self._engine.is_report_address(path.address):
            reply = OK
            transaction.held_back.append(path)
        else:
            try:
                reply = await self._add_recipient(transaction, path)
            finally:
                self._wait_for_client()
        if reply.is_success:
            transaction.recipients.append(path.address)
        return reply

    async def message(self, spool: Spool, peer: Client) -> Reply:
        transaction = self.transaction
        assert transaction
        self._stop_waiting()
        envelope = self._envelope(transaction, spool)
        decision = await self._engine.decide(envelope, spool)
        reply = decision.reply
        if decision.action == "deliver":
            try:
                reply = await self._deliver(transaction, spool, decision, peer)
            except Refusal as refusal:
                if isinstance(refusal, UpstreamFailure):
                    log_problem("upstream", refusal.cause)
                reply = refusal.reply
        match = _QUEUE_ID.search(reply.text) if reply.is_success else None
        self._engine.record(
            envelope, spool, decision, reply, (match[1] or match[2]) if match else ""
        )
        return reply

    def reset(self) -> None:
        """Abandon any unfinished transaction, here and at the mail server."""
        self.transaction = None
        self._hang_up()

    def close(self) -> None:
        self.reset()
        if self._last_client:
            self._upstream.farewell(self._last_client)

    def _envelope(self, transaction: Transaction, spool: Spool) -> Envelope:
        client, sender = transaction.client, transaction.sender.address
        login = client.login
        if self._settings.policy.login_from_received and not login and not spool.refusal:
            login = login_in_received(spool.header, client.ident) if client.forwarded else ""
        return Envelope(
            client.address,
            client.helo,
            login,
            sender,
            transaction.recipients,
            client.is_gateway,
            front="forwarded" if client.forwarded else "",
        )

    async def _deliver(
        self, transaction: Transaction, spool: Spool, decision: Decision, peer: Client
    ) -> Reply:
        for path in transaction.held_back:
            if not (reply := await self._add_recipient(transaction, path)).is_success:
                return reply
        edits = decision.edits and decision.edits.with_first(
            "Received", received(peer, self._engine.hostname, decision.id)
        )
        conversation = await self._resume(transaction)
        reply = await conversation.deliver(_edited(spool, edits))
        if reply.code == 552 and edits and spool.size <= size_limit_of(conversation.extensions):
            # Our fields may be what made it too big, and mail must not bounce because of them.
            self._hang_up()
            least = Edits([field for field in edits.added if field == SPAM_FLAG], edits.changed)
            conversation = await self._resume(transaction)
            reply = await conversation.deliver(_edited(spool, least))
        if reply.is_success:
            self._upstream.keep(conversation)
            self._conversation = None
        return reply

    async def _add_recipient(self, transaction: Transaction, path: Path) -> Reply:
        """A recipient counts only once it has passed here, so none avoids the relay check."""
        if not self._may_relay_to(path):
            raise Refusal(550, "5.7.1 Relaying denied")
        conversation = await self._resume(transaction)
        if (reply := await self._pass_on(conversation, "RCPT", path)).is_success:
            transaction.passed_on.append(path)
        elif conversation.link.ahead:
            self._hang_up()  # DATA went ahead in vain, and the client may try another recipient.
        return reply

    def _may_relay_to(self, path: Path) -> bool:
        domains = self._settings.proxy.accepted_domains
        return not domains or is_ours(path.address, domains)

    async def _begin(self, transaction: Transaction, to: Path | None = None) -> Reply:
        """Say MAIL, on a kept connection if there is one that still works."""
        if kept := self._upstream.reuse(transaction.client):
            try:
                if (reply := await self._say_mail(kept, transaction, to)).code != 421:
                    return reply
            except UpstreamFailure:
                pass
            self._hang_up()
        conversation = await self._upstream.connect(transaction.client)
        return await self._say_mail(conversation, transaction, to)

    async def _say_mail(
        self, conversation: Conversation, transaction: Transaction, to: Path | None
    ) -> Reply:
        """If `to` is the only recipient, one round trip serves MAIL, RCPT and DATA."""
        self._conversation = conversation
        if self._settings.upstream.client_address == "xforward":
            await conversation.forward(transaction.client)
        if (
            to
            and "PIPELINING" in conversation.extensions
            and self._may_relay_to(to)
            and not self._engine.is_report_address(to.address)
        ):
            mail = self._command(conversation, "MAIL", transaction.sender)
            conversation.link.send_ahead(mail, self._command(conversation, "RCPT", to), "DATA")
        return await self._pass_on(conversation, "MAIL", transaction.sender)

    async def _resume(self, transaction: Transaction) -> Conversation:
        """The connection on which the mail server has accepted the envelope so far."""
        self._stop_waiting()
        if self._conversation:
            return self._conversation
        try:
            reply = await self._begin(transaction)
            assert self._conversation
            for path in transaction.passed_on:
                if reply.is_success:
                    reply = await self._pass_on(self._conversation, "RCPT", path)
            if not reply.is_success:
                raise UpstreamFailure(f"it now refuses an envelope that it had accepted: {reply}")
        except BaseException:
            self._hang_up()
            raise
        return self._conversation

    async def _pass_on(self, conversation: Conversation, verb: str, path: Path) -> Reply:
        command = self._command(conversation, verb, path)
        try:
            return await conversation.command(command)
        except UpstreamFailure:
            self._hang_up()
            raise

    def _command(self, conversation: Conversation, verb: str, path: Path) -> str:
        if name := broken_promise(path, self.promised, conversation.extensions):
            raise UpstreamFailure(f"it does not offer {name}, which this message needs")
        # We offer SIZE for our own limit, even if the mail server does not. Postfix sends AUTH even
        # when it is not offered, and Dovecot refuses it.
        ours = {"SIZE", "AUTH"} if self._settings.upstream.protocol == "lmtp" else {"SIZE"}
        return f"{verb} {path.without(ours.difference(conversation.extensions))}"

    def _wait_for_client(self) -> None:
        if not self.transaction:
            self._hang_up()
        elif not self._hold:
            self._hold = asyncio.get_running_loop().call_later(_HOLD_SECONDS, self._hang_up)

    def _stop_waiting(self) -> None:
        if self._hold:
            self._hold.cancel()
        self._hold = None

    def _hang_up(self) -> None:
        self._stop_waiting()
        if self._conversation:
            self._conversation.quit()
        self._conversation = None


def _edited(spool: Spool, edits: Edits | None) -> Iterable[bytes]:
    if not edits:
        return spool.pieces()
    return chain([edits.apply(spool.header)], spool.pieces(len(spool.header)))
