"""All the text and links of HTML.

No style is worked out. Mail clients disagree on what is hidden, and added words do not help a
spammer, so it does not matter who can see them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from spamd.message import markup
from spamd.message.limits import MAX_SPLIT_WORDS, MAX_TEXT
from spamd.message.reading import Reading
from spamd.message.words import MAX_WORD

# These end a word and a line, as the breaks of markup.py do.
_BLOCKS = frozenset(
    """address article aside blockquote button center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup legend li listing main marquee
    menu nav ol option pre section summary text ul""".split()
)
# These hold no text of their own.
_EMPTY = frozenset("area base body col embed head html input link meta source wbr".split())
_BREAK, _START_REVERSED, _END_REVERSED = "\x1c", "\u202e", "\u202c"
_SPACE = re.compile(r"\s")

# Where an element's text starts and ends.
_Span = tuple[int, int]


def read(document: str, reading: Reading) -> None:
    text, inline = _walk(document, reading)
    lines = map(str.split, reading.within(text, MAX_TEXT).split(_BREAK))
    reading.texts.append("\n".join(map(" ".join, filter(None, lines))))
    inside = [span for span in inline if span[0] < span[1] and _is_inside_a_word(text, *span)]
    if len(inside) > MAX_SPLIT_WORDS:
        reading.unread.add("tags")
    reading.other_spellings += _without_elements(text, sorted(inside)[:MAX_SPLIT_WORDS])


def _walk(document: str, reading: Reading) -> tuple[str, set[_Span]]:
    """The text and its inline elements. Most of a page's cost is here, so the loop is flat."""
    pieces, at, inline = [], 0, set[_Span]()
    # Where the open inline elements start. An outer element's end tag ends them too, and as
    # browsers may carry them on past that, their own end tag still counts.
    unended: list[int] = []
    # By the end tag that it waits for: an element's start, its depth, and what ends its text.
    opened: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    in_pre, anchors = opened["/pre"], []
    for breaks, name, rest, text in markup.tokens(document, reading):
        if name is None:
            mark = "" if breaks is None else _BREAK
        elif (name := name.lower())[0] == "/":
            start, depth, mark = opened[name].pop() if opened.get(name) else (at, len(unended), "")
            if mark != _BREAK:
                inline.add((start, at))
            while len(unended) > depth:
                inline.add((unended.pop(), at))
            if name == "/a":
                anchors.append((at, ""))
        else:
            mark, lower = "", rest.lower()
            if "href" in lower or "src" in lower or "action" in lower:
                reading.links += (links := markup.links(rest))
                anchors += [(at, link) for link in links if name == "a"]
            if name in _BLOCKS:
                opened["/" + name].append((at, len(unended), mark := _BREAK))
            elif name == "img":
                inline.add((at, at + len(mark := " ")))
            elif name not in _EMPTY:
                if "rtl" in lower and (name == "bdo" or "bidi-override" in lower):
                    mark = _START_REVERSED
                opened["/" + name].append((at, len(unended), mark and _END_REVERSED))
                unended.append(at)
        pieces.append(text := mark + (text.replace("\n", _BREAK) if in_pre else text))
        at += len(text)
    text = "".join(pieces)
    for (start, link), (end, _) in pairwise([*anchors, (at, "")]):
        if link:
            reading.link_texts.append((text[start:end], link))
    return text, inline | {(start, at) for start in unended}


def _is_inside_a_word(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1].isalnum(), text[end : end + 1].isalnum()
    return (before and (after or text[start].isalnum())) or (after and text[end - 1].isalnum())


def _without_elements(text: str, spans: list[_Span]) -> Iterator[str]:
    """Each word that has elements in it, as it would read if they were hidden.

    Any one of them may be hidden, or all, or every second one.
    """
    # The elements side by side in each word, by where the last of them ends.
    words: dict[int, list[_Span]] = {}
    for start, end in spans:
        yield _without(text, [(start, end)])
        places = range(start, start - len(_word_before(text, start)) - 1, -1)
        word = next((words.pop(at) for at in places if at in words), [])
        word.append((start, end))
        words[end] = max(words.get(end, []), word, key=len)
    for word in words.values():
        if len(word) > 1:
            yield from (_without(text, hidden) for hidden in (word, word[::2], word[1::2]))


def _without(text: str, hidden: list[_Span]) -> str:
    before, last = _word_before(text, hidden[0][0]), hidden[-1][1]
    after = _SPACE.split(text[last : last + MAX_WORD + 1])[0]
    return "".join([before, *[text[a:b] for (_, a), (b, _) in pairwise(hidden)], after])


def _word_before(text: str, at: int) -> str:
    return _SPACE.split(text[max(at - MAX_WORD - 1, 0) : at])[-1]
