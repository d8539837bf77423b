"""From a training set to its tables, its doubts and its held-out scores. No I/O."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping

from spamd.bayes import methods
from spamd.bayes.score import Label, Method
from spamd.bayes.tables import Example, Tables
from spamd.learning.findings import Findings, HeldOut
from spamd.learning.training_set import TrainingSet
from spamd.message import Tokens
from spamd.store.records import unpack_tokens
from spamd.store.rulings import Ruling
from spamd.store.statements import Message

_WIDE_USE = 0.05

Rulings = Mapping[str, Ruling]


def learned(known: TrainingSet, rulings: Rulings) -> dict[str, Label]:
    """The labels in order of identity, which gives the same shuffle for the same set."""
    return {
        k: label for k in sorted(known.messages.keys() & rulings) if (label := rulings[k].label)
    }


def fit(known: TrainingSet, rulings: Rulings, method: Method) -> tuple[Tables, Findings]:
    labels = learned(known, rulings)
    doubts: dict[str, float | None] = {}
    if method != "classic":
        doubts = {k: None for k in labels if not rulings[k].marked and _is_contested(known, k)}
    order = [identity for identity in labels if identity not in doubts]
    result = methods.fit(method, examples(known, rulings, left_out=doubts))
    doubts |= {order[place]: result.held_out[place] for place in result.doubted}
    # People mark the filter's mistakes, so a message known only by a mark is not a fair sample.
    dated = {k: known.messages[k].delivered_at for k in labels if known.dossiers[k].filed}
    scores: dict[Label, list[float]] = {"ham": [], "spam": []}
    for place, score in result.held_out.items():
        if order[place] not in doubts and order[place] in dated:
            scores[labels[order[place]]].append(score)
    share = _spam_share([(at, labels[identity]) for identity, at in dated.items()])
    held_out = HeldOut(sorted(scores["ham"]), sorted(scores["spam"]), share)
    return result.tables, Findings(doubts, held_out)


def examples(
    known: TrainingSet, rulings: Rulings, left_out: Container[str] = ()
) -> Iterator[Example]:
    labels = learned(known, rulings)
    kinds = _common_kinds([(known.messages[key], label) for key, label in labels.items()])
    for identity, label in labels.items():
        if identity in left_out:
            continue
        tokens = unpack_tokens(known.messages[identity].packed_tokens)
        if kinds is not None:
            tokens = Tokens(tokens.words, [c for c in tokens.clues if _kind(c) in kinds])
        is_marked = bool(rulings[identity].marked)
        is_named = any(each.kind == "named" for each in known.dossiers[identity].filed)
        at = known.messages[identity].delivered_at
        yield Example(tokens, label, is_marked, certain=is_marked or is_named, delivered_at=at)


def _is_contested(known: TrainingSet, identity: str) -> bool:
    """Whether one user's Junk folder alone calls it spam, and others keep the sender's mail."""
    dossier = known.dossiers[identity]
    said, *others = dossier.filed
    return not (others or said.is_operator) and bool(known.site.why_waiting(said, dossier.address))


def _spam_share(dated: list[tuple[float, Label]]) -> float:
    """People keep ham for years and spam for weeks, so only the period with both is counted."""
    start = max(min((at for at, own in dated if own == x), default=0) for x in ("ham", "spam"))
    counts = Counter(label for at, label in dated if at >= start)
    if len(counts) < 2:
        counts = Counter(label for _, label in dated)
    return counts["spam"] / max(counts.total(), 1)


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
