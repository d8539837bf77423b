"""Describe the client that is sending, and pass that description from one server to the next.

XCLIENT and XFORWARD follow Postfix's XCLIENT_README and XFORWARD_README.
"""

import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from spamd.base.network import IP, address_literal, host_name, parse_ip
from spamd.engine.reply import Refusal
from spamd.engine.stamp import received_by_us
from spamd.smtp.link import UpstreamFailure

XCLIENT_ATTRIBUTES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "LOGIN")
XFORWARD_ATTRIBUTES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")

_FIELDS = {
    "NAME": "name",
    "HELO": "helo",
    "PROTO": "protocol",
    "IDENT": "ident",
    "SOURCE": "source",
}
_UNKNOWN = ("[UNAVAILABLE]", "[TEMPUNAVAIL]")
_NEEDS_XTEXT = re.compile(rb"[^!-*,-<>-~]")
_XTEXT_ESCAPE = re.compile(r"\+([0-9A-Fa-f]{2})")


class Client(Struct, frozen=True):
    address: IP | None = None
    port: int = 0
    name: str = ""
    helo: str = ""
    protocol: str = ""
    login: str = ""
    ident: str = ""
    source: str = ""
    # A trusted peer described this client with XFORWARD, so the topmost Received line is that
    # peer's.
    forwarded: bool = False
    # This is a trusted peer that has not named its client. Its own address earns no trust.
    is_gateway: bool = False
    # Where the client connected to, for a PROXY header.
    server: tuple[IP | None, int] = (None, 0)


def with_attributes(client: Client, argument: str, allowed: Collection[str]) -> Client:
    """Apply the argument of an XCLIENT or XFORWARD command."""
    for attribute in argument.split() or [""]:
        key, equals, value = attribute.partition("=")
        key, value = key.upper(), _XTEXT_ESCAPE.sub(lambda m: chr(int(m[1], 16)), value)
        value = "" if value.upper() in _UNKNOWN else value
        if not equals:
            raise Refusal(501, "5.5.4 Expected NAME=VALUE")
        if key not in allowed:
            continue
        if key == "ADDR":
            address = parse_ip(value.upper().removeprefix("IPV6:"))
            if value and not address:
                raise Refusal(501, "5.5.4 Bad ADDR")
            client = replace(client, address=address)
        elif key == "PORT":
            client = replace(client, port=int(value) if re.fullmatch("[0-9]{1,5}", value) else 0)
        elif key == "LOGIN":
            client = replace(client, login=value[:255])
        else:
            client = replace(client, **{_FIELDS[key]: host_name(value)})
    return client


def attribute_commands(verb: str, client: Client, offered: Collection[str]) -> list[str]:
    """The XCLIENT or XFORWARD commands that describe `client` to a server."""
    if "ADDR" not in offered:
        raise UpstreamFailure(f"it does not offer {verb} ADDR to us")
    values = {key: getattr(client, field) for key, field in _FIELDS.items()}
    values |= {
        "PORT": str(client.port or ""),
        "LOGIN": client.login,
        "ADDR": address_literal(client.address),
    }
    if verb == "XCLIENT":
        # We look up no host names. If we said that the client has none, the mail server could
        # bounce good mail, so we report a temporary failure.
        values["NAME"] = client.name or "[TEMPUNAVAIL]"
        values["PROTO"] = "SMTP" if client.protocol == "SMTP" else "ESMTP"
    # ADDR comes last, because a server accepts no more XCLIENT commands after it.
    commands = [verb]
    for key, value in values.items():
        if key in offered and (value or key in ("ADDR", "NAME", "HELO")):
            attribute = f" {key}={_xtext(value or '[UNAVAILABLE]')}"
            if len(commands[-1]) + len(attribute) > 510:
                commands.append(verb)
            commands[-1] += attribute
    return commands


def proxy_header(client: Client) -> str:
    """Version 1 of HAProxy's PROXY protocol."""
    if client.address is None:
        raise UpstreamFailure("the client's address is unknown, so PROXY cannot pass it on")
    server, port = client.server
    if server is None or server.version != client.address.version:
        server = parse_ip("127.0.0.1" if client.address.version == 4 else "::1")
    return f"PROXY TCP{client.address.version} {client.address} {server} {client.port} {port or 25}"


def received(peer: Client, hostname: str, verdict_id: str) -> bytes:
    """Our Received line (RFC 5321 4.4). It names no recipient, so blind copies stay secret."""
    address = f" ([{address_literal(peer.address)}])" if peer.address else ""
    ours = received_by_us(hostname, peer.protocol or "SMTP", verdict_id)
    return f"from {peer.helo or 'unknown'}{address}\r\n\t{ours}".encode()


def _xtext(value: str) -> str:
    raw = value.encode(errors="replace")
    return _NEEDS_XTEXT.sub(lambda m: b"+%02X" % m[0][0], raw).decode()
