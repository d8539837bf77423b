"""Reading statements, and what the marks on a message say about a copy that arrives."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from spamd.bayes.score import Label
from spamd.message import Digest
from spamd.message.addresses import mailboxes
from spamd.store.interface import ALL, Rows, Store
from spamd.store.records import State, decode, encode, parse_state, unpack_tokens
from spamd.store.rulings import Reception, Ruling, Site, decide
from spamd.store.statements import Dossier, Message, Statement

# A newer tokeniser finds a few words that an older one did not.
_NEW_WORDS_ALLOWED = 0.1
_CLUES_OF_APPEARANCE = ("reply-to:", "mime:")
_SENDER = "from "


def read_marks(
    store: Store, identities: Collection[str] | None = ALL
) -> dict[str, tuple[Dossier, Ruling]]:
    """Those of these messages that have marks, by identity."""
    rows = store.read({"meta": ALL, "statements": identities})
    return rule_on_marks(store, parse_state(store, rows["meta"]), rows["statements"])


def rule_on_marks(store: Store, state: State, rows: Rows) -> dict[str, tuple[Dossier, Ruling]]:
    """This asks the store only if one of these rows of the statements table has a mark."""
    # Most rows have no mark, and a search of their bytes costs far less than decoding them.
    rows = {key: row for key, row in rows.items() if b"mark" in row}
    marked = {key: each for key, each in decode(rows, Dossier).items() if each.marks}
    site = read_site(store, state, marked.values())
    return {key: (each, decide(each, site)) for key, each in marked.items()}


def read_site(store: Store, state: State, dossiers: Iterable[Dossier]) -> Site:
    """The site, with the senders of these messages."""
    keys = {sender_key(each.address) for each in dossiers if each.address}
    found = decode(store.read({"fit": keys})["fit"], Reception) if keys else {}
    senders = {key.removeprefix(_SENDER): got for key, got in found.items()}
    return Site(state.several_users, state.user, senders)


def author_of(digest: Digest) -> str:
    if digest.facts.header:
        return "".join(digest.facts.authors[:1])
    # The record of a verdict has only the decoded From field. Its name may now look like an
    # address, but the real one comes last.
    return "".join(each.address for each in mailboxes(digest.sender.encode())[-1:])


def sender_key(address: str) -> str:
    return _SENDER + address


def sender_rows(senders: Mapping[str, Reception]) -> Rows:
    """Rows of the fit table."""
    return encode({sender_key(address): got for address, got in senders.items()})


def deciding_mark(
    store: Store, ruling: Ruling, message: Digest, recipients: Sequence[str] = ()
) -> Statement | None:
    """The mark that gives this message its verdict, or None if its score must decide.

    A mark that does not hold for the whole site still holds for the person who made it. Where
    the recipients disagree, the message is ham.
    """
    made = [mark for mark in reversed(ruling.standings) if _is_about(store, mark, message)]
    for_site = next((mark for mark in made if mark.label == ruling.marked), None)

    def for_one(recipient: str) -> Statement | None:
        own = next((m for m in made if m.is_operator or m.person.is_called(recipient)), None)
        return own if own and not own.is_operator else for_site

    marks = list(map(for_one, recipients)) or [for_site]
    by_label: dict[Label | None, Statement | None] = {m.label if m else None: m for m in marks}
    return by_label.get("ham") or (marks[0] if len(by_label) == 1 else None)


def _is_about(store: Store, mark: Statement, message: Digest) -> bool:
    """Whether a message with the marked identity is also the message that the person saw.

    Spam can copy the identity of good mail, and add what the identity leaves out.
    """
    if mark.label == "spam":
        return True
    if mark.appearance and message.appearance:
        return mark.appearance == message.appearance
    # An appearance cannot be worked out once the message is gone. Then only the tokens can tell.
    stored = decode(store.read({"messages": [message.identity]})["messages"], Message)
    return any(
        len(message.tokens.words.keys() - seen.words.keys()) <= _NEW_WORDS_ALLOWED * len(seen.words)
        and not any(
            clue.startswith(_CLUES_OF_APPEARANCE)
            for clue in set(message.tokens.clues).difference(seen.clues)
        )
        for seen in (unpack_tokens(each.packed_tokens) for each in stored.values())
    )
