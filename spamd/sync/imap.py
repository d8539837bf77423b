"""An account on an IMAP server. Folders are opened with EXAMINE and read with BODY.PEEK."""

import re
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from spamd.base.errors import SpamdError
from spamd.base.tls import why_untrusted
from spamd.mailboxes import MAX_MESSAGE_BYTES, FolderPolicy, Mail, Skipped
from spamd.mailboxes.arrival import FIELDS
from spamd.sync.imap_folders import ImapFolder, own_folders
from spamd.sync.imap_server import ImapServer, hang_up
from spamd.sync.memory import Place
from spamd.sync.source import Flags, FolderFailed, Listed, Part, ServerBusy, Source

# imaplib refuses a line of over a million bytes, and servers one of over about 8,000.
_MESSAGES_PER_SEARCH = 50_000
_MESSAGES_PER_FETCH = 500
_BYTES_PER_FETCH = 2**23
_MAX_RECONNECTIONS = 100
# Finding one unreadable message in a full FETCH takes up to ten failures in a row.
_MAX_FAILURES_IN_A_ROW = 16
_SECONDS_PER_FAILURE = 0.05

_OVER_LIMIT = re.compile(
    r"\[(OVERQUOTA|LIMIT)\]"  # RFC 5530
    r"|\bTHROTTLED\b"  # Gmail and Microsoft
    r"|exceeded command or bandwidth limits|too many simultaneous connections"  # Gmail
    r"|authenticated but not connected",  # Microsoft
    re.IGNORECASE,
)
_UNAVAILABLE = "[UNAVAILABLE]"

_ITEMS: dict[Part, str] = {
    "arrival": f"BODY.PEEK[HEADER.FIELDS ({' '.join(FIELDS)})]",
    "header": "BODY.PEEK[HEADER]",
    "whole": "BODY.PEEK[]",
}


@dataclass(frozen=True)
class ImapAccount:
    server: ImapServer
    login: str
    policy: FolderPolicy
    by: str | None = None

    @property
    def name(self) -> str:
        return f"{self.login} on {self.server.host}"

    @property
    def user(self) -> str:
        return self.by or self.login

    @contextmanager
    def open(self) -> Iterator[Source]:
        try:
            session = _Session(self)
            try:
                yield session
                with suppress(IMAPClientError, OSError):
                    session.client.logout()
            finally:
                hang_up(session.client)
        except ssl.SSLCertVerificationError as error:
            raise SpamdError(why_untrusted(error, "--ca-file")) from error
        # The last two are how IMAPClient reports a name or date that it cannot parse.
        except (IMAPClientError, OSError, ValueError, OverflowError) as error:
            if _is_busy(error):
                raise ServerBusy(f"the server is busy, so the rest must wait: {error}") from error
            if isinstance(error, LoginError):
                raise SpamdError(f"the server refused the login: {error}") from error
            raise SpamdError(str(getattr(error, "strerror", None) or error)) from error


def _is_busy(error: Exception) -> bool:
    # In answer to a FETCH, some servers say UNAVAILABLE of one damaged message.
    ends_session = isinstance(error, IMAPClientAbortError | LoginError)
    return bool(_OVER_LIMIT.search(str(error))) or (ends_session and _UNAVAILABLE in str(error))


