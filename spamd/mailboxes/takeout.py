"""Google Takeout puts a whole account in one mbox, with each message's folders in a header."""

import re

from spamd.mailboxes.headers import mailbox_field
from spamd.message.headers import MAX_VALUE, as_text

_LABEL = re.compile(r'\s*"([^"]*)"|([^,]+)')


def labels(message: bytes) -> list[str] | None:
    """The message's Gmail labels; None if it is not from Takeout."""
    if b"X-Gmail-Labels:" not in message[:4096]:
        return None
    value = mailbox_field(message, b"X-Gmail-Labels")
    if value is None:
        return None
    return [(quoted or bare).strip() for quoted, bare in _LABEL.findall(as_text(value[:MAX_VALUE]))]
