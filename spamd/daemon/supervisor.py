"""Keep child processes running, and pass signals on to them."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from spamd.base.errors import SpamdError
from spamd.base.log import log_crash, log_event

# After SIGTERM, messages in progress have this long to finish.
DRAIN_SECONDS = 60
# A child sends this signal to make the supervisor start the periodic children at once.
HURRY = signal.SIGUSR1
SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, HURRY}
_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    """`run` starts with SIGNALS blocked, and calls accept_signals once its handlers are set."""

    name: str
    run: Callable[[], None]
    # The least time from one start to the next.
    pause: float = 1.0
    pid: int = 0
    next_start: float = 0.0
    # A child that has just failed is not hurried, because it would probably fail again.
    has_failed: bool = False


def accept_signals() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)


def supervise(children: list[Child], on_hangup: Callable[[], None]) -> None:
    """Returns after SIGTERM or SIGINT, once the children have finished."""
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    # A blocked signal stays pending only if it is not ignored.
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    while True:
        for child in children:
            if not child.pid and time.monotonic() >= child.next_start:
                _start(child)
        received = _next_signal(0.25)
        if received in (signal.SIGTERM, signal.SIGINT):
            break
        if received == signal.SIGHUP:
            on_hangup()
            _send(children, signal.SIGHUP)
        if received == HURRY:
            for child in children:
                if not (child.pid or child.has_failed):
                    child.next_start = 0
        _reap(children)

    log_event("stopping")
    _send(children, signal.SIGTERM)
    deadline = time.monotonic() + DRAIN_SECONDS + 15
    while any(child.pid for child in children):
        if time.monotonic() > deadline:
            _send(children, signal.SIGKILL)
        _next_signal(0.05)
        _reap(children, expected=True)


def _next_signal(seconds: float) -> int | None:
    # macOS has no sigtimedwait.
    deadline = time.monotonic() + seconds
    while not signal.sigpending() & SIGNALS:
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.05)
    return signal.sigwait(SIGNALS)


def _start(child: Child) -> None:
    child.next_start = time.monotonic() + child.pause
    try:
        child.pid = os.fork()
    except OSError as error:
        log_event("problem", part=child.name, cause=f"cannot start: {error}")
        return
    if child.pid:
        return
    status = 1
    try:
        if sys.platform == "linux":
            # If the supervisor is killed, finish up and free the port for the next one.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # Ctrl-C reaches every process, but only the supervisor acts on it.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        child.run()
        status = 0
    except SpamdError as error:
        log_event("problem", part=child.name, cause=str(error))
    except BaseException as error:
        log_crash(error)
    finally:
        os._exit(status)


def _send(children: list[Child], number: signal.Signals) -> None:
    for child in children:
        if child.pid:
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)


def _reap(children: list[Child], *, expected: bool = False) -> None:
    """As process 1 of a container, we also inherit every process whose parent has died."""
    by_pid = {child.pid: child for child in children}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended[0], os.waitstatus_to_exitcode(ended[1])
            if child := by_pid.get(pid):
                child.pid, child.has_failed = 0, bool(status)
                if status and not expected:
                    log_event("died", name=child.name, pid=pid, status=status)
