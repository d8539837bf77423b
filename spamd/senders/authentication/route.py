"""How a message reached us, and which of its header's fields the site's own servers wrote.

Each server adds its fields on top. So all that stands above the Received line that took the
message in from outside was written inside the site, and a sender cannot have put it there.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from spamd.base.addresses import is_ours
from spamd.base.network import IP, Network, parse_ip, within
from spamd.base.settings import Settings

RawField = tuple[bytes, bytes]

# No mail from the internet comes from these, so SPF can say nothing about them.
_PRIVATE = tuple(
    map(
        Network,
        """127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16
        ::1 fc00::/7 fe80::/10""".split(),
    )
)
# No real header is this long, and reading more would cost too much.
_MAX_HEADER_BYTES = 128 * 1024
_FIELD = re.compile(rb"^([!-9;-~]++[ \t]*+):(.*+\n(?:[ \t].*+\n|(?!))*+)", re.MULTILINE)
_ADDRESS = re.compile(rb"[\[(](?:IPv6:)?([0-9a-f.:]{3,45})[\])]", re.IGNORECASE)
# A final A means that the client signed in (RFC 3848). Postfix starts a new line for "by".
_SIGNED_IN = re.compile(rb"\n[ \t]by \S++ (?:\([^()]*+\) )?with (?:E|UTF8)SMTPS?A\s")
_RECEIVED = re.compile(rb"(?im)^received:.*+(?:\n[ \t].*+|(?!))*+")


def was_signed_in(header: bytes) -> bool:
    """What the topmost Received line says. XFORWARD and spamc pass on no login."""
    topmost = _RECEIVED.search(header)
    return bool(topmost and _SIGNED_IN.search(topmost[0]))


@dataclass
class Route:
    settings: Settings
    header: bytes
    client: IP | None
    helo: str = ""
    sender: str = ""
    recipients: Sequence[str] = ()
    # The site's mail server took the message first, and the topmost Received line is its own.
    via_mail_server: bool = False
    # That line is only a stand-in, and the real one may have stood below some of the next fields.
    is_entry_hidden: bool = False

    def __post_init__(self) -> None:
        self._fields: list[RawField] | None = None
        is_outside = self.client and not self._is_inside(self.client)
        is_user = is_outside and self.via_mail_server and was_signed_in(self.header)
        # The client's address, if it is known and is not the site's own.
        self.stranger = self.client if is_outside and not is_user else None

    @property
    def fields(self) -> list[RawField]:
        """Names and values with every byte kept, except that all lines end in CRLF."""
        if self._fields is None:
            text = self.header[:_MAX_HEADER_BYTES].replace(b"\r\n", b"\n")
            self._fields = _FIELD.findall(text.replace(b"\n", b"\r\n"))
        return self._fields

    def wrote_inside(self, line: str) -> bool:
        """Whether one of the site's servers added a field that starts like this `Name: value`.

        If the entry is hidden, a sender's first fields pass for an earlier milter's. So ask only
        about a line that would count against the sender.
        """
        fields = self.fields_above_entry()
        if self.is_entry_hidden and not fields:
            fields = self.fields_beside_entry()
        name, _, start = line.lower().encode().partition(b":")
        start = b" ".join(start.split())
        return any(
            key.lower() == name and b" ".join(value.lower().split()).startswith(start)
            for key, value in fields
        )

    def fields_above_entry(self) -> list[RawField]:
        return self.fields[: max(self._entry(), 0)]

    def fields_beside_entry(self) -> list[RawField]:
        """The site's fields, and those just below its entry, where a milter puts its results."""
        entry = self._entry()
        return self.fields[: next((p for p in self._received() if p > entry), None)]

    def own_domain_of(self, domain: str) -> str:
        """The highest of the site's named domains that is this one or a parent of it, or ""."""
        named = (*self.settings.proxy.accepted_domains, *self.settings.senders.own_domains)
        labels = domain.split(".") if named else []
        parents = (".".join(labels[start:]) for start in reversed(range(len(labels))))
        return next((parent for parent in parents if is_ours(f"x@{parent}", named)), "")

    def may_be_own(self, domain: str) -> bool:
        """Whether the domain may be the site's. A stranger's mail is accepted only for those."""
        at_domain = (recipient.lower().endswith(f"@{domain}") for recipient in self.recipients)
        return bool(self.own_domain_of(domain)) or any(at_domain)

    def _entry(self) -> int:
        """The position of the Received line that took the message in, or -1 if it has none yet."""
        position = -1
        if self.stranger and not self.via_mail_server:
            return position
        for position in self._received():
            # A client can put any address in its greeting, so all the addresses must be ours.
            found = _ADDRESS.findall(self.fields[position][1][:2048])
            addresses = filter(None, (parse_ip(text.decode()) for text in found))
            if self.stranger or not all(map(self._is_inside, addresses)):
                break
        return position

    def _received(self) -> list[int]:
        return [p for p, (name, _) in enumerate(self.fields) if name.lower() == b"received"]

    def _is_inside(self, address: IP) -> bool:
        own, gateways = self.settings.policy.own_networks, self.settings.senders.gateways
        return within(address, _PRIVATE) or within(address, own) or within(address, gateways)
