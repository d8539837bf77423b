"""Every sign, with its stated P(A|t), and how the signs of one message combine.

docs/senders.md has the same table, and a test keeps the two in step.
"""

from collections.abc import Iterator, Mapping

from spamd.base.text import printable
from spamd.bayes.score import logit
from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence, Sign
from spamd.bayes.verdict import Verdict
from spamd.message.facts import Facts
from spamd.message.programs import worst_program

# The words cannot outvote these. Where they disagree, the first wins.
_DECISIVE = {
    "gtube": (1 - 1e-12, "It holds GTUBE, the test string for spam filters."),
    "blocked-attachment": (0.999, "Attachments of type {} are blocked."),
    "allowed": (0.001, "It is proved to be from {}, who is allowed."),
    "rejected": (0.999, "The sender {} is blocked, by a rule that rejects."),
    "blocked": (0.999, "The sender {} is blocked."),
    "blocked-phrase": (0.999, "It holds the blocked phrase “{}”."),
    "forged": (0.999, "It claims to be from {}, but fails that domain's DMARC."),
    "forged-own": (0.999, "It claims to be from our own {}, with no proof."),
    "disguised-program": (0.999, "The attachment {} is a program in disguise."),
    "look-alike": (0.999, "{}."),
    "protected-name": (0.999, "It bears our name {}."),
    "reply": (0.001, "It answers a message that one of our users sent."),
    "twin": (0.999, "Its text is nearly that of a message that was marked as spam."),
}
_WEIGHED = {
    "thread": (0.0001, "It refers to a message that one of our users sent to someone else."),
    "correspondent": (0.0001, "It is proved to be from {}, to whom our users have written."),
    "program": (0.999, "The attachment {} is a program or a script."),
    "earlier-filter": (0.999, "An earlier filter called it spam ({})."),
    "listed-client": (0.995, "The client's address is on a block list: {}."),
    "listed-link": (0.995, "It links to a domain that is on a block list: {}."),
    "false-bounce": (0.995, "It is a bounce of a message that none of our users sent."),
    "borrowed-name": (0.98, "It bears our user's name {}."),
    "other-ending": (0.9, "{}, but for its ending."),
    "relayed-name": (0.5, "It bears our name {}, as a list's or a service's mail may."),
    "forwarded": (0.5, "It fails its author's checks, but came through {}, which we know."),
    "disputed": (0.5, "Only some of its recipients block {}."),
}
# No sentence names a recipient.
SIGNS = {
    name: Sign(f"sign:{name}", probability, reason, decisive=name in _DECISIVE)
    for name, (probability, reason) in (_DECISIVE | _WEIGHED).items()
}

# A sign's name, and what its sentence mentions.
Found = Iterator[tuple[str, str]]


def in_content_alone(facts: Facts, threshold: float) -> SenderEvidence:
    """For a stored message, which has no envelope and no client."""
    return as_evidence(dict(in_content(facts)), threshold)


def is_forged(found: Mapping[str, str]) -> bool:
    return "forged" in found or "forged-own" in found


def is_rejected_by_rule(verdict: Verdict) -> bool:
    return any(sign.token == SIGNS["rejected"].token for sign in verdict.signs)


def score_for_rejection(verdict: Verdict) -> float:
    """Signs can save a message from rejection, but only GTUBE can bring it nearer."""
    signs = (sign for sign in verdict.signs if sign.token != SIGNS["gtube"].token)
    return verdict.score - sum(max(logit(sign.probability), 0) for sign in signs)


def as_evidence(
    found: Mapping[str, str],
    threshold: float,
) -> SenderEvidence:
    if not found:
        return NOTHING_KNOWN
    names = [name for name in SIGNS if name in found]
    decider = next((SIGNS[name] for name in names if SIGNS[name].decisive), None)
    signs = []
    for name in names:
        sign = SIGNS[name]
        if decider and logit(sign.probability) * logit(decider.probability) < 0:
            continue
        # A sign that decides for spam reaches the threshold, however high that is set.
        least = threshold if sign is decider and sign.probability > 0.5 else 0
        reason = sign.reason.format(printable(found[name][:200]))
        signs.append(Sign(sign.token, max(sign.probability, least), reason, sign is decider))
    return SenderEvidence(tuple(signs), is_forged(found))


def in_content(facts: Facts) -> Found:
    if facts.has_gtube:
        yield "gtube", ""
    if found := worst_program(facts.attachments):
        program, decides = found
        yield "disguised-program" if decides else "program", str(program)
