"""Decide which signs follow from the rules of the operator and the users. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from spamd.base.network import IP
from spamd.base.settings import Settings
from spamd.bayes.signs import Found
from spamd.store.known_senders import Known
from spamd.store.patterns import Patterns, types_of
from spamd.store.rule_names import ATTACHMENT, PHRASE, attachment_type
from spamd.store.sender_rules import WHOLE_SITE, SenderRule

SIGNS_OF_RULES = {
    "blocked-attachment",
    "allowed",
    "rejected",
    "blocked",
    "blocked-phrase",
    "disputed",
}
MAX_AUTHORS = 4
_MAX_MATCHED = 10


class Parties(NamedTuple):
    authors: Sequence[str]
    sender: str
    client: IP | None
    recipients: Sequence[str]
    is_author_proved: bool

    @property
    def senders(self) -> list[str]:
        return [*self.authors[:MAX_AUTHORS], self.sender]


def attachment_rules(settings: Settings) -> list[str]:
    return list(map(attachment_type, settings.policy.blocked_attachments))


def content_matches(
    patterns: Patterns, settings: Settings, texts: Iterable[str], file_names: Iterable[str]
) -> tuple[str, ...]:
    """The names of the first few rules on attachments and phrases that match."""
    types = [name for file_name in file_names for name in types_of(file_name)]
    fixed = attachment_rules(settings) if types else ()
    blocked = (name for name in types if name in fixed or name in patterns.names)
    found = dict.fromkeys(chain(blocked, patterns.phrases_in(texts)))
    return tuple(islice(found, _MAX_MATCHED))


def in_rules(
    parties: Parties,
    known: Mapping[str, Known],
    patterns: Patterns,
    matched: Sequence[str],
    is_reply: bool,
) -> Found:
    """One allow among the recipients spares the message, and a block must hold for them all."""
    for name in reversed(matched):
        if name.startswith(PHRASE):
            yield "blocked-phrase", name.removeprefix(PHRASE)
        else:
            yield "blocked-attachment", name.removeprefix(ATTACHMENT)
    allowed = allowed_author(parties, known)
    if allowed and parties.is_author_proved:
        yield "allowed", allowed
        return
    rules = [known[sender].rules for sender in parties.senders]
    rules.append(patterns.about_client(parties.client, parties.recipients or [WHOLE_SITE]))
    blocks = [_block(each, is_reply) for each in zip_longest(*rules, fillvalue=())]
    if not (rule := next(filter(None, blocks), None)):
        return
    if not all(blocks):
        yield "disputed", rule.sender
    # An allowed sender's proof may have failed by accident, so their mail is only tagged.
    elif not allowed and all(each and each.action == "reject" for each in blocks):
        yield "rejected", rule.sender
    else:
        yield "blocked", rule.sender


def allowed_author(parties: Parties, known: Mapping[str, Known]) -> str:
    return next((each for each in parties.authors[:1] if known[each].is_allowed), "")


def _block(rules: Sequence[Sequence[SenderRule]], is_reply: bool) -> SenderRule | None:
    """For one recipient. `rules` has those about each of the message's senders, strongest first."""
    strongest = (next((r for r in each if not r.from_marks), None) for each in rules)
    rejections = (rule for rule in strongest if rule and rule.action == "reject")
    # A user who has junked a sender's mail still wants the answer to a question.
    blocks = (
        rule._replace(action="block")
        for rule in chain(*rules)
        if rule.action != "allow" and not (is_reply and rule.from_marks)
    )
    return next(chain(rejections, blocks), None)
