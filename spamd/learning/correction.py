"""Correct the tables for one marked message at once, without waiting for a fit."""

import secrets

from spamd.bayes import methods
from spamd.bayes.reading import read
from spamd.bayes.score import Label, logit
from spamd.bayes.tables import Example, Sizes, Tables
from spamd.store import ALL, Found, Store
from spamd.store.records import (
    SCORING_TABLES,
    decode_tables,
    encode_tables,
    parse_state,
    require_tables,
    state_rows,
)

_WEIGHT_LIMITS = (0.1, 0.3, 1, 3, 10)
_HEAVY = 1e9
# This is just under the score to which a spam mark is learned.
_SURELY_SPAM = 4.9


def correction(
    store: Store, example: Example, fitted_as: Label | None, several_users: bool = False
) -> Found:
    """The rows to write. `fitted_as` is the label that the tables already count the message as."""
    tokens = example.tokens.distinct()
    found = store.read({"meta": ALL, "present": SCORING_TABLES, "good": tokens, "bad": tokens})
    state, known = parse_state(store, found["meta"]), decode_tables(found)
    # A few new rows would hide the loss of a table.
    require_tables(store, state, found["present"])
    changed = Tables()
    # The classic method would count the message twice. The weighted method adds only the weight
    # that is still missing.
    if not (state.fitted_method == "classic" and fitted_as == example.label):
        lengths = state.good_length, state.bad_length
        sizes = Sizes(state.fitted_ham, state.fitted_spam, *lengths)
        # With one user, a spam mark teaches as widely as it can, since it harms nobody else.
        is_narrow = example.marked and (example.label == "ham" or several_users)
        if is_narrow and state.fitted_method == "weighted":
            changed = _learn_narrowly(known, example, sizes)
        else:
            changed = methods.learn(state.fitted_method, known, example, sizes)
    rows = encode_tables(changed)
    rows["meta"] = state_rows(
        generation=secrets.token_hex(8),
        fitted_ham=state.fitted_ham + _moved("ham", fitted_as, example.label),
        fitted_spam=state.fitted_spam + _moved("spam", fitted_as, example.label),
        good_length=state.good_length + len(changed.good.keys() - known.good.keys()),
        bad_length=state.bad_length + len(changed.bad.keys() - known.bad.keys()),
        marks_since_fit=state.marks_since_fit + 1,
    )
    return rows


def _learn_narrowly(known: Tables, example: Example, sizes: Sizes) -> Tables:
    """Change only the tokens with least weight, if that is enough to correct the verdict.

    A message shares its common tokens with much mail of the other class. A fit balances them
    against that mail, but a correction cannot. If it changed them, a few marks would move the score
    of all mail until the next fit.
    """
    weights = {
        t: (known.good.get(t, 0.0), known.bad.get(t, 0.0)) for t in example.tokens.distinct()
    }
    for limit in _WEIGHT_LIMITS:
        common = {token: pair for token, pair in weights.items() if sum(pair) >= limit}
        # Scaling both weights keeps a token's odds, and makes it too heavy to move.
        fixed = Tables(
            known.good | {token: (good + 1) * _HEAVY - 1 for token, (good, _) in common.items()},
            known.bad | {token: (bad + 1) * _HEAVY - 1 for token, (_, bad) in common.items()},
        )
        changed = methods.learn("weighted", fixed, example, sizes)
        if not changed.probability:
            return changed
        log_odds = {token: logit(changed.probability.get(token, 0.5)) for token in weights}
        score = read("weighted", example.tokens, log_odds).score
        if score < 0 if example.label == "ham" else score > _SURELY_SPAM:
            tables = changed.good, changed.bad, changed.probability
            return Tables(*({t: n for t, n in each.items() if t not in common} for each in tables))
    return methods.learn("weighted", known, example, sizes)


def _moved(label: Label, before: Label | None, after: Label) -> int:
    """How the count of `label` changes when a message goes from `before` to `after`."""
    return (after == label) - (before == label)
