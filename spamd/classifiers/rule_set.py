"""Classifiers that are nothing but their rules.

CBA, ADT and MSR score by the Laplace estimate of one rule, so their ROC curves have as many steps
as they have rules.
"""

import numpy as np

from spamd.classifiers.classifier import Classifier
from spamd.classifiers.rules import Rule
from spamd.classifiers.schema import Floats, Ints
from spamd.classifiers.table import Table


class RuleSet(Classifier):
    """Tests a row against all the rules at once."""

    def __init__(self, table: Table, rules: list[Rule]) -> None:
        super().__init__(table)
        self.rules = rules
        conditions = [condition for rule in rules for condition in rule.conditions]
        self._owners = np.repeat(np.arange(len(rules)), [len(rule.conditions) for rule in rules])
        self._columns = np.array([each.attribute.column for each in conditions], dtype=np.intp)
        self._above = np.array([each.above for each in conditions], dtype=float)
        self._at_most = np.array([each.at_most for each in conditions], dtype=float)

    def matching_places(self, cells: Floats) -> Ints:
        values = cells[self._columns]
        matches = np.ones(len(self.rules), dtype=bool)
        matches[self._owners[~((self._above < values) & (values <= self._at_most))]] = False
        return np.flatnonzero(matches)

    def match(self, cells: Floats) -> list[Rule]:
        return [self.rules[place] for place in self.matching_places(cells)]


class RuleList(RuleSet):
    """The first rule that matches decides. The last has no conditions."""

    def first_match(self, cells: Floats) -> Rule:
        return self.rules[int(self.matching_places(cells)[0])]

    def weigh(self, cells: Floats) -> Floats:
        return self.first_match(cells).laplace()

    def decide(self, cells: Floats) -> int:
        return self.first_match(cells).target
