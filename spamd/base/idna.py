"""The two spellings of an international domain name (RFC 5890). Names must be in lower case.

This is bare Punycode, because Python's IDNA 2003 folds one domain into another (ß into ss).
"""

import re
from contextlib import suppress

# No real name or label is longer, and Punycode takes quadratic time.
_MAX_DOMAIN, _MAX_LABEL = 253, 63
_PUNYCODE_LABEL = re.compile(r"xn--(?<![^.]xn--)([a-z0-9-]{1,59})(?![^.])")


def to_ascii(domain: str) -> str:
    """A name or label that is too long to be real stays as it is."""
    if domain.isascii() or len(domain) > _MAX_DOMAIN:
        return domain
    return ".".join(
        label
        if label.isascii() or len(label) > _MAX_LABEL
        else "xn--" + label.encode("punycode").decode()
        for label in domain.split(".")
    )


def to_unicode(domain: str) -> str:
    return _PUNYCODE_LABEL.sub(_unicode_label, domain)


def _unicode_label(label: re.Match[str]) -> str:
    with suppress(UnicodeError):
        decoded = label[1].encode().decode("punycode")
        # Punycode can also spell plain ASCII, which would let one domain pass for another.
        if not decoded.isascii() and decoded.isprintable():
            return decoded
    return label[0]
