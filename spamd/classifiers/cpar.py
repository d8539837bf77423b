"""CPAR, classification based on predictive association rules (Yin and Han, 2003).

Nothing is mined. A rule grows by the condition with the greatest FOIL gain, and forks where others
are nearly as good. The rows that it covers lose weight instead of being removed, so each comes to
have several rules. A class scores the mean expected accuracy of its best k matching rules.

The gain uses natural logarithms. A rule forks in at most 8 ways, and `max_rules` is for each class.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.rule_set import RuleSet
from spamd.classifiers.rules import Condition, Rule
from spamd.classifiers.schema import Floats, Ints, require
from spamd.classifiers.table import Table

# The paper's settings.
_MIN_GAIN = 0.7
_NEARLY_AS_GOOD = 0.99
_WEIGHT_LEFT = 0.05

# Without this limit, equal columns would make the number of rules grow exponentially.
_MAX_FORKS = 8


class CPAR(RuleSet):
    def __init__(
        self,
        table: Table,
        *,
        best: int = 5,
        decay: float = 2 / 3,
        max_length: int = 6,
        max_rules: int = 1000,
    ) -> None:
        """`max_rules` bounds the rules grown for each class, repeats included."""
        require(min(best, max_length, max_rules) >= 1, "best and the limits must be 1 or more")
        require(0 <= decay < 1, "decay must be in [0, 1)")
        self._best = best
        matrix = BitMatrix(table, absences=True)
        rules: dict[tuple[int, frozenset[Condition]], Rule] = {}
        for target in range(len(table.schema.classes)):
            for rule in islice(_Grower(matrix, target, decay, max_length).rules(), max_rules):
                rules.setdefault((target, frozenset(rule.conditions)), rule)
        super().__init__(table, sorted(rules.values(), key=lambda rule: -_accuracy(rule)))

    def weigh(self, cells: Floats) -> Floats:
        accuracies: list[list[float]] = [[] for _ in self.class_sizes]
        for rule in self.match(cells):
            if len(accuracies[rule.target]) < self._best:
                accuracies[rule.target].append(_accuracy(rule))
        return np.array([sum(each) / max(len(each), 1) for each in accuracies])


def _accuracy(rule: Rule) -> float:
    return float(rule.laplace()[rule.target])


def foil_gain(positive: Floats, negative: Floats, precision_before: float) -> Floats:
    """The FOIL gain of each condition, from the weights of the rows that meet it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = positive * np.log(positive / (positive + negative) / precision_before)
    return np.where(positive > 0, gains, 0)


class _Grower:
    def __init__(self, matrix: BitMatrix, target: int, decay: float, max_length: int) -> None:
        self._matrix, self._target = matrix, target
        self._decay, self._max_length = decay, max_length
        self._positive = matrix.table.labels == target
        self._weights = np.ones(len(matrix.table))

    def rules(self) -> Iterator[Rule]:
        table = self._matrix.table
        enough = _WEIGHT_LEFT * self._positive.sum()
        while self._weights[self._positive].sum() > enough:
            forks = list(islice(self._grow((), np.arange(len(table))), _MAX_FORKS))
            if not forks:
                return
            for conditions, rows in {frozenset(fork[0]): fork for fork in forks}.values():
                self._weights[rows[self._positive[rows]]] *= self._decay
                counts = tuple(table.count(rows).tolist())
                yield Rule(conditions, table.schema.classes, counts, self._target)

    def _grow(
        self, conditions: tuple[Condition, ...], rows: Ints
    ) -> Iterator[tuple[tuple[Condition, ...], Ints]]:
        places = self._best_conditions(rows) if len(conditions) < self._max_length else []
        if conditions and not places:
            yield conditions, rows
        for place in places:
            meeting = rows[self._matrix.bits[rows, place]]
            yield from self._grow((*conditions, self._matrix.conditions[place]), meeting)

    def _best_conditions(self, rows: Ints) -> list[int]:
        positives, negatives = rows[self._positive[rows]], rows[~self._positive[rows]]
        weights, bits = self._weights[positives], self._matrix.bits
        gains = foil_gain(
            np.einsum("r,rc->c", weights, bits[positives]),
            bits[negatives].sum(axis=0),
            weights.sum() / (weights.sum() + len(negatives)),
        )
        good = np.flatnonzero(gains >= max(_MIN_GAIN, _NEARLY_AS_GOOD * gains.max(initial=0)))
        return sorted(good.tolist(), key=lambda place: -gains[place])
