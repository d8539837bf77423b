"""What a folder is for, and so what its mail may be learned as. No I/O."""

import unicodedata
from collections.abc import Iterable
from enum import Enum

from spamd.bayes.score import Label
from spamd.mailboxes import builtin_names


class Role(Enum):
    # A path named directly, or part of a plain collection. It takes the label that the user gives.
    UNSORTED = "unsorted"
    # An account's Inbox, or a folder that its owner files mail in.
    ORDINARY = "ordinary"
    JUNK = "junk"
    TRASH = "trash"
    DRAFTS = "drafts"
    SENT = "sent"
    # A provider's folder for what is neither ham nor spam, such as a calendar or advertising.
    OTHER = "other"


# RFC 6154 section 2.
_SPECIAL_USE = {
    "\\junk": Role.JUNK,
    "\\trash": Role.TRASH,
    "\\drafts": Role.DRAFTS,
    "\\sent": Role.SENT,
    "\\all": Role.ORDINARY,
    "\\archive": Role.ORDINARY,
    "\\flagged": Role.ORDINARY,
}


def comparable(name: str) -> str:
    # macOS stores file names decomposed.
    return unicodedata.normalize("NFKC", name).casefold().strip()


class FolderPolicy:
    """Folder names use "/" between levels. The names given here add to the built-in ones."""

    def __init__(
        self,
        junk: Iterable[str] = (),
        trash: Iterable[str] = (),
        drafts: Iterable[str] = (),
        sent: Iterable[str] = (),
    ) -> None:
        roles = (Role.JUNK, Role.TRASH, Role.DRAFTS, Role.SENT)
        builtin = (
            builtin_names.JUNK,
            builtin_names.TRASH,
            builtin_names.DRAFTS,
            builtin_names.SENT,
        )
        self._roles = {
            comparable(name): role
            for lists in (builtin, (junk, trash, drafts, sent))
            for role, names in zip(roles, lists, strict=True)
            for name in names
        }
        self._most_levels = max(name.count("/") for name in self._roles) + 1
        self._other = {comparable(name) for name in builtin_names.OTHER}
        self._wanted_mail = {comparable(name) for name in builtin_names.WANTED_MAIL}

    def role(self, name: str, special_use: Iterable[str] = ()) -> Role:
        """The role that the flags give, or else that of the outermost level with a known name."""
        flags = {flag.lower() for flag in special_use}
        for flag, role in _SPECIAL_USE.items():
            if flag in flags:
                return role
        levels = comparable(name).split("/")
        for end in range(1, len(levels) + 1):
            # A configured name may span levels, as "Archive/Scams" does.
            for start in range(max(end - self._most_levels, 0), end):
                if known := self._roles.get("/".join(levels[start:end])):
                    return known
        # Providers put these at the top. A folder such as "Work/Tasks" is the user's own.
        return Role.OTHER if levels[0] in self._other else Role.ORDINARY

    def role_of_labels(self, labels: Iterable[str]) -> Role:
        """The role of a message that is in all of these folders at once."""
        roles = set(map(self.role, labels))
        precedence = (Role.JUNK, Role.TRASH, Role.DRAFTS, Role.SENT)
        return next((role for role in precedence if role in roles), Role.ORDINARY)

    def holds_wanted_mail(self, name: str) -> bool:
        """Whether the name says that the folder is, or is under, an Inbox or a ham collection."""
        return not self._wanted_mail.isdisjoint(comparable(name).split("/"))

    def label(self, role: Role, asked: Label) -> Label | None:
        """The label for a folder's mail, or None to skip it. The user labelled the tree `asked`."""
        fitting = Role.ORDINARY if asked == "ham" else Role.JUNK
        return asked if role in (Role.UNSORTED, fitting) else None
