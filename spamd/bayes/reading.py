"""How the tokens of one message add up to its score."""

from collections.abc import Iterator, Mapping
from heapq import nlargest
from typing import NamedTuple

from spamd.bayes.powers import Parts, Powers, arrange
from spamd.bayes.score import Method, logit
from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence, Sign, borrowed_clues
from spamd.message import Tokens

_NONE_COUNTS = Powers(0, 0, 0, 0, 0, 0)
_ALL_COUNT_IN_FULL = Powers(0, 0, 0, 0, 0, 1)


class Reading(NamedTuple):
    tokens: list[str]
    log_odds: list[float]
    powers: Powers
    signs: tuple[Sign, ...]

    @property
    def learned(self) -> float:
        """The part of the score that learned tokens give."""
        return sum(self._parts())

    @property
    def score(self) -> float:
        return self.learned + sum(logit(sign.probability) for sign in self.signs)

    def pushes(self) -> Iterator[tuple[str, float]]:
        """Each learned token's share of the score. It is 0 for content that does not count."""
        own_count, subject_start, content_count, chosen_count, *_ = self.powers
        groups = (
            nlargest(chosen_count, range(own_count), self.log_odds.__getitem__),
            nlargest(chosen_count, range(content_count), self.log_odds.__getitem__),
            range(subject_start, content_count),
            range(content_count, len(self.tokens)),
        )
        pushes = [0.0] * len(self.tokens)
        for part, places in zip(self._parts(), groups, strict=True):
            total = sum(self.log_odds[place] for place in places)
            for place in places:
                power = part / total if total else 0
                pushes[place] += power * self.log_odds[place]
        return zip(self.tokens, pushes, strict=True)

    def _parts(self) -> Parts:
        own_count, subject_start, content_count, chosen_count, *_ = self.powers
        own = content = sum(sorted(self.log_odds[:content_count], reverse=True)[:chosen_count])
        if own_count < content_count:
            own = sum(sorted(self.log_odds[:own_count], reverse=True)[:chosen_count])
        subject, header = self.log_odds[subject_start:content_count], self.log_odds[content_count:]
        return self.powers.parts(own, content, sum(subject), sum(header))


def read(
    method: Method,
    tokens: Tokens,
    log_odds: Mapping[str, float],
    sender: SenderEvidence = NOTHING_KNOWN,
) -> Reading:
    if method == "classic":
        names, powers = list(tokens.words), _ALL_COUNT_IN_FULL
    else:
        names, powers = arrange(tokens)
    if sender.forged:
        log_odds = {name: log_odds[name] for name in names} | {
            clue: max(log_odds[clue], 0) for clue in borrowed_clues(tokens.clues)
        }
    reading = Reading(names, list(map(log_odds.__getitem__, names)), powers, sender.signs)
    if any(s.decisive and logit(s.probability) * reading.learned < 0 for s in sender.signs):
        return reading._replace(powers=_NONE_COUNTS)
    return reading
