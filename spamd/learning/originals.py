"""Keep the marked messages by which twins are known. A mark adds one, and a fit makes all."""

from array import array
from collections.abc import Iterable, Mapping

from spamd.learning.training_set import TrainingSet
from spamd.message.sketch import Sketch, as_numbers
from spamd.store import Rows
from spamd.store.records import unpack_tokens
from spamd.store.rulings import Ruling
from spamd.store.twins import COMMON, MAX_ORIGINALS, WITHDRAWN, log_rows, original

# One kept message may be a twin that nobody noticed.
_LEAST_KEPT = 2
_MAX_COMMON = 100_000


def logged(
    known: TrainingSet, rulings: Mapping[str, Ruling], common: Iterable[int], length: int = 0
) -> Rows:
    """An entry for each ruling. Only a mark that holds for the whole site has twins."""
    entries = dict.fromkeys(rulings, WITHDRAWN)
    for key in rulings.keys() & known.messages:
        if label := rulings[key].marked:
            tokens = unpack_tokens(known.messages[key].packed_tokens)
            entries[key] = original(label, tokens, common)
    return log_rows(entries.items(), length)


def fitted(
    known: TrainingSet, rulings: Mapping[str, Ruling], ham: Iterable[Sketch]
) -> tuple[Rows, int]:
    """The rows of a new log, and its length."""
    # This is imported late, because workers never fit.
    import numpy as np

    pieces = array("I")
    for sketch in ham:
        pieces.extend(set(sketch.pieces))
    found, counts = np.unique(pieces, return_counts=True)
    most = np.argsort(counts, kind="stable")[-_MAX_COMMON:]
    common = found[most[counts[most] >= _LEAST_KEPT]].tobytes()
    marked = sorted((known.dossiers[k].marks[-1].at, k) for k in rulings if rulings[k].marked)
    newest = {key: rulings[key] for _, key in marked[-MAX_ORIGINALS:]}
    return {COMMON: common} | logged(known, newest, set(as_numbers(common))), len(newest)
