"""Mail from the paths on a command line."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.cli.app import notice
from spamd.learning.folders import LabelledMail, folder_policy
from spamd.mailboxes import Folder, Mail, Skipped, find_folders
from spamd.message import Digest, digest

Item = TypeVar("Item")


def all_folders(paths: Sequence[str], settings: Settings) -> list[Folder]:
    """The folders under these paths. A wrong path raises before any mail is read."""
    policy = folder_policy(settings)
    return [folder for path in paths for folder in find_folders(path, policy)]


def messages(folders: Sequence[Folder]) -> Iterator[Mail]:
    """Yield the messages, and report what is skipped. Raises if there is no message at all."""
    found = False
    for folder in folders:
        for item in folder.read():
            if isinstance(item, Skipped):
                notice(f"skipped {item.source}: {item.reason}")
            else:
                found = True
                yield item
    if not found:
        raise SpamdError("no messages found")


def one_message(path: str, settings: Settings) -> Mail:
    first, *others = islice(messages(all_folders([path], settings)), 2)
    if others:
        raise SpamdError(f"{path}: expected one message, but it holds several")
    return first


def read_mail(mail: Mail) -> Digest:
    message = digest(mail.raw)
    for failure in message.failures:
        notice(f"{mail.source}: {failure}")
    return message


def report_skipped(mail: LabelledMail) -> None:
    for reason, count in mail.skipped.most_common():
        notice(f"skipped {count}: {reason}")


def with_progress(items: Iterable[Item], folders: Sequence[Folder]) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    # tqdm's monitor thread would not survive the fork into worker processes.
    tqdm.monitor_interval = 0
    hints = [folder.size_hint() for folder in folders]
    total = None if None in hints else sum(filter(None, hints))
    return tqdm(items, desc="reading", total=total, unit=" messages", leave=False)
