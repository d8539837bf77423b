"""Whose mail is filtered, and what may be refused. No I/O."""

import re

from spamd.base.addresses import matches
from spamd.base.network import within
from spamd.base.settings import Settings
from spamd.base.text import printable
from spamd.bayes.score import logit
from spamd.bayes.signs import is_rejected_by_rule, score_for_rejection
from spamd.bayes.verdict import Verdict
from spamd.engine.edits import fields_named
from spamd.engine.envelope import Envelope
from spamd.engine.reply import Reply
from spamd.engine.spool import MAX_HEADER_BYTES

_MAX_HOPS = 100  # RFC 5321 6.3
# A mail server searches the header again for each field that a milter removes.
_MAX_VERDICT_FIELDS = 1000
_MAX_RESULTS_FIELDS = 300
# These addresses must be able to receive a complaint about the filter (RFC 2142).
_ALWAYS_REACHABLE = ("postmaster@", "abuse@")
# The last line is cut off at the limit, so it may be only the start of a field's name.
_ONLY_FIELDS = re.compile(rb"(?:(?:[!-9;-~]++[ \t]*+:|[ \t]).*+\n?|(?!))++[!-9;-~]*+[ \t]*+")


def header_refusal(header: bytes) -> Reply | None:
    lines = b"\n" + header.lower()
    if lines.count(b"\nreceived:") > _MAX_HOPS:
        return Reply(554, f"5.4.6 Mail loop: more than {_MAX_HOPS} Received lines")
    if lines.count(b"\nx-spam-") > _MAX_VERDICT_FIELDS:
        return Reply(552, f"5.3.4 The header has more than {_MAX_VERDICT_FIELDS} X-Spam fields")
    if lines.count(b"\nauthentication-results") > _MAX_RESULTS_FIELDS:
        return Reply(552, f"5.3.4 More than {_MAX_RESULTS_FIELDS} Authentication-Results fields")
    # Beyond this limit, a forged verdict could not be removed.
    if len(header) >= MAX_HEADER_BYTES and b":" in header[:100] and _ONLY_FIELDS.fullmatch(header):
        return Reply(552, f"5.3.4 The header section is over the limit of {MAX_HEADER_BYTES} bytes")
    return None


def sent_by(settings: Settings, envelope: Envelope) -> str:
    """For outgoing mail, the login, or the address of a machine that has none. Otherwise ""."""
    if envelope.login:
        return printable(envelope.login.lower())
    return str(envelope.origin) if within(envelope.origin, settings.policy.own_networks) else ""


def is_allowed(settings: Settings, envelope: Envelope) -> bool:
    return any(
        within(envelope.origin, allowed.networks) and matches(envelope.sender, [allowed.sender])
        for allowed in settings.policy.allow
    )


def should_reject(settings: Settings, envelope: Envelope, verdict: Verdict) -> bool:
    """SMTP has one answer for all recipients. So if one is protected, all get the message."""
    threshold = settings.filter.reject_threshold
    protected = (*_ALWAYS_REACHABLE, *settings.policy.never_reject)
    return (
        verdict.label == "spam"
        # After the queue, a refusal would bounce to a sender who may be forged.
        and not settings.proxy.after_queue
        and (
            is_rejected_by_rule(verdict)
            or (threshold is not None and score_for_rejection(verdict) >= logit(threshold))
        )
        and not any(matches(recipient, protected) for recipient in envelope.recipients)
    )


def subject_tag(settings: Settings, header: bytes) -> str:
    """The tag to add, or "" if it would break a DKIM signature that may not be checked yet."""
    tag = settings.filter.subject_tag
    breaks = tag and not settings.proxy.after_queue and fields_named(header, "DKIM-Signature")
    return "" if breaks else tag
