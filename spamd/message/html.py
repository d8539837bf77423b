"""All the text and links of HTML.

No style is worked out. Mail clients disagree on what is hidden, and added words do not help a
spammer, so it does not matter who can see them.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from spamd.message import markup
from spamd.message.limits import MAX_NODES, MAX_SPLIT_WORDS, MAX_TEXT
from spamd.message.reading import Reading
from spamd.message.words import MAX_WORD

# A style sheet can stand in a comment, and hold a comment in turn.
_MAX_ASIDE_DEPTH = 3
_START_REVERSED, _END_REVERSED = "\u202e", "\u202c"
_SPACE = re.compile(r"\s")

# Where an element's text starts and ends in the text of the page.
_Span = tuple[int, int]


def read(document: str, reading: Reading) -> None:
    page, documents = _Page(reading), [document]
    for _ in range(_MAX_ASIDE_DEPTH):
        asides: list[str] = []
        for piece in markup.pieces(documents, asides, page.has_room):
            page.add(piece)
        if not (documents := asides):
            break
    text = "".join(page.text).replace(markup.BREAK, "\n")
    # What is nested more deeply still is taken as it stands.
    rest = "\n".join(["", *documents])
    lines = (" ".join(line.split()) for line in reading.within(text + rest, MAX_TEXT).split("\n"))
    reading.texts.append("\n".join(filter(None, lines)))
    inside = [span for span in page.inline if _is_inside_a_word(text, *span)]
    if len(inside) > MAX_SPLIT_WORDS:
        reading.unread.add("tags")
    reading.other_spellings += _without_elements(text, sorted(set(inside[:MAX_SPLIT_WORDS])))


class _Page:
    def __init__(self, reading: Reading) -> None:
        self.text: list[str] = []
        self.inline: list[_Span] = []
        self._reading, self._length = reading, 0

    def has_room(self) -> bool:
        if self._reading.nodes >= MAX_NODES:
            self._reading.unread.add("tags")
        return self._reading.nodes < MAX_NODES

    def add(self, piece: str) -> None:
        """Walk the piece's tree. Most of a page's cost is here, so the loop calls no helper."""
        source = f"<body>{piece}".encode(errors="replace")
        tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
        text, length, nodes = self.text, self._length + 1, piece.count(markup.BREAK)
        text.append("\n")
        node = tree.body and tree.body.first_child
        # For each open element: the node after it, where its text starts, and what ends it.
        opened: list[tuple[LexborNode | None, int, str, bool]] = []
        keeps_lines = False
        while node is not None or opened:
            nodes += 1
            if node is None:
                node, start, more, keeps_lines = opened.pop()
                if more != "\n" and start < length:
                    self.inline.append((start, length))
            elif (tag := node.tag) == "-text":
                more, node = node.text_content or "", node.next
                more = more if keeps_lines else more.replace("\n", " ")
            elif tag == "link":
                self._reading.links += filter(None, node.attributes.values())
                more, node = "", node.next
                if node and node.tag == "a" and self._reading.links:
                    self._reading.link_texts.append((node.text(), self._reading.links[-1]))
            else:
                if tag in markup.BLOCKS:
                    more = end = "\n"
                elif node.is_element_node and "dir" in node.attributes:
                    more, end = _START_REVERSED, _END_REVERSED
                else:
                    more, end = " " if tag == "img" else "", ""
                opened.append((node.next, length, end, keeps_lines))
                node, keeps_lines = node.first_child, keeps_lines or tag == "pre"
            text.append(more)
            length += len(more)
        self._length = length
        self._reading.nodes += nodes


def _is_inside_a_word(text: str, start: int, end: int) -> bool:
    before, after = text[start - 1].isalnum(), text[end : end + 1].isalnum()
    return (before and (after or text[start].isalnum())) or (after and text[end - 1].isalnum())


def _without_elements(text: str, spans: list[_Span]) -> Iterator[str]:
    """Each word that has elements in it, as it would read if they were hidden.

    Any one of them may be hidden, or all, or every second one.
    """
    words: list[list[_Span]] = []
    for start, end in spans:
        yield _without(text, [(start, end)])
        last_end = words[-1][-1][1] if words else 0
        if not words or start - last_end > MAX_WORD or _SPACE.search(text, last_end, start):
            words.append([(start, end)])
        elif start >= last_end:
            words[-1].append((start, end))
    for word in words:
        if len(word) > 1:
            yield from (_without(text, hidden) for hidden in (word, word[::2], word[1::2]))


def _without(text: str, hidden: list[_Span]) -> str:
    first, last = hidden[0][0], hidden[-1][1]
    before = _SPACE.split(text[max(first - MAX_WORD - 1, 0) : first])[-1]
    after = _SPACE.split(text[last : last + MAX_WORD + 1])[0]
    return "".join([before, *[text[a:b] for (_, a), (b, _) in pairwise(hidden)], after])
