"""What the store knows about the addresses that a message claims to be from.

Nothing here is verified. The caller decides how far to believe each address.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from spamd.store import ALL, Found, Store, Wanted
from spamd.store.addresses import canonical
from spamd.store.correspondents import Lookup, Reach, salts_in
from spamd.store.patterns import NO_PATTERNS, Patterns
from spamd.store.sender_rules import STAMP, WHOLE_SITE, SenderRule, SenderRules

_MAX_IDS = 20


class Question(NamedTuple):
    # A few addresses, such as the author and the envelope sender.
    senders: Sequence[str]
    recipients: Sequence[str] = ()
    # The ids in In-Reply-To and References, the nearest message first.
    replies_to: Sequence[str] = ()
    # More addresses, or the same, each with the keys of the notes to fetch for it.
    note_keys: Mapping[str, Collection[str]] = {}

    @property
    def addresses(self) -> set[str]:
        return {*self.senders, *self.note_keys}


class Known(NamedTuple):
    """What is known about one sender."""

    # A user has written to this address.
    is_correspondent: bool
    # If the message answers a user's mail, this says how near to this address that mail went.
    # "elsewhere" proves little, because anyone can read the id of a message on a public list.
    replies: Reach | None
    # For each recipient, the rules that apply, strongest first. With no recipients, it holds the
    # site's rules. It may be empty if no rule applies to anyone.
    rules: list[list[SenderRule]]
    # The last mark that anyone made on its mail was a ham mark.
    was_last_marked_ham: bool = False
    notes: frozenset[str] = frozenset()
    # The start of the day on which a user last wrote to it.
    written_at: float = 0

    @property
    def is_allowed(self) -> bool:
        """Whether any recipient allows it."""
        return any(rules and rules[0].action == "allow" for rules in self.rules)

    @property
    def is_vouched_for(self) -> bool:
        return self.was_last_marked_ham or self.is_allowed

    @property
    def is_blocked(self) -> bool:
        """Whether every recipient blocks it."""
        return bool(self.rules) and all(each and each[0].action != "allow" for each in self.rules)


_STRANGER = Known(False, None, [])

# For each question, what is known about each of its senders.
Answers = list[dict[str, Known]]


class Query(NamedTuple):
    # The rows to read, together with the meta table, to answer the questions.
    wanted: Wanted
    questions: Sequence[Question]
    addresses: dict[str, str]
    salts: list[bytes]
    lookup: Lookup


class KnownSenders:
    """Safe to share between threads. Raises StoreError when the store fails."""

    def __init__(self, store: Store, with_correspondents: bool = True) -> None:
        self._store = store
        self._with_correspondents = with_correspondents
        self._salts: list[bytes] = []
        # They are at least as new as the last answer.
        self.patterns = NO_PATTERNS

    def ask(self, questions: Sequence[Question]) -> Answers:
        query = self.query(questions)
        return self.answer(query, self._store.read({"meta": ["salts"], **query.wanted}))

    def query(self, questions: Sequence[Question]) -> Query:
        addresses = {sender: canonical(sender) for each in questions for sender in each.addresses}
        ids = {id for each in questions for id in each.replies_to[:_MAX_IDS]}
        salts, senders = self._salts, set(addresses.values()) - {""}
        keys = {key for each in questions for some in each.note_keys.values() for key in some}
        lookup = Lookup(salts, senders, ids, keys)
        wanted = lookup.wanted | SenderRules.wanted(senders)
        return Query(wanted, questions, addresses, salts, lookup)

    def answer(self, query: Query, rows: Found) -> Answers:
        """This reads the store itself only if the salt or the patterns are new to this object."""
        wanted, questions, addresses, salts, lookup = query
        self._salts = stored = salts_in(rows["meta"]) if self._with_correspondents else []
        if stored != salts:
            return self.ask(questions)
        if rows["lists"].get(STAMP) != self.patterns.stamp:
            self.patterns = Patterns(self._store.read({"lists": ALL})["lists"])
        if not any(rows[table] for table in wanted):
            return [dict.fromkeys(each.addresses, _STRANGER) for each in questions]
        rules = SenderRules(rows)

        def known(sender: str, question: Question) -> Known:
            address = addresses[sender]
            applying = [rules.applying(address, to) for to in question.recipients or [WHOLE_SITE]]
            is_correspondent = bool(address) and lookup.is_correspondent(rows, address)
            return Known(
                is_correspondent,
                lookup.reach(rows, address, question.replies_to[:_MAX_IDS]),
                applying,
                rules.was_last_marked_ham(address),
                lookup.notes(rows, question.note_keys.get(sender, ())),
                lookup.written_at(rows, address) if is_correspondent else 0,
            )

        return [{s: known(s, each) for s in each.addresses} for each in questions]
