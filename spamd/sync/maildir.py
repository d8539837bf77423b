"""An account that is a Maildir on this machine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from spamd.base.errors import SpamdError
from spamd.mailboxes import FolderPolicy, Mail, Skipped
from spamd.mailboxes.files import read_file
from spamd.mailboxes.mail import path_text
from spamd.mailboxes.maildir import MESSAGE_DIRECTORIES, parse_file_name, user_of
from spamd.mailboxes.tree import Listing, Walk, is_dbox
from spamd.sync.memory import Place
from spamd.sync.rules import INBOX
from spamd.sync.source import Flags, Listed, Part, Source


@dataclass(frozen=True)
class MaildirAccount:
    path: Path
    policy: FolderPolicy
    by: str | None = None

    @property
    def name(self) -> str:
        return path_text(os.path.realpath(self.path))

    @property
    def user(self) -> str:
        return self.by or user_of(Path(os.path.abspath(self.path)))  # noqa: PTH100

    def open(self) -> AbstractContextManager[Source]:
        return nullcontext(_Tree(self.path, self.policy))


class _Tree:
    def __init__(self, top: Path, policy: FolderPolicy) -> None:
        self._top = top
        self._policy = policy
        # File names change with flags, so these are as of the last listing.
        self._paths: dict[Place, dict[str, str]] = {}

    def folders(self) -> Iterator[Listed | Skipped]:
        for listing in self._walk():
            name = _name(listing)
            own = [listing.path, *(f"{listing.path}/{d}" for d in MESSAGE_DIRECTORIES)]
            directories = set(map(path_text, own))
            failures = [
                e for e in listing.entries if isinstance(e, Skipped) and e.source in directories
            ]
            if failures:
                yield Skipped(name, failures[0].reason)
            elif listing.is_maildir:
                yield self._listed(name, listing)

    def read(
        self, place: Place, keys: Sequence[str], part: Part
    ) -> Iterator[tuple[str, Mail | Skipped]]:
        paths = self._paths.get(place, {})
        for key in filter(paths.__contains__, keys):
            mail = next(read_file(paths[key], named=True), None)
            if mail and (isinstance(mail, Mail) or os.path.lexists(paths[key])):
                yield key, mail

    def _walk(self) -> list[Listing]:
        try:
            listings = Walk(str(self._top), self._policy).listings
            if is_dbox(self._top):
                raise SpamdError("this is mdbox or sdbox: sync it over IMAP, with --master-user")
            top = self._top.resolve()
            if top.name.startswith(".") and (top.parent / "cur").is_dir():
                raise SpamdError(f"this is one folder: give the whole account, {top.parent}")
        except OSError as error:
            raise SpamdError(error.strerror) from error
        if not any(each.is_maildir and _name(each) == INBOX for each in listings):
            raise SpamdError("expected the top of one user's Maildir, with cur/ or INBOX/ in it")
        return listings

    def _listed(self, name: str, listing: Listing) -> Listed | Skipped:
        try:
            place = Place(name, Path(listing.path).stat().st_ino, self._policy.role(name))
        except OSError as error:
            return Skipped(name, str(error.strerror))
        paths, messages = self._paths.setdefault(place, {}), {}
        for path in listing.entries:
            if isinstance(path, str) and path.rpartition("/")[0] != listing.path:
                file = parse_file_name(path.rpartition("/")[2])
                key = path_text(file.unique)
                paths[key], messages[key] = path, Flags(file.seen, file.trashed)
        return Listed(place, messages)


def _name(listing: Listing) -> str:
    name = "/".join(listing.levels)
    return INBOX if name.upper() in ("", INBOX) else name
