"""Build MIME messages, and ask what is read from them."""

import base64
import struct

from spamd.message import digest


def part(kind, body, *fields):
    body = body if isinstance(body, bytes) else body.encode()
    return "\n".join([f"Content-Type: {kind}", *fields, "", ""]).encode() + body


def encoded(kind, data, *fields):
    return part(kind, base64.encodebytes(data), "Content-Transfer-Encoding: base64", *fields)


def attached(name, data, kind="application/octet-stream"):
    return encoded(kind, data, f'Content-Disposition: attachment; filename="{name}"')


def multipart(kind, *parts, boundary=b"cut"):
    body = b"".join(b"--%b\n%b\n" % (boundary, each) for each in parts) + b"--%b--\n" % boundary
    return part(f'multipart/{kind}; boundary="{boundary.decode()}"', body)


def tokens(raw):
    """The tokens of a message as it arrives, which must be those of its stored copy too."""
    found = digest(raw.replace(b"\n", b"\r\n"), on_wire=True).tokens
    assert found == digest(raw).tokens
    return set(found.distinct())


def winmail(*attributes):
    records = [
        struct.pack("<BHHI", 1, name, 6, len(data)) + data + struct.pack("<H", sum(data) % 65536)
        for name, data in attributes
    ]
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(records)


def binary_property(key, data):
    return 0x9003, struct.pack("<IHHII", 1, 0x102, key, 1, len(data)) + data + bytes(-len(data) % 4)
