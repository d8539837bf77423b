"""One spelling for each address, so that it can be a key."""

from spamd.base.idna import to_unicode

# RFC 5321 4.5.3.1 allows no longer address.
_MAX_LENGTH = 320


def canonical(address: str) -> str:
    """The address in lower case, without quotes, and with an international domain in Unicode."""
    text = address[-_MAX_LENGTH:].lower().encode(errors="replace").decode()
    name, at, domain = text.rpartition("@")
    return name.strip('"') + at + to_unicode(domain.removesuffix("."))


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]
