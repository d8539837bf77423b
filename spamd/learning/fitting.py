"""From a training set to its tables, its doubts and its held-out scores. No I/O."""

import secrets
import time
from collections import Counter
from collections.abc import Container, Iterator, Mapping

from msgspec.structs import replace

from spamd.bayes import methods
from spamd.bayes.score import FORMULA, Label, Method
from spamd.bayes.tables import Example
from spamd.learning import originals
from spamd.learning.quality import HeldOut
from spamd.learning.training_set import TrainingSet
from spamd.message import TOKENISER_VERSION
from spamd.store import Change
from spamd.store.marks import sender_rows
from spamd.store.records import encode, encode_tables, state_rows, unpack_tokens
from spamd.store.rulings import Ruling, count
from spamd.store.statements import Message

_WIDE_USE = 0.05


def fit(known: TrainingSet, method: Method, revision: int) -> Change:
    """The change that replaces all that is derived from this set."""
    rulings, ham = known.rulings(), {}
    doubts: dict[str, float | None] = {}
    labels: dict[str, Label] = {}

    def unless_contested() -> Iterator[Example]:
        for key, example in examples(known, rulings):
            if method != "classic" and not example.marked and _is_contested(known, key):
                doubts[key] = None
                continue
            labels[key] = example.label
            if example.label == "ham":
                ham[key] = example.tokens.sketch
            yield example

    tables, doubted, held_out = methods.fit(method, unless_contested())
    order, counts = list(labels), count(rulings.values())
    scores = {order[place]: score for place, score in held_out.items()}
    doubts |= {order[place]: held_out[place] for place in doubted}
    rows, length = originals.fitted(known, rulings, (ham[k] for k in ham if k not in doubts))
    rows |= encode({"doubts": doubts, "held out": _held_out(known, labels, scores, doubts)})
    meta = state_rows(
        **counts,
        method=method,
        several_users=known.site.several_users,
        user=known.site.user,
        generation=secrets.token_hex(8),
        fitted_revision=revision,
        fitted_at=time.time(),
        fitted_method=method,
        fitted_formula=FORMULA,
        fitted_ham=counts["ham"],
        fitted_spam=counts["spam"],
        good_length=len(tables.good),
        bad_length=len(tables.bad),
        marks_since_fit=0,
        older_tokeniser=sum(
            known.messages[key].tokeniser < TOKENISER_VERSION for key in {*labels, *doubts}
        ),
        doubted=len(doubts),
        originals=length,
    )
    rows |= sender_rows(known.site.senders)
    return Change(replace=encode_tables(tables) | {"fit": rows}, put={"meta": meta})


def examples(known: TrainingSet, rulings: Mapping[str, Ruling]) -> Iterator[tuple[str, Example]]:
    """In order of identity, which gives the same shuffle for the same set."""
    labels = {k: x for k in sorted(known.messages.keys() & rulings) if (x := rulings[k].label)}
    kinds = _common_kinds([(known.messages[key], label) for key, label in labels.items()])
    for key, label in labels.items():
        message, is_marked = known.messages[key], bool(rulings[key].marked)
        tokens = unpack_tokens(message.packed_tokens)
        if kinds is not None:
            tokens = replace(tokens, clues=[c for c in tokens.clues if _kind(c) in kinds])
        is_certain = is_marked or any(each.kind == "named" for each in known.dossiers[key].filed)
        yield key, Example(tokens, label, is_marked, is_certain, message.delivered_at)


def _is_contested(known: TrainingSet, identity: str) -> bool:
    """Whether one user's Junk folder alone calls it spam, and others keep the sender's mail."""
    dossier = known.dossiers[identity]
    said, *others = dossier.filed
    return not (others or said.is_operator) and bool(known.site.why_waiting(said, dossier.address))


def _held_out(
    known: TrainingSet, labels: dict[str, Label], scores: dict[str, float], doubts: Container[str]
) -> HeldOut:
    # People mark the filter's mistakes, so a message known only by a mark is not a fair sample.
    fair = [key for key in labels if known.dossiers[key].filed]
    ham, spam = ([key for key in fair if labels[key] == label] for label in ("ham", "spam"))
    times = [[known.messages[key].delivered_at for key in keys] for keys in (ham, spam)]
    # People keep ham for years and spam for weeks, so only the period with both is counted.
    start = max(min(each, default=0) for each in times)
    counts = [sum(at >= start for at in each) for each in times]
    hams, spams = counts if all(counts) else map(len, times)
    own = ([scores[k] for k in keys if k in scores and k not in doubts] for keys in (ham, spam))
    return HeldOut(sorted(next(own)), sorted(next(own)), spams / max(hams + spams, 1))


def _kind(clue: str) -> str:
    return clue.partition(":")[0]


def _common_kinds(lessons: list[tuple[Message, Label]]) -> set[str] | None:
    """The kinds of clue that all tokenisers in wide use here give; None if only one is in use.

    If one class is trained again before the other, only that class has the new kinds of clue.
    The fit would then take them for a sign of that class.
    """
    sizes = Counter(label for _, label in lessons)
    shares = Counter((message.tokeniser, label) for message, label in lessons)
    if len({version for version, _ in shares}) < 2:
        return None
    kinds = {v: set[str]() for (v, label), n in shares.items() if n >= _WIDE_USE * sizes[label]}
    for message, _ in lessons:
        if message.tokeniser in kinds:
            kinds[message.tokeniser].update(map(_kind, unpack_tokens(message.packed_tokens).clues))
    return set.intersection(*kinds.values())
