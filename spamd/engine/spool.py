"""Hold a message while it is judged: in memory if it is small, or else in a nameless file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from tempfile import TemporaryFile
from typing import BinaryIO

from spamd.base.log import log_problem
from spamd.engine.reply import Reply, too_big
from spamd.message.headers import header_end

MAX_HEADER_BYTES = 1_000_000
_IN_MEMORY_BYTES = 128 * 1024
_PIECE_BYTES = 256 * 1024


class Spool:
    """Writing never raises, because a door must read a message to its end before it answers."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # Unlike a bytearray, this gives up its bytes without copying them.
        self._memory = BytesIO()
        self._file: BinaryIO | None = None
        # It counts all that was written, whether or not that was kept.
        self.size = 0
        # Why the message was not kept, if it was not.
        self.refusal: Reply | None = None

    @property
    def is_small(self) -> bool:
        return self.size <= _IN_MEMORY_BYTES

    @cached_property
    def header(self) -> bytes:
        """The header section, up to MAX_HEADER_BYTES. Ask only when the message is complete."""
        start = self.read(0, MAX_HEADER_BYTES)
        return start[: header_end(start)]

    def write(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > self._limit:
            self._give_up(too_big(self._limit))
        elif self.is_small:
            self._memory.write(piece)
        elif not self.refusal:
            try:
                self._file = self._file or TemporaryFile()  # noqa: SIM115
                self._file.writelines([self._memory.getvalue(), piece])
                self._file.flush()
                self._memory = BytesIO()
            except OSError as error:
                log_problem("spool", str(error))
                self._give_up(Reply(452, "4.3.1 Out of disk space, try again later"))

    def read(self, offset: int, length: int) -> bytes:
        if self._file:
            return os.pread(self._file.fileno(), length, offset)
        return self._memory.getvalue()[offset : offset + length]

    def pieces(self, offset: int = 0) -> Iterator[bytes]:
        for position in range(offset, self.size, _PIECE_BYTES):
            yield self.read(position, _PIECE_BYTES)

    def close(self) -> None:
        # Closing tries once more to write what a full disk has refused.
        with suppress(OSError):
            if self._file:
                self._file.close()

    def _give_up(self, refusal: Reply) -> None:
        self.refusal = refusal
        self._memory = BytesIO()
        self.close()
