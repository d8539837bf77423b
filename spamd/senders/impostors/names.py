"""One key for all the ways to write a person's name."""

import re
from functools import lru_cache

from spamd.senders.impostors.letters import plain, skeleton

_MAX_LETTERS = 100
_MAX_PARTS = 6
# Chinese characters and kana.
_HAN = "\u3040-\u30ff\u3400-\u9fff"
# A name is often followed by a post, a firm, a service or its spelling in another script.
_PART = re.compile(rf"[{_HAN}][{_HAN} ]*+|[^{_HAN}()\[\]<>|/:;]++")
_BETWEEN_PARTS = re.compile(r" (?:[-–—]+|via|from|at|on behalf of) ")
# The vowel signs of India and South-East Asia are not in \w.
_WORD = re.compile(rf"[{_HAN}]|[\w\u0900-\u109f]{{2,}}+")
_TITLE = re.compile(
    r"\b(?:mrs?|ms|dr|prof|phd|sir|ceo|cfo|coo|cto|(?:managing )?director|president)\b"
    "|董事长|总经理|总裁|总监|经理|主任"
)
# Every firm has these.
_ROLE = re.compile(
    r"\b(?:accounts?|admin\w*|billing|customer|daemon|department|desk|help\w*|info\w*|mail|news\w*"
    r"|no.?reply|notifications?|office|resources|sales|services?|support|system|team)\b"
    "|客服|管理员|系统|通知|财务|人事|部$"
)


def key(name: str) -> str:
    """Case, accents, look-alike letters, titles, initials and which name is first do not count."""
    return _key(plain(name.lower()))


def personal_keys(name: str) -> set[str]:
    """The keys of a user's full name in each script. A first name or "Sales Team" gives none."""
    firsts = {part[0] < "\u3040": part for part in reversed(_parts(plain(name.lower())))}
    # A Korean name is one word.
    return {
        _key(part)
        for part in firsts.values()
        if (len(_words(part)) > 1 or "\u1100" <= part[0] <= "\u11ff") and not _ROLE.search(part)
    }


@lru_cache(maxsize=1024)
def keys_in(name: str) -> frozenset[str]:
    """The keys of a display name, and of each part of it that may be a name."""
    texts = set()
    # Some letters look like one Latin letter as a capital, and like another in lower case.
    for text in {plain(name), plain(name.lower())}:
        parts = _parts(text)
        texts |= {text, *parts, *(part.rpartition(",")[0] for part in parts)}
    return frozenset(map(_key, filter(None, texts))) - {""}


def _parts(text: str) -> list[str]:
    parts = _PART.findall(_BETWEEN_PARTS.sub("|", text))
    return [part.strip() for part in parts if _WORD.search(part)][:_MAX_PARTS]


def _words(text: str) -> list[str]:
    return _WORD.findall(_TITLE.sub(" ", text.replace("_", " ")))


def _key(text: str) -> str:
    """The first of its rotations, so that Last, First needs no spaces, which Chinese lacks."""
    text = skeleton("".join(_words(text)))[:_MAX_LETTERS]
    first = min(text, default="")
    return min((text[at:] + text[:at] for at, c in enumerate(text) if c == first), default="")
