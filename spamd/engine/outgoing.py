"""Score the site's own mail, and stop a login or a machine that sends spam to strangers."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from spamd.base.addresses import is_ours, matches
from spamd.base.log import log_crash, log_event, log_problem
from spamd.base.settings import Settings
from spamd.engine.decision import Decision
from spamd.engine.envelope import Envelope
from spamd.engine.journal import WRITE_EVERY_SECONDS
from spamd.engine.reply import Reply
from spamd.engine.spool import Spool
from spamd.filter import Filter
from spamd.message import Digest
from spamd.store import Store, StoreError
from spamd.store.addresses import canonical
from spamd.store.known_senders import KnownSenders, Question
from spamd.store.outgoing import Stop, count_spam, drop_old_counts, is_exempt, stops
from spamd.store.recent import NotRecorded, Recent

Result = TypeVar("Result")

STOPPED = Reply(451, "4.7.1 Sending is stopped because of spam. Ask your postmaster to resume it.")

# A thief has the real user's route and address, and often the same webmail program. The filter has
# learned that those are good, so if they counted, they would outweigh any spam.
_BORROWED = (
    "relay:",
    "from:",
    "from-",
    "name:",
    "dkim:",
    "message-id:",
    "user-agent:",
    "x-mailer:",
)
# A forward has our id in its header, and a bounce has it in the header that it returns.
_OUR_ID = re.compile(rb"\nX-Spam-Id: ([0-9a-f]{21})\s")
_ID_WITHIN_BYTES = 200_000


def as_outgoing(message: Digest) -> Digest:
    clues = [clue for clue in message.tokens.clues if not clue.startswith(_BORROWED)]
    # The header of a thief cannot vouch for a quotation either.
    return message._replace(tokens=replace(message.tokens, clues=clues, own_count=None))


class Watch:
    """Whatever fails here, the mail flows and the failure is logged."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._filter = Filter(store, settings.filter)
        self._known = KnownSenders(store, settings.senders.correspondents)
        self._recent = Recent(store, settings.recent)
        self._thread = ThreadPoolExecutor(1, "outgoing")

    async def refusal(self, name: str, envelope: Envelope) -> Reply | None:
        """A sender who is stopped may still write to the postmaster."""
        if not self._may_stop(name) or (
            all(matches(to, ["postmaster@"]) for to in envelope.recipients)
            and not (envelope.is_question or self._outside(envelope, envelope.recipients))
        ):
            return None
        found = await self._ask(lambda: stops(self._store, self._settings.outgoing, name))
        return STOPPED if found else None

    async def judge(
        self, envelope: Envelope, spool: Spool, message: Digest, passed: Decision
    ) -> Decision:
        """`passed` lets the message through and records nothing of it. Only spam changes that."""
        message = as_outgoing(message)
        verdict = await self._ask(lambda: self._filter.judge([message])[0])
        if not verdict or verdict.label == "ham":
            return passed
        spam = passed._replace(verdict=verdict._replace(note="trusted"), digest=message)
        # A spamc client gives no envelope, so the header must do.
        named = message.facts.recipients if envelope.is_question else envelope.recipients
        outside = self._outside(envelope, named)
        if envelope.is_question and not outside:
            outside = [message.identity]  # This stands for any blind copies.
        if not (outside and self._may_stop(spam.sent_by)) or await self._came_in(envelope, spool):
            return spam
        client = str(envelope.client or "")
        cause = Stop(spam.sent_by, time.time(), 0, client, spam.id, message.subject)
        if await self._ask(lambda: self._count(cause, outside)):
            return spam._replace(action="defer", reply=STOPPED)
        return spam

    async def drop_old_counts(self) -> None:
        await self._ask(lambda: drop_old_counts(self._store, time.time()))

    def _may_stop(self, name: str) -> bool:
        return not (self._settings.proxy.observe or is_exempt(self._settings.outgoing, name))

    def _outside(self, envelope: Envelope, recipients: Sequence[str]) -> list[str]:
        """A thief chooses the sender's address, so its domain is not taken for the site's."""
        settings = self._settings
        if settings.upstream.protocol == "lmtp" and envelope.front != "milter":
            return []
        own = [*settings.proxy.accepted_domains, *settings.senders.own_domains]
        if not (own or envelope.login):
            return []  # A machine may be passing on incoming mail, and we cannot tell.
        own += filter(None, [envelope.login.partition("@")[2]])
        return [canonical(to) for to in recipients if not is_ours(to, own)]

    async def _came_in(self, envelope: Envelope, spool: Spool) -> bool:
        """Whether a machine only forwards or bounces mail that the site received.

        Anyone can write an X-Spam-Id, so it must be in the records. A login gets no such excuse,
        because its thief can copy a real id from the mailbox.
        """
        found = None if envelope.login else _OUR_ID.search(b"\n" + spool.read(0, _ID_WITHIN_BYTES))
        if not found:
            return False

        def is_recorded() -> bool:
            with suppress(NotRecorded):
                seen, _ = self._recent.get(found[1].decode())
                return seen.action in ("delivered", "answered") and not seen.sent_by
            return False

        if await self._ask(is_recorded):
            return True
        # A forward can come back to us before its record is written.
        await asyncio.sleep(5 * WRITE_EVERY_SECONDS)
        return bool(await self._ask(is_recorded))

    def _count(self, cause: Stop, outside: list[str]) -> Stop | None:
        (known,) = self._known.ask([Question(outside)])
        if not (strangers := [to for to in outside if not known[to].is_correspondent]):
            return None
        most = self._settings.outgoing.max_spam_recipients
        stop = count_spam(self._store, cause, strangers, most)
        if stop and stop.id == cause.id:
            log_event("stopped", name=stop.name, client=stop.client, id=stop.id, why=stop.reason)
        return stop

    async def _ask(self, work: Callable[[], Result]) -> Result | None:
        seconds = self._settings.store.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except TimeoutError:
            log_problem("store", f"no answer in {seconds:g} s")
        except StoreError as error:
            log_problem("store", str(error))
        except Exception as error:
            log_crash(error)
        return None
