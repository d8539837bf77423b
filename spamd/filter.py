"""The one place where a message gets its verdict, whichever way it came in."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, repeat
from typing import NamedTuple

from msgspec.structs import replace

from spamd.base.settings.schema import FilterSettings
from spamd.bayes.reading import Reading, read
from spamd.bayes.score import Label, logit, tokens_read
from spamd.bayes.sender import SenderEvidence
from spamd.bayes.signs import SIGNS, as_evidence, in_content_alone
from spamd.bayes.verdict import Verdict
from spamd.message import Digest, Tokens
from spamd.store import ALL, Found, Store, Wanted
from spamd.store.marks import deciding_mark, read_marks, rule_on_marks
from spamd.store.records import SCORING_TABLES, State, decode_tables, parse_state, require_tables
from spamd.store.rulings import Ruling
from spamd.store.statements import Dossier, Statement
from spamd.store.twins import Twins

# A dict doubles in size at 87,381 keys, and a larger cache saves few lookups.
_MAX_CACHED_TOKENS = 80_000
_TWIN = SIGNS["twin"].token


class Evidence(NamedTuple):
    token: str
    good: float
    bad: float
    probability: float
    # This token's share of the score.
    push: float
    # Why a sign about the sender counts. It is empty for a learned token.
    reason: str = ""


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    state: State
    # The mark that gives the verdict.
    mark: Statement | None
    token_count: int
    # The known tokens, strongest first.
    evidence: list[Evidence]
    # The marked spam of which this is a near twin, if any, by identity.
    twin_of: dict[str, Dossier]


class Stored(NamedTuple):
    """What the store holds about a batch of messages, all of one generation."""

    state: State
    log_odds: dict[str, float]
    rows: Found
    twins: Twins


def still_needed(state: State, settings: FilterSettings) -> str:
    """What must be learned before anything is called spam; empty once the filter is ready."""
    learned = {"ham": state.fitted_ham, "spam": state.fitted_spam}
    least = settings.min_learned
    return " and ".join(f"{least - n} more {label}" for label, n in learned.items() if n < least)


class Filter:
    """Safe to share between threads. Raises StoreError when the store fails."""

    def __init__(self, store: Store, settings: FilterSettings) -> None:
        self._store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._state = State()
        # Log-odds under the state's generation; 0 for a token that the tables lack.
        self._cache: dict[str, float] = {}
        self._twins = Twins()

    def judge(
        self,
        digests: Sequence[Digest],
        senders: Sequence[SenderEvidence] = (),
        recipients: Sequence[Sequence[str]] = (),
    ) -> list[Verdict]:
        return self.verdicts(self.look_up(digests, {}), digests, senders, recipients)

    def look_up(self, digests: Sequence[Digest], more: Wanted) -> Stored:
        """One round trip serves the whole batch and `more`, unless the tables have just changed."""
        with self._lock:
            return self._look_up(digests, more)

    def verdicts(
        self,
        stored: Stored,
        digests: Sequence[Digest],
        senders: Sequence[SenderEvidence],
        recipients: Sequence[Sequence[str]],
    ) -> list[Verdict]:
        """`senders` and `recipients` are empty, or have one entry for each digest.

        Without `senders`, only the signs in a message's own content count.
        """
        state, log_odds, rows, twins = stored
        marked = rule_on_marks(self._store, state, rows["statements"])
        return [
            self._verdict(
                self._reading(
                    state, digest.tokens, log_odds, sender, twins.find(digest, sender, rows["fit"])
                ),
                state,
                self._mark(marked, digest, to),
            )
            for digest, sender, to in zip(
                digests,
                senders or map(self._in_content, digests),
                recipients or repeat(()),
                strict=False,
            )
        ]

    def explain(self, digest: Digest, sender: SenderEvidence | None = None) -> Explanation:
        every = digest.tokens.distinct()
        rows = self._store.read(
            {
                "meta": ALL,
                "statements": [digest.identity],
                "good": every,
                "bad": every,
                "probability": every,
                "present": SCORING_TABLES,
            }
        )
        state, known = parse_state(self._store, rows["meta"]), decode_tables(rows)
        require_tables(self._store, state, rows["present"])
        mark = self._mark(rule_on_marks(self._store, state, rows["statements"]), digest, ())
        log_odds = {token: logit(known.probability.get(token, 0.5)) for token in every}
        sender, twins = sender or self._in_content(digest), Twins()
        key = twins.find(digest, sender, twins.follow(self._store, state, [digest]))
        reading = self._reading(state, digest.tokens, log_odds, sender, key)
        evidence = [
            Evidence(token, known.good.get(token, 0), known.bad.get(token, 0), p, push)
            for token, push in reading.pushes()
            if (p := known.probability.get(token))
        ]
        evidence += [
            Evidence(sign.token, 0, 0, sign.probability, logit(sign.probability), sign.reason)
            for sign in reading.signs
        ]
        evidence.sort(key=lambda e: (-abs(e.push), e.token))
        token_count = len(tokens_read(state.fitted_method, digest.tokens)) + len(reading.signs)
        counted = [key for sign in reading.signs if key and sign.token == _TWIN]
        twin_of = {key: each for key, (each, _) in read_marks(self._store, counted).items()}
        verdict = self._verdict(reading, state, mark)
        return Explanation(verdict, state, mark, token_count, evidence, twin_of)

    def _mark(
        self, marked: Mapping[str, tuple[Dossier, Ruling]], digest: Digest, to: Sequence[str]
    ) -> Statement | None:
        found = marked.get(digest.identity)
        return deciding_mark(self._store, found[1], digest, to) if found else None

    def _in_content(self, digest: Digest) -> SenderEvidence:
        return in_content_alone(digest.facts, self._settings.threshold)

    def _look_up(self, digests: Sequence[Digest], more: Wanted) -> Stored:
        # The cache is replaced and never cleared, as another thread may still be scoring with it.
        if len(self._cache) > _MAX_CACHED_TOKENS:
            self._cache = {}
        groups = [group for d in digests for group in (d.tokens.words, d.tokens.clues)]
        while True:
            missing = dict.fromkeys(filterfalse(self._cache.__contains__, chain(*groups)), 0.0)
            rows = self._store.read(
                {
                    "meta": ALL,
                    "statements": [d.identity for d in digests],
                    "probability": missing,
                    "present": ["probability"],
                    "fit": self._twins.wanted(digests),
                    **more,
                }
            )
            state = parse_state(self._store, rows["meta"])
            # Scoring does not read the other two tables.
            require_tables(self._store, state, ["good", "bad", *rows["present"]])
            stale = self._cache and state.generation != self._state.generation
            self._state = state
            if not stale:
                break
            self._cache = {}
        rows["fit"] |= self._twins.follow(self._store, state, digests)
        missing.update({token: logit(float(p)) for token, p in rows["probability"].items()})
        self._cache.update(missing)
        return Stored(state, self._cache, rows, self._twins)

    def _reading(
        self,
        state: State,
        tokens: Tokens,
        log_odds: Mapping[str, float],
        sender: SenderEvidence,
        twin_of: str | None,
    ) -> Reading:
        if state.fitted_method == "classic":
            return read("classic", tokens, log_odds)
        if sender.signs or twin_of:
            # The record of an earlier verdict may have the sign of a mark that was undone since.
            signs = [sign for sign in sender.signs if sign.token != _TWIN]
            if twin_of and not still_needed(state, self._settings):
                signs += as_evidence({"twin": ""}, self._settings.threshold).signs
            sender = replace(sender, signs=tuple(signs))
        if sender.signs and still_needed(state, self._settings):
            # Signs can make a message spam before the filter is ready. Until then, the learned
            # tokens are not reliable, so they are left out.
            tokens = Tokens({}, [])
        return read("weighted", tokens, log_odds, sender)

    def _verdict(self, reading: Reading, state: State, mark: Statement | None) -> Verdict:
        score = reading.score
        if mark:
            return Verdict(mark.label, score, "marked", reading.signs)
        label: Label = "spam" if score >= logit(self._settings.threshold) else "ham"
        if still_needed(state, self._settings):
            return Verdict(label if reading.signs else "ham", score, "untrained", reading.signs)
        return Verdict(label, score, "", reading.signs)
