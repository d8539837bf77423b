"""What is in a file, by its kind. Only the confined process may run this.

That process cannot open a file, so all that a reader needs is imported beforehand.
"""

import re
from collections.abc import Iterator

from spamd.attachments import archives, confined, office, pdf, pictures
from spamd.attachments.findings import File, Finding
from spamd.attachments.kinds import kind_of

# A document in an archive in an archive is itself an archive.
_MAX_DEPTH = 3
_MAX_INNER_FILES = 10
_PAGE_NAME = re.compile(r"\.(?:[sx]?html?|hta|svg)\Z", re.IGNORECASE)
# These archives are programs, and their own files would make them look like source code.
_PACKAGE_NAME = re.compile(r"\.(?:jar|apk|appx|msix)\Z", re.IGNORECASE)
_MAX_PAGE = 400_000


def read(file: File, depth: int = 0) -> Iterator[Finding]:
    """A reader that fails loses the rest of its own file, and none of the files around it."""
    inner: list[File] = []
    try:
        for found in _read_by_kind(file, depth):
            if not isinstance(found, File):
                yield found
                continue
            kind = kind_of(found.data)
            if not office.is_own_part(found.name):
                yield "program" if kind == "program" else "name", found.name
            if kind or _PAGE_NAME.search(found.name):
                inner.append(found)
    except (OSError, SyntaxError, ValueError, pdf.Damaged):
        # The first three are how Pillow refuses a file.
        yield "clue", "damaged"
    except Exception as error:
        yield "failure", type(error).__name__
    if len(inner) > _MAX_INNER_FILES:
        yield "limit", ""
    inner.sort(key=lambda each: kind_of(each.data) == "picture")
    for each in inner[:_MAX_INNER_FILES]:
        yield from read(each, depth + 1)


def _read_by_kind(file: File, depth: int) -> Iterator[Finding | File]:
    kind = kind_of(file.data)
    if depth and (kind == "markup" or _PAGE_NAME.search(file.name)):
        yield "page", file.data[:_MAX_PAGE].decode(errors="replace")
    if kind == "picture":
        yield from pictures.read(file.data)
    elif kind == "old-office":
        yield from office.read_old(file.data)
    elif kind in ("archive", "pdf") and depth >= _MAX_DEPTH:
        yield "limit", ""
    elif kind == "pdf":
        yield from pdf.read(file.data)
    elif kind == "archive" and not _PACKAGE_NAME.search(file.name):
        yield from archives.read(file)


if __name__ == "__main__":
    confined.serve(read)
