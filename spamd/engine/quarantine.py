"""Copies of rejected mail, so that a wrong rejection can be undone.

Each is one file, named by its id: a line of JSON with the envelope, and then the message. Ids sort
by time, so the oldest can be found without opening any file. A release writes a receipt beside the
copy, with one address a line. It is not in the store, because a release must work without that.
"""

import fcntl
import json
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from spamd.base.errors import SpamdError
from spamd.base.folders import data_folder
from spamd.base.settings.schema import QuarantineSettings
from spamd.engine.edits import fields_named
from spamd.message import Digest, digest
from spamd.store.recent import has_words

_ID = re.compile(r"[0-9a-f]{21}")
_RECEIPT = ".released"
_DRAFT = "draft-"
_DRAFT_SECONDS = 3600
# Listing a large folder is slow, so it is trimmed each time that this share of it has been added.
_TRIM_SHARE = 0.01


class Kept(msgspec.Struct, frozen=True):
    id: str
    at: float
    score: float
    subject: str
    # `author` is the From header, and `sender` is the envelope sender.
    author: str
    sender: str
    recipients: list[str]
    client: str
    helo: str
    # The mail server behind the proxy, which may have been named only on its command line.
    upstream: str = ""
    # The addresses on its receipt.
    released_to: list[str] = []

    def owed(self, addresses: Iterable[str]) -> list[str]:
        """Those of the addresses that have not had the message."""
        served = set(map(str.lower, self.released_to))
        return [address for address in addresses if address.lower() not in served]

    @property
    def waiting(self) -> list[str]:
        return self.owed(self.recipients)


class Released(NamedTuple):
    """The outcome of a release that reached someone, or may have."""

    recipients: list[str]
    # Sentences for the operator.
    report: str
    # Whether everyone that it was meant for has the message.
    is_complete: bool


