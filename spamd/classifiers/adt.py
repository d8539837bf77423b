"""ADT, the association-based decision tree (Wang, Zhou and He, 2000).

A row belongs to the most confident rule that it matches. Rules that rank below a more general one
are dropped, and each of the rest hangs under the best rule more general than itself, with the
default rule at the root. That tree is pruned from the leaves by estimated error, as in C4.5.

Rules come from the shared miner, with no minimum support. The error estimate gives the rows of a
pruned subtree to that subtree's root.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from spamd.classifiers.associations import class_rules, confident
from spamd.classifiers.bitmatrix import BitMatrix
from spamd.classifiers.coverage import default_rule
from spamd.classifiers.estimates import pessimistic_errors
from spamd.classifiers.mining import Limits
from spamd.classifiers.prefix_tree import PrefixTree, without_redundant
from spamd.classifiers.rule_set import RuleList
from spamd.classifiers.rules import Json, Rule, precedence
from spamd.classifiers.schema import require
from spamd.classifiers.table import Table

# ADT needs no minimum support. The miner raises this one only if it finds too many itemsets.
_SUPPORTLESS = Limits(min_support=1e-9)


@dataclass(eq=False)
class _Node:
    rule: Rule
    # The training rows that belong to the rule.
    rows: int
    children: list["_Node"] = field(default_factory=list)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "_Node"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def as_data(self) -> Json:
        return self.rule.as_data() | {"children": [child.as_data() for child in self.children]}


class ADT(RuleList):
    def __init__(
        self,
        table: Table,
        *,
        limits: Limits = _SUPPORTLESS,
        min_confidence: float = 0.5,
        confidence: float | None = 0.25,
    ) -> None:
        """A lower `confidence` prunes more, and None does not prune."""
        require(confidence is None or 0 < confidence <= 0.5, "confidence must be in (0, 0.5]")
        matrix = BitMatrix(table)
        rules = confident(class_rules(matrix, limits), min_confidence)
        default = default_rule(matrix, matrix.everything)
        ranked = without_redundant(sorted([*rules, default], key=precedence))
        self._root = _arrange(ranked, matrix)
        if confidence is not None:
            _prune(self._root, matrix, confidence)
        kept = {node.rule for depth, node in self._root.walk() if depth}
        self._root.rule = default_rule(matrix, self._root.rows, default.target)
        super().__init__(table, [*(rule for rule in ranked if rule in kept), self._root.rule])

    def lines(self) -> list[str]:
        return ["| " * depth + str(node.rule) for depth, node in self._root.walk()]

    def as_data(self) -> Json:
        return super().as_data() | {"tree": self._root.as_data()}


def _arrange(ranked: list[Rule], matrix: BitMatrix) -> _Node:
    """Build the tree. Its root is the default rule, which comes last in `ranked`."""
    nodes, left = {}, matrix.everything
    for rule in ranked:
        nodes[rule] = _Node(rule, matrix.meeting(rule.conditions) & left)
        left &= ~nodes[rule].rows
    rank = {rule: place for place, rule in enumerate(ranked)}
    lower = PrefixTree()
    for rule in reversed(ranked):
        if rule.conditions:
            parent = min(lower.within(set(rule.conditions)), key=rank.__getitem__)
            nodes[parent].children.append(nodes[rule])
        lower.add(rule)
    for node in nodes.values():
        node.children.reverse()
    return nodes[ranked[-1]]


def _prune(node: _Node, matrix: BitMatrix, confidence: float) -> tuple[float, int]:
    """Prune a subtree. Return its estimated errors after pruning, and all its rows."""

    def errors(rows: int) -> float:
        wrong = rows & ~matrix.of_class[node.rule.target]
        return pessimistic_errors(wrong.bit_count(), rows.bit_count(), confidence)

    as_tree, rows = errors(node.rows), node.rows
    for child in node.children:
        child_errors, child_rows = _prune(child, matrix, confidence)
        as_tree += child_errors
        rows |= child_rows
    if errors(rows) <= as_tree:
        node.rows, node.children = rows, []
        return errors(rows), rows
    node.children = [child for child in node.children if child.rows or child.children]
    return as_tree, rows
