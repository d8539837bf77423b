"""The truth that all else is derived from: each message once, and what was said about it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from spamd.bayes.score import Label
from spamd.store.people import Person

# A message gets a label from a folder that `train` read, from a folder that `sync` read, from being
# named to `train` on its own, or from a mark. The operator can also drop a user's marks on a
# message, and forget all that was said about it so far.
Kind = Literal["folder", "synced", "named", "mark", "drop", "forget"]
FILED: tuple[Kind, ...] = ("folder", "synced", "named")


class Message(msgspec.Struct, frozen=True, array_like=True):
    """A row of the messages table."""

    packed_tokens: bytes
    tokeniser: int
    delivered_at: float
    # The appearance of the copy that gave these tokens, if it is known.
    appearance: str = ""


class Statement(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that one person said about one message. To undo it is to remove it."""

    kind: Kind
    # For a drop or a forget, this is the label that it refuses.
    label: Label
    # This is empty for a folder that is not known to be any user's.
    by: str = ""
    is_operator: bool = False
    # The folder, or the means by which a mark was made.
    how: str = ""
    # This is 0 for a folder, because nobody knows when the message was filed there.
    at: float = 0
    # The appearance of the copy that was marked, and the id of its verdict, where known.
    appearance: str = ""
    verdict_id: str = ""
    # The mark was one of more than a user may make in so short a time.
    in_bulk: bool = False
    # A user junked a newsletter, which other users may want.
    may_be_taste: bool = False
    # A user junked a forgery. That says nothing about the sender whose name was forged.
    junks_forgery: bool = False
    # The user whose marks a drop refuses.
    whose: str = ""
    # A user wanted what looked like a forgery, and it came through this list or forwarder.
    forwarder: str = ""

    @property
    def person(self) -> Person:
        return Person.called(self.by)

    def has_author_of(self, other: "Statement") -> bool:
        return self.is_operator == other.is_operator and self.person.is_called(other.by)


class Dossier(msgspec.Struct, frozen=True, array_like=True):
    """A row of the statements table: all that was said about one message, oldest first."""

    subject: str = ""
    # The From header, and the address in it in lower case.
    sender: str = ""
    address: str = ""
    statements: tuple[Statement, ...] = ()

    @property
    def forgotten(self) -> tuple[Statement, ...]:
        """The operator's last forget, and the statements before it."""
        return self.statements[: len(self.statements) - len(self.live)]

    @property
    def live(self) -> tuple[Statement, ...]:
        live = self.statements
        for end, each in enumerate(live, 1):
            if each.kind == "forget":
                live = self.statements[end:]
        return live

    @property
    def marks(self) -> list[Statement]:
        """The live marks, with those that their authors have since replaced."""
        return [each for each in self.live if each.kind == "mark"]

    @property
    def filed(self) -> list[Statement]:
        """The label that each person's folders give the message."""
        return latest([each for each in self.live if each.kind in FILED])

    def with_live(self, statements: Iterable[Statement]) -> "Dossier":
        return replace(self, statements=(*self.forgotten, *statements))

    def is_dropped(self, mark: Statement) -> bool:
        return any(
            each.kind == "drop" and each.label == mark.label and mark.person.is_called(each.whose)
            for each in self.statements[self.statements.index(mark) :]
        )


def latest(statements: list[Statement]) -> list[Statement]:
    """Each person's last statement, oldest first."""
    if len(statements) < 2:
        return statements
    namesakes: defaultdict[str, list[Statement]] = defaultdict(list)
    kept = []
    for statement in reversed(statements):
        later = namesakes[statement.person.name]
        if not any(map(statement.has_author_of, later)):
            later.append(statement)
            kept.append(statement)
    return kept[::-1]
