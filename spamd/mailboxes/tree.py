"""Walk a directory and group its files into folders, by the layouts that mail programs use."""

import os
import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from spamd.mailboxes import maildir, proton, thunderbird
from spamd.mailboxes.clutter import is_clutter
from spamd.mailboxes.files import MESSAGE_SUFFIXES, count_mbox_entries
from spamd.mailboxes.mail import Skipped, path_text, unreadable
from spamd.mailboxes.policy import FolderPolicy, Role
from spamd.mailboxes.unread_formats import DBOX

_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|zst)$")
_MBOX_SUFFIX = re.compile(r"(?<=.)\.mbo?x$", re.IGNORECASE)
_APPLE_FOLDER = (".mbox", ".imapmbox")


@dataclass
class Listing:
    """One folder's files. `levels` is its name below the top of the walk."""

    levels: tuple[str, ...]
    path: str
    entries: list[str | Skipped] = field(default_factory=list)
    is_maildir: bool = False
    is_mbox: bool = False
    has_proton_notes: bool = False


def name_of_mbox(file_name: str) -> str:
    return _MBOX_SUFFIX.sub("", _COMPRESSION_SUFFIX.sub("", file_name))


def is_dbox(directory: Path) -> bool:
    markers = ("dbox-Mails", "mailboxes/INBOX/dbox-Mails", "storage/dovecot.map.index.log")
    return directory.name == "dbox-Mails" or any((directory / name).exists() for name in markers)


class Walk:
    """`listings` holds the top directory's own folder first, then every folder below it."""

    def __init__(self, top: str, policy: FolderPolicy) -> None:
        self.listings = [Listing((), top)]
        self._policy = policy
        # A link that leads upwards would bring in mail from beside the named directory.
        self._visited = {_identity(parent) for parent in Path(top).resolve().parents}
        self._pending = deque([(top, self.listings[0])])
        while self._pending:
            path, listing = self._pending.popleft()
            try:
                self._visit(path, listing)
            except OSError as error:
                if path == top:
                    raise
                listing.entries.append(unreadable(path, error))

    def _visit(self, path: str, listing: Listing) -> None:
        directory = Path(path)
        if (identity := _identity(directory)) in self._visited:
            return
        self._visited.add(identity)
        with os.scandir(path) as scan:
            entries = {entry.name: entry for entry in scan}
        if is_dbox(directory):
            listing.entries.append(Skipped(path_text(path), DBOX, failed=True))
            return
        listing.has_proton_notes |= any(proton.NOTES_SUFFIX in name for name in entries)
        subdirectories = []
        for name in sorted(_mail_names(entries)):
            entry = entries[name]
            try:
                if entry.is_dir() and name + proton.NOTES_SUFFIX in entries:
                    reason = "Proton Mail exported it in pieces"
                    listing.entries.append(Skipped(path_text(entry.path), reason))
                elif entry.is_dir():
                    subdirectories.append(name)
                elif entry.is_file():
                    self._add_file(entry, listing, entries)
                else:
                    entry.stat()  # A broken link raises, with its reason.
                    listing.entries.append(Skipped(path_text(entry.path), "not a regular file"))
            except OSError as error:
                listing.entries.append(unreadable(entry.path, error))
        is_maildir = maildir.is_maildir(subdirectories) or (
            subdirectories == ["new"] and directory.name.startswith(".")
        )
        listing.is_maildir |= is_maildir
        for name in subdirectories:
            if not (is_maildir and name == "tmp"):
                self._add_directory(entries[name], listing)

    def _add_directory(self, entry: os.DirEntry[str], parent: Listing) -> None:
        name = entry.name
        is_part_of_parent = (parent.is_maildir and name in maildir.MESSAGE_DIRECTORIES) or (
            # Apple Mail spreads one folder's messages over many directories.
            parent.path.rstrip("/").endswith(_APPLE_FOLDER) and not name.endswith(_APPLE_FOLDER)
        )
        listing = parent
        if not is_part_of_parent:
            listing = Listing((*parent.levels, *_directory_levels(name)), entry.path)
            self.listings.append(listing)
        # Links go last, so that a folder with an alias is known by its real name.
        if entry.is_symlink():
            self._pending.append((entry.path, listing))
        else:
            self._pending.appendleft((entry.path, listing))

    def _add_file(
        self, entry: os.DirEntry[str], parent: Listing, siblings: Collection[str]
    ) -> None:
        if entry.name == "mbox" and parent.path.rstrip("/").endswith(_APPLE_FOLDER):
            parent.entries.append(entry.path)
            parent.is_mbox = True
        elif not parent.is_maildir and self._is_folder(entry, siblings):
            name = maildir.decode_folder_name(path_text(name_of_mbox(entry.name)))
            levels = (*parent.levels, name.removeprefix("."))
            self.listings.append(Listing(levels, entry.path, [entry.path], is_mbox=True))
        else:
            parent.entries.append(entry.path)

    def _is_folder(self, entry: os.DirEntry[str], siblings: Collection[str]) -> bool:
        """Whether the file is an mbox that stands for a folder.

        A From_ line does not prove this, because many files with a single message start with one.
        """
        if entry.name.lower().endswith(MESSAGE_SUFFIXES):
            return False
        if f"{entry.name}.msf" in siblings or _MBOX_SUFFIX.search(
            _COMPRESSION_SUFFIX.sub("", entry.name)
        ):
            return True
        name = maildir.decode_folder_name(name_of_mbox(entry.name))
        if self._policy.role(name) is not Role.ORDINARY or self._policy.holds_wanted_mail(name):
            return entry.stat().st_size == 0 or count_mbox_entries(entry.path, at_most=1) == 1
        return count_mbox_entries(entry.path, at_most=2) == 2


def _mail_names(names: Collection[str]) -> list[str]:
    """The names in a directory that may lead to mail."""
    if thunderbird.is_profile(names):
        return [name for name in names if name in thunderbird.MAIL_DIRECTORIES]
    if "feeds.json" in names:  # Thunderbird stores news feeds as mail.
        return []
    apple_attachments = "Attachments" if "Messages" in names else None
    return [name for name in names if not is_clutter(name) and name != apple_attachments]


def _directory_levels(name: str) -> list[str]:
    name = path_text(name)
    if name.startswith("."):
        return maildir.folder_levels(name) or [name]
    for suffix in (".sbd", *_APPLE_FOLDER):
        name = name.removesuffix(suffix)
    # Sync tools flatten a Courier-style hierarchy to "INBOX.Junk".
    if name.startswith("INBOX."):
        return maildir.folder_levels(name)
    return [maildir.decode_folder_name(name)]


def _identity(directory: Path) -> tuple[int, int]:
    status = directory.stat()
    return status.st_dev, status.st_ino
