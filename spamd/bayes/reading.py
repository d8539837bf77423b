"""How the tokens of one message add up to its score."""

from collections.abc import Iterator, Mapping
from heapq import nlargest
from typing import NamedTuple

from spamd.bayes.powers import Powers, arrange, subject_credit
from spamd.bayes.score import Method, logit
from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence, Sign, borrowed_clues
from spamd.message import Tokens

_NONE_COUNTS = Powers(0, 0, 0, 0, 0)
_ALL_COUNT_IN_FULL = Powers(0, 0, 0, 0, 1)


class Reading(NamedTuple):
    tokens: list[str]
    log_odds: list[float]
    powers: Powers
    signs: tuple[Sign, ...]

    @property
    def learned(self) -> float:
        """The part of the score that learned tokens give."""
        subject_count, content_count, chosen_count, *_ = self.powers
        chosen = sorted(self.log_odds[:content_count], reverse=True)[:chosen_count]
        subject, header = self.log_odds[:subject_count], self.log_odds[content_count:]
        return self.powers.score(sum(chosen), sum(subject), sum(header))

    @property
    def score(self) -> float:
        return self.learned + sum(logit(sign.probability) for sign in self.signs)

    def pushes(self) -> Iterator[tuple[str, float]]:
        """Each learned token's share of the score. It is 0 for content that does not count."""
        subject_count, content_count, chosen_count, _, header_power = self.powers
        subject = sum(self.log_odds[:subject_count])
        credit = subject_credit(subject, sum(self.log_odds[content_count:]))
        powers = [header_power * credit / subject if credit else 0.0] * subject_count
        powers += [0.0] * (content_count - subject_count)
        powers += [header_power] * (len(self.tokens) - content_count)
        places = nlargest(chosen_count, range(content_count), self.log_odds.__getitem__)
        if chosen := sum(self.log_odds[place] for place in places):
            for place in places:
                powers[place] += self.powers.content_score(chosen) / chosen
        for token, power, log_odds in zip(self.tokens, powers, self.log_odds, strict=True):
            yield token, power * log_odds if power else 0.0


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