class Quarantine:
    """Every method blocks. Any number of processes may share the folder."""

    def __init__(self, settings: QuarantineSettings) -> None:
        self.folder = settings.path or data_folder() / "quarantine"
        self._settings = settings
        self._added_since_trim = 0

    def keep(self, kept: Kept, message: Iterable[bytes]) -> None:
        """Returns only when the copy is on the disk. Raises OSError if it cannot be."""
        self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        # Unlike msgspec, this JSON can hold an address that is not valid UTF-8.
        with self._writing(kept.id) as file:
            file.write(json.dumps(msgspec.structs.asdict(kept)).encode() + b"\n")
            file.writelines(message)
            if (size := file.tell()) > self._settings.max_bytes:
                raise OSError("the message is larger than quarantine.max_bytes")
        self._added_since_trim += size
        if self._added_since_trim > _TRIM_SHARE * self._settings.max_bytes:
            self.trim()

    def fault(self) -> str:
        """The reason why copies cannot be kept, if one is visible. This check creates nothing."""
        nearest = next(
            path for path in (self.folder, *self.folder.parents) if os.access(path, os.F_OK)
        )
        is_usable = nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
        return "" if is_usable else f"{nearest} is not a folder that this user can write to"

    def trim(self) -> None:
        self._added_since_trim, room, now = 0, self._settings.max_bytes, time.time()
        for name in self._names():
            # Another process may release or trim it at the same moment.
            with suppress(FileNotFoundError):
                found = (self.folder / name).stat()
                age = now - found.st_mtime
                if _ID.fullmatch(name.removesuffix(_RECEIPT)):
                    room -= found.st_size
                    is_due = room < 0 or age > self._settings.days * 86400
                else:
                    is_due = name.startswith(_DRAFT) and age > _DRAFT_SECONDS
                if is_due:
                    (self.folder / name).unlink()

    def ids(self, words: Sequence[str] = ()) -> list[str]:
        """Newest first. Each of the `search_words` must be in the id, the subject or an address."""
        with _explained():
            ids = list(filter(_ID.fullmatch, self._names()))
        if not words:
            return ids
        return [
            k.id
            for k in self.entries(ids)
            if has_words([k.id, k.subject, k.author, k.sender, k.client, *k.recipients], words)
        ]

    def entries(self, ids: Iterable[str]) -> Iterator[Kept]:
        """What is known of those that are still kept."""
        for id in ids:
            with suppress(SpamdError), self._open(id) as (kept, _):
                yield kept

    def read(self, id: str) -> tuple[Kept, bytes]:
        with self._open(id) as (kept, file):
            return kept, file.read()

    def released_to(self, id: str) -> list[str]:
        """For showing only: a receipt that this user cannot read counts as none."""
        with suppress(OSError):
            return self._receipt(id) if _ID.fullmatch(id) else []
        return []

    def write_receipt(self, kept: Kept) -> None:
        """Call this and `remove` only while `taking` the copy."""
        with self._writing(kept.id + _RECEIPT) as file:
            file.write("\n".join([*kept.released_to, ""]).encode(errors="surrogateescape"))

    def remove(self, id: str) -> None:
        (self.folder / id).unlink(missing_ok=True)

    def is_releasing(self, header: bytes, message: Digest) -> bool:
        """Whether this is mail under release, which the mail server is showing to spamd again."""
        for field in fields_named(header, "X-Spam-Id")[:1]:
            id = (field.value or b"").decode(errors="replace")
            with suppress(SpamdError), self._open(id) as (_, file):
                if not _lock(file, fcntl.LOCK_SH):
                    # The sender knows the id too, and could put it on another message.
                    copy = digest(file.read(), on_wire=True)
                    is_same = copy.identity == message.identity
                    return is_same and copy.appearance == message.appearance
        return False

    @contextmanager
    def taking(self, id: str) -> Iterator[tuple[Kept, bytes]]:
        """Nobody else can take the copy meanwhile."""
        with self._open(id) as (kept, file):
            if not _lock(file, fcntl.LOCK_EX):
                raise SpamdError(f"{kept.id} is being released already")
            if not (self.folder / kept.id).exists():
                raise self._not_kept(id)
            if not os.access(self.folder, os.W_OK):
                raise SpamdError(f"{self.folder}: the copy could not be removed after its release")
            # Another release may have ended between our reading and our lock.
            yield replace(kept, released_to=self._receipt(kept.id)), file.read()

    @contextmanager
    def _writing(self, name: str) -> Iterator[IO[bytes]]:
        """The file gets its name only when all of it is on the disk."""
        handle, draft = tempfile.mkstemp(dir=self.folder, prefix=_DRAFT)
        try:
            with os.fdopen(handle, "wb") as file:
                if os.geteuid() == 0:
                    # The service must be able to read what `sudo spamd release` writes.
                    with suppress(PermissionError):
                        os.fchown(handle, self.folder.stat().st_uid, -1)
                yield file
                file.flush()
                os.fsync(handle)
            Path(draft).replace(self.folder / name)
        except BaseException:
            Path(draft).unlink()
            raise
        # The folder is synced too. Otherwise a power cut could lose the file's new name.
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    @contextmanager
    def _open(self, id: str) -> Iterator[tuple[Kept, BinaryIO]]:
        name = id.strip().lower()
        with _explained():
            if not _ID.fullmatch(name) or not (self.folder / name).exists():
                raise self._not_kept(id)
            with (self.folder / name).open("rb") as file:
                try:
                    kept = msgspec.convert(json.loads(file.readline()), Kept)
                except ValueError:
                    raise SpamdError(f"{file.name}: this copy is damaged") from None
                yield replace(kept, released_to=self._receipt(name)), file

    def _receipt(self, id: str) -> list[str]:
        with suppress(FileNotFoundError):
            lines = (self.folder / (id + _RECEIPT)).read_bytes().splitlines()
            return [line.decode(errors="surrogateescape") for line in lines]
        return []

    def _names(self) -> list[str]:
        files = self.folder.iterdir() if self.folder.exists() else ()
        return sorted((file.name for file in files), reverse=True)

    def _not_kept(self, id: str) -> SpamdError:
        if addresses := self.released_to(id.strip().lower()):
            return SpamdError(f"it was released already, to {', '.join(addresses)}")
        return SpamdError(
            f"{self.folder} has no message with the id {id!r}: it was released already, or has"
            " expired, or was rejected by spamd on another machine"
        )


def _lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpamdError(f"{error.filename}: {error.strerror}") from None
