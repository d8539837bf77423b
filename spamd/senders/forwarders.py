"""Mailing lists and forwarders, which break an author's proof without forging anything. No I/O."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spamd.base.addresses import is_ours
from spamd.base.network import within
from spamd.message.hosts import site
from spamd.senders.authentication.results import Authentication, as_domain
from spamd.senders.authentication.route import Route
from spamd.store.known_senders import Known
from spamd.store.rule_names import via

# A seal can name any number of domains, and each one costs a row of the store.
_MAX_CARRIERS = 8


class Passage(NamedTuple):
    """The way that a message took, if its author is not proved."""

    route: Route
    found: Authentication
    author_domains: Sequence[str]
    list_address: str

    @property
    def rule_names(self) -> list[str]:
        """What to ask the store about, besides the list's address and the envelope sender."""
        return list(map(via, [*self._nearest, *self._carriers(self.found.chain.results)]))

    def forwarder(self, known: Mapping[str, Known]) -> tuple[str, bool]:
        """The list or forwarder that it came through, if any, and whether the site knows it."""
        nearest, sealed = self._nearest, self.found.chain.results
        trusted = next((domain for domain in nearest if self._is_known(domain, known)), "")
        if within(self.route.client, self.route.settings.senders.forwarder_networks):
            trusted = str(self.route.client)
        # A forwarder that saw DMARC fail did not break it. Only an earlier list can explain that.
        if any(c.result == "fail" for c in map(sealed.dmarc, self.author_domains) if c):
            earlier = self._carriers(sealed)
            if not trusted:
                both = [domain for domain in nearest if domain in earlier]
                return self._narrowest(both or nearest, self.found), False
            trusted = next((domain for domain in earlier if self._is_known(domain, known)), "")
            return trusted or self._narrowest(earlier, sealed), bool(trusted)
        return trusted or self._narrowest(nearest, self.found), bool(trusted)

    def believed(self, known: Mapping[str, Known]) -> Authentication:
        """Our results, with the authors whom a trusted sealer had proved.

        Having been written to is not enough, or any correspondent could vouch for any author.
        """
        found, chain = self.found, self.found.chain
        if chain.sealer not in self._nearest or not self._is_named(chain.sealer, known):
            return found
        checks = (
            c._replace(result="pass")
            if c.method == "dmarc" and chain.results.proves(c.domain)
            else c
            for c in found.checks
        )
        return found._replace(checks=tuple(checks))

    @property
    def _nearest(self) -> list[str]:
        """The third domains that our own checks found, with the last sealer."""
        sealer = self.found.chain.sealer
        # An earlier milter may seal all mail in the site's own name.
        is_third = (
            sealer and sealer not in self.author_domains and not self.route.may_be_own(sealer)
        )
        return [*self._carriers(self.found), *([sealer] if is_third else [])]

    def _carriers(self, found: Authentication) -> list[str]:
        # If DNS failed for a known forwarder, the mail may well be its own.
        domains = dict.fromkeys(c.domain for c in found.checks if c.method != "dmarc")
        third = [domain for domain in domains if domain not in self.author_domains][:_MAX_CARRIERS]
        return [domain for domain in third if found.proves(domain) or found.cannot_tell(domain)]

    def _narrowest(self, domains: list[str], found: Authentication) -> str:
        """The best one to trust. A provider seals for all its customers, so its seal comes last."""
        passed = {check.domain for check in found.checks if check.result == "pass"}
        sealer = found.chain.sealer if found.chain.result == "pass" else ""
        if not (proved := [domain for domain in domains if domain in passed or domain == sealer]):
            return ""
        lists, first = site(as_domain(self.list_address)), site(proved[0])
        return min(proved, key=lambda d: (site(d) != lists, site(d) != first, d != sealer))

    def _is_named(self, domain: str, known: Mapping[str, Known]) -> bool:
        named = self.route.settings.senders.forwarders
        return known[via(domain)].is_allowed or is_ours(f"x@{domain}", named)

    def _is_known(self, domain: str, known: Mapping[str, Known]) -> bool:
        if self._is_named(domain, known):
            return True
        # Otherwise, a forged sender at a domain with strict DMARC could vouch for itself.
        if site(domain) in map(site, self.author_domains) or known[via(domain)].is_blocked:
            return False
        return any(
            each.is_correspondent or each.is_allowed or each.replies in ("address", "site")
            for address in (self.list_address, self.route.sender)
            if site(as_domain(address)) == site(domain) and (each := known[address])
        )
