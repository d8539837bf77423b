"""How good the filter is on the site's own mail, by the held-out scores of the last fit."""

from bisect import bisect_left
from typing import NamedTuple

import msgspec

from spamd.base.settings.schema import FilterSettings
from spamd.bayes.intervals import Estimate, wilson
from spamd.bayes.score import logit
from spamd.store import Store
from spamd.store.records import decode, read_checked

CONFIDENCE = 0.95

_REJECT_THRESHOLDS = (0.9999, 0.999999, 0.99999999, 0.9999999999)
# With no error among this many ham, the true rate is very likely below 4 in 1,000.
HAM_FOR_REJECTING = 1000
# Good mail that is still to come may score higher than any so far.
_REJECT_MARGIN = 4.0


class HeldOut(msgspec.Struct, frozen=True):
    """Scores from tables that had not learned the message. Doubted lessons are left out."""

    ham: list[float]
    spam: list[float]
    # The share of spam in the mail of the period that both classes cover.
    spam_share: float


class Errors(NamedTuple):
    """The mistakes at one threshold. Each estimate is a share, with its interval."""

    threshold: float
    ham_lost_count: int
    spam_missed_count: int
    ham_lost: Estimate
    spam_missed: Estimate


class Quality(NamedTuple):
    # The numbers of messages that were scored.
    ham: int
    spam: int
    tag: Errors
    # None if no reject threshold is set.
    reject: Errors | None
    # The errors at the lowest reject threshold that looks safe. None if none does.
    advised_reject: Errors | None
    # The share of live mail that would be tagged if it were like the training mail.
    expected_tag_rate: float


def read_quality(store: Store, settings: FilterSettings) -> Quality | None:
    """None if the last fit had too little mail to tell."""
    scores = decode(read_checked(store, {"fit": ["held out"]})["fit"], HeldOut).get("held out")
    if not (scores and scores.ham and scores.spam):
        return None
    tag, reject = _errors(scores, settings.threshold), settings.reject_threshold
    safe = [
        threshold
        for threshold in _REJECT_THRESHOLDS
        if len(scores.ham) >= HAM_FOR_REJECTING
        and threshold > settings.threshold
        and logit(threshold) >= scores.ham[-1] + _REJECT_MARGIN
    ]
    share = scores.spam_share
    return Quality(
        len(scores.ham),
        len(scores.spam),
        tag,
        _errors(scores, reject) if reject else None,
        _errors(scores, safe[0]) if safe else None,
        share * (1 - tag.spam_missed.value) + (1 - share) * tag.ham_lost.value,
    )


def _errors(scores: HeldOut, threshold: float) -> Errors:
    lost = len(scores.ham) - bisect_left(scores.ham, logit(threshold))
    missed = bisect_left(scores.spam, logit(threshold))
    shares = wilson(lost, len(scores.ham), CONFIDENCE), wilson(missed, len(scores.spam), CONFIDENCE)
    return Errors(threshold, lost, missed, *shares)
