"""Whether one domain looks like another. All domains here are sites, in Unicode and lower case."""

from functools import lru_cache
from typing import Literal, NamedTuple

from spamd.message.hosts import is_free_mail
from spamd.senders.impostors.letters import letter_shapes, plain, skeleton

Likeness = Literal["look-alike", "other-ending"]

# Honest names that are shorter than these are often as close to each other.
_LETTERS_FOR_SHAPES = 4
_LETTERS_FOR_EDITS = 6
_LETTERS_FOR_EDITS_OF_OURS = 5
_MAX_LABEL = 63

# RFC 2606. The demo uses them as unrelated sites, and so do people who try spamd out.
_FOR_EXAMPLES = frozenset(["example.com", "example.net", "example.org"])


class _Parts(NamedTuple):
    name: str
    ending: str
    # Both are without hyphens.
    shapes: str
    skeleton: str


def key(site: str) -> str:
    return f"@{_parts(site).skeleton}"


@lru_cache(maxsize=1024)
def keys(site: str) -> frozenset[str]:
    """Two sites that look alike share a key: the name, or the name with one letter left out."""
    _, ending, shapes, _ = _parts(site)
    if len(shapes) < _LETTERS_FOR_EDITS_OF_OURS - 1 or is_free_mail(site):
        return frozenset([key(site)])
    shorter = (shapes[:at] + shapes[at + 1 :] for at in range(len(shapes) + 1))
    return frozenset([key(site), *(f"@{each}.{ending}" for each in shorter)])


@lru_cache(maxsize=4096)
def likeness(site: str, real: str, *, is_ours: bool) -> Likeness | None:
    """How `site` imitates `real`, which is another site."""
    one, other = _parts(site), _parts(real)
    if one.skeleton == other.skeleton:
        is_long = len(other.shapes) >= _LETTERS_FOR_SHAPES
        if one.name.replace("-", "") != other.name.replace("-", ""):
            return "look-alike" if is_long or not one.name.isascii() else None
        if one.ending == other.ending:
            return "look-alike" if is_long else None
        is_usual = is_free_mail(real) or {site, real} < _FOR_EXAMPLES
        return "other-ending" if is_long and not is_usual else None
    least = _LETTERS_FOR_EDITS_OF_OURS if is_ours else _LETTERS_FOR_EDITS
    if one.ending != other.ending or len(other.shapes) < least or is_free_mail(real):
        return None
    return "look-alike" if _is_one_edit(one.shapes, other.shapes) else None


@lru_cache(maxsize=4096)
def _parts(site: str) -> _Parts:
    name, _, ending = site.partition(".")
    letters = plain(name[:_MAX_LABEL]).replace("-", "")
    return _Parts(name, ending, letter_shapes(letters), skeleton(letters))


def _is_one_edit(one: str, other: str) -> bool:
    """Whether a letter was changed, added or left out, or two neighbours were swapped."""
    same = next((at for at, letter in enumerate(one) if letter != other[at : at + 1]), len(one))
    one, other = one[same:], other[same:]
    return other in (one[1:], other[:1] + one[1:], other[:1] + one, one[1::-1] + one[2:])
