"""Read a message into tokens, without letting any message hold up the event loop.

Most mail is read on the spot. A message that is very large, has files to open or proves slow goes
to a process of its own. A thread would not do, because a regular expression holds the interpreter.

Each reader has a time limit of its own (message/reading.py). If the process dies all the same,
or exceeds its limit for the whole message, the header is read alone.
"""

import asyncio
import pickle
import signal
import struct
import sys
from asyncio.subprocess import PIPE, Process
from weakref import WeakValueDictionary

from spamd.base.log import log_crash, log_problem
from spamd.base.network import IP
from spamd.base.time_limit import TimeLimit
from spamd.engine.spool import Spool
from spamd.message import Digest, digest
from spamd.message.reading import MustWait

# Both limits count processor time, so a busy machine does not make a message exceed them.
_ON_THE_SPOT_SECONDS = 0.05
_LONGEST_SECONDS = 8.0
_ON_THE_SPOT_BYTES = 1_000_000
_MAX_PROCESSES = 4
# So a flood of slow mail from one client leaves processes for the others.
_MAX_FOR_ONE_CLIENT = 2
# Starting a process costs more than most scans, so an idle one is kept for a while, and the last
# one for good.
_IDLE_SECONDS = 60
_LENGTH = struct.Struct("!Q")


class _Overrun(BaseException):
    """This is not an Exception, so that a parser that ignores errors cannot catch it."""


class Scanner:
    """Make it and use it in the main thread, which is where signals are handled."""

    def __init__(
        self, on_the_spot: float = _ON_THE_SPOT_SECONDS, longest: float = _LONGEST_SECONDS
    ) -> None:
        self._on_the_spot, self._longest = on_the_spot, longest
        self._limit = TimeLimit(signal.ITIMER_PROF, signal.SIGPROF, _Overrun)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._turns = asyncio.Semaphore(_MAX_PROCESSES)
        self._turns_of = WeakValueDictionary[IP | None, asyncio.Semaphore]()

    async def scan(self, spool: Spool, client: IP | None = None) -> Digest | None:
        """None if not even the header could be read."""
        try:
            scanned = await self._scan(spool, client)
        except Exception as error:
            log_crash(error)
            return None
        for failure in scanned.failures:
            log_problem("scan", failure)
        return scanned

    async def close(self) -> None:
        for process in list(self._idle):
            self._dismiss(process)
            await process.wait()

    async def _scan(self, spool: Spool, client: IP | None) -> Digest:
        if spool.size <= _ON_THE_SPOT_BYTES and (scanned := self._scan_here(spool)):
            return scanned
        own_turns = self._turns_of.setdefault(client, asyncio.Semaphore(_MAX_FOR_ONE_CLIENT))
        async with own_turns, self._turns:
            try:
                return await self._scan_apart(spool)
            except (OSError, EOFError):
                return await asyncio.to_thread(
                    lambda: digest(spool.read(0, spool.size), on_wire=True, header_only=True)
                )

    def _scan_here(self, spool: Spool) -> Digest | None:
        try:
            self._limit.start(self._on_the_spot)
            return digest(spool.read(0, spool.size), on_wire=True, may_wait=False)
        except (_Overrun, MustWait):
            return None
        finally:
            self._limit.stop()

    async def _scan_apart(self, spool: Spool) -> Digest:
        process = self._take_idle() or await self._start_process()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(_LENGTH.pack(spool.size))
            for piece in spool.pieces():
                process.stdin.write(piece)
                await process.stdin.drain()
            (length,) = _LENGTH.unpack(await process.stdout.readexactly(_LENGTH.size))
            scanned: Digest = pickle.loads(await process.stdout.readexactly(length))
        except BaseException:
            process.stdin.close()
            raise
        loop = asyncio.get_running_loop()
        self._idle[process] = loop.call_later(_IDLE_SECONDS, self._retire, process)
        return scanned

    def _take_idle(self) -> Process | None:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
        return None

    async def _start_process(self) -> Process:
        # With -P, no module is taken from the folder that the daemon was started in.
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, str(self._longest)),
            stdin=PIPE,
            stdout=PIPE,
            start_new_session=True,
        )

    def _retire(self, process: Process) -> None:
        if len(self._idle) > 1:
            self._dismiss(process)

    def _dismiss(self, process: Process) -> None:
        self._idle.pop(process).cancel()
        assert process.stdin
        process.stdin.close()


def _serve(longest: float) -> None:
    """Scan messages from standard input until it is closed. SIGPROF ends a scan that overruns."""
    # A service manager may signal every process, but the worker still has mail to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    while head := source.read(_LENGTH.size):
        signal.setitimer(signal.ITIMER_PROF, longest)
        answer = pickle.dumps(digest(source.read(*_LENGTH.unpack(head)), on_wire=True))
        sink.write(_LENGTH.pack(len(answer)) + answer)
        sink.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
