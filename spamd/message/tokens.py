"""A message's tokens."""

from collections import Counter
from functools import lru_cache
from itertools import chain

import msgspec

from spamd.message import body_clues, headers, limits
from spamd.message.addresses import mailboxes
from spamd.message.header_clues import header_clues, site_of_address
from spamd.message.headers import Field
from spamd.message.hosts import site
from spamd.message.limits import MAX_CLUES, MAX_LINKS, MAX_TEXT, MAX_WORDS, both_ends
from spamd.message.links import distinct_hosts, find_links
from spamd.message.quotes import own_and_quoted
from spamd.message.reading import UNREAD, Reading
from spamd.message.sketch import Sketch, sketch
from spamd.message.words import cut, normalise, words

# Raise this when the same message would get other tokens. Stored tokens stay in use.
TOKENISER_VERSION = 5


class Tokens(msgspec.Struct, frozen=True, array_like=True, gc=False):
    # The words of subject and body, with the number of times each occurs.
    words: dict[str, int]
    # Header, link and structure tokens, which only the weighted method reads. They have a prefix
    # and a colon, so that none can be typed into a body.
    clues: list[str]
    # This is empty in the records of formats 1 and 2.
    sketch: Sketch = Sketch()
    # If the message quotes or forwards another, this many of the first words are its author's.
    own_count: int | None = None

    def distinct(self) -> list[str]:
        return [*self.words, *self.clues]


def tokenise(fields: list[Field], subject: str, reading: Reading) -> tuple[Tokens, list[str]]:
    """The tokens, and the hosts that the message links to."""
    counts, values = Counter[str](), headers.first_values(fields)
    text, own, subject_text, own_count = "", "", "", None
    subject_words, punctuation, hosts = list[str](), list[str](), list[str]()
    of_subject, of_header, of_links, of_text = list[str](), list[str](), list[str](), list[str]()
    with reading.step("the subject"):
        subject_words, in_subject = cut(subject_text := normalise(subject))
        of_subject = [
            *[f"subject:{word}" for word in subject_words[:100]],
            *body_clues.punctuation_clues("subject", in_subject),
            body_clues.capitals_clue(subject),
        ]
    with reading.step("the words"):
        # Normalising can make a text longer.
        text = reading.within(normalise("\n".join(reading.texts)), MAX_TEXT * 3 // 2)
        own, quoted = _own_and_quoted(text, subject_text, values, reading)
        own_words, punctuation = cut(own)
        counts.update(own_words)
        if quoted:
            own_count = len(counts)
            quoted_words, more_punctuation = cut(quoted)
            counts.update(quoted_words)
            punctuation += more_punctuation
    counts.update(subject_words)
    with reading.step("the words"):
        if spellings := " ".join(reading.other_spellings)[:MAX_TEXT]:
            for word in words(normalise(spellings)):
                counts.setdefault(word, 1)
        of_text = [
            *body_clues.punctuation_clues("punctuation", punctuation),
            *body_clues.disguise_clues(subject_text + text, counts),
        ]
    kept = dict(counts)
    if len(kept) > MAX_WORDS:
        kept, own_count = _most_words(counts, subject, reading), None
    with reading.step("the links"):
        if len(targets := reading.links) > MAX_LINKS:
            targets = list(dict.fromkeys(targets))
        found = find_links(text, both_ends(targets, MAX_LINKS))
        hosts = distinct_hosts(found)
        of_links = body_clues.link_clues(found, hosts)
        of_links += body_clues.link_text_clues(reading.link_texts)
        if len(targets) > MAX_LINKS or len(dict(found)) > limits.MAX_HOSTS:
            reading.unread.add("links")
    with reading.step("the header"):
        of_header = header_clues(fields)
        of_header += _agreement_clues(values, {*of_header, *of_links})
    structure = body_clues.structure_clues(reading, len(kept))
    clues = list(dict.fromkeys(chain(of_subject, of_header, structure, of_text, of_links)))
    if len(clues) > MAX_CLUES - len(UNREAD):
        reading.unread.add("clues")
    clues[MAX_CLUES - len(UNREAD) :] = [f"unread:{cause}" for cause in sorted(reading.unread)]
    # Tokens end up in terminals and line-based output.
    if not "".join(clues).isprintable():
        clues = [clue for clue in clues if clue.isprintable()]
    sketched = Sketch()
    with reading.step("the sketch"):
        sketched = sketch(own, _site(values.get("from", b"")))
    return Tokens(kept, clues, sketched, own_count), hosts


def _own_and_quoted(
    text: str, subject: str, values: dict[str, bytes], reading: Reading
) -> tuple[str, str]:
    """An attached message is someone else's text, but any other attachment is the author's."""
    end = len(normalise(reading.texts[0]) if len(reading.texts) > 1 else text)
    is_in_thread = "in-reply-to" in values or "references" in values
    own, quoted = own_and_quoted(text[:end], subject, is_in_thread)
    if "message/rfc822" in reading.formats:
        return own, quoted + text[end:]
    return own + text[end:], quoted


def _most_words(counts: Counter[str], subject: str, reading: Reading) -> dict[str, int]:
    """MAX_WORDS of the words, taken so that no part of the message crowds out another."""
    reading.unread.add("words")
    kept = both_ends(list(counts), MAX_WORDS)
    with reading.step("the words"):
        texts = [*reading.texts, subject, " ".join(reading.other_spellings)[:MAX_TEXT]]
        in_texts = [list(dict.fromkeys(words(normalise(text)))) for text in texts]
        shares = limits.share_out(MAX_WORDS, list(map(len, in_texts)))
        kept = list(chain(*map(both_ends, in_texts, shares)))
    return {word: counts[word] or 1 for word in kept}


def _agreement_clues(values: dict[str, bytes], clues: set[str]) -> list[str]:
    """Clues that say whether the author's site appears elsewhere. A forged one seldom does."""
    if not (author := _site(values.get("from", b""))):
        return []
    agrees = {kind: f"{kind}:{author}" in clues for kind in ("dkim", "relay", "link")}
    for name, site_of in ("reply-to", _site), ("message-id", site_of_address), ("to", _site):
        if name in values:
            agrees[name] = site_of(values[name]) == author
    return [
        f"from:@{author}",
        f"from:.{author.rpartition('.')[2]}",
        *[f"{'from-matches' if same else 'from-differs'}:{kind}" for kind, same in agrees.items()],
    ]


@lru_cache(maxsize=1024)
def _site(value: bytes) -> str:
    domains = (box.address.rpartition("@")[2] for box in mailboxes(value) if box.address)
    return site(next(domains, "")[-255:])
