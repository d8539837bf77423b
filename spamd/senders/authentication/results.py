"""What the checks found, and the Authentication-Results field (RFC 8601) that states it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from spamd.base.idna import to_ascii
from spamd.message.hosts import site

FIELD = "Authentication-Results"

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})+")
_MAX_DOMAIN = 253
_MAX_VALUE_BYTES = 16_384
_MAX_NAME_BYTES = 300
_MAX_CONFIRMED_BYTES = 2048
# The property that names each method's domain, and the ones that others write in its place.
_PROPERTIES = {
    "spf": ("smtp.mailfrom", "smtp.helo"),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
}
_PIECE = re.compile(r'\\.|[()";]|[^()";\\]+', re.DOTALL)
_PAIR = re.compile(r"(?<!\S)([\w./-]++)\s*+=\s*+(\S*+)")
# OpenDMARC and Gmail write (p=reject), rspamd (policy=reject), and RFC 9989 policy.dmarc=reject.
_POLICY = re.compile(r"(?<![\w.])(?:p|policy|policy\.dmarc)=(none|quarantine|reject)\b")


class Check(NamedTuple):
    method: str
    result: str
    domain: str
    # For DMARC, what the domain asks for mail that fails.
    policy: str = ""

    @property
    def is_unsure(self) -> bool:
        """The check did not finish, or the signature holds but is too weak to be proof."""
        return self.result in ("temperror", "policy")


class Listing(NamedTuple):
    kind: Literal["client", "link"]
    name: str
    zone: str


class Chain(NamedTuple):
    """What ARC says. The result is empty if the chain was not checked."""

    result: str = ""
    # Oldest first. Empty if the chain fails.
    sealers: tuple[str, ...] = ()
    # What the last sealer had found, if the chain passes.
    checks: tuple[Check, ...] = ()

    @property
    def sealer(self) -> str:
        return self.sealers[-1] if self.sealers else ""

    @property
    def results(self) -> "Authentication":
        return Authentication(self.checks)


class Authentication(NamedTuple):
    # Empty for mail that was not checked.
    checks: tuple[Check, ...] = ()
    listings: tuple[Listing, ...] = ()
    # For mail that claims one of the site's domains: what that domain's SPF says of the client.
    own_spf: Check = Check("spf", "none", "")
    chain: Chain = Chain()

    def proves(self, domain: str) -> bool:
        """Whether the mail is from this domain. Without DMARC, its site's SPF or DKIM will do."""
        dmarc = self.dmarc(domain)
        if dmarc and dmarc.result in ("pass", "fail"):
            return dmarc.result == "pass"
        return any(check.result == "pass" for check in self._for_site_of(domain))

    def cannot_tell(self, domain: str) -> bool:
        """Whether a check that did not finish might have proved this domain."""
        return any(check.is_unsure for check in self._for_site_of(domain))

    def dmarc(self, domain: str) -> Check | None:
        return next((c for c in self.checks if c.method == "dmarc" and c.domain == domain), None)

    def _for_site_of(self, domain: str) -> Iterator[Check]:
        return (check for check in self.checks if domain and site(check.domain) == site(domain))


def as_domain(text: str) -> str:
    """An address's domain, or a domain, in lower-case ASCII. Empty if it cannot be one."""
    name = to_ascii(text.rpartition("@")[2][:_MAX_DOMAIN].lower().removesuffix("."))
    return name if len(name) < _MAX_DOMAIN and _DOMAIN.fullmatch(name) else ""


def author_domains(authors: Sequence[str]) -> list[str]:
    """The authors' domains. If there are many, clients show the first few or the last."""
    # A subdomain that is too long for DNS still claims its site.
    hosts = (author.rpartition("@")[2] for author in authors)
    names = (as_domain(host) or as_domain(site(host[-_MAX_DOMAIN:].lstrip("."))) for host in hosts)
    domains = list(dict.fromkeys(filter(None, names)))
    return domains if len(domains) <= 4 else [*domains[:3], domains[-1]]


