"""DNS block lists (RFC 5782), for the client's address and for the domains that a message links."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from ipaddress import ip_address, ip_network
from itertools import islice
from typing import NamedTuple

from spamd.base.log import log_problem
from spamd.base.network import IP, parse_ip
from spamd.message.hosts import site
from spamd.senders.authentication.known_lists import ListSpec
from spamd.senders.authentication.resolver import Answer, DnsFailure, Lookups, Resolver
from spamd.senders.authentication.results import Listing, as_domain

# RFC 5782 5. A list that holds the second entry has closed down, and now lists everything.
_TEST_ENTRIES = {"client": ("2.0.0.127", "1.0.0.127"), "link": ("test", "invalid")}
_TEST_EVERY_SECONDS = 600
_REST_SECONDS = 30
_MAX_LINK_DOMAINS = 10
_REMEDY = "check its name and your key, and do not use a public resolver"
_ANSWERS = ip_network("127.0.0.0/8")
# "You may not ask": 127.0.0.1 and 127.0.0.255 from URIBL and SURBL, the others from Spamhaus.
_REFUSALS = tuple(map(ip_network, ["127.0.0.0/31", "127.0.0.255", "127.0.1.255", "127.255.0.0/16"]))


class Fault(NamedTuple):
    text: str
    stops_lookups: bool = True


class BlockList:
    def __init__(self, spec: ListSpec, resolver: Resolver) -> None:
        self.spec, self._resolver = spec, resolver
        self.name = f"the block list {spec.zone}"
        self._zone = spec.secret_zone or spec.zone
        always, self._never_listed = _TEST_ENTRIES[spec.kind]
        self._always_listed = spec.test_entry or always
        self._watch: asyncio.Task[None] | None = None
        self._next_test = 0.0
        self._is_resting = False

    async def holds(self, lookups: Lookups, entry: str) -> bool:
        if self._is_resting:
            return False
        self._test_if_due()
        name, never = f"{entry}.{self._zone}", f"{self._never_listed}.{self._zone}"
        lookups.begin(never, "A")
        try:
            codes = _codes(await lookups.answer(name, "A"))
            counted = self.spec.codes
            if not any(counted is None or code in counted for code in codes):
                return False
            return not _codes(await lookups.answer(never, "A"))
        except DnsFailure as failure:
            log_problem("blocklist", f"a lookup in {self.name} failed ({failure})")
            self._next_test = 0
            self._test_if_due()
            return False

    async def fault(self) -> Fault | None:
        """What the list's test entries show to be wrong with it."""
        names = [f"{entry}.{self._zone}" for entry in (self._always_listed, self._never_listed)]
        answers = await asyncio.gather(*(self._resolver.look_up(name, "A") for name in names))
        try:
            always, never = map(_codes, answers)
        except DnsFailure as failure:
            # What looks like a refusal may mean something else in a list that we do not know.
            is_sure = bool(self.spec.codes) or any(answer.failure for answer in answers)
            return Fault(f"{self.name} fails ({failure}): {_REMEDY}", is_sure)
        if never:
            return Fault(f"{self.name} lists everything, so it is ignored: remove it")
        if not always:
            return Fault(f"{self.name} does not have the usual test entry: {_REMEDY}", False)
        return None

    def _test_if_due(self) -> None:
        if time.monotonic() >= self._next_test and (not self._watch or self._watch.done()):
            self._watch = asyncio.create_task(self._rest_while_failing())

    async def _rest_while_failing(self) -> None:
        """Only the test entries can rest a list, because a sender chooses the other names."""
        while True:
            fault = await self.fault()
            self._is_resting = bool(fault and fault.stops_lookups)
            # A site's own list may well have no test entry.
            if fault and (self._is_resting or self.spec.codes):
                log_problem("blocklist", fault.text)
            if not self._is_resting:
                self._next_test = time.monotonic() + _TEST_EVERY_SECONDS
                return
            await asyncio.sleep(_REST_SECONDS)


async def find_listings(
    lookups: Lookups, lists: Sequence[BlockList], client: IP | None, link_hosts: Iterable[str]
) -> list[Listing]:
    # For each kind of list, the names to look up and how each is written in a query.
    entries: dict[str, dict[str, str]] = {"client": {}, "link": {}}
    if client and lists:
        entries["client"] = {str(client): client.reverse_pointer.rsplit(".", 2)[0]}
    if any(each.spec.kind == "link" for each in lists):
        domains = dict.fromkeys(as_domain(site(host)) for host in link_hosts if not parse_ip(host))
        entries["link"] = {d: d for d in islice(filter(None, domains), _MAX_LINK_DOMAINS)}
    questions = {
        Listing(each.spec.kind, name, each.spec.zone): (each, entry)
        for each in lists
        for name, entry in entries[each.spec.kind].items()
    }
    held = await asyncio.gather(*(each.holds(lookups, entry) for each, entry in questions.values()))
    return [listing for listing, yes in zip(questions, held, strict=True) if yes]


def _codes(answer: Answer) -> list[int]:
    """The last number of each address. Raises DnsFailure if the answer is no verdict."""
    if answer.failure:
        raise DnsFailure(answer.failure)
    codes = [ip_address(record.address) for record in answer.records]
    for code in codes:
        if code not in _ANSWERS or any(code in refusal for refusal in _REFUSALS):
            raise DnsFailure(f"it refuses our lookups with {code}")
    return [code.packed[-1] for code in codes]
