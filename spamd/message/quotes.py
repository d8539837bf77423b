"""Tell what an author wrote from what the author quotes or forwards."""

import re

_QUOTED_LINES = re.compile(r"(\n>.*+(?:\n>.*+|(?!))*+)")
_AFTER_PREFIX = re.compile(r"\[?(?:\w{1,4} ?: *)+(.{0,40})")
# The line with which a mail client introduces someone else's message.
_ATTRIBUTION = re.compile(r"forwarded message|wrote:|\n[^\n:]{1,12}:[^\n@]{0,80}@|from:|发件人:")


def own_and_quoted(text: str, subject: str, is_in_thread: bool) -> tuple[str, str]:
    """`text` and `subject` are normalised. No word is cut in two."""
    text, passed_on = "\n" + text, ""
    if (is_in_thread or _is_forward(text, subject)) and (found := _ATTRIBUTION.search(text)):
        start = max(text.rfind(gap, 0, found.start() + 1) for gap in " \n")
        text, passed_on = text[:start], text[start:]
    pieces = _QUOTED_LINES.split(text)
    return "".join(pieces[::2]), "".join([*pieces[1::2], passed_on])


def _is_forward(text: str, subject: str) -> bool:
    """Spam has prefixes such as "Fw:" too. A real forward repeats the subject in its text."""
    earlier = _AFTER_PREFIX.match(subject)
    is_repeated = earlier and "".join(earlier[1].split()) in "".join(text.split())
    return bool(is_repeated) or "forwarded message" in text
