"""A real DNS server on loopback, resolvers that misbehave, and mail signed on the spot."""

import base64
import socket
import threading
from collections import Counter
from contextlib import suppress
from functools import cache

import dkim
import dns.message
import dns.query
import dns.rcode
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.processes import Server, free_port, program

# The static root zone answers every name itself, and with no iterator nothing can be sent out.
_CONFIG = """server:
  interface: 127.0.0.1@{port}
  do-ip6: no
  do-daemonize: no
  username: ""
  chroot: ""
  pidfile: ""
  use-syslog: no
  module-config: "respip"
  local-zone: "." static
  local-zone: "test." nodefault
  local-zone: "invalid." nodefault
"""


class DnsServer(Server):
    """Unbound, with `records` as lines of a zone file. No other name exists."""

    def __init__(self, folder, records=()):
        port = free_port()
        config = folder / f"unbound-{port}.conf"
        lines = [f"  local-data: '{record}'\n" for record in records]
        config.write_text(_CONFIG.format(port=port) + "".join(lines))
        super().__init__([program("unbound"), "-c", config], port, folder / f"unbound-{port}.log")


def txt(name, text):
    strings = (f'"{text[start : start + 255]}"' for start in range(0, len(text), 255))
    return f"{name}. TXT {' '.join(strings)}"


class FaultyResolver:
    """Stands before a DnsServer. `fault(name)` gives "silent", an rcode or seconds of delay."""

    def __init__(self, server, fault=lambda name: 0):
        self.fault, self.server = fault, server
        self.asked = Counter()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._socket.getsockname())

    def _serve(self):
        with self._socket:
            while (packet := self._socket.recvfrom(4096))[0]:
                query, client = dns.message.from_wire(packet[0]), packet[1]
                name = query.question[0].name.to_text().removesuffix(".")
                self.asked[name] += 1
                if (fault := self.fault(name)) == "silent":
                    continue
                if isinstance(fault, str):
                    reply = dns.message.make_response(query)
                    reply.set_rcode(dns.rcode.from_text(fault))
                    fault = 0
                else:
                    reply = dns.query.udp(query, "127.0.0.1", 10, self.server.port)
                timer = threading.Timer(fault, self._send, [reply.to_wire(), client])
                timer.daemon = True
                timer.start()

    def _send(self, packet, client):
        with suppress(OSError):
            self._socket.sendto(packet, client)

    def __enter__(self):
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._send(b"", self._socket.getsockname())
        self._thread.join()


@cache
def _key():
    return rsa.generate_private_key(65537, 2048)


def key_record(domain, selector="mail"):
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    public = base64.b64encode(_key().public_key().public_bytes(*form)).decode()
    return txt(f"{selector}._domainkey.{domain}", f"v=DKIM1; k=rsa; p={public}")


def _private_key():
    return _key().private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def signed(message, domain, selector="mail", key=None, **options):
    message = message.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    key = key or _private_key()
    return dkim.sign(message, selector.encode(), domain.encode(), key, **options) + message


def sealed(message, domain, results="spf=none", **options):
    """With one more ARC set, in which `domain` says that it found these results."""
    message = message.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    chain = "pass" if b"ARC-Seal:" in message else "none"
    found = f"Authentication-Results: {domain}; arc={chain}; {results}\r\n".encode()
    name = domain.encode()
    fields = dkim.arc_sign(found + message, b"mail", name, _private_key(), name, **options)
    return b"".join(fields) + message
