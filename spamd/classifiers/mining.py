"""The itemset miner: FP-growth (Han, Pei and Yin, 2000), with a count for each class.

Items are ordered from common to rare. An FP-tree is held as a matrix of its distinct paths, so
that NumPy does the counting: the paths through an item, cut short before it and merged where they
are then equal, are that item's conditional tree. The order also means that an itemset is reached
after all its subsets, which lets a caller prune by comparing it with them.

An item is a flag only when it is true. Write "yes" and "no" to mine both values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.rules import Condition, Counts
from spamd.classifiers.schema import Bools, Floats, Ints, require

Itemset = tuple[Condition, ...]
# A filter decides whether an itemset is wanted, from its counts and those of its subsets that are
# one item shorter. The miner skips all supersets of an unwanted itemset.
Filter = Callable[[Counts, list[Counts]], bool]

_SUPPORT_STEP = 1.25


@dataclass(frozen=True)
class Limits:
    # An itemset is frequent if this share of some one class has it, so small classes get rules.
    min_support: float = 0.01
    max_length: int = 3
    # If the miner finds more itemsets than this, it raises min_support. If that passes 1, it lowers
    # max_length. An itemset makes at most one rule, so this limits the rules too.
    max_itemsets: int = 50_000

    def __post_init__(self) -> None:
        require(0 < self.min_support <= 1, "min_support must be in (0, 1]")
        require(self.max_length >= 1, "max_length must be 1 or more")
        require(self.max_itemsets >= 1, "max_itemsets must be 1 or more")


DEFAULT_LIMITS = Limits()


def narrows(counts: Counts, subsets: list[Counts]) -> bool:
    """Whether every item excludes some row, and no subset already has rows of only one class."""
    return all(subset != counts and max(subset) < sum(subset) for subset in subsets)


def mine(matrix: BitMatrix, limits: Limits, wanted: Filter = narrows) -> dict[Itemset, Counts]:
    """The frequent itemsets that are wanted, and the empty one, each after its subsets."""
    table = matrix.table
    items = np.argsort(-matrix.bits.sum(axis=0), kind="stable").tolist()
    paths, counts = matrix.bits[:, items], np.eye(len(table.class_sizes))[table.labels]
    # A longer itemset would have more than max_itemsets subsets, and all of them must be kept.
    for length in range(min(limits.max_length, limits.max_itemsets.bit_length()), 0, -1):
        miner = _Miner(table.class_sizes, replace(limits, max_length=length), wanted)
        miner.grow((), items, paths, counts)
        if miner.min_support <= 1:
            break
    return {
        tuple(matrix.conditions[item] for item in itemset): counts
        for itemset, counts in miner.found.items()
    }


class _Miner:
    def __init__(self, class_sizes: Ints, limits: Limits, wanted: Filter) -> None:
        self.found: dict[tuple[int, ...], Counts] = {(): tuple(class_sizes.tolist())}
        self._class_sizes = class_sizes
        self._limits = limits
        self._wanted = wanted
        self.min_support = max(limits.min_support, 1 / int(class_sizes.max()))

    def grow(self, stem: tuple[int, ...], items: list[int], paths: Bools, counts: Floats) -> None:
        totals = (paths.T @ counts).astype(int)
        frequent = np.flatnonzero(self._is_frequent(totals)).tolist()
        kept = [p for p in frequent if self._record((*stem, items[p]), tuple(totals[p].tolist()))]
        self._make_room()
        levels_left = self._limits.max_length - len(stem) - 1
        if not levels_left:
            return
        items, paths = [items[place] for place in kept], paths[:, kept]
        for place, item in enumerate(items):
            if place and (*stem, item) in self.found:
                through = paths[:, place]
                tree = paths[through, :place], counts[through]
                # A tree that is only going to be counted once is not worth merging.
                self.grow(
                    (*stem, item), items[:place], *(_merge(*tree) if levels_left > 1 else tree)
                )

    def _is_frequent(self, counts: Floats) -> Bools:
        return np.asarray((counts / self._class_sizes >= self.min_support).any(axis=-1))

    def _record(self, itemset: tuple[int, ...], counts: Counts) -> bool:
        subsets = []
        for place in range(len(itemset)):
            if (subset := self.found.get(itemset[:place] + itemset[place + 1 :])) is None:
                return False
            subsets.append(subset)
        if wanted := self._wanted(counts, subsets):
            self.found[itemset] = counts
        return wanted

    def _make_room(self) -> None:
        while len(self.found) > self._limits.max_itemsets + 1:
            self.min_support *= _SUPPORT_STEP
            frequent = self._is_frequent(np.array(list(self.found.values())))
            self.found = {
                itemset: counts
                for (itemset, counts), stays in zip(self.found.items(), frequent, strict=True)
                if stays or not itemset
            }


def _merge(paths: Bools, counts: Floats) -> tuple[Bools, Floats]:
    packed = np.ascontiguousarray(np.packbits(paths, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return paths[first], np.stack([np.bincount(places, each) for each in counts.T], axis=1)
