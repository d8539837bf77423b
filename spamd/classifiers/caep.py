"""CAEP, classification by aggregating emerging patterns (Dong, Zhang, Wong and Li, 1999).

A pattern emerges in a class if its support there is `min_growth` times that elsewhere. It adds
support × growth / (growth + 1) to the class's score. Each score is divided by the median for the
class's own training rows, or the class with more patterns would nearly always win.

Growth is measured against all other classes together, and must exceed that of the patterns that are
one item shorter. The median leaves out rows that have no pattern.
"""

import numpy as np

from spamd.classifiers.associations import one_shorter
from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.emerging import PatternSum, emergence
from spamd.classifiers.mining import DEFAULT_LIMITS, Limits, mine
from spamd.classifiers.rules import Rule
from spamd.classifiers.schema import Floats, require
from spamd.classifiers.table import Table


class CAEP(PatternSum):
    def __init__(
        self, table: Table, *, limits: Limits = DEFAULT_LIMITS, min_growth: float = 5
    ) -> None:
        require(min_growth > 1, "min_growth must be above 1")
        matrix = BitMatrix(table)
        super().__init__(table, _emerging_patterns(matrix, limits, min_growth))
        self.base_scores = _base_scores(matrix, self.rules)

    def weigh(self, cells: Floats) -> Floats:
        return super().weigh(cells) / self.base_scores


def _emerging_patterns(matrix: BitMatrix, limits: Limits, min_growth: float) -> list[Rule]:
    mined = mine(matrix, limits)
    found = {itemset: emergence(counts, mined[()]) for itemset, counts in mined.items()}
    patterns = []
    for itemset, (target, support, growth) in found.items():
        # Skip a pattern that grows no faster than one of its parts, or that evidence counts twice.
        parts = (found[part] for part in one_shorter(itemset))
        if growth >= min_growth and all(p.target != target or p.growth < growth for p in parts):
            weight = support / (1 + 1 / growth)
            classes = matrix.table.schema.classes
            patterns.append(Rule(itemset, classes, mined[itemset], target, weight))
    return patterns


def _base_scores(matrix: BitMatrix, patterns: list[Rule]) -> Floats:
    labels = matrix.table.labels
    own_scores = np.zeros(len(labels))
    for rule in patterns:
        rows = matrix.meeting(rule.conditions) & matrix.of_class[rule.target]
        own_scores[matrix.unpack(rows)] += rule.weight or 0
    # Rows that match no pattern are left out, because we could not divide by a median of 0.
    scored = [own_scores[(labels == c) & (own_scores > 0)] for c in range(len(matrix.of_class))]
    return np.array([np.median(scores) if len(scores) else 1.0 for scores in scored])
