"""What a door knows about a message besides its bytes."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from spamd.base.network import IP

_FIRST_RECEIVED = re.compile(rb"^Received:.*+(?:\n[ \t].*+|(?!))*+", re.IGNORECASE | re.MULTILINE)
_AUTHENTICATED = re.compile(rb"\n[ \t]\(Authenticated sender: ([^\r\n]+)\)\r?\n[ \t]by ")


class Envelope(NamedTuple):
    client: IP | None = None
    helo: str = ""
    login: str = ""
    # Empty for the null sender.
    sender: str = ""
    recipients: Sequence[str] = ()
    # The client passes on other people's mail, and has not said whose this is.
    is_gateway: bool = False
    # The client only asks for a verdict, and decides by itself what becomes of the message.
    is_question: bool = False
    # Set if the site's mail server took the message first. If it is "forwarded", that server has
    # also written the topmost Received line.
    front: Literal["", "milter", "forwarded"] = ""

    @property
    def origin(self) -> IP | None:
        """The address that the message came from, if that is known."""
        return None if self.is_gateway else self.client


def login_in_received(header: bytes, queue_id: str = "") -> str:
    """XFORWARD and spamc have no login, but Postfix can write it into its own Received line."""
    received = _FIRST_RECEIVED.search(header)
    # If Postfix has given its queue id, the Received line must contain that id.
    match = received and queue_id.encode() in received[0] and _AUTHENTICATED.search(received[0])
    return match[1].decode(errors="replace") if match else ""
