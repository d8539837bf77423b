"""Decide which signs follow from what is known about a message's sender. No I/O."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from spamd.base.addresses import is_ours
from spamd.base.network import within
from spamd.bayes.sender import SenderEvidence
from spamd.bayes.signs import Found, as_evidence, in_content, is_forged
from spamd.message.facts import Facts
from spamd.message.hosts import site
from spamd.senders.authentication.results import (
    Authentication,
    as_domain,
    author_domains,
)
from spamd.senders.authentication.route import Route
from spamd.senders.impostors.domains import is_free_mail
from spamd.senders.impostors.signs import Claims, Inspection
from spamd.store.known_senders import Known, Question
from spamd.store.sender_rules import SenderRule

_MAX_AUTHORS = 4
_BOUNCE_AUTHORS = ("mailer-daemon@", "postmaster@")


class Case(NamedTuple):
    """All that is known about one message before the store is asked."""

    facts: Facts
    authors: list[str]
    list_address: str
    route: Route
    authentication: Authentication
    # If it is a bounce, the id of the message that it returns.
    returned_ids: Sequence[str] = ()
    claims: Claims = Claims()

    @property
    def question(self) -> Question:
        senders = [*self.authors[:_MAX_AUTHORS], self.route.sender, self.list_address]
        ids = [*self.returned_ids, *self.facts.replies_to]
        return Question(senders, self.route.recipients, ids, self.claims.note_keys)


def weigh(case: Case, known: Mapping[str, Known], threshold: float) -> SenderEvidence:
    """`known` is the store's answer to `case.question`."""
    found = dict([*in_content(case.facts), *_on_the_way(case), *_forgery(case, known)])
    if not is_forged(found):
        found.update(_acquaintance(case, known))
    found.update(_imposture(case, known))
    found.update(_in_rules(case, known, is_reply="reply" in found))
    return as_evidence(found, threshold)


def _in_rules(case: Case, known: Mapping[str, Known], is_reply: bool) -> Found:
    """One allow among the recipients spares the message, and a block must hold for them all."""
    author = _proved_author(case)
    if author and _is_allowed(known[author]):
        yield "allowed", author
        return

    def is_block(rule: SenderRule) -> bool:
        # A user who has junked a sender's mail still wants the answer to a question.
        return rule.action == "block" and not (is_reply and rule.from_marks)

    senders = [*case.authors[:_MAX_AUTHORS], case.route.sender]
    blocks = [
        next(filter(is_block, chain(*rules)), None)
        for rules in zip(*(known[sender].rules for sender in senders), strict=True)
    ]
    if rule := next(filter(None, blocks), None):
        yield "blocked" if all(blocks) else "disputed", rule.sender


def _on_the_way(case: Case) -> Found:
    for kind, name, zone in reversed(case.authentication.listings):
        yield f"listed-{kind}", f"{name} is in {zone}"
    if (line := case.route.settings.senders.earlier_verdict) and case.route.wrote_inside(line):
        yield "earlier-filter", line


def _forgery(case: Case, known: Mapping[str, Known]) -> Found:
    for domain in author_domains(case.authors) if case.authentication.checks else ():
        dmarc = case.authentication.dmarc(domain)
        if dmarc and dmarc.result == "fail" and dmarc.policy in ("quarantine", "reject"):
            name = "forged"
        elif dmarc and _forges_own(case, domain):
            name = "forged-own"
        else:
            continue
        if forwarder := _known_forwarder(case, known):
            yield "forwarded", forwarder
        elif not _is_bounce_of_ours(case, known):
            yield name, domain
        return


def _imposture(case: Case, known: Mapping[str, Known]) -> Found:
    inspection = Inspection(case.claims, case.facts, case.route, known)
    yield from inspection.borrowed_names()
    # A list that our users write to has members at more domains than we can know.
    host = known[case.list_address].is_correspondent and as_domain(case.list_address)
    if not (host and case.authentication.proves(host)) or is_free_mail(site(host)):
        yield from inspection.look_alikes(is_author_proved=bool(_proved_author(case)))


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


def _known_forwarder(case: Case, known: Mapping[str, Known]) -> str:
    """A list or forwarder that the site names or writes to, if the mail came through one."""
    route, found, settings = case.route, case.authentication, case.route.settings.senders
    if within(route.client, settings.forwarder_networks):
        return str(route.client)
    domains = [c.domain for c in found.checks if is_ours(f"x@{c.domain}", settings.forwarders)]
    authors_sites = set(map(site, author_domains(case.authors)))
    for address in (case.list_address, route.sender):
        is_known = known[address].is_correspondent or _is_allowed(known[address])
        # Otherwise, a forged sender at a domain with strict DMARC could vouch for itself.
        if is_known and site(domain := as_domain(address)) not in authors_sites:
            domains.append(domain)
    # If DNS failed for a known forwarder, the mail may well be its own.
    return next((d for d in domains if found.proves(d) or found.cannot_tell(d)), "")


def _is_bounce_of_ours(case: Case, known: Mapping[str, Known]) -> bool:
    """Whether this is a bounce of a user's mail. Real bounces are often unsigned and fail DMARC."""
    author, *others = case.authors
    is_bounce = not case.route.sender and not others and author.startswith(_BOUNCE_AUTHORS)
    return is_bounce and known[author].replies is not None


def _acquaintance(case: Case, known: Mapping[str, Known]) -> Found:
    proved = _proved_author(case)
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


def _is_allowed(known: Known) -> bool:
    return any(rules and rules[0].action == "allow" for rules in known.rules)
