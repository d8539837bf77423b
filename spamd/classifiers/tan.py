"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997).

Each attribute depends on the class and on one other attribute, its parent in the maximum spanning
tree of conditional mutual information.

The root is the attribute with the greatest gain. If a parent's value is unknown, its child depends
on the class alone. Training time grows with the square of the number of attributes.
"""

from itertools import combinations

import numpy as np

from spamd.classifiers.information import conditional_gain, gain
from spamd.classifiers.network import CountedFactor, Network
from spamd.classifiers.partitions import Partition, discretise
from spamd.classifiers.rules import Json
from spamd.classifiers.schema import Floats
from spamd.classifiers.table import Table


class TAN(Network):
    def __init__(self, table: Table, *, smoothing: float = 1) -> None:
        tree = _dependency_tree(table, discretise(table))
        # From each attribute to its parent. Parents come before their children.
        self.parents = {
            child.attribute.name: parent.attribute.name if parent else None
            for child, parent in tree
        }
        super().__init__(
            table, [CountedFactor(table, child, smoothing, parent) for child, parent in tree]
        )

    def lines(self) -> list[str]:
        edges = [f"{child} depends on {parent}" for child, parent in self.parents.items() if parent]
        return super().lines() + edges

    def as_data(self) -> Json:
        return super().as_data() | {"parents": dict(self.parents)}


def _dependency_tree(
    table: Table, partitions: list[Partition]
) -> list[tuple[Partition, Partition | None]]:
    """Prim's algorithm, from the attribute that says most about the class."""
    if not partitions:
        return []
    information = _mutual_information(table, partitions)
    root = int(np.argmax([gain(table.cross(each.codes(table), len(each))) for each in partitions]))
    tree: list[tuple[Partition, Partition | None]] = [(partitions[root], None)]
    nearest = {place: root for place in range(len(partitions)) if place != root}
    while nearest:
        child = max(nearest, key=lambda place: information[place, nearest[place]])
        tree.append((partitions[child], partitions[nearest.pop(child)]))
        for place, parent in nearest.items():
            if information[place, child] > information[place, parent]:
                nearest[place] = child
    return tree


def _mutual_information(table: Table, partitions: list[Partition]) -> Floats:
    """I(A; B | class) for every two attributes."""
    codes = [partition.codes(table) for partition in partitions]
    information = np.zeros((len(partitions), len(partitions)))
    for a, b in combinations(range(len(partitions)), 2):
        height, width = len(partitions[a]), len(partitions[b])
        counts = table.cross(codes[a] * width + codes[b], height * width)
        information[a, b] = conditional_gain(counts.T.reshape(-1, height, width))
    return information + information.T
