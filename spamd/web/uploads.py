"""Messages that operators paste or upload. Only their tokens are kept, and only in memory."""

import secrets
import tempfile
import threading
from itertools import islice
from pathlib import PurePath

from cachetools import FIFOCache

from spamd.base.errors import SpamdError
from spamd.mailboxes import FolderPolicy, Skipped, find_folders
from spamd.mailboxes.files import MESSAGE_SUFFIXES
from spamd.message import Digest, digest
from spamd.web.forms import File

UPLOADS_KEPT = 20
UPLOAD_ID = "upload-"
PASTE_ID = f"{UPLOAD_ID}paste-"


class Uploads:
    def __init__(self) -> None:
        self._kept: FIFOCache[str, Digest] = FIFOCache(UPLOADS_KEPT)
        self._lock = threading.Lock()

    def add(self, raw: bytes, prefix: str) -> str:
        """Returns an id to explain or mark the message by."""
        message, id = digest(raw), prefix + secrets.token_hex(8)
        with self._lock:
            self._kept[id] = message
        return id

    def has_lost(self, id: str) -> bool:
        with self._lock:
            return id.startswith(UPLOAD_ID) and id not in self._kept

    def get(self, id: str) -> Digest:
        with self._lock:
            if message := self._kept.get(id):
                return message
        raise SpamdError(
            f"this upload is no longer kept. The page keeps the last {UPLOADS_KEPT}, and forgets"
            " them when it restarts. Paste or upload the message again"
        )


def only_message(upload: File) -> bytes:
    """Read it as the commands read a file, so that a mailbox is not learned as one message."""
    suffix = PurePath(upload.name).suffix
    kept_suffix = suffix if suffix.lower() in MESSAGE_SUFFIXES else ""
    with tempfile.NamedTemporaryFile(suffix=kept_suffix) as file:
        file.write(upload.content)
        file.flush()
        try:
            (folder,) = find_folders(file.name, FolderPolicy())
        except SpamdError as error:
            raise SpamdError(str(error).removeprefix(f"{file.name}: ")) from None
        found = list(islice(folder.read(), 2))
    if len(found) != 1:
        raise SpamdError("it is a mailbox, not one message; use spamd train")
    if isinstance(found[0], Skipped):
        raise SpamdError(found[0].reason)
    return found[0].raw
