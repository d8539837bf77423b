"""Correct the tables for one marked message at once, without waiting for a fit."""

import secrets

from spamd.bayes import methods
from spamd.bayes.score import Label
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
        changed = methods.learn(state.fitted_method, known, example, sizes, narrowly=is_narrow)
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


def _moved(label: Label, before: Label | None, after: Label) -> int:
    """How the count of `label` changes when a message goes from `before` to `after`."""
    return (after == label) - (before == label)
