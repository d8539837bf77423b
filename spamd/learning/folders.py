"""The mail under `--ham` and `--spam`: which of it is learned, with what label, and for whom."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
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

_NAMES_OF_A_MAILDIR = ("maildir", ".maildir", "mail")


def folder_policy(settings: Settings) -> FolderPolicy:
    names = settings.folders
    return FolderPolicy(names.junk, names.trash, names.drafts, names.sent)


class GivenFolder:
    """A folder, with the labels under which it was given and what its path says about it."""

    def __init__(self, folder: Folder, is_named: bool) -> None:
        self.folder, self.labels, self._is_named = folder, list[Label](), is_named
        self._origin = "-" if folder.path == "-" else os.path.abspath(folder.path)  # noqa: PTH100
        path = Path(self._origin)
        top = path.parent if path.name in ("cur", "new") else path
        names = {folder.name.casefold(), top.name.casefold()}
        self._is_inbox = bool(names & {"inbox", *_NAMES_OF_A_MAILDIR}) or path.parent.name == "mail"
        self._owner = _owner(folder, top)
        # A folder that was named on its own has no role, but its name still says what it is.
        self._role = folder.policy.role(path.name.removeprefix(".").removesuffix(".mbox"))

    def is_sent(self, mail: Mail) -> bool:
        return (self._role if mail.role is Role.UNSORTED else mail.role) is Role.SENT

    def why_not(self, label: Label, item: Mail | Skipped) -> str:
        if isinstance(item, Skipped):
            return item.reason
        if self.folder.policy.label(item.role, label):
            in_inbox = label == "ham" and self._is_inbox and not self._is_single(item)
            if in_inbox and item.is_unread and read_arrival(item.raw, None, 0).verdict == "spam":
                return "unread in an Inbox, and spamd called it spam"
            return ""
        if item.role is Role.ORDINARY:
            return "not in a Junk folder (for a mailbox of only spam, name its cur/ and new/)"
        return f"{item.role.value} folder, under --{label}"

    def statement(self, label: Label, mail: Mail) -> Statement:
        if self._is_named and self._is_single(mail):
            return filed(label, self._origin, kind="named")
        return filed(label, self._origin, self._owner)

    def _is_single(self, mail: Mail) -> bool:
        return self.folder.is_named_file and mail.source == path_text(self.folder.path)


class LabelledMail:
    """A wrong path raises at once, before any mail is read."""

    def __init__(
        self,
        ham: Sequence[str],
        spam: Sequence[str],
        settings: Settings,
        progress: Progress = lambda items, _: items,
    ) -> None:
        self._progress = progress
        self._folders = _folders({"ham": ham, "spam": spam}, folder_policy(settings))
        # These fill as the mail is read. The first two are by the reason for skipping.
        self.skipped = Counter[str]()
        self.first_skipped: dict[str, str] = {}
        self.failures: list[Skipped] = []
        # Messages that were learned although a part of them could not be read.
        self.partly_read: list[str] = []
        self.sent: list[Sent] = []

    def __iter__(self) -> Iterator[tuple[Label, GivenFolder, Mail]]:
        items = ((given, item) for given in self._folders for item in given.folder.read())
        for given, item in self._progress(items, [given.folder for given in self._folders]):
            if isinstance(item, Skipped):
                self.failures += [item] * item.failed
            elif "ham" in given.labels and given.is_sent(item):
                header = item.raw[: header_end(item.raw, 0, len(item.raw))]
                self.sent += from_sent_folder(digest(header).facts, item.delivered_at)
            reasons = [given.why_not(label, item) for label in given.labels]
            if all(reasons):
                self.skipped[reasons[0]] += 1
                self.first_skipped.setdefault(reasons[0], item.source)
            for label, reason in zip(given.labels, reasons, strict=True):
                if not reason:
                    yield label, given, item

    def lessons(self, *, whole: bool = False) -> Iterator[tuple[str, Lesson]]:
        """With `whole`, this ends with an error if any mail could not be read, or there is none."""
        found = False
        tasks = ((given.statement(label, mail), mail) for label, given, mail in self)
        for identity, lesson, failures in map_in_batches(_lessons, tasks, lambda t: len(t[1].raw)):
            found = True
            self.partly_read += failures
            yield identity, lesson
        if whole and (self.failures or not found):
            causes = [f"{each.source}: {each.reason}" for each in self.failures[:5]]
            lines = [*(causes or ["no messages found"]), "The store was left as it is."]
            raise SpamdError("\n".join(lines))


def _folders(asked: dict[Label, Sequence[str]], policy: FolderPolicy) -> list[GivenFolder]:
    """Each folder once."""
    found: dict[tuple[str, Role], GivenFolder] = {}
    named = {*asked["ham"], *asked["spam"]}
    for label, patterns in asked.items():
        for path in chain.from_iterable(map(expand, patterns)):
            for folder in find_folders(path, policy):
                key = os.path.realpath(folder.path), folder.role
                given = found.setdefault(key, GivenFolder(folder, folder.path in named))
                given.labels += [label] * (label not in given.labels)
    # With `--ham TREE --spam TREE/.Junk`, Junk is spam and not something that --ham skipped.
    taken = {k for k, each in found.items() if any(policy.label(k[1], x) for x in each.labels)}
    paths = {path for path, _ in taken}
    return [given for key, given in found.items() if key in taken or key[0] not in paths]


def _lessons(batch: list[tuple[Statement, Mail]]) -> list[tuple[str, Lesson, list[str]]]:
    lessons = []
    for said, mail in batch:
        read = digest(mail.raw)
        lesson = make_lesson(read, said, mail.delivered_at)
        failures = [f"{mail.source}: {failure}" for failure in read.failures]
        lessons.append((read.identity, lesson, failures))
    return lessons


def _owner(folder: Folder, path: Path) -> str:
    """The user whose Maildir this folder is part of, or "" if it is not part of one."""
    if not (path / "cur").is_dir():
        return ""
    if folder.name == "INBOX" or path.name.lower() in _NAMES_OF_A_MAILDIR:
        return user_of(path)
    return user_of(path.parent) if (path.parent / "cur").is_dir() else ""
