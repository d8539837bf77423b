"""Decide which checks a message needs, given how it reached us, and have them made."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from spamd.base.log import log_crash
from spamd.base.settings import Settings
from spamd.senders.authentication.known_lists import chosen_lists
from spamd.senders.authentication.results import (
    FIELD,
    Authentication,
    Check,
    read_checks,
    writer_of,
)
from spamd.senders.authentication.route import Route

if TYPE_CHECKING:
    from spamd.senders.authentication.checks import Checker

_MAX_RESULTS_FIELDS = 10


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._dns = settings.dns
        self._lists = chosen_lists(settings.dns)
        self._earlier_hop = (settings.senders.results_from or "").lower().removesuffix(".")
        self._has_gateways = bool(settings.senders.gateways)
        self._checker: Checker | None = None

    def checks_itself(self, route: Route) -> bool:
        return self._dns.lookups and route.stranger is not None and not self._believes_hop(route)

    async def authenticate(
        self,
        route: Route,
        authors: Sequence[str],
        link_hosts: Iterable[str],
        body: Callable[[], Iterable[bytes]],
    ) -> Authentication:
        """It takes at most 5 s. A lookup that fails gives a temperror, and raises nothing."""
        checks_itself = self.checks_itself(route)
        found = Authentication()
        if checks_itself or self._lists:
            try:
                checker = self._checker or await self._load_checker()
                found = await checker.check(
                    route, authors, link_hosts, body if checks_itself else None
                )
            except Exception as error:
                # A fault in a library must not hold the message back.
                log_crash(error)
        if self._believes_hop(route):
            return found._replace(checks=self._results_of_hop(route))
        return found

    def _believes_hop(self, route: Route) -> bool:
        """Whether to trust an earlier hop's results. A sender who avoids it could forge them."""
        hop_is_in_front = route.via_mail_server and not self._has_gateways
        return bool(self._earlier_hop) and (route.stranger is None or hop_is_in_front)

    def _results_of_hop(self, route: Route) -> tuple[Check, ...]:
        name = FIELD.lower().encode()
        values = [value for key, value in route.fields_beside_entry() if key.lower() == name]
        del values[_MAX_RESULTS_FIELDS:]
        return read_checks(value for value in values if writer_of(value) == self._earlier_hop)

    async def _load_checker(self) -> "Checker":
        # The DNS libraries take a tenth of a second to load, which must not stop the event loop.
        checks = await asyncio.to_thread(import_module, "spamd.senders.authentication.checks")
        self._checker = self._checker or checks.Checker(self._dns.resolver, self._lists)
        return self._checker
