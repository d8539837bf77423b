"""An attribute's values, divided into a few parts that are each one condition.

Numbers are cut by Fayyad and Irani's description-length rule, into 16 bins at most. If that finds
no cut, as is common in a table of a few rows, the column is ignored.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from spamd.classifiers.information import entropy, gain
from spamd.classifiers.rules import Condition
from spamd.classifiers.schema import Attribute, Floats, Ints
from spamd.classifiers.table import Table

# Each level of cuts can double a number's bins.
_MAX_CUT_DEPTH = 4


class Partition:
    """A flag's two values, a category's values, or a number's bins between the cuts."""

    def __init__(self, attribute: Attribute, cuts: Iterable[float] = ()) -> None:
        self.attribute = attribute
        if attribute.kind == "number":
            edges = [-math.inf, *cuts, math.inf]
            self.conditions = [Condition(attribute, *bounds) for bounds in pairwise(edges)]
        else:
            size = 2 if attribute.kind == "flag" else len(attribute.categories)
            self.conditions = [Condition.equals(attribute, code) for code in range(size)]
        self._tops = [condition.at_most for condition in self.conditions]

    def __len__(self) -> int:
        return len(self.conditions)

    def code(self, cells: Floats) -> int | None:
        """The part that an encoded row is in, or None if its value is unknown."""
        value = cells.item(self.attribute.column)
        return None if math.isnan(value) else bisect_left(self._tops, value)

    def codes(self, table: Table, rows: Ints | slice = slice(None)) -> Ints:
        return np.searchsorted(self._tops, table.column(self.attribute)[rows])


def discretise(table: Table) -> list[Partition]:
    """A partition for each attribute, except for those that would have a single part."""
    everything = np.arange(len(table))
    partitions = [
        Partition(each, _cuts(table, each, everything) if each.kind == "number" else ())
        for each in table.schema.attributes
    ]
    return [partition for partition in partitions if len(partition) > 1]


def thresholds(table: Table, attribute: Attribute, rows: Ints) -> tuple[Floats, Ints]:
    """Each value at which the rows can be cut in two, and its counts by side and class."""
    values, codes = np.unique(table.column(attribute)[rows], return_inverse=True)
    running = table.cross(codes, len(values), rows).cumsum(axis=0)
    return values[:-1], np.stack([running[:-1], running[-1] - running[:-1]], axis=1)


def _cuts(table: Table, attribute: Attribute, rows: Ints, depth: int = 0) -> list[float]:
    """Fayyad and Irani's method: cut at the greatest gain, while a cut saves more than it costs."""
    values, counts = thresholds(table, attribute, rows)
    if depth == _MAX_CUT_DEPTH or not len(values):
        return []
    best = int(gain(counts).argmax())
    if gain(counts[best]) * len(rows) <= _bits_to_describe(counts[best]):
        return []
    low = table.column(attribute)[rows] <= values[best]
    return [
        *_cuts(table, attribute, rows[low], depth + 1),
        float(values[best]),
        *_cuts(table, attribute, rows[~low], depth + 1),
    ]


def _bits_to_describe(sides: Ints) -> float:
    whole = sides.sum(axis=0)
    classes = int(np.count_nonzero(whole))
    saved = classes * entropy(whole) - np.count_nonzero(sides, axis=1) @ entropy(sides)
    return math.log2(whole.sum() - 1) + math.log2(3**classes - 2) - float(saved)
