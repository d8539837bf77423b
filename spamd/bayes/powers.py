"""Which tokens of a message count towards its score, and how much.

The compound formula takes tokens to be independent, and they are not. So `weighted` raises each
token's odds to a power. A spammer can add any content that he likes, but cannot leave out his
pitch. So of all the content, only the spammiest few tokens count.
"""

import math
from typing import NamedTuple

from spamd.message import Tokens

# Content is the words, and these kinds of clue, which come with added text, links, names or files.
_CONTENT_KINDS = frozenset(
    """subject-capitals punctuation disguise words link link-text path links name organization
    file attached unread""".split()
)
# The content counts as this multiple of the mean log-odds of its spammiest tokens.
_CONTENT_WEIGHT = 9.0
# Good mail has spammiest tokens too, so this much of the result is forgiven. A fit would otherwise
# make up for it in the header, and good mail with an unknown header would be lost.
_FORGIVEN = 3.0
# A long letter holds more spammy words by chance, so more of its tokens go into that mean.
# Without the upper limit, enough padding would drown any pitch.
_LEAST_CHOSEN, _TOKENS_PER_CHOSEN, _MOST_CHOSEN = 10, 60, 24
_HEADER_WEIGHT = 10.0
# Without this floor, one or two clues would decide a message with almost no header.
_LEAST_CLUES = 30
# A good subject lowers a score by at most this multiple of what the header does.
_SUBJECT_TRUST = 5.0


class Powers(NamedTuple):
    """For a list of tokens: the subject's clues, then the other content, then the header."""

    subject_count: int
    # This includes the subject.
    content_count: int
    # This many of the content's tokens have `chosen_power`.
    chosen_count: int
    chosen_power: float
    header_power: float

    def score(self, chosen: float, subject: float, header: float) -> float:
        """Each argument is a sum of log-odds."""
        credit = subject_credit(subject, header)
        return self.content_score(chosen) + self.header_power * (header + credit)

    def content_score(self, chosen: float) -> float:
        whole = self.chosen_power * chosen
        return whole - min(max(whole, 0), _FORGIVEN)


def subject_credit(subject: float, header: float) -> float:
    """What the subject's log-odds add to the header's. It is never positive.

    A good subject is what saves a message that quotes a spam. But a spammer can copy one, so it
    is believed only as far as the header also speaks for the message.
    """
    return min(max(subject, _SUBJECT_TRUST * header), 0)


def arrange(tokens: Tokens) -> tuple[list[str], Powers]:
    """A message's distinct tokens in the order that `Powers` expects, and their powers."""
    subject, content, header = [], list(tokens.words), []
    for clue in tokens.clues:
        kind, colon, _ = clue.partition(":")
        # A clue with no prefix is a disguised word.
        if kind in _CONTENT_KINDS or not colon:
            content.append(clue)
        elif kind == "subject":
            subject.append(clue)
        else:
            header.append(clue)
    count = len(subject) + len(content)
    wanted = min(_LEAST_CHOSEN + count // _TOKENS_PER_CHOSEN, _MOST_CHOSEN)
    header_power = _HEADER_WEIGHT / math.sqrt(max(len(header), _LEAST_CLUES))
    powers = Powers(len(subject), count, min(wanted, count), _CONTENT_WEIGHT / wanted, header_power)
    return subject + content + header, powers
