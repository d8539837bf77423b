"""Find out who sent an incoming message, and remember whom the site's users write to."""

import asyncio

from spamd.base.log import log_crash, log_problem
from spamd.base.network import within
from spamd.base.settings import Settings
from spamd.engine.edits import Change, Edits, fields_named
from spamd.engine.envelope import Envelope
from spamd.engine.spool import Spool
from spamd.message.facts import Facts
from spamd.senders.authentication.authenticator import Authenticator
from spamd.senders.authentication.results import (
    FIELD,
    claims_no_more_than,
    field_value,
    may_bear_name,
)
from spamd.senders.authentication.route import Route, was_signed_in
from spamd.senders.bounces import Returned
from spamd.senders.evidence import Case
from spamd.senders.impostors.signs import Claims
from spamd.senders.outgoing import from_envelope, from_sent_folder
from spamd.store import Store, StoreError
from spamd.store.correspondents import Sent, remember

_RETRY_SECONDS = 1
# While the store is down, this many outgoing messages wait to be remembered.
_MAX_UNWRITTEN = 5000
_RETURNED_WITHIN_BYTES = 200_000


class Incoming:
    def __init__(self, settings: Settings, hostname: str) -> None:
        self._settings = settings
        self._hostname = hostname
        self._authenticator = Authenticator(settings)

    async def examine(self, envelope: Envelope, spool: Spool, facts: Facts | None) -> Case:
        """Without `facts`, only the header is read."""
        facts = facts or _facts_in_header(spool)
        route = Route(
            self._settings,
            spool.header,
            envelope.origin,
            envelope.helo,
            envelope.sender,
            envelope.recipients,
            via_mail_server=bool(envelope.front),
            is_entry_hidden=envelope.front == "milter",
        )
        authors = facts.authors
        authentication = await self._authenticator.authenticate(
            route, authors, facts.link_hosts, lambda: spool.pieces(_body_start(spool))
        )
        list_address = ""
        if authentication.checks:
            # A list without List-Post usually takes mail at its id, with the first dot read as @.
            list_address = facts.list_post or facts.list_id.replace(".", "@", 1)
        returned = Returned() if envelope.sender else _returned(spool, envelope)
        return Case(facts, authors, list_address, route, authentication, returned, Claims.of(facts))

    def with_results(self, edits: Edits, case: Case) -> Edits:
        """Add our Authentication-Results, and remove those that only claim to be ours."""
        route, checked = case.route, self._authenticator.checks_itself(case.route)
        # If we add no results, the mail server in front may have added its own under our name.
        if not checked and (route.via_mail_server or not route.stranger):
            return edits
        ours = removals_of_results(route.header, self._hostname)
        genuine = _written_by_the_site(case) if ours and route.via_mail_server else ()
        forged = [field for field in ours if field.occurrence not in genuine]
        edits = edits._replace(changed=[*edits.changed, *forged])
        if checked and case.authentication.checks:
            return edits.with_first(FIELD, field_value(self._hostname, case.authentication))
        return edits


class Outgoing:
    """Writes in the background, so that the store never holds up a user's mail."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._is_wanted = settings.senders.correspondents
        self._own_networks = settings.policy.own_networks
        self._store = store
        self._unwritten: list[Sent] = []
        self._has_work = asyncio.Event()

    def note(self, envelope: Envelope, spool: Spool) -> None:
        """Call it for every message that was delivered."""
        is_outgoing = self._is_wanted and (
            envelope.login
            or within(envelope.origin, self._own_networks)
            or (envelope.front == "forwarded" and was_signed_in(spool.header))
        )
        # Mail that has our id came in earlier, and a user is only having it forwarded.
        if not is_outgoing or fields_named(spool.header, "X-Spam-Id"):
            return
        facts = _facts_in_header(spool)
        if envelope.is_question:
            self._unwritten += from_sent_folder(facts, None)
        else:
            self._unwritten += from_envelope(facts, envelope.sender, envelope.recipients)
        del self._unwritten[_MAX_UNWRITTEN:]
        self._has_work.set()

    async def keep_writing(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            if not await self.flush():
                await asyncio.sleep(_RETRY_SECONDS)
                self._has_work.set()

    async def flush(self) -> bool:
        """False if the store failed, in which case the messages wait for the next try."""
        batch, self._unwritten = self._unwritten, []
        try:
            if batch:
                await asyncio.to_thread(remember, self._store, batch)
        except StoreError as error:
            log_problem("store", str(error))
            self._unwritten += batch
            return False
        except Exception as error:
            log_crash(error)
        return True


def removals_of_results(header: bytes, hostname: str) -> list[Change]:
    """The changes that remove each Authentication-Results that bears our name."""
    return [
        field._replace(value=None)
        for field in fields_named(header, FIELD)
        if may_bear_name(field.value or b"", hostname.lower())
    ]


def _written_by_the_site(case: Case) -> list[int]:
    """Which Authentication-Results an earlier milter, such as OpenDKIM, wrote, counted from 1.

    Unless we see it above the mail server's Received line, which Postfix hides from a milter, it
    looks just like one from the sender. Then it stays only if it claims nothing that we would deny.
    """
    above = len(case.route.fields_above_entry())
    results = [
        place < above or claims_no_more_than(value, case.authentication)
        for place, (name, value) in enumerate(case.route.fields_beside_entry())
        if name.rstrip().decode().lower() == FIELD.lower()
    ]
    return [number for number, stays in enumerate(results, 1) if stays]


def _facts_in_header(spool: Spool) -> Facts:
    return Facts(spool.header.replace(b"\r\n", b"\n"))


def _returned(spool: Spool, envelope: Envelope) -> Returned:
    start = spool.read(len(spool.header), _RETURNED_WITHIN_BYTES).replace(b"\r\n", b"\n")
    return Returned.of(Facts(start), envelope.recipients)


def _body_start(spool: Spool) -> int:
    end = len(spool.header)
    return end + spool.read(end, 2).find(b"\n") + 1