def field_value(our_name: str, found: Authentication) -> bytes:
    """Only names that passed `as_domain` appear in it, so nothing needs quoting."""
    lines = [our_name]
    for check in found.checks:
        line = f"{check.method}={check.result}"
        line += f" (p={check.policy})" if check.policy else ""
        line += f" {_PROPERTIES[check.method][0]}={check.domain}" if check.domain else ""
        lines.append(line)
    if (chain := found.chain).result:
        lines.append(f"arc={chain.result}" + f" (sealed by {chain.sealer})" * bool(chain.sealer))
    return ";\r\n\t".join(lines).encode()


def writer_of(value: bytes) -> str:
    """The name of the server that a field claims to be from."""
    words = next(_clauses(value[:_MAX_NAME_BYTES]))[0].split()
    return words[0].removesuffix(".") if words else ""


def may_bear_name(value: bytes, name: str) -> bool:
    """Whether the field may be from `name`. A long comment could hide the name or its end."""
    writer = writer_of(value)
    return writer == name or (len(value) > _MAX_NAME_BYTES and name.startswith(writer))


def read_checks(values: Iterable[bytes]) -> tuple[Check, ...]:
    """Each method's results come from the topmost field that has any, as lower ones are older."""
    checks: list[Check] = []
    for value in values:
        settled = {check.method for check in checks}
        for text, comments in _clauses(value):
            pairs = _PAIR.findall(text)
            method, result = pairs[0] if pairs else ("", "")
            if method in _PROPERTIES and method not in settled:
                properties = dict(reversed(pairs))
                domains = (as_domain(properties.get(name, "")) for name in _PROPERTIES[method])
                policy = _POLICY.search(f"{text} {comments}")
                domain = next(filter(None, domains), "")
                checks.append(Check(method, result, domain, policy[1] if policy else ""))
    return tuple(checks)


def claims_arc(fields: Iterable[tuple[bytes, bytes]]) -> bool:
    return any(name.lower() == FIELD.lower().encode() and b"arc" in v.lower() for name, v in fields)


def claims_no_more_than(value: bytes, ours: Authentication) -> bool:
    """Whether every pass in a field is one that our own checks allow, or cannot contradict."""
    if len(value) > _MAX_CONFIRMED_BYTES:
        return False
    possible = {(c.method, c.domain) for c in ours.checks if c.result == "pass" or c.is_unsure}
    theirs = read_checks([value])
    confirmed = sum(c.result == "pass" and (c.method, c.domain) in possible for c in theirs)
    clauses = [_PAIR.findall(text) for text, _ in _clauses(value)]
    confirmed += sum(_is_true_of(ours.chain, pairs) for pairs in clauses)
    # We do not check iprev, but its pass says nothing about who wrote the message.
    claims = (name for pairs in clauses for name, result in pairs if result == "pass")
    return confirmed == sum(name != "iprev" for name in claims)


def _is_true_of(chain: Chain, pairs: list[tuple[str, str]]) -> bool:
    """Anyone can seal a chain, so the sealers that an arc=pass names must be the real ones too."""
    real = {"arc.chain": set(chain.sealers), "header.d": {chain.sealer}}
    return (
        chain.result == "pass"
        and pairs[:1] == [("arc", "pass")]
        and all(set(text.split(":")) == real[name] for name, text in pairs if name in real)
    )


def _clauses(value: bytes) -> Iterator[tuple[str, str]]:
    """The text and the comments of each part between semicolons, in lower case."""
    text, comments, depth, quoted = "", "", 0, False
    for piece in _PIECE.findall(value[:_MAX_VALUE_BYTES].decode(errors="replace").lower()):
        if piece == '"' and not depth:
            quoted = not quoted
        elif quoted:
            # A sender chooses the quoted part of his address, so it must stay one word.
            text += "".join(piece.removeprefix("\\").replace("=", "_").split())
        elif piece == "(" or depth:
            depth += (piece == "(") - (piece == ")")
            text, comments = text + " " * (not depth), comments + piece
        elif piece == ";":
            yield text, comments
            text = comments = ""
        else:
            text += piece
    yield text, comments
