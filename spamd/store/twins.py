"""The newest marked messages, and which of them a new message is a near twin of.

These originals are a numbered log in the fit table. A fit writes it anew, a mark or an undo adds
one entry, and a worker reads only the entries that it lacks.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from spamd.bayes.score import Label
from spamd.bayes.sender import SenderEvidence, author_site
from spamd.message import Digest, Tokens
from spamd.message.hosts import is_free_mail
from spamd.message.sketch import as_numbers
from spamd.store.interface import Rows, Store
from spamd.store.marks import author_of, sender_key
from spamd.store.records import State, decode, encode
from spamd.store.rulings import Reception

# A row of the fit table, with the pieces that several good messages have.
COMMON = "common pieces"

MAX_ORIGINALS = 1000
_MAX_PIECES = 48
# A twin has at least this many of an original's pieces, and this share of them. An original must
# have a piece to spare. With five, a good message of the benchmarks was a twin.
_LEAST_PIECES, _LEAST_SHARE = 6, 0.4
_EDGE_PIECES, _EXACT_SHARE = 7, 0.95
# An original is found by this many of its pieces, and then compared in full.
_KEYS = 12
_MAX_SITES = 20


class Original(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A marked message, as far as its twins are known by it."""

    label: Label
    # In the order of the text. A piece is repeated if its passage is.
    pieces: bytes
    keys: list[int]
    # The sites that it links to or claims to be from.
    sites: list[str]


# This entry takes back an earlier one about the same message.
WITHDRAWN = Original("ham", b"", [], [])


def original(label: Label, tokens: Tokens, common: Iterable[int]) -> Original:
    """Footers and `common` pieces are left out, because good mail has them too."""
    counts = _counted(as_numbers(tokens.sketch.body))
    sample = sorted(set(counts).difference(common))[:_MAX_PIECES]
    own = array("I", filter(set(sample).__contains__, counts.elements()))
    if len(own) <= _LEAST_PIECES:
        return WITHDRAWN
    links = [clue.removeprefix("link:") for clue in tokens.clues if clue.startswith("link:")]
    sites = [author_site(tokens.clues), *(name for name in links if name[0] != ".")]
    return Original(label, own.tobytes(), sample[:_KEYS], sites[:_MAX_SITES])


def _counted(pieces: Iterable[int]) -> Counter[int]:
    """Two copies of a passage count once, because a message often has it as text and as HTML."""
    return Counter({p: min((n + 1) // 2, _LEAST_PIECES + 1) for p, n in Counter(pieces).items()})


def log_rows(entries: Iterable[tuple[str, Original]], length: int = 0) -> Rows:
    """The rows that add these identities and originals to a log of this length."""
    numbered = enumerate(entries, length + 1)
    return encode({_row_of(number): {identity: each} for number, (identity, each) in numbered})


def _row_of(number: int) -> str:
    """Each entry takes the row of the oldest one."""
    return f"originals {-number % MAX_ORIGINALS}"


class Twins:
    """One thread may `follow` the store while others `find`."""

    def __init__(self) -> None:
        self._fit, self._length = (0.0, 0), 0
        self._rows: dict[str, dict[str, Original]] = {}
        self._originals: dict[str, Original] = {}
        self._by_key: dict[int, set[str]] = {}

    def wanted(self, messages: Iterable[Digest]) -> list[str]:
        """The rows of the fit table that `find` needs."""
        return [sender_key(author_of(each)) for each in messages if self._near(each)]

    def follow(self, store: Store, state: State, messages: Sequence[Digest]) -> Rows:
        """Read the entries that are new, if any. Returns the rows that `find` then needs."""
        fit = state.fitted_at, state.fitted_revision
        missed = state.originals - self._length
        if fit != self._fit or not 0 <= missed <= MAX_ORIGINALS:
            missed = MAX_ORIGINALS
        if not missed:
            return {}
        names = [_row_of(state.originals - age) for age in reversed(range(missed))]
        rows = store.read({"fit": names + [sender_key(author_of(m)) for m in messages]})["fit"]
        found = decode({name: rows[name] for name in names if name in rows}, dict[str, Original])
        for name in names:
            self._replace(name, found.get(name, {}))
        self._fit, self._length = fit, state.originals
        return rows

    def find(self, message: Digest, sender: SenderEvidence, rows: Rows) -> str | None:
        """The identity of the marked spam that this is a twin of."""
        if not (near := self._near(message)) or _is_known(message, sender, rows):
            return None
        tokens, counts, shares = message.tokens, _counted(message.tokens.sketch.pieces), {}
        for identity in sorted(near):
            each = self._originals.get(identity, WITHDRAWN)
            own = Counter(as_numbers(each.pieces))
            found = [piece in counts for piece in own]
            if (own & counts).total() >= _LEAST_PIECES and _is_twin(found):
                if each.label == "ham" or (not sender.forged and _may_be_real(tokens, each)):
                    return None
                shares[identity] = sum(found) / len(found)
        return max(shares, key=shares.__getitem__, default=None)

    def _near(self, message: Digest) -> set[str]:
        """The originals that are worth comparing with this message. Most mail has none."""
        found = filter(None, map(self._by_key.get, message.tokens.sketch.pieces))
        return set[str]().union(*found) - {message.identity}

    def _replace(self, name: str, row: dict[str, Original]) -> None:
        for identity, old in self._rows.get(name, {}).items():
            # A later entry about the same message stays.
            if self._originals.get(identity) is old:
                self._remove(identity)
        self._rows[name] = row
        for identity, new in row.items():
            self._remove(identity)
            self._originals[identity] = new
            for key in new.keys:
                self._by_key.setdefault(key, set()).add(identity)

    def _remove(self, identity: str) -> None:
        for key in self._originals.pop(identity, WITHDRAWN).keys:
            self._by_key[key].remove(identity)
            if not self._by_key[key]:
                del self._by_key[key]


def _is_known(message: Digest, sender: SenderEvidence, rows: Rows) -> bool:
    """Known senders send the notices that spam copies, and pass spam on to ask about it."""
    key = sender_key(author_of(message))
    got = decode({key: rows[key]}, Reception)[key] if key in rows else None
    is_kept = bool(got and sum(got["ham"].values()) > sum(got["spam"].values()))
    return (is_kept and not sender.forged) or any(s.probability < 0.5 for s in sender.signs)


def _is_twin(found: list[bool]) -> bool:
    """`found` says which of an original's pieces a message has, in the order of the text."""
    if sum(found) < _LEAST_SHARE * len(found):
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
