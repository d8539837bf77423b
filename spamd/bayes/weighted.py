"""The weighted method: a message counts only as much as it takes to get it right.

Each message adds one weight to all of its tokens, which is the least that brings its own score to
the margin. The weights balance the classes, so P(A|t) = (bad + 1) / (good + bad + 2).
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.doubts import Flags, Floats, doubt
from spamd.bayes.powers import Powers, arrange
from spamd.bayes.score import Label
from spamd.bayes.tables import MAX_TOKENS, Example, Fit, Sizes, Tables

# Ham is pushed further than spam, because losing it costs more.
HAM_MARGIN, SPAM_MARGIN = 24.0, 12.8
# New mail leans towards the class that was seen more, and that is only an accident of which
# folders were at hand. So the margins lean the other way, by these multiples of log(spam / ham).
_HAM_LEAN, _SPAM_LEAN = 1.0, 1.2
_LEAST_SKEW, _MOST_SKEW = -2.5, 6.0
# Marks are nearly all spam and come with no ham to push back, so they are learned more gently.
SPAM_MARK_MARGIN = 5.0
SPAM_MARK_MARGIN_IN_FIT = 6.0
# The most that a message adds to a token. Similar messages with opposite labels would otherwise
# outbid each other without end. A mark may add more, because it must be obeyed.
MAX_WEIGHT, _MAX_MARK_WEIGHT = 2.0, 100.0
# When a mark is learned narrowly, a token that has this much weight gets half a share.
_LIGHT = 0.05
# Heavy tokens then bring a ham only to this score.
_JUST_HAM = -1.0
# A wrong label would be learned hardest of all, so a suspected one gets little weight in each pass.
_MAX_SUSPECTED_WEIGHT = 0.08
_CLOSE_ENOUGH = 0.01
_MAX_STEPS = 30
# The second pass restores the messages that later ones have pushed back.
_PASSES = 2
_FOLDS = 3
_PERIODS = 9
# Messages of each class. With too few, a score says little. With a few more, unusual good mail
# still looks wrong, and leaving it out would lose the mail that is like it.
_LEAST_TO_SCORE, _LEAST_TO_DOUBT = 100, 200


def margin(label: Label, sizes: Sizes) -> float:
    """How far from 0, on its own side, a message's score is brought."""
    skew = min(max(math.log((sizes.spam + 1) / (sizes.ham + 1)), _LEAST_SKEW), _MOST_SKEW)
    return SPAM_MARGIN - _SPAM_LEAN * skew if label == "spam" else HAM_MARGIN + _HAM_LEAN * skew


class _Row(NamedTuple):
    place: int
    numbers: NDArray[np.int32]
    powers: Powers
    is_spam: bool
    marked: bool
    certain: bool
    delivered_at: float
    suspected: bool = False


