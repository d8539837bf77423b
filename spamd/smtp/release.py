"""Deliver a message from the quarantine through the mail server."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from msgspec.structs import replace

from spamd.base.addresses import is_plain
from spamd.base.errors import SpamdError
from spamd.base.network import Endpoint, parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import UpstreamSettings
from spamd.bayes.verdict import Verdict
from spamd.engine.quarantine import Kept, Quarantine, Released
from spamd.engine.reply import Reply
from spamd.engine.senders import removals_of_results
from spamd.engine.stamp import stamp
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.message.headers import header_end
from spamd.smtp.client import Client, received
from spamd.smtp.link import UpstreamFailure
from spamd.smtp.upstream import Conversation, Upstream
from spamd.store import open_store

_LINE_END = re.compile(rb"\r\n?|\n")
# By default, Postfix slows down a connection after 10 refused recipients, and ends it after 20.
_RECIPIENTS_AT_ONCE = 10


def release_route(settings: Settings, daemons_upstream: str = "") -> UpstreamSettings:
    if address := settings.quarantine.release_to:
        return UpstreamSettings(address)
    if daemons_upstream and str(settings.upstream.address) == str(UpstreamSettings().address):
        return replace(settings.upstream, address=Endpoint(daemons_upstream))
    return settings.upstream


def release(
    settings: Settings, hostname: str, id: str, *, by: str, how: str, to: str = ""
) -> Released:
    """Deliver the message to each recipient who has not had it, and then mark it ham. It blocks.

    Raises SpamdError with the reason if it surely reached nobody. Nothing has changed then.
    """
    if to and not (is_plain(to) and to.isprintable()):
        raise SpamdError(f"expected an address such as sales@example.org, got {to!r}")
    quarantine = Quarantine(settings.quarantine)
    with quarantine.taking(id) as (kept, message):
        if not (to or kept.recipients):
            raise SpamdError(
                f"its recipients are not known: use spamd release {kept.id} --to ADDRESS"
            )
        if not (recipients := kept.owed([to] if to else dict.fromkeys(kept.recipients))):
            raise SpamdError(f"it was released already, to {', '.join(kept.released_to)}")
        upstream = Upstream(release_route(settings, kept.upstream), hostname)
        # The mail server is told of the real client, so that it applies the same rules as before.
        client = Client(
            parse_ip(kept.client or "127.0.0.1"), 1024, helo=kept.helo, protocol="ESMTP"
        )
        stamped = _stamped(message, kept, client, hostname, settings.filter.threshold)
        delivery = _Delivery(upstream, client, kept, stamped)
        asyncio.run(delivery.run(recipients))
        reached, faults = delivery.reached, "; ".join(delivery.faults)
        if not (reached or delivery.in_doubt):
            raise SpamdError(faults)

        report = []
        kept = replace(kept, released_to=[*kept.released_to, *reached])
        is_spent = bool(kept.recipients and not kept.waiting)
        if reached:
            report.append(f"Released “{kept.subject or '(no subject)'}” to {', '.join(reached)}.")
            try:
                quarantine.write_receipt(kept)
            except OSError as error:
                report.append(f"This could not be noted, so do not repeat it: {error}.")
            report.append(_mark(settings, message, by, how))
        if delivery.in_doubt:
            report.append(
                f"It may have been delivered to {', '.join(delivery.in_doubt)}, so look in the"
                " mail server's log before you release it again."
            )
        if faults:
            report.append(f"The release is not complete: {faults}.")
        if is_spent:
            quarantine.remove(kept.id)
        else:
            report.append(f"The copy is kept for {', '.join(kept.waiting) or 'other recipients'}.")
        return Released(reached, " ".join(report), not faults)


def _stamped(message: bytes, kept: Kept, client: Client, hostname: str, threshold: float) -> bytes:
    message = _LINE_END.sub(b"\r\n", message)
    header = message[: header_end(message)]
    edits = stamp(header, Verdict("ham", kept.score, "marked"), threshold, kept.id)
    # The copy is as the sender wrote it, so it still has any results forged in our name.
    edits = edits._replace(changed=[*edits.changed, *removals_of_results(header, hostname)])
    return edits.with_first("Received", received(client, hostname, kept.id)).apply(message)


def _mark(settings: Settings, message: bytes, by: str, how: str) -> str:
    try:
        with closing(open_store(settings.store)) as store:
            Marker(store, settings).mark(
                digest(message, on_wire=True), "ham", by=by, how=how, operator=True
            )
    except SpamdError as error:
        return f"Marking it as ham failed: {error}."
    return "It is marked as ham."


@dataclass
class _Delivery:
    upstream: Upstream
    client: Client
    kept: Kept
    message: bytes
    reached: list[str] = field(default_factory=list)
    # The message was sent for these recipients, and the mail server has not answered.
    in_doubt: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    async def run(self, recipients: list[str]) -> None:
        settings = self.upstream.settings
        # An LMTP server answers DATA once for each recipient, and a Conversation reads one answer.
        step = 1 if settings.protocol == "lmtp" else _RECIPIENTS_AT_ONCE
        try:
            for start in range(0, len(recipients), step):
                conversation = await self.upstream.connect(self.client)
                try:
                    await self._transact(conversation, recipients[start : start + step])
                finally:
                    conversation.quit()
        except UpstreamFailure as failure:
            self.faults.append(f"the mail server at {settings.address} failed: {failure.cause}")

    async def _transact(self, conversation: Conversation, recipients: list[str]) -> None:
        if self.upstream.settings.client_address == "xforward":
            await conversation.forward(self.client)
        sender = self.kept.sender
        mail = (
            f"MAIL FROM:<{sender}>{_parameters(conversation, [sender, *recipients], self.message)}"
        )
        if not self._accepts(await conversation.command(mail), f"the sender <{sender}>"):
            return
        accepted = [
            recipient
            for recipient in recipients
            if self._accepts(await conversation.command(f"RCPT TO:<{recipient}>"), f"<{recipient}>")
        ]

        def content() -> Iterator[bytes]:
            # This runs only once the mail server has agreed to DATA.
            self.in_doubt = accepted
            yield self.message

        if accepted and self._accepts(await conversation.deliver(content()), "the message"):
            self.reached += accepted
        self.in_doubt = []

    def _accepts(self, reply: Reply, what: str) -> bool:
        if not reply.is_success:
            self.faults.append(f"the mail server refused {what}: {reply.code} {reply.text!r}")
        return reply.is_success


def _parameters(conversation: Conversation, addresses: list[str], message: bytes) -> str:
    is_8bit = not message.isascii() and "8BITMIME" in conversation.extensions
    is_utf8 = not "".join(addresses).isascii()
    return " BODY=8BITMIME" * is_8bit + " SMTPUTF8" * is_utf8
