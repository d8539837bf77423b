"""CBA, classification based on associations (Liu, Hsu and Ma, 1998).

Mined rules are ranked by confidence and support, and those needed to cover the training rows are
kept. The list is cut where it, with a default class for the rest, makes fewest errors.

Rules are first pruned by pessimistic error, and the builder is the paper's M1.
"""

from spamd.classifiers.associations import class_rules, confident, one_shorter
from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.coverage import cover, default_rule
from spamd.classifiers.estimates import pessimistic_errors
from spamd.classifiers.mining import DEFAULT_LIMITS, Itemset, Limits
from spamd.classifiers.rule_set import RuleList
from spamd.classifiers.rules import Rule
from spamd.classifiers.table import Table


class CBA(RuleList):
    def __init__(
        self, table: Table, *, limits: Limits = DEFAULT_LIMITS, min_confidence: float = 0.5
    ) -> None:
        matrix = BitMatrix(table)
        mined = class_rules(matrix, limits)
        ranked = [rule for rule in confident(mined, min_confidence) if _improves(rule, mined)]
        super().__init__(table, _best_list(ranked, matrix))


def _improves(rule: Rule, mined: dict[Itemset, Rule]) -> bool:
    """Whether no rule for the same class, with one condition fewer, is expected to err less."""
    shorter = [mined[itemset] for itemset in one_shorter(rule.conditions) if itemset]
    return all(_error_rate(rule) <= _error_rate(s) for s in shorter if s.target == rule.target)


def _error_rate(rule: Rule) -> float:
    return pessimistic_errors(rule.errors, rule.covered) / rule.covered


def _best_list(ranked: list[Rule], matrix: BitMatrix) -> list[Rule]:
    kept: list[Rule] = []
    left, errors = matrix.everything, 0
    default = default_rule(matrix, left)
    fewest, length = default.errors, 0
    for rule, rows in cover(ranked, matrix):
        kept.append(rule)
        left &= ~rows
        errors += (rows & ~matrix.of_class[rule.target]).bit_count()
        total = errors + left.bit_count() - max(matrix.count(left))
        if total < fewest:
            fewest, length, default = total, len(kept), default_rule(matrix, left)
    return [*kept[:length], default]
