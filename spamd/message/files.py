"""Add what is inside a message's archives, documents and pictures to its reading."""

import re
import time

from spamd.attachments.findings import CLUES, File, Finding
from spamd.attachments.kinds import Kind
from spamd.attachments.opener import OPENER
from spamd.message import html
from spamd.message.limits import both_ends, share_out
from spamd.message.mime import Part
from spamd.message.programs import Attachment, is_little_but_a_program
from spamd.message.reading import Reading

_MAX_FILES = 100
_MAX_ENCODED_BYTES = 50_000_000
# Of one attachment.
_MAX_TEXT, _MAX_LINKS, _MAX_HTML = 20_000, 200, 300_000
# Processor time. A file may use half of what is left of the first figure, so that slow files leave
# time for the others. It always gets enough for a usual file, until the last figure is reached.
_SHARED_SECONDS, _LEAST_SECONDS, _ALL_SECONDS = 1.0, 0.05, 1.2
# What macOS and Windows put into a folder unasked.
_CLUTTER = re.compile(r"\._.*|\.DS_Store|Thumbs\.db")


def read_files(files: list[tuple[Kind, Part]], reading: Reading) -> None:
    used = 0.0
    # Archives are quick to list and the most dangerous, so no slow file may come before them.
    files = sorted(files, key=lambda file: (file[0] != "archive", file[0], file[1].size))
    for count, (_, part) in enumerate(files):
        if count == _MAX_FILES or used > _ALL_SECONDS:
            reading.unread.add("files")
            return
        started = time.thread_time()
        with reading.step("an attachment"):
            file = File(part.file_name, part.decoded(_MAX_ENCODED_BYTES))
            found, seconds = OPENER.open(file, max((_SHARED_SECONDS - used) / 2, _LEAST_SECONDS))
            used += seconds
            _add(found, part.file_name or "a file without a name", reading)
        used += time.thread_time() - started


def _add(found: list[Finding], outer_name: str, reading: Reading) -> None:
    def values(kind: str) -> list[str]:
        return list(dict.fromkeys([value for what, value in found if what == kind]))

    reading.clues += [f"attached:{clue}" for clue in values("clue") if clue in CLUES]
    for cause in values("failure")[:3]:
        reading.fail(f"an attachment could not be read ({cause[:300]})")
    links, text = values("link"), "\n".join(values("text")).strip()
    if values("limit") or len(links) > _MAX_LINKS or len(text) > _MAX_TEXT:
        reading.unread.add("files")
    reading.links += both_ends(links, _MAX_LINKS)
    reading.texts.append(text[:_MAX_TEXT])

    inside = [
        Attachment(name, is_program_by_content=what == "program", inside=outer_name)
        for what, path in found
        if what in ("name", "program")
        and not _CLUTTER.fullmatch(name := path.replace("\\", "/").rpartition("/")[2][-300:])
    ]
    if not is_little_but_a_program(inside):
        inside = [file._replace(is_among_others=True) for file in inside]
    reading.attachments += inside
    pages = values("page")
    for page, share in zip(pages, share_out(_MAX_HTML, list(map(len, pages))), strict=True):
        if share < len(page):
            reading.unread.add("files")
        html.read(page[:share], reading)
