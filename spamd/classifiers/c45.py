"""C4.5 (Quinlan, 1993): ID3 with gain ratio, thresholds on numbers, and pruning.

The choice of a threshold has a cost. Pruning both replaces and raises subtrees. An unknown value is
not shared among branches.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from spamd.classifiers.estimates import pessimistic_errors
from spamd.classifiers.information import NO_GAIN, entropy, gain
from spamd.classifiers.partitions import Partition, thresholds
from spamd.classifiers.schema import Attribute, Ints, require
from spamd.classifiers.table import Table
from spamd.classifiers.tree import Node, Splits, Tree, divide, grow


class C45(Tree):
    def __init__(self, table: Table, *, min_rows: int = 2, confidence: float | None = 0.25) -> None:
        """A lower `confidence` prunes more, and None does not prune."""
        require(min_rows >= 1, "min_rows must be 1 or more")
        require(confidence is None or 0 < confidence <= 0.5, "confidence must be in (0, 0.5]")
        discrete = [Partition(each) for each in table.schema.attributes if each.kind != "number"]
        choose = partial(_greatest_ratio, table, Splits(table, discrete), min_rows)
        rows = np.arange(len(table))
        root = grow(table, rows, choose)
        if confidence is not None:
            root = prune(table, root, rows, confidence)
        super().__init__(table, root)


class _Candidate(NamedTuple):
    split: Partition
    gain: float
    split_information: float


def _greatest_ratio(table: Table, splits: Splits, min_rows: int, rows: Ints) -> Partition | None:
    counts = splits.count(rows)
    sizes = counts.sum(axis=2)
    gains, split_information = gain(counts), entropy(sizes)
    candidates = [
        _Candidate(splits.partitions[place], gains[place], split_information[place])
        for place in np.flatnonzero((sizes >= min_rows).sum(axis=1) > 1)
    ]
    for attribute in table.schema.attributes:
        if attribute.kind == "number" and (cut := _best_cut(table, attribute, rows, min_rows)):
            candidates.append(cut)
    if not any(candidate.gain > NO_GAIN for candidate in candidates):
        return None
    # The ratio alone would favour splits that peel off a few rows and gain next to nothing.
    average = sum(candidate.gain for candidate in candidates) / len(candidates)
    worthy = [candidate for candidate in candidates if candidate.gain >= average - NO_GAIN]
    return max(worthy, key=lambda candidate: candidate.gain / candidate.split_information).split


def _best_cut(table: Table, attribute: Attribute, rows: Ints, min_rows: int) -> _Candidate | None:
    values, counts = thresholds(table, attribute, rows)
    allowed = np.flatnonzero(counts.sum(axis=2).min(axis=1) >= min_rows)
    if not len(allowed):
        return None
    best = allowed[gain(counts[allowed]).argmax()]
    # The best of many thresholds gains something by luck, so we subtract a penalty.
    net_gain = float(gain(counts[best])) - math.log2(len(allowed)) / len(rows)
    if net_gain <= NO_GAIN:
        return None
    split = Partition(attribute, [float(values[best])])
    return _Candidate(split, net_gain, float(entropy(counts[best].sum(axis=1))))


def prune(table: Table, node: Node, rows: Ints, confidence: float) -> Node:
    """From the leaves up, replace a subtree by a leaf or its largest branch if that errs less."""
    leaf = Node(table.count(rows))
    if node.split is None:
        return leaf
    children = {
        code: prune(table, node.children.get(code, leaf), part, confidence)
        for code, part in divide(table, rows, node.split)
    }
    subtree = Node(leaf.counts, node.split, children)
    largest = max(children.values(), key=lambda child: int(child.counts.sum()))
    best = min(leaf, largest, subtree, key=lambda tree: _errors(table, tree, rows, confidence))
    # A branch that replaces its parent gets more rows, so it must be pruned again.
    return prune(table, best, rows, confidence) if best is largest else best


def _errors(table: Table, node: Node | None, rows: Ints, confidence: float) -> float:
    if node is None or node.split is None:
        return pessimistic_errors(len(rows) - int(table.count(rows).max()), len(rows), confidence)
    parts = divide(table, rows, node.split)
    return sum(_errors(table, node.children.get(code), part, confidence) for code, part in parts)
