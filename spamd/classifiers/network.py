"""What naive Bayes and TAN share: P(C) times one factor for each attribute.

As a rule, an entry has the class that its value favours, and its weight is the log of the
likelihood ratio to the next class. In TAN the second condition is the parent's value.
"""

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from spamd.classifiers.classifier import Classifier, Size
from spamd.classifiers.partitions import Partition
from spamd.classifiers.rules import Rule
from spamd.classifiers.schema import Floats, Row, Value, require
from spamd.classifiers.table import Table


class Factor(Protocol):
    @property
    def parameters(self) -> int: ...

    def log_likelihoods(self, cells: Floats) -> Floats | None:
        """The log-likelihood for each class, or None if the row's value is unknown."""

    def rules(self) -> list[Rule]: ...

    def match(self, cells: Floats) -> Rule | None: ...


class CountedFactor:
    """P(value | class) or P(value | parent's value, class), from counts."""

    def __init__(
        self, table: Table, partition: Partition, smoothing: float, parent: Partition | None = None
    ) -> None:
        require(0 <= smoothing < math.inf, "smoothing must be 0 or more")
        self.partition, self.parent = partition, parent
        self._classes = table.schema.classes
        self._without_parent = CountedFactor(table, partition, smoothing) if parent else None
        contexts = len(parent) if parent else 1
        codes = partition.codes(table) + (parent.codes(table) * len(partition) if parent else 0)
        counts = table.cross(codes, contexts * len(partition))
        self._counts = counts.reshape(contexts, len(partition), -1)
        self.parameters = contexts * (len(partition) - 1) * len(self._classes)

        smoothed = self._counts + float(smoothing)
        # If a class never had this parent value, all values of the child are equally likely.
        smoothed += smoothed.sum(axis=1, keepdims=True) == 0
        with np.errstate(divide="ignore"):
            self._logs: Floats = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))

    def log_likelihoods(self, cells: Floats) -> Floats | None:
        factor, context, code = self._locate(cells)
        return None if code is None else factor._logs[context, code]

    def rules(self) -> list[Rule]:
        seen = np.argwhere(self._counts.any(axis=-1))
        return [self._rule(context, code) for context, code in seen]

    def match(self, cells: Floats) -> Rule | None:
        factor, context, code = self._locate(cells)
        return None if code is None else factor._rule(context, code)

    def _locate(self, cells: Floats) -> tuple["CountedFactor", int, int | None]:
        context = self.parent.code(cells) if self.parent else 0
        factor = self._without_parent if context is None else None
        return factor or self, context or 0, self.partition.code(cells)

    def _rule(self, context: int, code: int) -> Rule:
        """A rule for the class that this value favours.

        Its weight is the log of the ratio between the likelihoods of the best two classes.
        """
        logs = self._logs[context, code]
        runner_up, target = np.argsort(logs)[-2:].tolist()
        weight = float(logs[target] - logs[runner_up]) if logs[runner_up] > -math.inf else None
        given = [self.parent.conditions[context]] if self.parent else []
        counts = tuple(self._counts[context, code].tolist())
        return Rule(
            (self.partition.conditions[code], *given), self._classes, counts, target, weight
        )


class Network(Classifier):
    """Its scores are log P(C) + log P(X|C), and its rules are the factors' entries."""

    def __init__(self, table: Table, factors: list[Factor]) -> None:
        super().__init__(table)
        self.factors = factors
        self._log_priors: Floats = np.log(table.class_sizes / len(table))

    @cached_property
    def rules(self) -> list[Rule]:  # type: ignore[override]
        return _strongest_first([rule for factor in self.factors for rule in factor.rules()])

    @property
    def size(self) -> Size:
        priors = len(self.schema.classes) - 1
        return Size(priors + sum(factor.parameters for factor in self.factors), "parameters")

    def likelihoods(self, row: Row) -> dict[Value, float]:
        """P(X|C) for each class."""
        return self._by_class(np.exp(self._log_likelihoods(self.schema.encode(row))))

    def probabilities(self, row: Row) -> dict[Value, float]:
        """P(C|X) for each class, or P(C) if the row is impossible in them all."""
        logs = self.weigh(self.schema.encode(row))
        shares = np.exp(logs - logs.max() if logs.max() > -math.inf else self._log_priors)
        return self._by_class(shares / shares.sum())

    def weigh(self, cells: Floats) -> Floats:
        return self._log_priors + self._log_likelihoods(cells)

    def match(self, cells: Floats) -> list[Rule]:
        return _strongest_first([rule for each in self.factors if (rule := each.match(cells))])

    def _log_likelihoods(self, cells: Floats) -> Floats:
        total = np.zeros(len(self.schema.classes))
        for factor in self.factors:
            if (logs := factor.log_likelihoods(cells)) is not None:
                total += logs
        return total

    def _by_class(self, values: Floats) -> dict[Value, float]:
        return dict(zip(self.schema.classes, values.tolist(), strict=True))


def _strongest_first(rules: list[Rule]) -> list[Rule]:
    """A rule without a weight makes the other classes impossible, so it comes first."""
    return sorted(rules, key=lambda rule: -math.inf if rule.weight is None else -rule.weight)
