"""The three tables, and the examples that they are made from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from spamd.bayes.score import Label
from spamd.message import Tokens

# Bounds the store however varied the mail is. The tokens with least weight are left out.
MAX_TOKENS = 500_000


class Example(NamedTuple):
    tokens: Tokens
    label: Label
    # Taught by a person's mark rather than by a folder.
    marked: bool = False
    # A fit never doubts this label.
    certain: bool = False
    delivered_at: float = 0


class Sizes(NamedTuple):
    """How many messages the tables have learned, and how many entries they have."""

    ham: int
    spam: int
    good_length: int = 0
    bad_length: int = 0


@dataclass(slots=True)
class Tables:
    """Whole tables, or their entries for some tokens."""

    good: dict[str, float] = field(default_factory=dict)
    bad: dict[str, float] = field(default_factory=dict)
    probability: dict[str, float] = field(default_factory=dict)

    def counts(self, label: Label) -> dict[str, float]:
        return self.bad if label == "spam" else self.good

    def update(self, changed: "Tables") -> None:
        self.good |= changed.good
        self.bad |= changed.bad
        self.probability |= changed.probability


class Fit(NamedTuple):
    """The result of a fit. It names each example by its place in the order given."""

    tables: Tables
    # The examples that were left out, because the others contradict their labels.
    doubted: list[int]
    # Scores from tables that had not learned the example. Every doubted example has one.
    held_out: dict[int, float]
