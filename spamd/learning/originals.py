"""Keep the marked messages by which twins are known. A mark changes one, and a fit makes all."""

import secrets
from array import array
from collections.abc import Collection, Container, Mapping

from spamd.learning.training_set import TrainingSet
from spamd.message.sketch import as_numbers
from spamd.store import Change, Rows, Store
from spamd.store.records import state_rows, unpack_tokens
from spamd.store.rulings import Ruling
from spamd.store.twins import (
    COMMON,
    MAX_ORIGINALS,
    Original,
    original,
    originals_rows,
    read_originals,
    row_of,
)

# One kept message may be a twin that nobody noticed.
_LEAST_KEPT = 2
_MAX_COMMON = 100_000


def follow(store: Store, change: Change, known: TrainingSet, moved: Mapping[str, Ruling]) -> None:
    """Add to `change` what follows from these messages' new rulings."""
    keys = set(map(row_of, moved))
    rows = store.read({"fit": [*keys, COMMON]})["fit"]
    before = read_originals(rows)
    after = {key: each for key, each in before.items() if key not in moved}
    after |= _originals(known, moved, set(as_numbers(rows.get(COMMON, b""))))
    if after != before:
        change.put["fit"] |= originals_rows(after, keys)
        change.put["meta"] |= state_rows(generation=secrets.token_hex(8))


def fitted_rows(known: TrainingSet, rulings: Mapping[str, Ruling], doubts: Container[str]) -> Rows:
    # This is imported late, because workers never fit.
    import numpy as np

    pieces = array("I")
    for key, message in known.messages.items():
        if key in rulings and rulings[key].label == "ham" and key not in doubts:
            pieces.extend(set(unpack_tokens(message.packed_tokens).sketch.pieces))
    found, counts = np.unique(pieces, return_counts=True)
    most = np.argsort(counts, kind="stable")[-_MAX_COMMON:]
    common = found[most[counts[most] >= _LEAST_KEPT]].tobytes()
    return {COMMON: common} | originals_rows(_originals(known, rulings, set(as_numbers(common))))


def _originals(
    known: TrainingSet, rulings: Mapping[str, Ruling], common: Collection[int]
) -> dict[str, Original]:
    """Only a mark that holds for the whole site has twins."""
    marked = sorted(
        (known.dossiers[key].marks[-1].at, key, label)
        for key, ruling in rulings.items()
        if (label := ruling.marked) and key in known.messages
    )
    return {
        key: original(label, unpack_tokens(known.messages[key].packed_tokens), common, at)
        for at, key, label in marked[-MAX_ORIGINALS:]
    }
