"""A timer for time limits, which are set all the time and seldom reached."""

import asyncio
from collections.abc import Callable


class Alarm:
    """One timer of the event loop serves many settings, as a timer for each is a measurable cost.

    So a new setting must not be earlier than the last one.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._ring: Callable[[], object] | None = None
        self._moment = 0.0

    @property
    def is_set(self) -> bool:
        return self._ring is not None

    def set(self, seconds: float, ring: Callable[[], object]) -> None:
        self._moment, self._ring = self._loop.time() + seconds, ring
        self._timer = self._timer or self._loop.call_later(seconds, self._check)

    def clear(self) -> None:
        self._ring = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._ring = None

    def _check(self) -> None:
        ring, self._timer, self._ring = self._ring, None, None
        if ring and (left := self._moment - self._loop.time()) > 0:
            self.set(left + 0.001, ring)
        elif ring:
            ring()
