"""Decide which signs follow from what is known about a message's sender. No I/O."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from spamd.bayes.sender import SenderEvidence
from spamd.bayes.signs import Found, as_evidence, in_content, is_forged
from spamd.message.facts import Facts
from spamd.message.hosts import is_free_mail, site
from spamd.senders.authentication.results import (
    Authentication,
    as_domain,
    author_domains,
)
from spamd.senders.authentication.route import Route
from spamd.senders.bounces import Returned
from spamd.senders.forwarders import Passage
from spamd.senders.impostors.signs import Claims, Inspection
from spamd.senders.rules import MAX_AUTHORS, Parties, content_matches, in_rules
from spamd.store.known_senders import Known, Question
from spamd.store.patterns import NO_PATTERNS, Patterns

_BOUNCE_AUTHORS = ("mailer-daemon@", "postmaster@")


class Case(NamedTuple):
    """All that is known about one message before the store is asked."""

    facts: Facts
    authors: list[str]
    list_address: str
    route: Route
    authentication: Authentication
    returned: Returned = Returned()
    claims: Claims = Claims()

    @property
    def passage(self) -> Passage | None:
        """None if there is nothing that a list or forwarder could explain."""
        found = self.authentication
        if not found.checks or all(map(found.proves, domains := author_domains(self.authors))):
            return None
        return Passage(self.route, found, domains, self.list_address)

    @property
    def question(self) -> Question:
        senders = [*self.authors[:MAX_AUTHORS], self.route.sender, self.list_address]
        senders += self.returned.names
        ids = [self.returned.message_id, *self.facts.replies_to]
        if passage := self.passage:
            senders += passage.rule_names
            # It may be a user's own post, on its way back.
            ids.insert(0, self.facts.message_id)
        return Question(senders, self.route.recipients, [*filter(None, ids)], self.claims.note_keys)


def weigh(
    case: Case, known: Mapping[str, Known], threshold: float, patterns: Patterns = NO_PATTERNS
) -> SenderEvidence:
    """`known` is the store's answer to `case.question`."""
    found = dict([*in_content(case.facts), *_on_the_way(case)])
    forwarder, is_known = "", False
    if passage := case.passage:
        forwarder, is_known = passage.forwarder(known)
        found.update(_forgery(case, known, forwarder if is_known else ""))
        case = case._replace(authentication=passage.believed(known))
    if case.route.stranger and case.returned.was_never_sent(known):
        found["false-bounce"] = ""
    proved = _proved_author(case)
    route, facts, is_proved = case.route, case.facts, bool(proved)
    if not is_forged(found):
        found.update(_acquaintance(case, known, proved))
    found.update(_imposture(case, known, is_proved))
    parties = Parties(case.authors, route.sender, route.client, route.recipients, is_proved)
    matched = content_matches(patterns, route.settings, facts.shown_texts(), facts.file_names())
    by_rules = dict(in_rules(parties, known, patterns, matched, is_reply="reply" in found))
    return replace(
        as_evidence(found | by_rules, threshold),
        forwarder=forwarder if is_forged(found) else "",
        proved=is_proved,
        matched=matched,
        before_rules=as_evidence(found, threshold).signs if by_rules else (),
    )


def _on_the_way(case: Case) -> Found:
    for kind, name, zone in reversed(case.authentication.listings):
        yield f"listed-{kind}", f"{name} is in {zone}"
    if (line := case.route.settings.senders.earlier_verdict) and case.route.wrote_inside(line):
        yield "earlier-filter", line


def _forgery(case: Case, known: Mapping[str, Known], known_forwarder: str) -> Found:
    for domain in author_domains(case.authors):
        dmarc = case.authentication.dmarc(domain)
        if dmarc and dmarc.result == "fail" and dmarc.policy in ("quarantine", "reject"):
            name = "forged"
        elif dmarc and _forges_own(case, domain):
            name = "forged-own"
        else:
            continue
        if known_forwarder:
            yield "forwarded", known_forwarder
        elif not _is_bounce_of_ours(case, known):
            yield name, domain
        return


def _imposture(case: Case, known: Mapping[str, Known], is_proved: bool) -> Found:
    inspection = Inspection(case.claims, case.facts, case.route, known)
    yield from inspection.borrowed_names()
    # A list that our users write to has members at more domains than we can know.
    host = known[case.list_address].is_correspondent and as_domain(case.list_address)
    if not (host and case.authentication.proves(host)) or is_free_mail(site(host)):
        yield from inspection.look_alikes(is_author_proved=is_proved)


def _forges_own(case: Case, domain: str) -> bool:
    found = case.authentication
    if found.proves(domain) or found.cannot_tell(domain):
        return False
    # A service that the domain's SPF lists is the site's own, whatever sender it gives.
    spf = found.own_spf.result if found.own_spf.domain == domain else "none"
    if case.route.own_domain_of(domain):
        return spf not in ("pass", "temperror", "permerror")
    # We only guess that a recipient's domain is ours, so its own SPF must disown the client.
    return spf == "fail"


def _is_bounce_of_ours(case: Case, known: Mapping[str, Known]) -> bool:
    """Whether this is a bounce of a user's mail. Real bounces are often unsigned and fail DMARC."""
    author, *others = case.authors
    is_bounce = not case.route.sender and not others and author.startswith(_BOUNCE_AUTHORS)
    return is_bounce and known[author].replies is not None


def _acquaintance(case: Case, known: Mapping[str, Known], proved: str) -> Found:
    author = known[case.authors[0] if case.authors else case.route.sender]
    # Anyone can read the id of a message that went to a public mailing list.
    if author.replies == "elsewhere":
        yield "thread", ""
    elif author.replies:
        yield "reply", ""
    if proved and author.is_correspondent:
        yield "correspondent", proved


def _proved_author(case: Case) -> str:
    """Empty if there are several, as we cannot know which one a mail program shows."""
    found, authors = case.authentication, case.authors
    is_proved = found.checks and len(authors) == 1 and found.proves(as_domain(authors[0]))
    return authors[0] if is_proved else ""
