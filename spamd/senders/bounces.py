"""Bounces of mail that a spammer sent in a user's name. No I/O."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spamd.message.facts import Facts
from spamd.store.addresses import canonical
from spamd.store.correspondents import Sent
from spamd.store.known_senders import Known

# An address that has sent nothing through us for so long may now send by another way.
_WATCHED_SECONDS = 30 * 86400
_MAX_ADDRESSES = 4


class Returned(NamedTuple):
    """What a bounce says of the message that it returns."""

    message_id: str = ""
    recipients: Sequence[str] = ()
    # The name under which the store notes that we see the mail of the bounce's recipient.
    watch: str = ""

    @classmethod
    def of(cls, quoted: Facts, bounced_to: Sequence[str]) -> "Returned":
        """Servers attach the returned header or quote it, so `quoted` is the bounce's body."""
        # We keep no id for automatic mail, nor for mail that came in and was forwarded.
        would_know = not (quoted.is_automatic or b"X-Spam-Id:" in quoted.header)
        if not (quoted.message_id and would_know and len(bounced_to) == 1):
            return cls(quoted.message_id)
        return cls(quoted.message_id, quoted.recipients[:_MAX_ADDRESSES], _watch(bounced_to[0]))

    @property
    def names(self) -> list[str]:
        """What to ask the store about."""
        return [self.watch, *self.recipients] if self.watch else []

    def was_never_sent(self, known: Mapping[str, Known]) -> bool:
        if not self.watch or known[self.watch].replies:
            return False
        is_watched = time.time() - known[self.watch].written_at < _WATCHED_SECONDS
        # A relay may have given the message another id, but it still went to a correspondent.
        return is_watched and not any(known[to].is_correspondent for to in self.recipients)


def seen_sending(sender: str) -> Sent:
    """Notes that this envelope sender's mail passes through us. It is kept as a correspondent."""
    return Sent("", [_watch(sender)], time.time())


def _watch(sender: str) -> str:
    return canonical(f"mail from {canonical(sender)}")
