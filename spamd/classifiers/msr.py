"""MSR, a minimum rule set.

It prunes while it mines: a condition that excludes no counter-example is irrelevant in every
longer rule too, so none of those is counted. Confidence only admits a rule; support ranks it, so a
few broad rules cover the rows. Last, every rule that the list does as well without is removed.

It follows no single paper.
"""

from functools import partial

from spamd.classifiers.associations import class_rules, confident
from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.coverage import cover, default_rule
from spamd.classifiers.mining import DEFAULT_LIMITS, Limits
from spamd.classifiers.rule_set import RuleList
from spamd.classifiers.rules import Counts, Rule
from spamd.classifiers.table import Table


class MSR(RuleList):
    def __init__(
        self, table: Table, *, limits: Limits = DEFAULT_LIMITS, min_confidence: float = 0.9
    ) -> None:
        matrix = BitMatrix(table)
        wanted = partial(is_relevant, (limits.min_support * table.class_sizes).tolist())
        admitted = confident(class_rules(matrix, limits, wanted), min_confidence)
        ranked = sorted(admitted, key=lambda rule: -rule.support)
        kept, left = [], matrix.everything
        for rule, rows in cover(ranked, matrix):
            kept.append(rule)
            left &= ~rows
        super().__init__(table, _minimise(kept, default_rule(matrix, left), matrix))


def is_relevant(least_counts: list[float], counts: Counts, subsets: list[Counts]) -> bool:
    """Whether each item excludes a counter-example, for some class where the set is frequent."""
    covered = sum(counts)
    return any(
        count >= least and all(covered - count < sum(subset) - subset[target] for subset in subsets)
        for target, (count, least) in enumerate(zip(counts, least_counts, strict=True))
    )


def _minimise(rules: list[Rule], default: Rule, matrix: BitMatrix) -> list[Rule]:
    """Remove rules, the narrowest first, until each one left prevents some error."""
    while True:
        reaching = [matrix.everything]
        for rule in rules:
            reaching.append(reaching[-1] & ~matrix.meeting(rule.conditions))
        needed: list[Rule] = []
        # The rows that the rest of the list would get right, if they reached it.
        right = matrix.of_class[default.target]
        for rule, arriving in zip(reversed(rules), reversed(reaching[:-1]), strict=True):
            rows = matrix.meeting(rule.conditions)
            right_with_rule = (right & ~rows) | (rows & matrix.of_class[rule.target])
            if (right_with_rule & arriving).bit_count() > (right & arriving).bit_count():
                needed.append(rule)
                right = right_with_rule
        if len(needed) == len(rules):
            return [*rules, default_rule(matrix, reaching[-1], default.target)]
        rules = needed[::-1]
