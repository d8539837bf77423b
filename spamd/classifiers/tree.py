"""What ID3 and C4.5 share: growing a tree from the top, following it, and showing it.

A tree is at most 100 deep. A class scores its share at the leaf, smoothed along the path.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spamd.classifiers.classifier import Classifier, Size
from spamd.classifiers.partitions import Partition
from spamd.classifiers.rules import Condition, Json, Rule
from spamd.classifiers.schema import Floats, Ints
from spamd.classifiers.table import Table

# Keeps every walk of a tree, JSON's included, within Python's recursion limit.
MAX_DEPTH = 100


@dataclass(eq=False)
class Node:
    counts: Ints
    split: Partition | None = None
    # The keys are the split's codes. A part with no training rows has no child.
    children: dict[int, "Node"] = field(default_factory=dict)

    def branches(self) -> list[tuple[Condition, "Node"]]:
        if self.split is None:
            return []
        # The branch where a flag is present goes first. It is short, so both branches are shown
        # near their parent.
        codes = sorted(self.children, reverse=self.split.attribute.kind == "flag")
        return [(self.split.conditions[code], self.children[code]) for code in codes]


def grow(
    table: Table, rows: Ints, choose: Callable[[Ints], Partition | None], depth: int = 0
) -> Node:
    counts = table.count(rows)
    if np.count_nonzero(counts) == 1 or depth == MAX_DEPTH or (split := choose(rows)) is None:
        return Node(counts)
    parts = divide(table, rows, split)
    return Node(counts, split, {c: grow(table, part, choose, depth + 1) for c, part in parts})


def divide(table: Table, rows: Ints, split: Partition) -> list[tuple[int, Ints]]:
    codes = split.codes(table, rows)
    return [(code, rows[codes == code]) for code in np.unique(codes).tolist()]


class Splits:
    """Counts, for any rows, how each of some fixed partitions would divide them."""

    def __init__(self, table: Table, partitions: list[Partition]) -> None:
        self.partitions = partitions
        self._table = table
        self._width = max(map(len, partitions), default=1)
        # Each partition has its own range of codes, so that one count serves them all.
        self._codes = np.zeros((len(partitions), len(table)), dtype=np.intp)
        for place, partition in enumerate(partitions):
            self._codes[place] = place * self._width + partition.codes(table)

    def count(self, rows: Ints) -> Ints:
        """The counts of these rows, indexed by partition, part and class."""
        shape = len(self.partitions), self._width, len(self._table.schema.classes)
        codes = self._codes[:, rows].ravel()
        return self._table.cross(codes, shape[0] * shape[1], np.tile(rows, shape[0])).reshape(shape)


class Tree(Classifier):
    """A row stops at a leaf, or at a node that has no branch for its value."""

    def __init__(self, table: Table, root: Node) -> None:
        super().__init__(table)
        self.root = root
        leaves = [self._rule(path, node) for path, node in _walk(root) if not node.children]
        self.rules = sorted(leaves, key=lambda rule: -rule.support)

    @property
    def size(self) -> Size:
        return Size(sum(1 for _ in _walk(self.root)), "nodes")

    def weigh(self, cells: Floats) -> Floats:
        """The class shares where the row stops.

        Each node's shares are smoothed towards its parent's, so that pure leaves still differ.
        """
        shares = np.full(len(self.class_sizes), 1 / len(self.class_sizes))
        for node in self._follow(cells)[1]:
            shares = (node.counts + shares) / (node.counts.sum() + 1)
        return shares

    def decide(self, cells: Floats) -> int:
        return self.match(cells)[0].target

    def match(self, cells: Floats) -> list[Rule]:
        path, nodes = self._follow(cells)
        return [self._rule(path, nodes[-1])]

    def lines(self) -> list[str]:
        return [
            "| " * (len(path) - 1) + str(path[-1] if node.children else self._rule(path[-1:], node))
            for path, node in _walk(self.root)
            if path or not node.children
        ]

    def as_data(self) -> Json:
        return super().as_data() | {"tree": self._node_data([], self.root)}

    def _node_data(self, conditions: list[Condition], node: Node) -> Json:
        children = [self._node_data([condition], child) for condition, child in node.branches()]
        return self._rule(conditions, node).as_data() | {"children": children}

    def _rule(self, path: list[Condition], node: Node) -> Rule:
        return Rule.for_majority(path, self.schema.classes, node.counts)

    def _follow(self, cells: Floats) -> tuple[list[Condition], list[Node]]:
        path, nodes = [], [self.root]
        while (split := nodes[-1].split) and (code := split.code(cells)) in nodes[-1].children:
            path.append(split.conditions[code])
            nodes.append(nodes[-1].children[code])
        return path, nodes


def _walk(root: Node) -> Iterator[tuple[list[Condition], Node]]:
    pending: list[tuple[list[Condition], Node]] = [([], root)]
    while pending:
        path, node = pending.pop()
        yield path, node
        pending += [([*path, condition], child) for condition, child in reversed(node.branches())]
