"""The compound probability, as a sum of log-odds.

∏P / (∏P + ∏(1−P)) equals sigmoid(Σ logit P). The products underflow on real mail, and the sum
still ranks messages whose probability has rounded to 0 or 1.
"""

import math
from typing import Literal

from spamd.message import Tokens

Label = Literal["ham", "spam"]
Method = Literal["weighted", "classic"]

METHODS: tuple[Method, ...] = ("weighted", "classic")
DEFAULT_METHOD: Method = "weighted"
# The version of the formula that reads `weighted` tables. Raising it makes a fit due.
FORMULA = 4


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(score: float) -> float:
    odds = math.exp(-abs(score))
    return (1 if score >= 0 else odds) / (1 + odds)


def tokens_read(method: Method, tokens: Tokens) -> list[str]:
    return list(tokens.words) if method == "classic" else tokens.distinct()
