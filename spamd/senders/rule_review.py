"""Hold rules against recorded mail: what a new rule would match, and what the rules say now."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.bayes.sender import SenderEvidence, Sign
from spamd.bayes.signs import as_evidence, in_content_alone
from spamd.message import Digest
from spamd.message.addresses import mailboxes
from spamd.message.words import words
from spamd.senders.rules import (
    SIGNS_OF_RULES,
    Parties,
    allowed_author,
    attachment_rules,
    content_matches,
    in_rules,
)
from spamd.store import Store
from spamd.store.addresses import canonical
from spamd.store.known_senders import Known, KnownSenders, Question
from spamd.store.patterns import Patterns
from spamd.store.recent import Recent, Sighting
from spamd.store.records import encode, read_state, unpack_tokens
from spamd.store.rule_names import PHRASE, kind_of
from spamd.store.sender_rules import WHOLE_SITE, RuleAction, SenderRule, SenderRules

_NO_LOOKUPS = "dns.lookups is false, so no sender can be proved"
_TOKENS_AT_ONCE = 250
_EXAMPLES = 5
_UNKNOWN = Parties([], "", None, [], is_author_proved=False)


class Preview(NamedTuple):
    rule: SenderRule
    recorded: int
    matched: list[Sighting]
    # Records keep a text's words without their order. These have all the words of a phrase.
    possible: list[Sighting]
    # Why the rule would not do what it says.
    warnings: list[str]

    @property
    def summary(self) -> str:
        if kind_of(self.rule.sender) == "via":
            return "The records cannot tell which mail came this way."
        if not self.recorded:
            return "No recent mail is recorded, so there is nothing to try it on."
        recorded = f"{self.recorded:,} recent message{'s' * (self.recorded > 1)}"
        text = f"Of {recorded}, it matches {_counted(self.matched)}."
        if self.possible:
            text += f" Another {_counted(self.possible)} had its words, perhaps in another order."
        return text

    @property
    def examples(self) -> list[Sighting]:
        """The newest of those whose verdict it would have changed."""
        changed = "spam" if self.rule.action == "allow" else "ham"
        return [s for s in (*self.matched, *self.possible) if s.label == changed][:_EXAMPLES]


def preview(store: Store, settings: Settings, rule: SenderRule) -> Preview:
    rows = encode({rule.sender: {rule.recipient: rule.action}})
    rules, patterns = SenderRules({"lists": rows, "tastes": {}}), Patterns(rows)

    def matches(seen: Sighting) -> bool:
        if kind_of(rule.sender) in ("phrase", "attachment"):
            return rule.sender in content_matches(patterns, settings, *_content(seen))
        parties = _parties(seen)
        recipients = parties.recipients if rule.recipient else [WHOLE_SITE]
        senders = parties.authors[:1] if rule.action == "allow" else parties.senders
        return any(patterns.about_client(parties.client, recipients)) or any(
            rules.applying(canonical(sender), to) for sender in senders for to in recipients
        )

    incoming = [seen for seen in Recent(store, settings.recent).search() if not seen.sent_by]
    found = {seen.id: seen for seen in incoming if matches(seen)}
    matched, possible = list(found.values()), list[Sighting]()
    if kind_of(rule.sender) == "phrase":
        wanted = words(rule.sender.removeprefix(PHRASE))
        holding = _holding(store, [seen for seen in incoming if seen.id not in found], wanted)
        (possible if wanted[1:] else matched).extend(holding)
    warnings = list(_warnings(store, settings, rule, matched))
    return Preview(rule, len(incoming), matched, possible, warnings)


def replacement(rule: SenderRule, was: RuleAction | None) -> str:
    """A sentence about the rule that was there before. Empty if there was none."""
    if was == rule.action:
        return "That rule was there already."
    return f"It replaces the rule to {was} {rule.scope}." if was else ""


class RulesNow:
    """Judges stored mail by today's rules. Safe to share between threads."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._settings = settings
        self._known = KnownSenders(store, with_correspondents=False)

    def evidence(self, records: Sequence[tuple[Digest, Sighting | None]]) -> list[SenderEvidence]:
        """Without its record, only the rules on a message's content can be tried."""
        parties = [_parties(seen) if seen else _UNKNOWN for _, seen in records]
        answers = self._known.ask([Question(each.senders, each.recipients) for each in parties])
        return list(map(self._revised, records, parties, answers))

    def _revised(
        self, record: tuple[Digest, Sighting | None], parties: Parties, known: dict[str, Known]
    ) -> SenderEvidence:
        (message, seen), settings, patterns = record, self._settings, self._known.patterns
        facts, threshold = message.facts, settings.filter.threshold
        then = seen.evidence if seen else in_content_alone(facts, threshold)
        if seen and seen.sent_by:
            return then
        content = (
            _content(seen)
            if seen and not facts.header
            else (facts.shown_texts(), facts.file_names())
        )
        fixed = attachment_rules(settings)
        matched = [name for name in then.matched if name in patterns.names or name in fixed]
        matched += content_matches(patterns, settings, *content)
        before = {_name(sign): sign for sign in then.before_rules or then.signs}
        others = {name: sign for name, sign in before.items() if name not in SIGNS_OF_RULES}
        by_rules = dict(in_rules(parties, known, patterns, matched, is_reply="reply" in others))
        signs = [
            replace(sign, reason=others.get(_name(sign), sign).reason)
            for sign in as_evidence(dict.fromkeys(others, "") | by_rules, threshold).signs
        ]
        if (author := allowed_author(parties, known)) and not parties.is_author_proved:
            why = "nothing proved that it sent this message" if _checks(settings) else _NO_LOOKUPS
            signs.append(Sign("sign:unproved", 0.5, f"The allow for {author} cannot hold: {why}."))
        return replace(then, signs=tuple(signs))


