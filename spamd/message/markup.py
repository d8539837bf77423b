"""Cut HTML into tags and text, as the tokeniser of the HTML Standard (13.2.5) does.

So no quoting can pass text off as markup. A parser that builds a tree would need this pass too, to
guard it: it takes quadratic time on deep nesting or many attributes, and cannot be interrupted.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from html import unescape
from typing import Any

from spamd.message.limits import MAX_ENTITIES, MAX_TAGS
from spamd.message.reading import Reading

# A style sheet can stand in a comment, and hold a comment in turn.
_MAX_ASIDE_DEPTH = 3


def _one_of(names: str) -> str:
    """A pattern for these names in any case. It fails sooner with first letters spelled out."""
    choices = [f"[{name[0]}{name[0].upper()}](?i:{name[1:]})" for name in names.split()]
    return f"(?:{'|'.join(choices)})"


_SPACE = r"\t\n\f\r "
_NAME_ENDS = rf"(?=[{_SPACE}/>])"
_VALUE = rf"""[{_SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE = rf"""[^>][^{_SPACE}/>=]*+(?:="[^"]*+"|[{_SPACE}]*+={_VALUE}|)"""
_REST_OF_TAG = rf"(?:>|(?:[{_SPACE}/]*+{_ATTRIBUTE}|(?!))*+[{_SPACE}/]*+>?)"
# Most tags are these. They only end a line, so a run of them is one match.
_BREAK = rf"/?{_one_of('t[dhr] table tbody p br hr caption')}{_NAME_ENDS}{_REST_OF_TAG}[{_SPACE}]*+"
_RAW = _one_of("script style title textarea xmp iframe noembed noframes")
_MARKUP = re.compile(
    rf"<(?:{_BREAK}(?:<{_BREAK}|(?!))*+(?P<breaks>)"
    rf"|(?P<name>(?P<raw>{_RAW}){_NAME_ENDS}|/?[a-zA-Z][^{_SPACE}/>]*+)(?P<rest>{_REST_OF_TAG})"
    rf"(?(raw)(?P<inside>(?:[^<]++|<(?!/(?i:(?P=raw)){_NAME_ENDS})|(?!))*+))"
    r"|!--(?:-?>|(?:\[if[^\]>]*+\]>)?(?P<comment>(?:[^-]++|-(?!-!?>)|(?!))*+)(?:--!?>)?)"
    r"|!\[CDATA\[(?P<data>[^>]*+)>?|[!?/][^>]*+>?)",
    re.ASCII,
)
_STRIDE = _MARKUP.groups + 1
_TO_LINK = rf"{_one_of('href src action xlink:href')}[{_SPACE}]*+="
# Each match runs on to the next link or to the end, so that none starts inside a value.
_NEXT_LINK = re.compile(
    rf"(?:[{_SPACE}/]*+(?!{_TO_LINK}){_ATTRIBUTE}|(?!))*+[{_SPACE}/]*+"
    rf"""(?:{_TO_LINK}[{_SPACE}]*+(?:"([^"]*+)"?|'([^']*+)'?|([^{_SPACE}>]*+))|>?)""",
    re.ASCII,
)
# A number's leading zeros are left out, as there may be any number of them.
_ENTITY = re.compile(r"&(#[xX]?|)(?:(?<!&)0*|)(\w{1,32}+;?)", re.ASCII)
# In a link, &copy=1 is a parameter, and it makes no difference whether &amp; is decoded.
_ENTITY_IN_LINK = re.compile(r"&(?!amp;)(?=#|\w{1,32}+;)" + _ENTITY.pattern[1:], re.ASCII)


def tokens(document: str, reading: Reading) -> Iterator[tuple[str | None, str | None, str, str]]:
    """For each piece of markup: "" if it is breaks, a tag's name and rest, and the text after it.

    What stands apart from the flow of the text comes last. Some client shows even the markup in a
    comment or a script, as Outlook does.
    """
    # For each match, its groups and then the text after it. Later, NUL keeps those texts apart.
    parts: list[Any] = []
    documents = [document.replace("\0", "\u200b")]
    for _ in range(_MAX_ASIDE_DEPTH):
        done = len(parts)
        for each in documents:
            room = MAX_TAGS - reading.tags - len(parts) // _STRIDE
            parts += _MARKUP.split("<br>" + each, max(room, 1))[1:]
            # Once there is no room for more tags, the rest of the text comes without them.
            parts[-1] = _MARKUP.sub(" ", parts[-1])
        asides = zip(*_columns(parts[done:], "raw", "inside", "comment", "data"), strict=True)
        documents = [
            aside
            for raw, inside, comment, data in asides
            if (aside := inside or comment or data)
            and ("<" in aside or not (comment or (raw and raw.lower() in ("script", "style"))))
        ]
    # What is nested more deeply still is taken as it stands.
    parts[-1] = " ".join([parts[-1], *documents])
    pieces = _ENTITY.split("\0".join(parts[_STRIDE - 1 :: _STRIDE]), MAX_ENTITIES)
    pieces[1::3] = map(_character, pieces[1::3], pieces[2::3])
    del pieces[2::3]
    reading.tags += len(parts) // _STRIDE
    if reading.tags >= MAX_TAGS or len(pieces) > 2 * MAX_ENTITIES:
        reading.unread.add("tags")
    texts = "".join(pieces).split("\0")
    return zip(*_columns(parts, "breaks", "name", "rest"), texts, strict=True)


def _columns(parts: list[Any], *groups: str) -> list[list[Any]]:
    return [parts[_MARKUP.groupindex[group] - 1 :: _STRIDE] for group in groups]


def links(rest_of_tag: str) -> list[str]:
    written = filter(None, map("".join, _NEXT_LINK.findall(rest_of_tag)))
    return [_ENTITY_IN_LINK.sub(lambda m: _character(m[1], m[2]), link) for link in written]


@lru_cache(maxsize=1024)
def _character(number_sign: str, name: str) -> str:
    return unescape(f"&{number_sign}{name}")
