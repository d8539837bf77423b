"""From a server's LIST reply to the user's own folders, each with its role. No I/O."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamd.mailboxes import FolderPolicy, Role
from spamd.sync.rules import INBOX

# Flags, the delimiter between levels, and the name.
ListEntry = tuple[Sequence[bytes], bytes | None, str]

# The last two only repeat mail from other folders (RFC 6154, RFC 8457).
_LEFT_OUT = {"\\noselect", "\\nonexistent", "\\flagged", "\\important"}


class ImapFolder(NamedTuple):
    # As the server spells it.
    mailbox: str
    # With "/" between levels.
    name: str
    role: Role
    is_view: bool


def own_folders(
    entries: Sequence[ListEntry], foreign_prefixes: Sequence[str], policy: FolderPolicy
) -> Iterator[ImapFolder]:
    """Shared folders are left out, because other people may have moved the mail there."""
    flags_of = {_name(entry): {f.decode().lower() for f in entry[0]} for entry in entries}
    for entry in entries:
        name, mailbox = _name(entry), entry[2]
        is_foreign = any(
            prefix and (mailbox + (entry[1] or b"").decode()).startswith(prefix)
            for prefix in foreign_prefixes
        )
        if is_foreign or flags_of[name] & _LEFT_OUT:
            continue
        levels = name.split("/")
        outermost_first = ("/".join(levels[:depth]) for depth in range(1, len(levels) + 1))
        roles = (policy.role(each, flags_of.get(each, ())) for each in outermost_first)
        role = next((role for role in roles if role is not Role.ORDINARY), Role.ORDINARY)
        yield ImapFolder(mailbox, name, role, "\\all" in flags_of[name])


def _name(entry: ListEntry) -> str:
    _, delimiter, mailbox = entry
    if mailbox.upper() == INBOX:
        return INBOX
    return mailbox.replace(delimiter.decode(), "/") if delimiter else mailbox
