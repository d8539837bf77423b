"""One spelling for all the texts that look alike, after UTS 39's skeleton.

The store's notes are filed under these spellings, so a change here hides older notes.
"""

import re
import unicodedata
from functools import cache
from importlib.resources import files

import msgspec

# Capital I looks like l, so with case ignored, i does too.
_ASCII_TWINS = str.maketrans("01345789i", "oleastbgl")
_UNSEEN = re.compile(
    "[\xad\u0300-\u036f\u061c\u115f\u1160\u180b-\u180f\u1ab0-\u1aff\u1dc0-\u1dff\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\ufeff\U000e0000-\U000e0fff]"
)


class _Twin(msgspec.Struct):
    c: str


def plain(text: str) -> str:
    """In lower case, without accents or unseen characters, and in ASCII where it looks so."""
    if not text.isascii():
        text = unicodedata.normalize("NFD", text).translate(_confusables())
        text = _UNSEEN.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


def letter_shapes(plain_text: str) -> str:
    return plain_text.translate(_ASCII_TWINS)


def skeleton(plain_text: str) -> str:
    """Pairs of letters that look like one letter are joined too."""
    return letter_shapes(plain_text).replace("rn", "m").replace("vv", "w")


@cache
def _confusables() -> dict[int, str]:
    """The library's own module would keep all its data in memory, so we read the file."""
    data = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    twins = msgspec.json.decode(data, type=dict[str, list[_Twin]])
    groups = ([text, *(twin.c for twin in others)] for text, others in twins.items())
    table: dict[int, str] = {}
    # Only a prototype lists its whole group, so the largest groups have the last word.
    for listed in sorted(groups, key=len):
        group = [text.strip("\u200e") for text in listed]
        first = min(group, key=_rank)
        table |= {ord(text): first for text in group if len(text) == 1 and not _is_kept(text)}
    return table


def _rank(text: str) -> tuple[bool, bool, bool, str]:
    """ASCII stands for its group, or else a Chinese character, or else any letter."""
    return not text[:1].isascii(), not "\u3400" <= text < "\ua000", not text.isalpha(), text


def _is_kept(character: str) -> bool:
    """Dashes and the parts of Korean syllables must not turn into Chinese characters."""
    is_dash = unicodedata.category(character) == "Pd"
    return character.isascii() or is_dash or "\u1100" <= character <= "\u11ff"
