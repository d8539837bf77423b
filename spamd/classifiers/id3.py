"""ID3 (Quinlan, 1986): split on the greatest information gain until the leaves are pure.

It puts numbers into bins, and accepts a split without gain if there is no better one.
"""

from functools import partial

import numpy as np

from spamd.classifiers.information import gain
from spamd.classifiers.partitions import Partition, discretise
from spamd.classifiers.schema import Ints
from spamd.classifiers.table import Table
from spamd.classifiers.tree import Splits, Tree, grow


class ID3(Tree):
    def __init__(self, table: Table) -> None:
        choose = partial(_greatest_gain, Splits(table, discretise(table)))
        super().__init__(table, grow(table, np.arange(len(table)), choose))


def _greatest_gain(splits: Splits, rows: Ints) -> Partition | None:
    counts = splits.count(rows)
    # A split without gain is still taken if it divides the rows. As with XOR, the gain may appear
    # only at the next split.
    dividing = np.flatnonzero(counts.any(axis=2).sum(axis=1) > 1)
    if not len(dividing):
        return None
    return splits.partitions[int(dividing[gain(counts[dividing]).argmax()])]
