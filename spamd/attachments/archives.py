"""The files in an archive. Office and OpenDocument files are archives too."""

import re
from collections.abc import Iterator
from itertools import islice

import libarchive

from spamd.attachments import office
from spamd.attachments.findings import File, Finding
from spamd.attachments.kinds import HEAD_BYTES, kind_of

_MAX_ENTRIES = 2000
_BLOCK = 2**16
# Unpacked sizes, in blocks. Past the total, each file still gives its name and its first block.
_MAX_FILE, _MAX_TOTAL = 160, 480


def read(archive: File) -> Iterator[Finding | File]:
    is_document = False
    try:
        for found in _unpack(archive, _format_of(archive.data)):
            if isinstance(found, File):
                is_document |= found.name in office.MARKERS
                yield from office.read_part(found)
            yield found
    except libarchive.ArchiveError as error:
        yield _problem(error)
    yield "clue", "document" if is_document else "archive"


def _format_of(data: bytes) -> str:
    """libarchive calls a single compressed file "raw", and leaves that out of "all"."""
    with libarchive.memory_reader(data, "raw") as entries:
        first = next(next(iter(entries)).get_blocks(HEAD_BYTES), b"")
        return "raw" if entries.filter_names and kind_of(bytes(first)) != "archive" else "all"


def _unpack(archive: File, its_format: str) -> Iterator[Finding | File]:
    blocks_left = _MAX_TOTAL
    with libarchive.memory_reader(archive.data, its_format) as entries:
        for count, entry in enumerate(entries):
            if count == _MAX_ENTRIES:
                yield "limit", ""
                return
            if entry.isdir:
                continue
            name = entry.pathname or ""
            name = name.decode(errors="replace") if isinstance(name, bytes) else name
            if its_format == "raw" and name == "data":
                name = archive.name.rpartition(".")[0]
            most, blocks = max(min(_MAX_FILE, blocks_left), 1), list[bytes]()
            try:
                blocks += islice(entry.get_blocks(_BLOCK), most)
            except libarchive.ArchiveError as error:
                yield _problem(error)
            blocks_left -= len(blocks)
            if len(blocks) == most:
                yield "limit", ""
            yield File(name, b"".join(blocks))


def _problem(error: Exception) -> Finding:
    is_locked = re.search("encrypt|passphrase", str(error), re.IGNORECASE)
    return "clue", "encrypted" if is_locked else "damaged"
