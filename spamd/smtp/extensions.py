"""What to promise a client, given what the mail server offers. No I/O."""

from spamd.smtp.paths import Path
from spamd.smtp.upstream import Extensions, size_limit_of

# We offer these only if the mail server does.
_PASSED_ON = ("8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES")
# A sender bounces mail that needs one of these if we do not offer it. So we offer them until we
# first reach the mail server. If it lacks one, mail that needs it is deferred at MAIL.
_NEEDED_TO_SEND = ("8BITMIME", "SMTPUTF8")
_NEEDS = {"SMTPUTF8": "SMTPUTF8", "BODY": "8BITMIME"} | dict.fromkeys(
    ("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"
)


def promises(offered: Extensions | None, size_limit: int) -> list[str]:
    if offered is None:
        return ["PIPELINING", f"SIZE {size_limit}", *_NEEDED_TO_SEND]
    size_limit = min(size_limit, size_limit_of(offered) or size_limit)
    return ["PIPELINING", f"SIZE {size_limit}", *(name for name in _PASSED_ON if name in offered)]


def broken_promise(path: Path, promised: list[str], offered: Extensions) -> str:
    """An extension that we offered and `path` uses, but that the mail server now lacks."""
    needed = filter(None, map(_NEEDS.get, path.parameters))
    return next((name for name in needed if name in promised and name not in offered), "")
