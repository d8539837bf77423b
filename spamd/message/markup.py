"""Cut HTML into pieces that lexbor can parse cheaply.

lexbor takes quadratic time on deep nesting and on many attributes, and it cannot be interrupted.
So a piece has few tags, and a tag keeps only its links. The patterns follow the tokeniser of the
HTML Standard (13.2.5), so that no quoting can pass text off as markup.
"""

import re
from collections.abc import Callable, Iterator

# These end a word and a line.
BLOCKS = frozenset(
    """address article aside blockquote br button center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main marquee
    menu nav ol option p pre section summary text ul""".split()
)
# These would change how all that follows them is parsed.
_AS_SPAN = frozenset("frameset math plaintext select svg template".split())
_PIECE_TAGS = 250

_SPACE = r"\t\n\f\r "
_NAME_ENDS = rf"(?=[{_SPACE}/>])"
_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf"""(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE = re.compile(rf"({_NAME})(?:{_EQUALS}({_VALUE}))?")
_ATTRIBUTES = rf"(?:[{_SPACE}/]*+{_NAME}(?:{_EQUALS}{_VALUE})?|(?!))*+[{_SPACE}/]*+"
_TABLE_TAG = rf"/?(?i:t[dhr]|table|tbody|caption){_NAME_ENDS}{_ATTRIBUTES}>?"
_MARKUP = re.compile(
    # A piece may lack the start of its table, so a run of a table's tags becomes one line break.
    rf"<(?:(?P<cells>{_TABLE_TAG}(?:[{_SPACE}]*+<{_TABLE_TAG}|(?!))*+)"
    rf"|(?P<raw>(?i:script|style|title|textarea|xmp|iframe|noembed|noframes)){_NAME_ENDS}"
    rf"(?P<raw_attributes>{_ATTRIBUTES})>?"
    rf"(?P<inside>(?:[^<]++|<(?!/(?i:(?P=raw)){_NAME_ENDS})|(?!))*+)"
    rf"|(?P<end>/?)(?P<name>[a-zA-Z][^{_SPACE}/>]*+)(?P<attributes>{_ATTRIBUTES})>?"
    r"|!--(?:-?>|(?:\[if[^\]>]*+\]>)?(?P<comment>.*?)(?:--!?>|\Z))"
    r"|!\[CDATA\[(?P<data>[^>]*+)>?|[!?/][^>]*+>?)",
    re.DOTALL | re.ASCII,
)
_LINK_ATTRIBUTES = ("href", "xlink:href", "src", "action")


def pieces(document: str, asides: list[str], has_room: Callable[[], bool]) -> Iterator[str]:
    """What stands apart from the flow of the text is added to `asides`, to be read afterwards.

    Once there is no room for more tags, the last piece is the rest of the text without them.
    """
    piece: list[str] = []
    done = 0
    for markup in _MARKUP.finditer(document):
        if len(piece) < 2 and not has_room():
            yield _MARKUP.sub(" ", document[done:])
            return
        cells, raw, raw_attributes, inside, end, name, attributes, comment, data = markup.groups("")
        piece.append(document[done : markup.start()])
        done, name = markup.end(), name.lower()
        # A cut ends a word, so it waits a while for a tag that ends one anyway.
        if len(piece) > 2 * _PIECE_TAGS and (
            cells or name in BLOCKS or len(piece) > 4 * _PIECE_TAGS
        ):
            yield "".join(piece)
            piece = []
        if name:
            name = "span" if name in _AS_SPAN else name
            is_bare = end or not attributes
            piece.append(f"<{end}{name}>" if is_bare else _start_tag(name, attributes))
        elif cells:
            piece.append("<br>")
        else:
            piece.append(_links(raw_attributes) + "<!>")
            # Some client shows the markup in a comment or a script, as Outlook does in `[if mso]`.
            is_code = comment or raw.lower() in ("script", "style")
            if (aside := inside or comment or data) and (not is_code or "<" in aside):
                asides.append(aside)
    yield "".join([*piece, document[done:]])


def _start_tag(name: str, attributes: str) -> str:
    """The tag, after a `link` element for each of its links. `dir` says that it is reversed."""
    lower = attributes.lower()
    is_reversed = "rtl" in lower and (name == "bdo" or "bidi-override" in lower)
    has_links = "href" in lower or "src" in lower or "action" in lower
    return f"{_links(attributes) if has_links else ''}<{name}{' dir' * is_reversed}>"


def _links(attributes: str) -> str:
    found = (attribute.groups("") for attribute in _ATTRIBUTE.finditer(attributes))
    return "".join([f"<link href={to}>" for name, to in found if name.lower() in _LINK_ATTRIBUTES])
