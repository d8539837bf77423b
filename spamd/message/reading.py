"""What has been read from a message so far, and what could not be."""

import signal
from dataclasses import dataclass, field
from pathlib import PurePath
from traceback import extract_tb
from typing import Self

from spamd.base.time_limit import TimeLimit
from spamd.message.programs import Attachment
from spamd.message.words import squeeze

# Why some of a message was not read. Each cause gives the clue `unread:CAUSE`.
UNREAD = {
    "bytes": "The message has more bytes of text than spamd decodes.",
    "clues": "The message gives more clues than spamd keeps.",
    "failure": "A part of the message could not be read, or took too long.",
    "files": "An attachment holds more pages, files or pixels than spamd reads.",
    "links": "The message has more links than spamd reads.",
    "parts": "The message has more parts, or deeper ones, than spamd opens.",
    "tags": "The message has so many HTML tags or entities that some were passed over.",
    "text": "The text is longer than spamd reads, so its middle was left out.",
    "words": "The message has more different words than spamd keeps.",
}
# Each step that overruns halves the time for the next, so that many slow parts cost little more.
_STEP_SECONDS, _LEAST_STEP_SECONDS = 2.0, 0.05


class _TooSlow(BaseException):
    """This is not an Exception, so that a parser that ignores errors cannot catch it."""


_STEP_LIMIT = TimeLimit(signal.ITIMER_VIRTUAL, signal.SIGVTALRM, _TooSlow)


class MustWait(BaseException):
    """The message has files to open, and the caller cannot wait for that."""


@dataclass(slots=True)
class Reading:
    may_wait: bool = True
    # One for each part, with the body before the attachments.
    texts: list[str] = field(default_factory=list)
    # Words of those texts, as they read if an HTML element inside them is hidden.
    other_spellings: list[str] = field(default_factory=list)
    # The targets of links and pictures in HTML, as they are written.
    links: list[str] = field(default_factory=list)
    # The text of each link in HTML, and its target.
    link_texts: list[tuple[str, str]] = field(default_factory=list)
    # Media types, charsets and transfer encodings.
    formats: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    # Whole tokens, about the files.
    clues: list[str] = field(default_factory=list)
    # Keys of UNREAD.
    unread: set[str] = field(default_factory=set)
    failures: list[str] = field(default_factory=list)
    tags: int = 0
    _overruns: int = 0
    _step: str = ""

    def step(self, what: str) -> Self:
        """For `with`. If a reader raises or takes too long, only the rest of its step is lost."""
        self._step = what
        return self

    def __enter__(self) -> None:
        _STEP_LIMIT.start(max(_STEP_SECONDS * 0.5**self._overruns, _LEAST_STEP_SECONDS))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        _STEP_LIMIT.stop()
        if isinstance(error, _TooSlow):
            self._overruns += 1
            self.fail(f"{self._step} took too long to read")
        elif isinstance(error, Exception):
            # The error's own text is left out, since it may quote the mail.
            frame = extract_tb(error.__traceback__)[-1]
            place = f"{PurePath(frame.filename).name}:{frame.lineno}"
            self.fail(f"{self._step} could not be read ({type(error).__name__} at {place})")
        return isinstance(error, (_TooSlow, Exception))

    def fail(self, cause: str) -> None:
        self.unread.add("failure")
        self.failures.append(cause)

    def within(self, text: str, most: int) -> str:
        kept = squeeze(text, most)
        if len(kept) == most < len(text):
            self.unread.add("text")
        return kept
