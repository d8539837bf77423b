"""Where a message's links lead: the hosts that a browser would visit (WHATWG URL standard)."""

import re
import socket
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

from spamd.base.idna import to_ascii
from spamd.message.limits import MAX_HOSTS, both_ends
from spamd.message.words import normalise

_MAX_TARGET = 2000

# A host and the path after it.
Link = tuple[str, str]

_LINK = re.compile(r"https?://(?:[^\s/@<>\"]{0,100}+@)?([\w.-]{1,200}+)([^\s<>\"?]{0,80}+)")
# Clients make a link of this too.
_BARE_LINK = re.compile(r"www\.(?<![a-z\d/.@%=-]www\.)[a-z\d-]{1,63}+\.[a-z\d.-]{2,130}+")
_ORDINARY_TARGET = re.compile(r"https?://[a-z\d.-]++(?:[/?#]|:\d*+(?:/|\Z)|\Z)")
# Browsers take any number of slashes, either way round, and the last @ ends the user's name.
_ANY_TARGET = re.compile(r"(https?:[/\\]*+|[/\\]{2,}+)?(?:[^/\\?#@]*+@|(?!))*+([^/\\?#:]++)(.*+)")
_DOMAIN = re.compile(
    r"(?:[\w-]++\.|(?!))++(?!(?:html?|php|aspx?|jsp|gif|jpe?g|png)\Z)[^\W\d_][\w-]++"
)
_DROPPED_FROM_TARGETS = str.maketrans("", "", "\t\r\n")
# A redirector names its target in percent escapes, sometimes twice over. Proofpoint uses hyphens.
_ESCAPED_LINK = re.compile(r"http(s?(?:%(?:25|(?!))*+3a|:%2f|-3a__)[^\s&<>\"]{4,400}+)")
_UNSPACED_TAIL = re.compile(r"(?<=[a-z\d])[\u3000-\ud7ff].*")


def find_links(text: str, targets: list[str]) -> list[Link]:
    """The links in normalised text and in HTML's targets, and those that redirectors lead to."""
    written = [target[:_MAX_TARGET].lower() for target in targets]
    odd = [index for index, target in enumerate(written) if not _ORDINARY_TARGET.match(target)]
    for index in odd:
        written[index] = _respelled(targets[index])
    everything = " ".join([text, *written])
    found: list[Link] = _LINK.findall(everything)
    if "%" in everything or "-3a__" in everything:
        for escaped in _ESCAPED_LINK.findall(everything):
            inner = unquote(unquote(escaped.replace("-3a__", "://").replace("_", "/")))
            found += _LINK.findall("http" + inner)
    if "www." in text:
        linked = {host for host, _ in found}
        found += [(host, "") for host in _BARE_LINK.findall(text) if host not in linked]
    return found


def distinct_hosts(links: list[Link]) -> list[str]:
    written = both_ends(list(dict.fromkeys([host for host, _ in links])), MAX_HOSTS)
    return list(dict.fromkeys(map(_canonical, written)))


def _respelled(target: str) -> str:
    """A target in the usual spelling, if browsers accept it."""
    target = target.translate(_DROPPED_FROM_TARGETS).strip().lstrip("".join(map(chr, range(33))))
    target = target[: 10 * _MAX_TARGET].lower()
    if match := _ANY_TARGET.match(target):
        scheme, host, rest = match.groups()
        host = normalise(unquote(host[:600])).replace("。", ".")
        # Without a scheme, only a domain at the very start is a link, and a file's name is not.
        if scheme or (match.start(2) == 0 and _DOMAIN.fullmatch(host)):
            target = "http://" + host + rest.replace("\\", "/")
    return target[:_MAX_TARGET]


@lru_cache(maxsize=4096)
def _canonical(host: str) -> str:
    host = host.strip(".")
    if not host.isascii():
        # Chinese and Japanese text goes on after a link without a space.
        host = _UNSPACED_TAIL.sub("", host) if "." in _UNSPACED_TAIL.sub("", host) else host
        host = to_ascii(host)
    if host[:1].isdigit() and host.isascii():
        # An address may be one number, and may be written in hexadecimal or octal.
        with suppress(OSError):
            return socket.inet_ntoa(socket.inet_aton(host))
    return host
