"""The mail under `--ham` and `--spam`: which of it is learned, with what label, and for whom."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spamd.base.errors import SpamdError
from spamd.base.parallel import map_in_batches
from spamd.base.settings import Settings
from spamd.bayes.score import Label
from spamd.learning.lessons import Lesson, filed, make_lesson
from spamd.mailboxes import Folder, FolderPolicy, Mail, Role, Skipped, find_folders
from spamd.mailboxes.arrival import read_arrival
from spamd.mailboxes.mail import path_text
from spamd.mailboxes.maildir import user_of
from spamd.mailboxes.patterns import expand
from spamd.message import digest
from spamd.message.headers import header_end
from spamd.senders.outgoing import from_sent_folder
from spamd.store.correspondents import Sent
from spamd.store.statements import Statement

# It passes the items through, and may show how far the reading of these folders has got.
Progress = Callable[[Iterable[Any], Sequence[Folder]], Iterable[Any]]

_TAGGED_AND_UNREAD = "unread in an Inbox, and spamd called it spam"
_NAMES_OF_A_MAILDIR = ("maildir", ".maildir", "mail")


def folder_policy(settings: Settings) -> FolderPolicy:
    names = settings.folders
    return FolderPolicy(names.junk, names.trash, names.drafts, names.sent)


class LabelledMail:
    """A wrong path raises at once, before any mail is read."""

    def __init__(
        self,
        ham: Sequence[str],
        spam: Sequence[str],
        settings: Settings,
        progress: Progress = lambda items, _: items,
    ) -> None:
        self._policy = folder_policy(settings)
        self._progress = progress
        self._named = {*ham, *spam}
        given: dict[Label, Sequence[str]] = {"ham": ham, "spam": spam}
        self._readings = self._plan(
            (label, folder)
            for label, patterns in given.items()
            for pattern in patterns
            for path in expand(pattern)
            for folder in find_folders(path, self._policy)
        )
        # These fill as the mail is read. The counts are by folder, then by label or by the reason
        # for skipping.
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.first_skipped: dict[str, str] = {}
        self.failures: list[Skipped] = []
        # Messages that were learned although a part of them could not be read.
        self.partly_read: list[str] = []
        self.sent: list[Sent] = []

    def __iter__(self) -> Iterator[tuple[Label, Folder, Mail]]:
        items = (
            (asked, folder, item) for folder, asked in self._readings for item in self._read(folder)
        )
        for asked, folder, item in self._progress(items, [folder for folder, _ in self._readings]):
            if "ham" in asked and isinstance(item, Mail) and self._is_sent(folder, item):
                header = item.raw[: header_end(item.raw, 0, len(item.raw))]
                self.sent += from_sent_folder(digest(header).facts, item.delivered_at)
            reasons = {label: self._why_not(label, folder, item) for label in asked}
            if all(reasons.values()):
                self.counts[folder.path][reasons[asked[0]]] += 1
                self.first_skipped.setdefault(reasons[asked[0]], item.source)
            for label in asked:
                if not reasons[label]:
                    self.counts[folder.path][label] += 1
                    yield label, folder, item

    def lessons(self, *, whole: bool = False) -> Iterator[tuple[str, Lesson]]:
        """With `whole`, this ends with an error if any mail could not be read, or there is none."""
        found = False
        for identity, lesson, failures in map_in_batches(
            _lessons, self._with_statements(), lambda each: len(each[1].raw)
        ):
            found = True
            self.partly_read += failures
            yield identity, lesson
        if whole and (self.failures or not found):
            causes = [f"{each.source}: {each.reason}" for each in self.failures[:5]]
            lines = [*(causes or ["no messages found"]), "The store was left as it is."]
            raise SpamdError("\n".join(lines))

    def skipped(self) -> Counter[str]:
        total = sum(self.counts.values(), Counter[str]())
        del total["ham"], total["spam"]
        return total

    def _plan(self, asked: Iterable[tuple[Label, Folder]]) -> list[tuple[Folder, list[Label]]]:
        """Each folder once, with the labels under which it was given."""
        readings: dict[tuple[str, Role], tuple[Folder, list[Label]]] = {}
        taken = set()
        for label, folder in asked:
            path = os.path.realpath(folder.path)
            labels = readings.setdefault((path, folder.role), (folder, []))[1]
            labels += [label] * (label not in labels)
            if self._policy.label(folder.role, label):
                taken.add(path)
        # With `--ham TREE --spam TREE/.Junk`, Junk is spam and not something that --ham skipped.
        return [
            (folder, labels)
            for (path, role), (folder, labels) in readings.items()
            if path not in taken or any(self._policy.label(role, label) for label in labels)
        ]

    def _read(self, folder: Folder) -> Iterator[Mail | Skipped]:
        self.counts.setdefault(folder.path, Counter())
        for item in folder.read():
            if isinstance(item, Skipped) and item.failed:
                self.failures.append(item)
            yield item

    def _is_sent(self, folder: Folder, mail: Mail) -> bool:
        # A folder that was named on its own has no role, but its name still says what it is.
        name = Path(folder.path).name.removeprefix(".").removesuffix(".mbox")
        return (self._policy.role(name) if mail.role is Role.UNSORTED else mail.role) is Role.SENT

    def _why_not(self, label: Label, folder: Folder, item: Mail | Skipped) -> str:
        if isinstance(item, Skipped):
            return item.reason
        if self._policy.label(item.role, label):
            is_unjudged = label == "ham" and item.is_unread and _is_inbox(folder, item)
            is_tagged = is_unjudged and read_arrival(item.raw, None, 0).verdict == "spam"
            return _TAGGED_AND_UNREAD if is_tagged else ""
        if item.role is Role.ORDINARY:
            return "not in a Junk folder (for a mailbox of only spam, name its cur/ and new/)"
        return f"{item.role.value} folder, under --{label}"

    def _with_statements(self) -> Iterator[tuple[Statement, Mail]]:
        owners: dict[str, str] = {}
        for label, folder, mail in self:
            origin = "-" if folder.path == "-" else os.path.abspath(folder.path)  # noqa: PTH100
            if origin not in owners:
                owners[origin] = _owner(folder, Path(origin))
            if folder.path in self._named and _is_single(folder, mail):
                yield filed(label, origin, kind="named"), mail
            else:
                yield filed(label, origin, owners[origin]), mail


def _lessons(batch: list[tuple[Statement, Mail]]) -> list[tuple[str, Lesson, list[str]]]:
    lessons = []
    for said, mail in batch:
        read = digest(mail.raw)
        lesson = make_lesson(read, said, mail.delivered_at)
        failures = [f"{mail.source}: {failure}" for failure in read.failures]
        lessons.append((read.identity, lesson, failures))
    return lessons


def _is_single(folder: Folder, mail: Mail) -> bool:
    return folder.is_named_file and mail.source == path_text(folder.path)


def _is_inbox(folder: Folder, mail: Mail) -> bool:
    if _is_single(folder, mail):
        return False
    path = Path(folder.path)
    top = path.parent if path.name in ("cur", "new") else path
    names = {folder.name.casefold(), top.name.casefold()}
    return not names.isdisjoint(["inbox", *_NAMES_OF_A_MAILDIR]) or path.parent.name == "mail"


def _owner(folder: Folder, path: Path) -> str:
    """The user whose Maildir this folder is part of, or "" if it is not part of one."""
    path = path.parent if path.name in ("cur", "new") else path
    if not (path / "cur").is_dir():
        return ""
    if folder.name == "INBOX" or path.name.lower() in _NAMES_OF_A_MAILDIR:
        return user_of(path)
    return user_of(path.parent) if (path.parent / "cur").is_dir() else ""
