"""Which of a user's messages make correspondents. No I/O."""

import time
from collections.abc import Sequence

from spamd.message.facts import Facts
from spamd.senders.bounces import seen_sending
from spamd.senders.impostors.signs import notes_on
from spamd.store.addresses import canonical
from spamd.store.correspondents import Sent

# Without this limit, one mass mailing could push many real correspondents out.
_MAX_RECIPIENTS = 50
_BOUNCE_SENDERS = ("", "<>", "mailer-daemon")


def from_envelope(facts: Facts, sender: str, recipients: Sequence[str]) -> list[Sent]:
    """What to remember of outgoing mail."""
    sent = _sent(facts, [sender, *facts.authors], recipients, time.time())
    # If the mail server adds the id later, we cannot tell this sender's bounces from false ones.
    return [*sent, seen_sending(sender)] if sent and facts.message_id else sent


def from_sent_folder(facts: Facts, at: float | None) -> list[Sent]:
    """What to remember of a message in a Sent folder: nothing, or one item."""
    return _sent(facts, facts.authors, facts.recipients, at or time.time())


def _sent(facts: Facts, senders: Sequence[str], recipients: Sequence[str], at: float) -> list[Sent]:
    own = set(map(canonical, senders))
    if facts.is_automatic or any(sender.partition("@")[0] in _BOUNCE_SENDERS for sender in own):
        return []
    # People send copies to themselves, and spammers like to forge the recipient's own address.
    others = [to for to in dict.fromkeys(map(canonical, recipients)) if to not in own and "@" in to]
    del others[_MAX_RECIPIENTS:]
    return [Sent(facts.message_id, others, at, notes_on(facts, others))] if others else []
