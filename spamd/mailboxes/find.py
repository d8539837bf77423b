"""Find the folders under a path that the user gave, and the role of each."""

import errno
import os
import stat
from pathlib import Path

from spamd.mailboxes import maildir
from spamd.mailboxes.files import STANDARD_INPUT, read_head
from spamd.mailboxes.folder import Folder
from spamd.mailboxes.mail import MailboxError, Skipped, path_text
from spamd.mailboxes.policy import FolderPolicy, Role
from spamd.mailboxes.tree import Listing, Walk, is_dbox, name_of_mbox
from spamd.mailboxes.unread_formats import DBOX, unread_format


def find_folders(path: str, policy: FolderPolicy) -> list[Folder]:
    """The folders at `path`, in order of name. Pipes are left unread until `Folder.read`."""
    if path in STANDARD_INPUT:
        return [_named_file("standard input", path, policy)]
    if not path:
        raise MailboxError("the path of a mailbox is empty")
    try:
        mode = Path(path).stat().st_mode
        if stat.S_ISDIR(mode):
            refusal = DBOX if is_dbox(Path(path)) else None
        elif stat.S_ISREG(mode):
            refusal = unread_format(read_head(path))
        else:
            refusal = None if os.access(path, os.R_OK) else os.strerror(errno.EACCES)
        if refusal:
            raise MailboxError(f"{path_text(path)}: {refusal}")
        if stat.S_ISDIR(mode):
            return _tree_folders(path, policy)
    except OSError as error:
        raise MailboxError(f"{path_text(path)}: {error.strerror}") from error
    return [_named_file(path_text(Path(path).name), path, policy)]


def _named_file(name: str, path: str, policy: FolderPolicy) -> Folder:
    return Folder(name, path, Role.UNSORTED, policy, (path,), is_named_file=True)


def _tree_folders(path: str, policy: FolderPolicy) -> list[Folder]:
    top, *listings = Walk(path, policy).listings
    below = [each for each in listings if each.entries or each.is_maildir]
    below.sort(key=lambda listing: listing.levels)
    top_name = _top_name(path)
    is_account = _is_account(top, top_name, below, policy)

    def folder(listing: Listing, name: str, role: Role) -> Folder:
        entries = tuple(sorted(listing.entries, key=_file_name))
        # Mail that someone has sorted into a folder such as Spam is no longer a whole account.
        is_export = listing.has_proton_notes and policy.role(name) is Role.ORDINARY
        return Folder(
            name, listing.path, role, policy, entries, listing.is_mbox, is_proton_export=is_export
        )

    folders = []
    if is_account and top.is_maildir:
        folders.append(folder(top, "INBOX", Role.ORDINARY))
    elif top.entries or top.is_maildir or not below:
        folders.append(folder(top, top_name, Role.UNSORTED))
    for listing in below:
        name = "/".join(listing.levels)
        role = policy.role(name)
        if role in (Role.ORDINARY, Role.OTHER) and not is_account:
            role = Role.UNSORTED
        folders.append(folder(listing, name, role))
    return folders


def _is_account(top: Listing, top_name: str, below: list[Listing], policy: FolderPolicy) -> bool:
    """Whether the tree is someone's mail of all kinds, rather than a collection of one kind."""
    names = ["/".join(listing.levels) for listing in below]
    roles = {policy.role(name) for name in names}
    if roles & {Role.SENT, Role.DRAFTS} or any(map(policy.holds_wanted_mail, names)):
        return True
    if policy.role(top_name) is not Role.ORDINARY:
        return False
    # A Maildir with subfolders is an Inbox, though nothing in its name says so.
    maildirs = {listing.levels for listing in (top, *below) if listing.is_maildir}
    return Role.TRASH in roles or any(
        levels[:depth] in maildirs for levels in maildirs for depth in range(len(levels))
    )


def _top_name(path: str) -> str:
    name = path_text(Path(path).resolve().name)
    if name.startswith("."):
        return "/".join(maildir.folder_levels(name))
    return maildir.decode_folder_name(name_of_mbox(name.removesuffix(".sbd")))


def _file_name(entry: str | Skipped) -> str:
    return (entry.source if isinstance(entry, Skipped) else entry).rpartition("/")[2]
