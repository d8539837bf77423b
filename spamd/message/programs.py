"""Tell whether opening an attachment would run it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# `.com` is left out, as a forwarded message or a report is often named after a domain. So are
# `.sh` and `.py`, which programmers send each other and which a click does not run.
_PROGRAMS = frozenset(
    """apk appx bat chm cmd cpl exe hta jar js jse lnk msi msix pif ps1 reg scf scr vbe vbs wsf wsh
    xll""".split()
)
_DOCUMENTS = frozenset(
    """avi csv doc docx gif htm html jpeg jpg mp3 mp4 odt pdf png ppt pptx rar rtf txt wav xls xlsx
    zip""".split()
)
# Honest archives hold chart.csv.js, and now and then commons.csv.jar or notes.txt.lnk. Nothing
# honest is called scan.pdf.exe.
_SCRIPTS = frozenset(["bat", "cmd", "js", "ps1"])
_MAY_FOLLOW_A_DOCUMENT = frozenset(["jar", "lnk"])
# Decoys, the parts that a program loads, and archives. A script beside HTML is a web page.
_COMPANIONS = _DOCUMENTS - {"htm", "html"} | set("7z bin cab dat dll gz img ini iso tar".split())
_MAX_COMPANIONS = 5
# A direction override shows the end of a name backwards, and a run of spaces pushes it out of view.
_HIDES_THE_END = re.compile(r"[\u202d\u202e\u2067]|\s{8}")


class Attachment(NamedTuple):
    file_name: str
    # As the sender declares it.
    media_type: str = ""
    is_program_by_content: bool = False
    # The name of the attachment that it is packed in.
    inside: str = ""
    # Source code holds scripts, so a program that is packed with much else is no sign.
    is_among_others: bool = False

    def __str__(self) -> str:
        name = self.file_name or "without a name"
        return f"{name} (in {self.inside})" if self.inside else name

    @property
    def runs(self) -> bool:
        return self.is_program_by_content or is_program(self.file_name)

    @property
    def is_disguised(self) -> bool:
        named_as_document = _ending(self.file_name) in _DOCUMENTS
        return is_disguised_program(self.file_name) or (self.runs and named_as_document)


def worst_program(files: Sequence[Attachment]) -> tuple[Attachment, bool] | None:
    """The program that tells most against a message, if any, and whether it alone decides."""
    found = []
    for file in files:
        if file.runs and not file.is_among_others:
            found.append((file, file.is_disguised))
        elif file.is_disguised and (ending := _ending(file.file_name)) not in _SCRIPTS:
            found.append((file, ending in _PROGRAMS - _MAY_FOLLOW_A_DOCUMENT))
    return max(found, key=lambda each: each[1], default=None)


def is_little_but_a_program(files: Sequence[Attachment]) -> bool:
    """Whether an archive has a program or two, and otherwise only a few files to go with them."""
    others = [file.file_name for file in files if not file.runs]
    are_companions = all(_ending(name) in _COMPANIONS for name in others)
    return len(files) - len(others) <= 2 and len(others) <= _MAX_COMPANIONS and are_companions


def is_program(file_name: str) -> bool:
    return _ending(file_name) in _PROGRAMS or _poses_as_document(file_name)


def is_disguised_program(file_name: str) -> bool:
    hidden = is_program(file_name) and _HIDES_THE_END.search(file_name)
    return bool(hidden) or _poses_as_document(file_name)


def _poses_as_document(file_name: str) -> bool:
    real = _ending(file_name)
    return (real in _PROGRAMS or real == "com") and _ending(file_name, 2) in _DOCUMENTS


def _ending(file_name: str, from_last: int = 1) -> str:
    # Windows drops dots and spaces from the end of a name.
    return ["", "", *file_name.lower().rstrip(". ").split(".")[1:]][-from_last].strip()
