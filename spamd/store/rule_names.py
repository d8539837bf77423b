"""What a rule is about: one spelling for each, made from what people type and paste. No I/O."""

import ipaddress
import re
import unicodedata
from contextlib import suppress
from typing import Literal
from urllib.parse import unquote

from spamd.base.errors import SpamdError
from spamd.base.idna import to_unicode
from spamd.base.network import parse_ip
from spamd.message.hosts import site
from spamd.message.words import joined, normalise, words_in_order
from spamd.store.addresses import canonical, domain_of

Kind = Literal["sender", "via", "network", "phrase", "attachment"]

VIA, PHRASE, ATTACHMENT = "via:", "phrase:", "attachment:"
_PREFIXES: dict[str, Kind] = {VIA: "via", PHRASE: "phrase", ATTACHMENT: "attachment"}

_MAX_PHRASE = 150
# Each label of a sender's domain costs a row of the store.
_MAX_LABELS = 10
# A wider network is more likely a slip than a wish.
_SHORTEST_PREFIX = {4: 8, 6: 16}
_NAME = r'[^\s@<>,;"*\x00-\x1f\x7f-\x9f]'
_DOMAIN = r"[\w-]+(?:\.[\w-]+)*"
_SENDER = rf"{_NAME}*@{_DOMAIN}|@(?:\.[\w-]+){{1,{_MAX_LABELS}}}"
# Name <address>, Name [mailto:address] or host[192.0.2.1]. An address and a comma start a list.
_IN_BRACKETS = re.compile(r'(?:"[^"]*"|[^"<\[@]|@(?![\w.-]*[\s]*[,;]))*[<\[]([^<>\[\]]*)[>\]]')


def via(domain: str) -> str:
    """The sender's name in a rule about the mail that a list or forwarder passes on."""
    return canonical(VIA + to_unicode(domain))


def kind_of(name: str) -> Kind:
    return "sender" if "@" in name else _PREFIXES.get(name.partition(":")[0] + ":", "network")


def covering(sender: str) -> list[str]:
    """The names of the domain rules that cover a canonical address, the narrowest first."""
    if "@" not in sender:
        return []
    labels = domain_of(sender).split(".")[-_MAX_LABELS:]
    return ["@" + domain_of(sender), *("@." + ".".join(labels[n:]) for n in range(len(labels)))]


def is_open_to_anyone(name: str) -> bool:
    """Whether it covers all the domains under an ending such as .shop or .co.uk."""
    return name.startswith("@.") and site(f"x{name[1:]}") == f"x{name[1:]}"


def rule_name(text: str) -> str:
    if text.startswith(PHRASE):
        return _phrase(text.removeprefix(PHRASE))
    if text.startswith(ATTACHMENT):
        return attachment_type(text.removeprefix(ATTACHMENT))
    if network := _network(bare := _unwrapped(text)):
        return network
    name, shape = canonical(bare), _SENDER
    if name.startswith(VIA):
        name, shape = via(name.removeprefix(VIA)), VIA + _DOMAIN
    if not (bare.isprintable() and re.fullmatch(shape, name)):
        raise SpamdError(
            "expected a sender such as news@example.com, @example.com, @.example.com (with its"
            f" subdomains) or 192.0.2.0/24: {text}"
        )
    return name


def recipient_name(text: str) -> str:
    if not re.fullmatch(f"{_NAME}+@{_DOMAIN}", name := canonical(_unwrapped(text))):
        raise SpamdError(f"expected a recipient such as sales@example.org: {text}")
    return name


def attachment_type(text: str) -> str:
    if not re.fullmatch(_DOMAIN, ending := text.strip().lstrip("*.").lower()):
        raise SpamdError(f"expected the ending of a file's name, such as iso: {text}")
    return ATTACHMENT + ending


def _phrase(text: str) -> str:
    # No word of a message has a backslash, a star or a bar, so such a rule would surprise.
    if re.search(r"[\\|]|\.[*+]|\w\*\w", text):
        raise SpamdError(f"a phrase is plain words, and not a pattern: {text}")
    phrase = joined(words_in_order(normalise(text)))
    if not 0 < len(phrase) <= _MAX_PHRASE:
        raise SpamdError(f"a phrase needs a word, and at most {_MAX_PHRASE} characters: {text}")
    return PHRASE + phrase


def _unwrapped(text: str) -> str:
    # Mail programs put direction marks around the addresses that they show.
    text = "".join(c for c in text if unicodedata.category(c) != "Cf").strip().rstrip(".,;。，")
    if found := _IN_BRACKETS.fullmatch(text):
        text = found[1].strip()
    if text.lower().startswith("mailto:"):
        return unquote(text[len("mailto:") :].partition("?")[0])
    return text


def _network(text: str) -> str:
    if address := parse_ip(text := text.lower().removeprefix("ipv6:")):
        return str(address)
    with suppress(ValueError):
        network = ipaddress.ip_network(text, strict=False)
        if network.prefixlen < (shortest := _SHORTEST_PREFIX[network.version]):
            raise SpamdError(f"a network may be no wider than /{shortest}: {text}")
        return str(network if network.num_addresses > 1 else network.network_address)
    return ""
