"""What `spamd status` and `spamd check` say about the training."""

import time
from collections.abc import Iterator

from spamd.base.advice import Advice
from spamd.base.settings import Settings
from spamd.filter import still_needed
from spamd.learning.lessons import DAY
from spamd.learning.quality import HAM_FOR_REJECTING, Quality, read_quality
from spamd.learning.schedule import survey
from spamd.store import Store
from spamd.store.recent import Recent
from spamd.store.records import State, describe_loss

# Live mail is far from the training mail if its odds of being tagged differ by this factor.
FAR = 5
_LEAST_LIVE = 200
OLDER_TABLES = (
    "an earlier release fitted the tables, so more spam is missed until they are fitted again:"
    " the daemon does that when it starts, and so does spamd train"
)


def readiness(store: Store, settings: Settings) -> Advice:
    state, lost = survey(store)
    if lost:
        return Advice("problem", "training", f"not ready: the store {describe_loss(lost)}")
    if needed := still_needed(state, settings.filter):
        text = f"not ready: nothing is called spam for its words until it learns {needed}"
        return Advice("warning", "training", text)
    return Advice("ok", "training", "ready")


def pending(state: State) -> Iterator[Advice]:
    """What the operator should look at."""
    if state.has_older_formula:
        yield Advice("warning", "training", OLDER_TABLES)
    if state.waiting:
        marks = _counted(state.waiting, "mark waits", "marks wait")
        yield Advice(
            "warning", "training", f"{marks} for a second user or for you: see spamd waiting"
        )
    if state.doubted:
        labels = _counted(state.doubted, "label is", "labels are")
        yield Advice(
            "ok", "training", f"{labels} doubted and left out of the tables: see spamd doubts"
        )
    if state.older_tokeniser:
        messages = _counted(state.older_tokeniser, "message has", "messages have")
        text = f"{messages} an older tokeniser's tokens"
        yield Advice("ok", "training", f"{text}, which serve until train reads that mail again")


def _counted(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"


def findings(store: Store, settings: Settings) -> list[Advice]:
    """All that `check` says about the training. Raises StoreError if the store fails."""
    state, _ = survey(store)
    found = [readiness(store, settings), *pending(state)]
    if quality := read_quality(store, settings.filter):
        found += [_rejecting(quality, state.doubted), *_live_rate(store, settings, quality)]
    return found


def _rejecting(quality: Quality, doubted: int) -> Advice:
    advised, actual = quality.advised_reject, quality.reject
    if advised:
        text = (
            f"filter.reject_threshold = {advised.threshold} would reject"
            f" {1 - advised.spam_missed.value:.0%} of your spam and none of {quality.ham} ham"
        ) + (", not counting doubted labels" if doubted else "")
    elif quality.ham < HAM_FOR_REJECTING:
        text = f"no reject threshold is advised until {HAM_FOR_REJECTING} ham are learned"
    else:
        text = "no reject threshold is advised, because some of your ham scores too high"
    if actual and actual.ham_lost_count:
        lost = f"{actual.ham_lost_count} of {quality.ham} ham"
        return Advice(
            "warning", "training", f"rejecting at {actual.threshold} would lose {lost}; {text}"
        )
    return Advice("ok", "training", text)


def _live_rate(store: Store, settings: Settings, quality: Quality) -> Iterator[Advice]:
    since = time.time() - DAY
    scored = [
        sighting
        for sighting in Recent(store, settings.recent).search()
        if not sighting.note and sighting.action != "deferred"
    ]
    # The last day shows a change soonest. A quiet site needs a longer time.
    live = scored[: max(sum(sighting.at >= since for sighting in scored), _LEAST_LIVE)]
    if len(live) < _LEAST_LIVE:
        return
    rate, expected = sum(s.label == "spam" for s in live) / len(live), quality.expected_tag_rate
    text = f"{rate:.0%} of the last {len(live)} messages were tagged"
    text += f", and the training mail suggests {expected:.0%}"
    low, high = sorted([rate * (1 - expected), expected * (1 - rate)])
    if high > FAR * low:
        yield Advice(
            "warning", "training", f"{text}: look at spamd recent, and train on recent mail"
        )
    else:
        yield Advice("ok", "training", text)
