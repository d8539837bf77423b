"""How much spam each of the site's own logins and machines has sent, and which are stopped."""

import hashlib
from collections.abc import Iterable

import msgspec

from spamd.base.errors import SpamdError
from spamd.base.network import parse_ip, within
from spamd.base.settings.schema import OutgoingSettings
from spamd.store import ALL, Change, Found, Store
from spamd.store.records import decode, encode, read_checked

_HOUR = 3600


class Stop(msgspec.Struct, frozen=True, array_like=True):
    # A login in lower case, or the address of a machine that has none.
    name: str
    at: float
    recipients: int
    # The rest is about the message that passed the limit.
    client: str
    id: str
    subject: str

    @property
    def reason(self) -> str:
        return f"its spam had {self.recipients:,} outside recipients within an hour"

    def __str__(self) -> str:
        return f"{self.name} is stopped from sending, because {self.reason}: see spamd outgoing"


class _Row(msgspec.Struct, frozen=True, array_like=True):
    # When spam last went to each recipient, by a hash of the address.
    sent: dict[bytes, float] = {}
    stop: Stop | None = None

    def in_hour_before(self, moment: float) -> dict[bytes, float]:
        return {recipient: at for recipient, at in self.sent.items() if at > moment - _HOUR}


def is_exempt(settings: OutgoingSettings, name: str) -> bool:
    logins = map(str.lower, settings.exempt_logins)
    return name in logins or within(parse_ip(name), settings.exempt_networks)


def count_spam(store: Store, spam: Stop, recipients: Iterable[str], most: int) -> Stop | None:
    """Count one message, and return the sender's stop if it now has one.

    `spam` describes the stop that this message would cause, apart from the count.
    """
    hashes = [hashlib.blake2b(to.encode(), digest_size=8).digest() for to in recipients]

    def add(found: Found) -> tuple[Change, Stop | None]:
        row = decode(found["outgoing"], _Row).get(spam.name, _Row())
        if row.stop:
            return Change(), row.stop
        row = _Row(row.in_hour_before(spam.at) | dict.fromkeys(hashes, spam.at))
        if len(row.sent) > most:
            row = _Row(stop=msgspec.structs.replace(spam, recipients=len(row.sent)))
        return Change(put={"outgoing": encode({spam.name: row})}), row.stop

    return store.update({"outgoing": [spam.name]}, add)


def stops(store: Store, settings: OutgoingSettings, name: str | None = None) -> list[Stop]:
    """The stops in force, or only this sender's. The oldest is first."""
    rows = read_checked(store, {"outgoing": ALL if name is None else [name]})["outgoing"]
    found = [row.stop for row in decode(rows, _Row).values() if row.stop]
    return sorted((s for s in found if not is_exempt(settings, s.name)), key=lambda s: s.at)


def resume(store: Store, name: str) -> Stop:
    """Lift a stop. The sender's count starts again from zero."""
    key = str(parse_ip(name.strip()) or name.strip().lower())

    def lift(found: Found) -> tuple[Change, Stop]:
        if not (stop := decode(found["outgoing"], _Row).get(key, _Row()).stop):
            raise SpamdError(f"{name} is not stopped; spamd outgoing lists who is")
        return Change(delete={"outgoing": [key]}), stop

    return store.update({"outgoing": [key] if key.isprintable() else []}, lift)


def drop_old_counts(store: Store, now: float) -> None:
    def drop(found: Found) -> tuple[Change, None]:
        rows = decode(found["outgoing"], _Row)
        old = [name for name, row in rows.items() if not (row.stop or row.in_hour_before(now))]
        return Change(delete={"outgoing": old}), None

    store.update({"outgoing": ALL}, drop)
