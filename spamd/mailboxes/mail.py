"""What reading a mailbox gives: a message, something passed over, or an error."""

import os
from dataclasses import dataclass

import msgspec

from spamd.base.errors import SpamdError
from spamd.mailboxes.policy import Role

# This limits a reader's memory. It applies after decompression, and is more than mail servers
# accept.
MAX_MESSAGE_BYTES = 64 * 2**20


class MailboxError(SpamdError):
    """A path that the user named cannot be read as mail."""


class Mail(msgspec.Struct, frozen=True):
    """One message, free of its mailbox's wrapping. `delivered_at` is Unix time."""

    source: str
    raw: bytes
    delivered_at: float | None
    role: Role = Role.UNSORTED
    # True only if the mailbox says that its owner has not opened the message.
    is_unread: bool = False


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that was not read. Similar cases share a `reason`, so they can be counted."""

    source: str
    reason: str
    # True if mail may have been missed because reading failed. False if it was left out by rule.
    failed: bool = False


def unreadable(path: str, error: OSError) -> Skipped:
    return Skipped(path_text(path), f"unreadable: {error.strerror or error}", failed=True)


def path_text(path: str) -> str:
    """Spell a file name's undecodable bytes as \\xNN, so that it can be printed and stored."""
    return os.fsencode(path).decode(errors="backslashreplace")
