"""Choosing the tokens that become attributes.

The tokens with most information gain repeat each other: one mailing list has a dozen header
tokens, and they would crowd out the words. So each token is chosen for what it adds to the one
already chosen that it most resembles (conditional mutual information maximisation: Fleuret, 2004).

Tokens are taken in turn from the words of spam, the words of ham, the clues of spam and the clues
of ham. A token must occur in at least two messages.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from spamd.classifiers.information import NO_GAIN, conditional_gain, gain
from spamd.classifiers.schema import Bools, Ints
from spamd.message import Tokens

_CANDIDATES_PER_GROUP = 1000
_MIN_MESSAGES = 2


def select_tokens(messages: Sequence[Tokens], is_spam: Bools, limit: int) -> list[str]:
    """Choose up to `limit` tokens, in turn from spam words, ham words, spam clues and ham clues."""
    groups = _candidates(messages, is_spam)
    tokens = [token for group in groups for token in group]
    group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    present = presence(messages, tokens).T
    bits = [np.packbits(present[:, rows], axis=1) for rows in (~is_spam, is_spam)]
    sizes = np.bincount(is_spam, minlength=2)
    having = _count(bits)
    merit = gain(np.stack([having, sizes - having], axis=1))

    chosen: list[str] = []
    for group in cycle(range(len(groups))):
        if len(chosen) == limit or not (merit > NO_GAIN).any():
            break
        merit_in_group = np.where(group_of == group, merit, 0)
        best = int(merit_in_group.argmax())
        if merit_in_group[best] > NO_GAIN:
            chosen.append(tokens[best])
            both = _count([each & each[best] for each in bits])
            with_best = np.stack([both, having[best] - both], axis=1)
            without = np.stack([having, sizes - having], axis=1) - with_best
            merit = np.minimum(merit, conditional_gain(np.stack([with_best, without], axis=1)))
    return chosen


def presence(messages: Sequence[Tokens], tokens: list[str]) -> Bools:
    """A matrix that says which messages (rows) have which tokens (columns)."""
    places = {token: place for place, token in enumerate(tokens)}
    present = np.zeros((len(messages), len(tokens)), dtype=bool)
    for row, message in zip(present, messages, strict=True):
        row[[places[token] for token in message.distinct() if token in places]] = True
    return present


def _count(bits: list[NDArray[np.uint8]]) -> Ints:
    return np.stack([np.bitwise_count(each).sum(axis=1, dtype=np.intp) for each in bits], axis=1)


def _candidates(messages: Sequence[Tokens], is_spam: Bools) -> list[list[str]]:
    """The tokens with most gain, in four groups: spam words, ham words, spam clues, ham clues."""
    sizes = np.bincount(is_spam, minlength=2)
    groups = []
    for parts in ([each.words.keys() for each in messages], [set(each.clues) for each in messages]):
        ham, spam = Counter[str](), Counter[str]()
        for part, in_spam in zip(parts, is_spam, strict=True):
            (spam if in_spam else ham).update(part)
        # Sorted, so that ties do not depend on the order of the messages.
        tokens = sorted(token for token, count in (ham + spam).items() if count >= _MIN_MESSAGES)
        having = np.array([(ham[t], spam[t]) for t in tokens], dtype=np.intp).reshape(-1, 2)
        ranked = np.argsort(-gain(np.stack([having, sizes - having], axis=1)), kind="stable")
        marks_spam = (having[:, 1] * sizes[0] > having[:, 0] * sizes[1])[ranked]
        for side in (ranked[marks_spam], ranked[~marks_spam]):
            groups.append([tokens[place] for place in side[:_CANDIDATES_PER_GROUP]])
    return groups