def fit(examples: Iterable[Example]) -> Fit:
    """The result depends on the order, which must mix the classes."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    rows = []
    for place, (tokens, label, marked, certain, at) in enumerate(examples):
        names, powers = arrange(tokens)
        if names:
            row = np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))
            rows.append(_Row(place, row, powers, label == "spam", marked, certain, at))

    doubted, suspected, held_out = _cross_validate(rows, len(numbers))
    good, bad, _ = _weigh(_chosen(rows, ~doubted, suspected), len(numbers), _PASSES)
    total = good + bad
    kept = np.flatnonzero(total)
    if len(kept) > MAX_TOKENS:
        kept = np.argsort(-total, kind="stable")[:MAX_TOKENS]
    names = list(numbers)
    tables = _entries([names[number] for number in kept.tolist()], good[kept], bad[kept])
    return Fit(tables, [row.place for row in compress(rows, doubted)], held_out)


def _cross_validate(rows: list[_Row], token_count: int) -> tuple[Flags, Flags, dict[int, float]]:
    """Which rows are doubted, which are suspected, and the held-out score of each place.

    Each fold is scored by tables that learned only the others. A doubted row is left out of the
    tables, and a suspected one is learned gently.
    """
    is_spam = np.array([row.is_spam for row in rows], bool)
    certain = np.array([row.certain for row in rows], bool)
    doubted = suspected = np.zeros_like(is_spam)
    if (smaller := min(is_spam.sum(), (~is_spam).sum())) < _LEAST_TO_SCORE:
        return doubted, suspected, {}
    scores = np.zeros(len(rows))
    # The second round scores with tables that are free of the labels that the first one doubted.
    for folds in _folds_by_period(rows, is_spam), np.arange(len(rows)) % _FOLDS:
        for fold in range(_FOLDS):
            others = _chosen(rows, (folds != fold) & ~doubted, suspected)
            # One pass is enough here, and a second would learn the wrong labels harder.
            *_, log_odds = _weigh(others, token_count, 1)
            tested = compress(rows, folds == fold)
            scores[folds == fold] = [_score(log_odds.take(r.numbers), r.powers) for r in tested]
        if smaller < _LEAST_TO_DOUBT:
            break
        contradicted, suspected = doubt(scores, is_spam, doubted)
        # A certain label stays suspected here, or one odd mark could make right labels look wrong.
        doubted = contradicted & ~certain
        if not contradicted.any():
            break
    held_out = {row.place: score for row, score in zip(rows, scores.tolist(), strict=True)}
    return doubted, suspected & ~certain, held_out


def _folds_by_period(rows: list[_Row], is_spam: Flags) -> NDArray[np.intp]:
    """Each period stays in one fold, or a misfiled campaign would vouch for itself."""
    times = np.array([row.delivered_at for row in rows])
    folds = np.zeros(len(rows), np.intp)
    for own in is_spam, ~is_spam:
        ranks = times[own].argsort(kind="stable").argsort()
        folds[own] = ranks * _PERIODS // len(ranks) % _FOLDS
    return folds


def _chosen(rows: list[_Row], wanted: Flags, suspected: Flags) -> list[_Row]:
    pairs = compress(zip(rows, suspected, strict=True), wanted)
    return [row._replace(suspected=True) if is_suspected else row for row, is_suspected in pairs]


def _score(log_odds: Floats, powers: Powers) -> float:
    """As `Reading.learned`, on an array, which it reorders."""
    own_count, subject_start, content_count, chosen_count, _, _ = powers
    subject, header = _sum(log_odds[subject_start:content_count]), _sum(log_odds[content_count:])
    own = content = _sum_of_highest(log_odds[:own_count], chosen_count)
    if own_count < content_count:
        content = _sum_of_highest(log_odds[:content_count], chosen_count)
    return sum(powers.parts(own, content, subject, header))


def _sum_of_highest(values: Floats, count: int) -> float:
    values.sort()
    return _sum(values[-count:])


def _sum(few: Floats) -> float:
    # This is quicker than NumPy's sum for the few dozen values that a part has.
    return float(sum(few.tolist()))


def _weigh(rows: list[_Row], token_count: int, passes: int) -> tuple[Floats, Floats, Floats]:
    """The tables `good` and `bad`, and the log-odds."""
    spam_count = sum(row.is_spam for row in rows)
    sizes = Sizes(len(rows) - spam_count, spam_count)
    ham_margin, spam_margin = margin("ham", sizes), margin("spam", sizes)
    good, bad = np.zeros(token_count), np.zeros(token_count)
    # These are kept up to date, so that a message that needs no more weight is quick to score.
    log_odds = np.zeros(token_count)
    for row in rows * passes:
        spam_goal = SPAM_MARK_MARGIN_IN_FIT if row.marked else spam_margin
        goal = spam_goal if row.is_spam else -ham_margin
        shortfall = _shortfall(log_odds.take(row.numbers), row.powers, goal)
        if shortfall > _CLOSE_ENOUGH:
            at = row.numbers.astype(np.intp)
            most = _MAX_SUSPECTED_WEIGHT if row.suspected else _most_weight(row.marked)
            added = _least_weight(good[at], bad[at], row.powers, goal, shortfall, most)
            (bad if row.is_spam else good)[at] += added
            log_odds[at] = np.log((bad[at] + 1) / (good[at] + 1))
    return good, bad, log_odds


def learn(known: Tables, example: Example, sizes: Sizes, *, narrowly: bool = False) -> Tables:
    """The entries that one more example changes.

    A message shares its heavy tokens with much mail of the other class. A fit balances them against
    that mail, but one example cannot. So `narrowly` moves the lightest tokens first.
    """
    tokens, powers = arrange(example.tokens)
    good = np.array([known.good.get(token, 0.0) for token in tokens])
    bad = np.array([known.bad.get(token, 0.0) for token in tokens])
    if example.label == "ham":
        own, goal = good, -margin("ham", sizes)
    else:
        own, goal = bad, SPAM_MARK_MARGIN if example.marked else margin("spam", sizes)
    most, before = _most_weight(example.marked), own.copy()
    # Each step has a goal, each token's share of the weight, and the limit of that weight.
    steps: list[tuple[float, Floats | float, float]] = [(goal, 1.0, most)]
    if narrowly:
        # Heavy tokens move only as far as it takes to correct the verdict.
        shares = 1 / (1 + ((good + bad) / _LIGHT) ** 3)
        steps = [(goal, shares, most), (max(goal, _JUST_HAM), shares, most / shares.min(initial=1))]
    for aim, share, limit in steps:
        shortfall = _shortfall(np.log((bad + 1) / (good + 1)), powers, aim)
        if shortfall > _CLOSE_ENOUGH:
            own += _least_weight(good, bad, powers, aim, shortfall, limit, share)
    return _entries(tokens, good, bad) if (own > before).any() else Tables()


def _most_weight(marked: bool) -> float:
    return _MAX_MARK_WEIGHT if marked else MAX_WEIGHT


def _shortfall(log_odds: Floats, powers: Powers, goal: float) -> float:
    score = _score(log_odds, powers)
    return goal - score if goal > 0 else score - goal


def _least_weight(
    good: Floats,
    bad: Floats,
    powers: Powers,
    goal: float,
    shortfall: float,
    limit: float,
    share: Floats | float = 1,
) -> Floats | float:
    """What to add to `bad` for a positive goal, or to `good` for a negative one.

    Each token gets its share of one weight, which the secant method finds. The score has bends, so
    a guess outside the known bounds is replaced by their middle.
    """
    good, bad = good + 1, bad + 1
    low, high = 0.0, math.inf
    last_weight, weight = 0.0, min(shortfall / 100, limit)
    for _ in range(_MAX_STEPS):
        added = np.minimum(weight * share, _MAX_MARK_WEIGHT)
        odds = (bad + added) / good if goal > 0 else bad / (good + added)
        last_shortfall, shortfall = shortfall, _shortfall(np.log(odds), powers, goal)
        low, high = (weight, high) if shortfall > 0 else (low, weight)
        if abs(shortfall) < _CLOSE_ENOUGH or low == limit:
            break
        gain = last_shortfall - shortfall
        guess = weight + shortfall * (weight - last_weight) / gain if gain else math.inf
        last_weight = weight
        weight = min(guess if low < guess < high else (low + high) / 2, limit)
    return added


def _entries(tokens: list[str], good: Floats, bad: Floats) -> Tables:
    # Short decimals keep the store small.
    good, bad = good.round(6), bad.round(6)
    probability = ((bad + 1) / (good + bad + 2)).round(10)
    return Tables(
        good={t: weight for t, weight in zip(tokens, good.tolist(), strict=True) if weight},
        bad={t: weight for t, weight in zip(tokens, bad.tolist(), strict=True) if weight},
        probability=dict(zip(tokens, probability.tolist(), strict=True)),
    )
