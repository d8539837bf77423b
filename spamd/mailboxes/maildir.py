"""What Maildir and Maildir++ say in their file and directory names."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from spamd.mailboxes.mail import path_text

MESSAGE_DIRECTORIES = ("cur", "new")

# Where a file system forbids ":", programs write ";" or "!".
_INFO = re.compile(r"[:;!]2,([A-Za-z]*)$")
_TIME = re.compile(r"([0-9]{9,10})\.")


class MaildirName(NamedTuple):
    unique: str  # Stays the same when flags change or the file moves from new/ to cur/.
    flags: str
    delivered_at: float | None

    @property
    def seen(self) -> bool:
        return "S" in self.flags

    @property
    def trashed(self) -> bool:
        return "T" in self.flags


def parse_file_name(name: str) -> MaildirName:
    info = _INFO.search(name)
    time = _TIME.match(name)
    return MaildirName(
        unique=name[: info.start()] if info else name,
        flags=info[1] if info else "",
        delivered_at=float(time[1]) if time else None,
    )


def is_maildir(subdirectories: Collection[str]) -> bool:
    # Thunderbird makes no new/, and archivers drop whichever directories are empty.
    return "cur" in subdirectories or ("new" in subdirectories and "tmp" in subdirectories)


def user_of(maildir: Path) -> str:
    """The path tells the user, because one system user owns the files of all virtual users."""
    home = maildir.parent if maildir.name.lower() in ("maildir", ".maildir", "mail") else maildir
    is_under_domain = "." in home.parent.name.strip(".") and "@" not in home.name
    return path_text(f"{home.name}@{home.parent.name}" if is_under_domain else home.name or "root")


def folder_levels(directory_name: str) -> list[str]:
    """The levels in a Maildir++ directory's name: ".Archive.2025" is Archive, then 2025."""
    return [decode_folder_name(level) for level in directory_name.split(".") if level]


def decode_folder_name(name: str) -> str:
    """Decode modified UTF-7 (RFC 3501 section 5.1.3). Any other name is returned as it is."""
    from imapclient import imap_utf7

    try:
        decoded: str = imap_utf7.decode(name.encode())
        # The decoder is lenient, and would garble a plain name such as "Q&A" or "Entwürfe".
        return decoded if imap_utf7.encode(decoded) == name.encode() else name
    except UnicodeError:
        return name
