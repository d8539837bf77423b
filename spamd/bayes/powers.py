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
_FORGIVEN = 4.5
# A long letter holds more spammy words by chance, so more of its tokens go into that mean.
# Without the upper limit, enough padding would drown any pitch.
_LEAST_CHOSEN, _TOKENS_PER_CHOSEN, _MOST_CHOSEN = 8, 40, 21
_HEADER_WEIGHT = 8.0
# Without this floor, one or two clues would decide a message with almost no header.
_LEAST_CLUES = 30
# A spammer can copy a good subject, or dress his pitch as a quotation. So each of the two lowers a
# score by at most this multiple of what the header does.
_SUBJECT_TRUST, _QUOTATION_TRUST = 3.6, 12.0
# No subject can make up for a plain pitch. With the header, it lowers a score by at most this much,
# less what the content adds.
_MOST_CREDIT = 29.0

# What the author's own words, all the content, the subject and the header add to a score.
Parts = tuple[float, float, float, float]


class Powers(NamedTuple):
    """For tokens in this order: own words, other content, the subject's clues, the header."""

    # This is the same as `content_count` if the message quotes nothing.
    own_count: int
    subject_start: int
    # This includes the own words and the subject.
    content_count: int
    # This many of the content's tokens have `chosen_power`.
    chosen_count: int
    chosen_power: float
    header_power: float

    def parts(self, own_words: float, content: float, subject: float, header: float) -> Parts:
        """Each argument is a sum of log-odds. The first two are of the spammiest tokens alone."""
        own_words, content = self._pitch(own_words), self._pitch(content)
        subject, header = self.header_power * subject, self.header_power * header
        trust = min(header, 0)
        # The better the header, the more the author's own words stand in for all the content.
        excess = content - own_words
        own_share = min(-_QUOTATION_TRUST * trust / excess, 1) if excess > 0 else 0
        own_words, content = own_share * own_words, (1 - own_share) * content
        least = max(_SUBJECT_TRUST * trust, own_words + content - header - _MOST_CREDIT)
        return own_words, content, min(max(subject, least), 0), header

    def _pitch(self, chosen: float) -> float:
        whole = self.chosen_power * chosen
        return whole - min(max(whole, 0), _FORGIVEN)


def arrange(tokens: Tokens) -> tuple[list[str], Powers]:
    """A message's distinct tokens in the order that `Powers` expects, and their powers."""
    content, subject, header = list(tokens.words), [], []
    for clue in tokens.clues:
        kind, colon, _ = clue.partition(":")
        # A clue with no prefix is a disguised word.
        if kind in _CONTENT_KINDS or not colon:
            content.append(clue)
        elif kind == "subject":
            subject.append(clue)
        else:
            header.append(clue)
    count = len(content) + len(subject)
    own_count = count if tokens.own_count is None else min(tokens.own_count, len(tokens.words))
    chosen = min(_LEAST_CHOSEN + count // _TOKENS_PER_CHOSEN, _MOST_CHOSEN)
    header_power = _HEADER_WEIGHT / math.sqrt(max(len(header), _LEAST_CLUES))
    powers = Powers(own_count, len(content), count, chosen, _CONTENT_WEIGHT / chosen, header_power)
    return content + subject + header, powers
