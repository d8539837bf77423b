"""What passes between spamd and the process that opens its files."""

import struct
from typing import Literal, NamedTuple

# What was found, and its value:
#   text, link   as a person would see or follow it
#   page         HTML or SVG
#   name         of a file inside
#   program      the name of a file inside whose bytes are a program
#   clue         a key of CLUES
#   limit        no value: more was there than is read
#   failure      a few words for the log, which never quote the file
What = Literal["text", "link", "page", "name", "program", "clue", "limit", "failure"]
Finding = tuple[What, str]

# Each gives the clue `attached:KEY`.
CLUES = {
    "archive": "An attached file is an archive.",
    "damaged": "An attached file is damaged, so some of it could not be read.",
    "document": "An attached file is an Office or OpenDocument file.",
    "encrypted": "An attached file needs a password, so it could not be read.",
    "launch": "An attached PDF asks to start another file.",
    "macros": "An attached document has macros.",
    "pdf": "An attached file is a PDF.",
    "qr-code": "A picture or a PDF shows a QR code.",
    "qr-link": "A QR code holds a link.",
    "script": "An attached PDF has a script.",
}

# It starts a request and its answer: seconds of processor time, allowed or used, and the length of
# what follows. A request goes on with the file's name, a zero byte and the file. An answer goes on
# with a line of JSON for each finding.
HEAD = struct.Struct("!dQ")


class File(NamedTuple):
    name: str
    data: bytes
