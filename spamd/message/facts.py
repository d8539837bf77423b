"""What a message says about its sender and its thread, and what it carries. Nothing is verified."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamd.message import headers
from spamd.message.addresses import Mailbox, mailboxes
from spamd.message.programs import Attachment

# The test message that every spam filter is expected to catch.
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_MAX_ITEMS = 100
_MAX_BYTES = 20_000
_IN_BRACKETS = re.compile(rb"<([^<>]{1,500}+)>")
_AUTOMATIC = {
    "auto-submitted": re.compile(rb"(?!no\b)\w", re.IGNORECASE),
    "precedence": re.compile(rb"bulk|junk|list|auto.reply", re.IGNORECASE),
    "content-type": re.compile(rb"multipart/report", re.IGNORECASE),
    "return-path": re.compile(rb"<\s*+>"),
    "x-autoreply": re.compile(rb""),
    "x-autorespond": re.compile(rb""),
}


class Facts(NamedTuple):
    # The header section, with LF line ends.
    header: bytes = b""
    attachments: Sequence[Attachment] = ()
    link_hosts: Sequence[str] = ()
    has_gtube: bool = False
    # The subject, and the text of each part.
    texts: Sequence[str] = ()

    def mailboxes(self, names: str) -> list[Mailbox]:
        """The display names and addresses in every field whose name matches this pattern."""
        fields = headers.find_fields(self.header, names.encode(), _MAX_ITEMS)
        found = [each for _, value in fields for each in mailboxes(value)]
        return list(dict.fromkeys(found))[:_MAX_ITEMS]

    @property
    def shown_author(self) -> str:
        return ", ".join(map(str, self.mailboxes("from")))

    def shown_texts(self) -> Iterator[str]:
        yield from self.texts
        yield from (each.name for each in self.mailboxes("from"))

    def file_names(self) -> Iterator[str]:
        return (file.file_name for file in self.attachments)

    @property
    def authors(self) -> list[str]:
        """The addresses in every From field, in lower case."""
        return self._addresses("from")

    @property
    def recipients(self) -> list[str]:
        """The addresses in To, Cc and Bcc, in lower case."""
        return self._addresses("to|cc|bcc")

    @property
    def message_id(self) -> str:
        """The id without its angle brackets, or an empty string."""
        return "".join(self._ids("message-id")[:1])

    @property
    def replies_to(self) -> list[str]:
        """The ids in In-Reply-To and References, the nearest message first."""
        ids = [*self._ids("in-reply-to"), *reversed(self._ids("references"))]
        return list(dict.fromkeys(ids))[:_MAX_ITEMS]

    @property
    def list_id(self) -> str:
        return "".join(self._ids("list-id")[-1:]).lower()

    @property
    def list_post(self) -> str:
        """The address for writing to the mailing list (RFC 2369), in lower case."""
        links = [link.lower() for link in self._ids("list-post")]
        addresses = [link[7:].partition("?")[0] for link in links if link.startswith("mailto:")]
        return "".join(addresses[:1])

    @property
    def is_automatic(self) -> bool:
        """Whether a program sent it: an automatic reply, a bounce, or bulk mail (RFC 3834)."""
        fields = headers.find_fields(self.header, "|".join(_AUTOMATIC).encode())
        return any(_AUTOMATIC[name].match(value.strip()) for name, value in fields)

    def _ids(self, name: str) -> list[str]:
        if not (fields := headers.find_fields(self.header, name.encode(), 1)):
            return []
        # White space is squeezed first, so that it cannot push anything past the limit.
        value = b" ".join(fields[0][1].split())[-_MAX_BYTES:]
        ids = _IN_BRACKETS.findall(value) or value.split()[:1]
        return [id.replace(b" ", b"").decode(errors="replace") for id in ids]

    def _addresses(self, names: str) -> list[str]:
        return list(dict.fromkeys(each.address for each in self.mailboxes(names) if each.address))
