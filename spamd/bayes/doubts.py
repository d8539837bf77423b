"""Find the labels that the rest of the training set contradicts.

An unusual good message and a wrongly filed spam can have the same score, so no fixed cut-off suits
both clean and careless folders. But wrongly filed spam scores as all spam does, when the tables
have not learned it. So the number of "ham" that score like typical spam tells how much spam is
among the ham, and about that many labels are doubted. Clean folders lose next to nothing.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# "Typical" scores are those of the clearest messages of a class, and this is their share.
_TYPICAL_SHARE = 0.85
# This many labels are doubted for each that seems wrong. Fewer ham are, because the last of them
# are often right, and leaving out unusual ham loses mail like it.
_HAM_DOUBTED, _SPAM_DOUBTED = 0.9, 1.0
# The next most contradicted labels are a mix of right and wrong ones, and are only suspected.
# In the end fewer ham are, because the right ones among them are those that a fit needs most.
_SUSPECTED, _HAM_SUSPECTED_AT_LAST = 1.5, 1.1
# A label is never doubted if the score is this far on the label's own side.
_CLEARLY_HAM, _CLEARLY_SPAM = 6.0, 0.0


def doubt(held_out: Floats, is_spam: Flags, doubted_before: Flags) -> tuple[Flags, Flags]:
    """The labels that are doubted, and the wider group that is suspected.

    `held_out` has each message's score from tables that had not learned it.
    """
    doubted, suspected = np.zeros_like(is_spam), np.zeros_like(is_spam)
    ham_suspected = _HAM_SUSPECTED_AT_LAST if doubted_before.any() else _SUSPECTED
    for own, against, doubted_share, suspected_share, clear in (
        (~is_spam, held_out, _HAM_DOUBTED, ham_suspected, _CLEARLY_HAM),
        (is_spam, -held_out, _SPAM_DOUBTED, _SUSPECTED, _CLEARLY_SPAM),
    ):
        typical = max(np.quantile(against[~own & ~doubted_before], 1 - _TYPICAL_SHARE), 0)
        wrong = np.count_nonzero(against[own] > typical) / _TYPICAL_SHARE
        ranked = np.flatnonzero(own)[np.argsort(-against[own], kind="stable")]
        # The minority cannot contradict the majority.
        ranked = ranked[: len(ranked) // 2]
        worst = ranked[: round(doubted_share * wrong)]
        doubted[worst] = against[worst] > -clear
        suspected[ranked[: round(suspected_share * wrong)]] = True
    return doubted, suspected
