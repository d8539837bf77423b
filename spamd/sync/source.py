"""What sync needs from an account, whether it is a Maildir or on an IMAP server."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from spamd.base.errors import SpamdError
from spamd.mailboxes import Mail, Skipped
from spamd.sync.memory import Place

# The least that must be read of a message. "arrival" is the header fields in arrival.FIELDS.
Part = Literal["arrival", "header", "whole"]


class Flags(NamedTuple):
    seen: bool
    deleted: bool


class Listed(NamedTuple):
    place: Place
    # By UID or file name.
    messages: dict[str, Flags]


class FolderFailed(SpamdError):
    """No more of this folder can be read for now. Other folders may still work."""


class ServerBusy(SpamdError):
    """The server asks to be left alone for a while."""


class Source(Protocol):
    """Any SpamdError but FolderFailed means that the whole account has failed."""

    def folders(self) -> Iterator[Listed | Skipped]:
        """Skipped has the name of a folder that is there but cannot be listed."""

    def read(
        self, place: Place, keys: Sequence[str], part: Part
    ) -> Iterator[tuple[str, Mail | Skipped]]:
        """Read these messages. Any that has gone since the folder was listed is left out."""


class Account(Protocol):
    @property
    def name(self) -> str:
        """A name that is safe to show, and is the same in every run."""

    @property
    def user(self) -> str:
        """The user in whose name its marks are made."""

    def open(self) -> AbstractContextManager[Source]: ...
