"""Proton's export tool puts a whole account in one directory, with notes beside each message."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from spamd.mailboxes.mail import Mail, Skipped
from spamd.mailboxes.policy import FolderPolicy

NOTES_SUFFIX = ".metadata.json"
LABELS_FILE = "labels.json"

# Every account has these IDs. The user's own folders are named in LABELS_FILE.
_SYSTEM_LABELS = {
    "1": "Drafts",
    "2": "Sent",
    "3": "Trash",
    "4": "Spam",
    "7": "Sent",
    "8": "Drafts",
    "9": "Outbox",
}

_T = TypeVar("_T")


class _Notes(msgspec.Struct, rename="pascal"):
    labels: list[str] = msgspec.field(name="LabelIDs")
    time: int = 0
    unread: int | bool = 0


class _Label(msgspec.Struct, rename="pascal"):
    id: str = msgspec.field(name="ID")
    path: str


def label_names(directory: str) -> dict[str, str] | None:
    """Each label's name by its ID, or None if the list of labels is damaged."""
    file = Path(directory, LABELS_FILE)
    own = _payload(file, list[_Label]) if file.exists() else []
    return None if own is None else {label.id: label.path for label in own} | _SYSTEM_LABELS


def with_notes(
    mail: Mail, path: str, names: dict[str, str] | None, policy: FolderPolicy
) -> Mail | Skipped:
    notes = _payload(Path(path.removesuffix(".eml") + NOTES_SUFFIX), _Notes)
    if notes is None or names is None:
        lacking = NOTES_SUFFIX if notes is None else LABELS_FILE
        reason = f"in a Proton Mail export, with no readable {lacking} to give its folder"
        return Skipped(mail.source, reason, failed=True)
    return replace(
        mail,
        role=policy.role_of_labels(names[each] for each in notes.labels if each in names),
        delivered_at=notes.time or mail.delivered_at,
        is_unread=bool(notes.unread),
    )


def _payload(file: Path, kind: type[_T]) -> _T | None:
    try:
        # The tool is written in Go, which may write an empty list as null.
        return msgspec.convert(json.loads(file.read_bytes())["Payload"] or [], kind)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
