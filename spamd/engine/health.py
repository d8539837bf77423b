"""How the daemon's parts are doing."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from spamd.store.outgoing import Stop
from spamd.store.records import State


@dataclass(frozen=True)
class Health:
    # For each part that this daemon has, what is wrong with it; empty if nothing is.
    faults: dict[str, str]
    # None while the store is down.
    state: State | None
    still_needed: str
    stops: Sequence[Stop] = ()
    # Attempts of the last 24 hours that found the mail server down before they gave a message.
    early_deferrals: int = 0

    @property
    def is_ready(self) -> bool:
        return self.state is not None and not self.still_needed


HealthProbe = Callable[[], Awaitable[Health]]
