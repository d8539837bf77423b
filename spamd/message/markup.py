"""Cut HTML into pieces that lexbor can parse cheaply.

lexbor takes quadratic time on deep nesting and on many attributes, and it cannot be interrupted.
So a piece has few tags, and a tag keeps only its links. The patterns follow the tokeniser of the
HTML Standard (13.2.5), so that no quoting can pass text off as markup.
"""

import re
from collections.abc import Callable, Iterator

# These end a word and a line.
BLOCKS = frozenset(
    """address article aside blockquote button center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main marquee
    menu nav ol option p pre section summary text ul""".split()
)
# A piece may lack the start of its table. So this white space stands for a run of a table's tags.
BREAK = "\x1c"
# These would change how all that follows them is parsed.
_AS_SPAN = frozenset("frameset math plaintext select svg template".split())
_PIECE_TAGS = 250

_SPACE = r"\t\n\f\r "
_NAME_ENDS = rf"(?=[{_SPACE}/>])"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf"""(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE = rf"[{_SPACE}/]*+[^{_SPACE}/>][^{_SPACE}/>=]*+(?:{_EQUALS}{_VALUE})?"
_ATTRIBUTES = rf"(?:{_ATTRIBUTE}|(?!))*+[{_SPACE}/]*+"
_BREAK_TAG = rf"/?(?i:t[dhr]|table|br|tbody|caption){_NAME_ENDS}{_ATTRIBUTES}>?"
_MARKUP = re.compile(
    rf"<(?:(?P<breaks>{_BREAK_TAG}(?:[{_SPACE}]*+<{_BREAK_TAG}|(?!))*+)"
    rf"|(?P<raw>(?i:script|style|title|textarea|xmp|iframe|noembed|noframes)){_NAME_ENDS}"
    rf"(?P<raw_attributes>{_ATTRIBUTES})>?"
    rf"(?P<inside>(?:[^<]++|<(?!/(?i:(?P=raw)){_NAME_ENDS})|(?!))*+)"
    rf"|(?P<end>/?)(?P<name>[a-zA-Z][^{_SPACE}/>]*+)(?P<attributes>{_ATTRIBUTES})>?"
    r"|!--(?:-?>|(?:\[if[^\]>]*+\]>)?(?P<comment>(?:[^-]++|-(?!-!?>)|(?!))*+)(?:--!?>)?)"
    r"|!\[CDATA\[(?P<data>[^>]*+)>?|[!?/][^>]*+>?)",
    re.ASCII,
)
_TO_LINK = rf"[{_SPACE}/]*+(?i:href|src|action|xlink:href){_EQUALS}"
# Each match runs on to the next link or to the end, so that none starts inside a value.
_NEXT_LINK = re.compile(
    rf"(?:(?!{_TO_LINK}){_ATTRIBUTE}|(?!))*+(?:{_TO_LINK}({_VALUE})|[{_SPACE}/]*+)", re.ASCII
)


def pieces(documents: list[str], asides: list[str], has_room: Callable[[], bool]) -> Iterator[str]:
    """What stands apart from the flow of the text is added to `asides`, to be read afterwards.

    Once there is no room for more tags, the rest of the text comes without them.
    """
    piece: list[str] = []
    is_full = not has_room()
    for document in documents:
        done = 0
        for markup in _MARKUP.finditer(document):
            if is_full:
                break
            breaks, raw, raw_attributes, inside, end, name, attributes, comment, data = (
                markup.groups("")
            )
            piece.append(document[done : markup.start()])
            done, name = markup.end(), name.lower()
            # A cut ends a word, so it waits a while for a tag that ends one anyway.
            if len(piece) > 2 * _PIECE_TAGS and (
                breaks or name in BLOCKS or len(piece) > 4 * _PIECE_TAGS
            ):
                yield "".join(piece)
                piece, is_full = [], not has_room()
            if breaks:
                piece.append(BREAK)
            elif name:
                piece.append(_tag(end, name, attributes))
            else:
                piece.append(_links(raw_attributes) + "<!>" if raw_attributes else "<!>")
                # Some client shows the markup in a comment or a script, as Outlook does.
                is_code = comment or raw.lower() in ("script", "style")
                if (aside := inside or comment or data) and (not is_code or "<" in aside):
                    asides.append(aside)
        piece.append(_MARKUP.sub(" ", document[done:]) + BREAK)
    yield "".join(piece)


def _tag(end: str, name: str, attributes: str) -> str:
    """The tag, after a `link` element for each of its links. `dir` says that it is reversed."""
    name = "span" if name in _AS_SPAN else name
    if end or not attributes:
        return f"<{end}{name}>"
    lower = attributes.lower()
    is_reversed = "rtl" in lower and (name == "bdo" or "bidi-override" in lower)
    has_links = "href" in lower or "src" in lower or "action" in lower
    return f"{_links(attributes) if has_links else ''}<{name}{' dir' * is_reversed}>"


def _links(attributes: str) -> str:
    return "".join([f"<link href={to}>" for to in _NEXT_LINK.findall(attributes) if to])
