"""The JEP classifier (Li, Dong and Ramamohanarao, 2000).

A jumping emerging pattern occurs in one class and in no other. Only the most expressive count:
those of which no part jumps too. A class scores the sum of its matching patterns' supports.

Patterns come from the shared miner and not from borders, so long or rare ones are missed. The sums
are not normalised, so on a small table it leans towards the class with more patterns.
"""

import math

from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.emerging import PatternSum, emergence
from spamd.classifiers.mining import DEFAULT_LIMITS, Limits, mine
from spamd.classifiers.rules import Rule
from spamd.classifiers.table import Table


class JEP(PatternSum):
    def __init__(self, table: Table, *, limits: Limits = DEFAULT_LIMITS) -> None:
        # The miner does not extend an itemset that occurs in only one class, so every jumping
        # pattern that it finds is minimal.
        mined = mine(BitMatrix(table), limits)
        patterns = []
        for itemset, counts in mined.items():
            target, support, growth = emergence(counts, mined[()])
            if growth == math.inf:
                patterns.append(Rule(itemset, table.schema.classes, counts, target, support))
        super().__init__(table, patterns)
