"""The newest marked messages, and which of them a new message is a near twin of. No I/O."""

import zlib
from array import array
from collections.abc import Collection, Iterable, Mapping

import msgspec

from spamd.bayes.score import Label
from spamd.bayes.sender import SenderEvidence, author_site
from spamd.message import Digest, Tokens
from spamd.message.hosts import is_free_mail
from spamd.message.sketch import as_numbers
from spamd.store.interface import Rows
from spamd.store.marks import author_of, sender_key
from spamd.store.records import Record, decode, encode
from spamd.store.rulings import Reception

# Rows of the fit table: the pieces that several good messages have, and the originals. These are
# spread over many rows, so that a mark rewrites only a few of them.
COMMON, _ROWS = "common pieces", [f"originals {number}" for number in range(64)]

MAX_ORIGINALS = 1000
# Well over a row's share, as the rows fill unevenly.
_MAX_IN_ROW = 40
_MAX_PIECES = 48
# A twin has at least this many of an original's pieces, and this share of them.
_LEAST_PIECES, _LEAST_SHARE = 7, 0.4
_EDGE_PIECES, _EXACT_SHARE = 7, 0.95
# An original is found by this many of its pieces, and then compared in full.
_KEYS = 12
_MAX_SITES = 20


class Original(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A marked message, as far as its twins are known by it."""

    label: Label
    pieces: bytes
    keys: list[int]
    # The sites that it links to or claims to be from.
    sites: list[str]
    marked_at: float


def original(label: Label, tokens: Tokens, common: Collection[int], at: float) -> Original:
    """Footers and `common` pieces are left out, because good mail has them too."""
    pieces = dict.fromkeys(as_numbers(tokens.sketch.body))
    sample = set(sorted(set(pieces).difference(common))[:_MAX_PIECES])
    own = array("I", filter(sample.__contains__, pieces))
    links = [clue.removeprefix("link:") for clue in tokens.clues if clue.startswith("link:")]
    sites = [author_site(tokens.clues), *(name for name in links if name[0] != ".")]
    return Original(label, own.tobytes(), sorted(own)[:_KEYS], sites[:_MAX_SITES], at)


def row_of(identity: str) -> str:
    return _ROWS[zlib.crc32(identity.encode()) % len(_ROWS)]


def read_originals(rows: Rows) -> dict[str, Original]:
    """By identity. `rows` are from the fit table."""
    found = decode({key: rows[key] for key in _ROWS if key in rows}, dict[str, Original])
    return _newest((each for row in found.values() for each in row.items()), MAX_ORIGINALS)


def originals_rows(originals: Mapping[str, Original], keys: Iterable[str] = ()) -> Rows:
    """The rows that hold these originals. Those with the `keys` are given even if empty."""
    rows: dict[str, dict[str, Original]] = {key: {} for key in keys}
    for identity, each in originals.items():
        if len(each.pieces) >= 4 * _LEAST_PIECES:
            rows.setdefault(row_of(identity), {})[identity] = each
    return encode({key: _newest(row.items(), _MAX_IN_ROW) for key, row in rows.items()})


def _newest(originals: Iterable[tuple[str, Original]], most: int) -> dict[str, Original]:
    return dict(sorted(originals, key=lambda each: (each[1].marked_at, each[0]))[-most:])


class Twins:
    def __init__(self, originals: Mapping[str, Original]) -> None:
        self._originals = originals
        # This is made again after each mark, so it is a set and not a full index.
        self._keys = set[int]().union(*(each.keys for each in originals.values()))

    def near(self, message: Digest) -> set[str]:
        """The originals that are worth comparing with this message. Most mail has none."""
        if not (keys := self._keys.intersection(message.tokens.sketch.pieces)):
            return set()
        found = {key for key, each in self._originals.items() if not keys.isdisjoint(each.keys)}
        return found - {message.identity}

    def find(self, message: Digest, sender: SenderEvidence, rows: Rows) -> str | None:
        """The identity of the marked spam that this is a twin of. `rows` are `wanted_for` it."""
        if not (near := self.near(message)) or _is_known(message, sender, rows):
            return None
        tokens, pieces, shares = message.tokens, set(message.tokens.sketch.pieces), {}
        for identity in sorted(near):
            each = self._originals[identity]
            if _is_twin(found := [piece in pieces for piece in as_numbers(each.pieces)]):
                if each.label == "ham" or (not sender.forged and _may_be_real(tokens, each)):
                    return None
                shares[identity] = sum(found) / len(found)
        return max(shares, key=shares.__getitem__, default=None)


def wanted_for(messages: Iterable[Digest], twins: Twins | None) -> list[str]:
    """The rows of the fit table that `find` needs, and the originals if there are no `twins`."""
    keys = [sender_key(author_of(each)) for each in messages if not twins or twins.near(each)]
    return keys if twins else [*_ROWS, *keys]


def _is_known(message: Digest, sender: SenderEvidence, rows: Rows) -> bool:
    """Known senders send the notices that spam copies, and pass spam on to ask about it."""
    got = _row(rows, sender_key(author_of(message)), Reception)
    is_kept = bool(got and sum(got["ham"].values()) > sum(got["spam"].values()))
    return (is_kept and not sender.forged) or any(s.probability < 0.5 for s in sender.signs)


def _is_twin(found: list[bool]) -> bool:
    """`found` says which of an original's pieces a message has, in the order of the text."""
    if sum(found) < max(_LEAST_PIECES, _LEAST_SHARE * len(found)):
        return False
    # To lack the opening and have the end word for word is to share a footer or a signature.
    first, end = found.index(True), len(found) - found[::-1].index(True)
    is_exact = sum(found) >= _EXACT_SHARE * (end - first)
    return not (is_exact and first >= _EDGE_PIECES > len(found) - end)


def _may_be_real(tokens: Tokens, copy: Original) -> bool:
    """Phishing copies a site's notice, so the text is no evidence against that site's own mail."""
    own = author_site(tokens.clues)
    # A copy that has replaced every link does not say whose notice it was.
    is_new = not any(f"link:{site}" in tokens.clues for site in copy.sites)
    is_at_home = "from-matches:link" in tokens.clues and (is_new or own in copy.sites)
    # Anyone can write from a free mailbox, and scams often give one for the answer.
    return (is_at_home or tokens.sketch.names_author) and not is_free_mail(own)


def _row(rows: Rows, key: str, kind: type[Record]) -> Record | None:
    return decode({key: rows[key]}, kind)[key] if key in rows else None