class _Session:
    def __init__(self, account: ImapAccount) -> None:
        self._account = account
        self.client = account.server.log_in(account.login)
        self._folders: dict[Place, ImapFolder] = {}
        self._selected: Place | None = None
        self._reconnections = self._failures_in_a_row = 0
        self._unavailable = ""

    def folders(self) -> Iterator[Listed | Skipped]:
        foreign = []
        if self.client.has_capability("NAMESPACE"):
            _, other_users, shared = self.client.namespace()
            foreign = [prefix for prefix, _ in (*(other_users or ()), *(shared or ()))]
        for folder in own_folders(self.client.list_folders(), foreign, self._account.policy):
            try:
                yield self._list(folder)
            except IMAPClientError as error:
                self._recover(error)
                yield Skipped(folder.name, str(error))

    def read(
        self, place: Place, keys: Sequence[str], part: Part
    ) -> Iterator[tuple[str, Mail | Skipped]]:
        # Newest first, so that a run of damaged old messages cannot hold up new mail.
        wanted, self._unavailable = sorted(map(int, keys), reverse=True), ""
        for start in range(0, len(wanted), _MESSAGES_PER_FETCH):
            uids = wanted[start : start + _MESSAGES_PER_FETCH]
            yield from (
                self._bodies(place, uids) if part == "whole" else self._mail(place, uids, part)
            )
        if self._unavailable:
            raise FolderFailed(self._unavailable)

    def _examine(self, folder: ImapFolder) -> tuple[Place, int]:
        self._selected = None
        status = self.client.select_folder(folder.mailbox, readonly=True)
        place = Place(folder.name, status.get(b"UIDVALIDITY", 0), folder.role, folder.is_view)
        self._selected, self._folders[place] = place, folder
        return place, status.get(b"EXISTS", 0)

    def _list(self, folder: ImapFolder) -> Listed:
        place, count = self._examine(folder)
        messages: dict[str, Flags] = {}
        for first in range(1, count + 1, _MESSAGES_PER_SEARCH):
            last = first + _MESSAGES_PER_SEARCH - 1
            span = f"{first}:{last if last < count else '*'}"
            uids = self.client.search([span])
            seen, deleted = (set(self.client.search([span, flag])) for flag in ("SEEN", "DELETED"))
            messages |= {str(uid): Flags(uid in seen, uid in deleted) for uid in uids}
        return Listed(place, messages)

    def _bodies(self, place: Place, uids: list[int]) -> Iterator[tuple[str, Mail | Skipped]]:
        batch: list[int] = []
        total = 0
        for uid, answer in self._fetch(place, uids, ["RFC822.SIZE"]):
            if isinstance(answer, Skipped):
                yield str(uid), answer
            elif (size := answer.get(b"RFC822.SIZE") or 0) > MAX_MESSAGE_BYTES:
                reason = f"larger than {MAX_MESSAGE_BYTES // 2**20} MiB"
                yield str(uid), Skipped(_source(place, uid), reason)
            else:
                batch.append(uid)
                total += size
            if total >= _BYTES_PER_FETCH:
                yield from self._mail(place, batch, "whole")
                batch, total = [], 0
        yield from self._mail(place, batch, "whole")

    def _mail(
        self, place: Place, uids: list[int], part: Part
    ) -> Iterator[tuple[str, Mail | Skipped]]:
        for uid, answer in self._fetch(place, uids, [_ITEMS[part], "INTERNALDATE"]):
            if isinstance(answer, Skipped):
                yield str(uid), answer
            # For a message expunged meanwhile, servers send NIL, an empty string or nothing.
            elif raw := next((v for k, v in answer.items() if k.startswith(b"BODY[")), None):
                date = answer.get(b"INTERNALDATE")
                yield str(uid), Mail(_source(place, uid), raw, date.timestamp() if date else None)

    def _fetch(
        self, place: Place, uids: list[int], items: list[str]
    ) -> Iterator[tuple[int, dict[bytes, Any] | Skipped]]:
        """A whole FETCH fails if the server cannot read one message, so this finds that message."""
        if not uids or not self._return_to(place):
            return
        try:
            answers = self.client.fetch(uids, items)
        except IMAPClientError as error:
            self._recover(error)
            if self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
                raise FolderFailed(f"the server keeps failing: {error}") from error
            if len(uids) > 1:
                yield from self._fetch(place, uids[: len(uids) // 2], items)
                yield from self._fetch(place, uids[len(uids) // 2 :], items)
            elif _UNAVAILABLE in str(error):
                self._unavailable = str(error)
            else:
                yield uids[0], Skipped(_source(place, uids[0]), str(error))
        else:
            self._failures_in_a_row = 0
            yield from answers.items()

    def _return_to(self, place: Place) -> bool:
        """Returns False if the folder's UIDs have changed since it was listed."""
        if self._selected != place and place in self._folders:
            self._examine(self._folders[place])
        return self._selected == place

    def _recover(self, error: IMAPClientError) -> None:
        """Wait longer after each failure in a row, and log in again if the server hung up."""
        if _is_busy(error) or self._reconnections >= _MAX_RECONNECTIONS:
            raise error
        self._failures_in_a_row = min(self._failures_in_a_row + 1, _MAX_FAILURES_IN_A_ROW)
        time.sleep(self._failures_in_a_row * _SECONDS_PER_FAILURE)
        # Dovecot hangs up on a file that it cannot read.
        if isinstance(error, IMAPClientAbortError):
            self._reconnections += 1
            hang_up(self.client)
            self._selected = None
            self.client = self._account.server.log_in(self._account.login)


def _source(place: Place, uid: int) -> str:
    return f"{place.name}, UID {uid}"
