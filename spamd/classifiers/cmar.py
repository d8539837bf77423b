"""CMAR, classification based on multiple association rules (Li, Han and Pei, 2001).

Mined rules go into a prefix tree and are pruned three ways: by a more general rule of higher
rank, by a χ² test of correlation, and by coverage. All that match then vote, by weighted χ².

Unlike the paper, it has no threshold on the difference in confidence.
"""

from dataclasses import replace

import numpy as np

from spamd.classifiers.associations import class_rules, confident
from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.coverage import cover
from spamd.classifiers.mining import DEFAULT_LIMITS, Limits
from spamd.classifiers.prefix_tree import without_redundant
from spamd.classifiers.rule_set import RuleSet
from spamd.classifiers.rules import Rule
from spamd.classifiers.schema import Floats, require
from spamd.classifiers.table import Table

# The 5% point of χ² with one degree of freedom.
SIGNIFICANT = 3.841


class CMAR(RuleSet):
    def __init__(
        self,
        table: Table,
        *,
        limits: Limits = DEFAULT_LIMITS,
        min_confidence: float = 0.5,
        coverage: int = 4,
        min_chi_squared: float = SIGNIFICANT,
    ) -> None:
        require(coverage >= 1, "coverage must be 1 or more")
        require(min_chi_squared >= 0, "min_chi_squared must be 0 or more")
        matrix = BitMatrix(table)
        general = without_redundant(confident(class_rules(matrix, limits), min_confidence))
        correlated = (rule for rule in general if _chi_squared(rule, table) > min_chi_squared)
        kept = [rule for rule, _ in cover(correlated, matrix, coverage)]
        super().__init__(table, [replace(rule, weight=_weight(rule, table)) for rule in kept])

    def weigh(self, cells: Floats) -> Floats:
        votes = np.zeros(len(self.class_sizes))
        for rule in self.match(cells):
            votes[rule.target] += rule.weight
        return votes


def _chi_squared(rule: Rule, table: Table, support: int | None = None) -> float:
    """χ² between the rule's conditions and its class, or 0 if they are not positively related."""
    rows, members = len(table), int(table.class_sizes[rule.target])
    excess = (rule.support if support is None else support) * rows - rule.covered * members
    if excess <= 0:
        return 0
    return rows * excess**2 / (rule.covered * (rows - rule.covered) * members * (rows - members))


def _weight(rule: Rule, table: Table) -> float:
    """χ², scaled by how near it is to the most that a rule of this size could have."""
    greatest_support = min(rule.covered, int(table.class_sizes[rule.target]))
    return _chi_squared(rule, table) ** 2 / _chi_squared(rule, table, greatest_support)
