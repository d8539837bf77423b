"""Interrupt work that uses too much processor time. A busy machine does not make it do so."""

import signal
import threading
import traceback
from types import FrameType


class TimeLimit:
    """Python handles signals in the main thread alone, so work in another thread is not limited."""

    def __init__(self, timer: int, its_signal: int, error: type[BaseException]) -> None:
        self._timer, self._signal, self._error = timer, its_signal, error
        self._is_installed = False
        self._timed_thread: int | None = None

    def start(self, seconds: float) -> None:
        if threading.get_ident() != threading.main_thread().ident:
            return
        if not self._is_installed:
            signal.signal(self._signal, self._interrupt)
            self._is_installed = True
        self._timed_thread = threading.get_ident()
        signal.setitimer(self._timer, seconds, seconds)

    def stop(self) -> None:
        if self._timed_thread == threading.get_ident():
            self._timed_thread = None
            signal.setitimer(self._timer, 0)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        # A library that is stopped while it loads may never load again, and an __exit__ that is
        # stopped may leave a timer running. The timer repeats, so the limit still holds.
        calls = (each.f_code for each, _ in traceback.walk_stack(frame))
        must_end = any("importlib" in c.co_filename or c.co_name == "__exit__" for c in calls)
        if self._timed_thread and not must_end:
            self.stop()
            raise self._error
