"""ARCS, the association rule clustering system (Lent, Swami and Widom, 1997).

Two numbers are binned into a grid, and a cell with enough support and confidence has a rule. The
grid is smoothed, and neighbouring cells are merged into rectangles, the largest first. Of the
thresholds tried, those win whose rectangles and errors are shortest to describe.

It takes the pair of numbers with the most gain, in bins that hold equally many rows. A class scores
its share in the cell, smoothed towards its rule's.
"""

import math
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spamd.classifiers.information import gain
from spamd.classifiers.partitions import Partition
from spamd.classifiers.rule_set import RuleList
from spamd.classifiers.rules import Condition, Rule
from spamd.classifiers.schema import Attribute, Bools, Floats, require
from spamd.classifiers.table import Table

Rectangle = tuple[slice, slice]

# The minimum supports to try, as multiples of a class's average number of rows per cell.
_SUPPORTS = (0, 0.25, 0.5, 1, 2)
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9)
# A rectangle with less than this share of the grid is taken for noise.
_LEAST_AREA = 0.01
_MAX_BINS = 50


class ARCS(RuleList):
    def __init__(self, table: Table, *, bins: int = 10) -> None:
        """If there are more than two numeric attributes, use the pair with the most gain."""
        require(2 <= bins <= _MAX_BINS, f"bins must be from 2 to {_MAX_BINS}")
        numbers = [each for each in table.schema.attributes if each.kind == "number"]
        require(len(numbers) >= 2, "ARCS needs two numeric attributes")
        axes = [_equal_depth(table, attribute, bins) for attribute in numbers]
        self._grid = max((_Grid(table, *pair) for pair in combinations(axes, 2)), key=_Grid.gain)
        trials = product(_SUPPORTS, _CONFIDENCES, (False, True))
        super().__init__(table, min((self._grid.rules(*t) for t in trials), key=self._grid.bits))

    def weigh(self, cells: Floats) -> Floats:
        """The class shares in the row's cell, smoothed towards those of the matching rule.

        A few rectangles alone would give too few different scores to rank the rows well.
        """
        shares = super().weigh(cells)
        x, y = (axis.code(cells) for axis in self._grid.axes)
        if x is not None and y is not None:
            counts = self._grid.counts[x, y]
            shares = (counts + len(shares) * shares) / (counts.sum() + len(shares))
        return shares


def _equal_depth(table: Table, attribute: Attribute, bins: int) -> Partition:
    values = table.column(attribute)
    cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="inverted_cdf"))
    below_top = values[values < values.max()]
    # A cut at the greatest value would divide nothing, so it moves to the next lower value.
    return Partition(
        attribute, np.unique(np.minimum(cuts, below_top.max())).tolist() if len(below_top) else ()
    )


class _Grid:
    def __init__(self, table: Table, x: Partition, y: Partition) -> None:
        self.axes = x, y
        self._table = table
        cells = x.codes(table) * len(y) + y.codes(table)
        self.counts = table.cross(cells, len(x) * len(y)).reshape(len(x), len(y), -1)

    def gain(self) -> float:
        return float(gain(self.counts.reshape(-1, self.counts.shape[-1])))

    def rules(self, support: float, confidence: float, smoothed: bool) -> list[Rule]:
        """Find rectangles for each class except the commonest, which gets the rest of the grid."""
        classes, sizes = self._table.schema.classes, self._table.class_sizes
        default = int(sizes.argmax())
        free = np.ones(self.counts.shape[:2], dtype=bool)
        rules = []
        for target in (c for c in range(len(classes)) if c != default):
            own = self.counts[..., target]
            marked = own > confidence * self.counts.sum(axis=-1)
            marked &= own >= support * sizes[target] / free.size
            for area in rectangles(free & (smooth(marked) if smoothed else marked)):
                if free[area].size >= _LEAST_AREA * free.size:
                    free[area] = False
                    counts = tuple(self.counts[area].sum(axis=(0, 1)).tolist())
                    rules.append(Rule(self._conditions(area), classes, counts, target))
        return [*rules, Rule((), classes, tuple(self.counts[free].sum(axis=0).tolist()), default)]

    def bits(self, rules: list[Rule]) -> float:
        """The bits needed to describe the rectangles, the misclassified rows and their classes."""
        rows, others = len(self._table), len(self._table.class_sizes) - 1
        # Errors are capped at the number that guessing makes. Above it, more errors would need
        # fewer bits.
        errors = min(sum(rule.errors for rule in rules), rows * others // (others + 1))
        corners = 2 * (len(rules) - 1) * math.log2(self.counts[..., 0].size)
        return corners + math.log2(math.comb(rows, errors)) + errors * math.log2(others)

    def _conditions(self, area: Rectangle) -> tuple[Condition, ...]:
        spans = [axis.conditions[span] for axis, span in zip(self.axes, area, strict=True)]
        return tuple(
            span[0]._replace(at_most=span[-1].at_most)
            for axis, span in zip(self.axes, spans, strict=True)
            if len(span) < len(axis)
        )


def smooth(marked: Bools) -> Bools:
    """A low-pass filter: each cell follows the majority of the 3 × 3 around it."""
    windows = sliding_window_view(np.pad(marked, 1, mode="edge"), (3, 3))
    return np.asarray(windows.sum(axis=(2, 3)) > 4)


def rectangles(marked: Bools) -> Iterator[Rectangle]:
    """Cover the marked cells, taking the largest rectangle that is left each time."""
    left = marked.copy()
    while left.any():
        largest = max(_candidates(left), key=lambda area: left[area].size)
        left[largest] = False
        yield largest


def _candidates(marked: Bools) -> Iterator[Rectangle]:
    """BitOp: AND each row with those after it. A run of ones that survives is a rectangle."""
    for top in range(len(marked)):
        masks = np.logical_and.accumulate(marked[top:])
        heights, edges = np.nonzero(np.diff(masks, axis=1, prepend=False, append=False))
        for height, start, stop in zip(heights[::2], edges[::2], edges[1::2], strict=True):
            yield slice(top, top + height + 1), slice(start, stop)
