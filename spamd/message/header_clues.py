"""Tokens from the header: who sent a message, with what program, and by which way."""

import re
from functools import lru_cache
from itertools import pairwise
from string import ascii_lowercase, ascii_uppercase, digits

from spamd.message import headers
from spamd.message.addresses import mailboxes
from spamd.message.headers import Field
from spamd.message.hosts import site, with_parent
from spamd.message.words import normalise, words

# Only fields that senders write are evidence. A list of fields to ignore would miss some filter's
# verdict or some mail store's bookkeeping, which looks telling in training and is absent, or
# forged, on the wire.
WORD_FIELDS = frozenset(
    """from reply-to organization x-mailer user-agent x-mimeole list-id precedence
    x-priority x-msmail-priority importance auto-submitted content-language""".split()
)
# The words of To and Cc are left out. They show whose folders were learned, not what spam is.
_ORDER_COUNTS = WORD_FIELDS | frozenset(
    """to cc sender subject date message-id in-reply-to references mime-version content-type
    content-transfer-encoding content-disposition list-unsubscribe list-unsubscribe-post list-post
    list-help list-archive list-subscribe errors-to mail-followup-to thread-index thread-topic
    dkim-signature feedback-id disposition-notification-to return-receipt-to autocrypt""".split()
)
_MAX_FIELDS = 40
_MAX_RELAYS = 15

_IN_ROUTES = (ascii_lowercase + digits + ".-").encode()
_TO_ROUTE = bytes(byte if byte in _IN_ROUTES else 32 for byte in bytes(range(256)).lower())
# A queue id is new each time, and the recipient is in delivered copies alone.
_NOT_THE_ROUTE = re.compile(rb" (?:id|for) [^;]*+")
_TO_SPACES = bytes.maketrans(b"\t\n", b"  ")
_SIGNING_DOMAIN = re.compile(rb"(?:^|;)\s*+d=([\w.-]{1,100})")
_DOMAIN = re.compile(rb"@([\w-]++(?:\.[\w-]++|(?!))++)")
_TIME_ZONE = re.compile(rb"[+-]\d{4}")
_TO_SHAPE = bytes.maketrans(
    (digits + ascii_uppercase + ascii_lowercase).encode(), b"9" * 10 + b"A" * 26 + b"a" * 26
)
_ALPHANUMERIC_RUN = re.compile(r"[9Aa]+")


def header_clues(fields: list[Field]) -> list[str]:
    written = [field for field in fields if field[0] in _ORDER_COUNTS and field[1]][:_MAX_FIELDS]
    clues = [*_order_clues(tuple([name for name, _ in written]))]
    for name, value in written:
        if name in ("from", "to", "reply-to"):
            clues.append(f"{name}-shape:{_shape(value.partition(b'@')[0])[:20]}")
        if name in ("from", "reply-to"):
            clues += _author_clues(name, value[:2000])
        elif name in WORD_FIELDS:
            clues += _word_clues(name, value[:300])
        elif name == "date":
            clues.append(f"date:{_shape(value)}")
            clues += [f"date:{zone.decode()}" for zone in _TIME_ZONE.findall(value[:60])]
        elif name == "message-id":
            clues.append(f"message-id:{_shape(value.partition(b'@')[0])}")
            clues.append(f"message-id:@{site_of_address(value)}")
        elif name == "dkim-signature" and (domain := _SIGNING_DOMAIN.search(value)):
            clues.append(f"dkim:{site(domain[1].decode().lower())}")
    hops = [value for name, value in fields if name == "received"][:_MAX_RELAYS]
    routes = b";".join([hop[:400].partition(b";")[0] for hop in hops]).translate(_TO_SPACES)
    for route in _NOT_THE_ROUTE.sub(b"", routes).split(b";"):
        clues += _relay_clues(route)
    return clues


@lru_cache(maxsize=1024)
def site_of_address(value: bytes) -> str:
    domains = _DOMAIN.findall(value[-200:])
    return site(domains[-1].decode().lower()) if domains else ""


# The same senders, programs and relays come again and again.
@lru_cache(maxsize=1024)
def _order_clues(names: tuple[str, ...]) -> list[str]:
    """Clues for the order of the fields, which differs between mail programs."""
    return [f"order:{first}>{second}" for first, second in pairwise(names)]


@lru_cache(maxsize=2048)
def _word_clues(name: str, value: bytes) -> list[str]:
    return _prefixed(name, headers.as_text(value))


@lru_cache(maxsize=2048)
def _author_clues(name: str, value: bytes) -> list[str]:
    """Anyone can use any display name, so its words are kept apart from those of the address."""
    found = mailboxes(value)
    address = " ".join([box.address for box in found[:1]])
    return _prefixed(name, address) + _prefixed("name", " ".join([box.name for box in found]))


def _prefixed(prefix: str, text: str) -> list[str]:
    return [f"{prefix}:{word}" for word in words(normalise(text))[:40]]


@lru_cache(maxsize=2048)
def _relay_clues(route: bytes) -> list[str]:
    names: list[str] = []
    for piece in route.translate(_TO_ROUTE).decode().split():
        name = piece.strip(".-")[:100]
        names += with_parent(name) if "." in name else [name] if name.isalpha() else []
    return [f"relay:{name}" for name in names]


def _shape(value: bytes) -> str:
    """`<20260105.Ab3x` has the shape `<9.9Aa`."""
    return _squeezed(value[:80].translate(_TO_SHAPE))


@lru_cache(maxsize=2048)
def _squeezed(shape: bytes) -> str:
    text = "_".join(shape.decode("ascii", "ignore").split())
    return _ALPHANUMERIC_RUN.sub(lambda run: "".join(sorted(set(run[0]))), text)[:30]
