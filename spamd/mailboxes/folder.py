"""A folder as a mail client would show it, however it is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from spamd.mailboxes import proton, takeout
from spamd.mailboxes.files import EMPTY, STANDARD_INPUT, count_mbox_entries, read_file
from spamd.mailboxes.mail import Mail, Skipped, path_text
from spamd.mailboxes.policy import FolderPolicy, Role, comparable
from spamd.mailboxes.tree import name_of_mbox

_MAX_COUNTED_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Folder:
    name: str
    path: str
    role: Role
    policy: FolderPolicy = field(repr=False, compare=False)
    # The files to read, and a Skipped for each that is already known to be unreadable.
    entries: tuple[str | Skipped, ...] = field(repr=False)
    is_mbox: bool = False
    is_named_file: bool = False
    is_proton_export: bool = False

    def read(self) -> Iterator[Mail | Skipped]:
        """Stream the messages. A pipe can be read only once."""
        label_names = proton.label_names(self.path) if self.is_proton_export else {}
        for entry in self.entries:
            if isinstance(entry, Skipped):
                yield entry
                continue
            for item in read_file(entry, self.role, named=self.is_named_file):
                if isinstance(item, Mail) and self.is_proton_export:
                    yield proton.with_notes(item, entry, label_names, self.policy)
                elif isinstance(item, Mail):
                    yield self._with_gmail_role(item)
                elif not (self.is_mbox and item.reason == EMPTY):
                    yield item

    def size_hint(self) -> int | None:
        """About how many items `read` yields; None for a pipe, or an mbox too large to count."""
        if not (self.is_mbox or self.is_named_file):
            return len(self.entries)
        total = 0
        for entry in self.entries:
            if isinstance(entry, Skipped):
                total += 1
            elif _is_quick_to_count(entry):
                total += count_mbox_entries(entry)
            else:
                return None
        return max(total, 1) if self.is_named_file else total

    def _with_gmail_role(self, mail: Mail) -> Mail:
        if self.role not in (Role.UNSORTED, Role.ORDINARY):
            return mail
        labels = takeout.labels(mail.raw)
        if labels is None or self._is_users_choice(mail, labels):
            return mail
        return replace(mail, role=self.policy.role_of_labels(labels))

    def _is_users_choice(self, mail: Mail, labels: list[str]) -> bool:
        """Whether the user picked out this message, or its folder, rather than a whole account."""
        if not (self.is_mbox or self.is_named_file):
            return True
        if not self.is_named_file:
            return False
        name = name_of_mbox(self.name)
        return (
            mail.source == path_text(self.path)
            or self.policy.role(name) is not Role.ORDINARY
            or comparable(name) in map(comparable, labels)
        )


def _is_quick_to_count(path: str) -> bool:
    file = Path(path)
    try:
        return (
            path not in STANDARD_INPUT
            and file.is_file()
            and file.stat().st_size <= _MAX_COUNTED_BYTES
        )
    except OSError:
        return False