def _warnings(
    store: Store, settings: Settings, rule: SenderRule, matched: list[Sighting]
) -> Iterator[str]:
    if read_state(store).method == "classic":
        yield "This has no effect while the method is classic, which judges only the words."
    elif rule.action != "allow" and settings.proxy.observe:
        yield "While spamd only observes, this mail is still delivered with no tag."
    elif rule.action == "reject" and settings.proxy.after_queue:
        yield "With proxy.after_queue the mail is only tagged, because a refusal would bounce."
    elif rule.action == "allow" and not _checks(settings):
        yield f"This has no effect while {_NO_LOOKUPS}."
    elif rule.action == "allow" and kind_of(rule.sender) == "sender":
        proofs = [seen.evidence.proved for seen in matched if seen.evidence.proved is not None]
        if not proofs:
            yield "It will hold only for mail that SPF or DKIM proves to be from this sender."
        elif not all(proofs):
            yield (
                f"It cannot hold for mail like {proofs.count(False):,} of these messages, which had"
                " no proof of their sender. For a sender without SPF or DKIM, use policy.allow."
            )


def _checks(settings: Settings) -> bool:
    return bool(settings.dns.lookups or settings.senders.results_from)


def _holding(store: Store, sightings: list[Sighting], wanted: list[str]) -> Iterator[Sighting]:
    for start in range(0, len(sightings), _TOKENS_AT_ONCE):
        some = {seen.id: seen for seen in sightings[start : start + _TOKENS_AT_ONCE]}
        rows = store.read({"recent_tokens": some})["recent_tokens"]
        for id, seen in some.items():
            if id in rows and unpack_tokens(rows[id]).words.keys() >= {*wanted}:
                yield seen


def _parties(seen: Sighting) -> Parties:
    authors = [each.address for each in mailboxes(seen.author.encode()) if each.address]
    is_proved = bool(seen.evidence.proved)
    return Parties(authors, seen.sender, parse_ip(seen.client), seen.recipients, is_proved)


def _content(seen: Sighting) -> tuple[list[str], list[str]]:
    """The texts and the file names that a record keeps."""
    names = [each.name for each in mailboxes(seen.author.encode())]
    return [seen.subject, *names], seen.outline.file_names


def _name(sign: Sign) -> str:
    return sign.token.removeprefix("sign:")


def _counted(sightings: list[Sighting]) -> str:
    ham = sum(seen.label == "ham" for seen in sightings)
    return f"{len(sightings):,}" + (f" ({ham:,} passed as ham)" if sightings else "")
