"""Round trips to Redis: plain commands, commands that run as one step, and taking turns."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import hiredis
import redis

Command = tuple[str | bytes | int, ...]

# A full Redis refuses a transaction, but it runs a script that starts by deleting. So every write
# is this script. ARGV holds the commands, each preceded by its length. EXPECT is our own command:
# "EXPECT outcome reply command…" ends the script with `outcome` unless the command gives `reply`.
_RUN = """
local at = 1
while at <= #ARGV do
  local last = at + ARGV[at]
  if ARGV[at + 1] ~= 'EXPECT' then
    redis.call(unpack(ARGV, at + 1, last))
  elseif tostring(redis.call(unpack(ARGV, at + 4, last)) or '') ~= ARGV[at + 3] then
    return ARGV[at + 2]
  end
  at = last + 1
end
return 'done'
"""
# This is how long writers wait for a process that was killed during its turn.
_TURN_SECONDS = 10
_LOSSES_BEFORE_TURN = 2


class _Turn(threading.local):
    # None while this thread does not have the turn.
    renew_at: float | None = None


class Link:
    def __init__(self, client: redis.Redis, prefix: str, timeout: float) -> None:
        self.client = client
        self.prefix = prefix
        self._receipt_seconds = int(4 * timeout) + 10
        self._turn = _Turn()

    def ask(self, *commands: Command) -> list[Any]:
        """The replies to these commands, in one round trip."""
        if self._turn.renew_at is not None and time.monotonic() > self._turn.renew_at:
            self._turn.renew_at = time.monotonic() + _TURN_SECONDS / 10
            with suppress(redis.ResponseError):  # A replica can be read all the same.
                turn = ("SET", self.prefix + "turn", "", "EX", _TURN_SECONDS)
                self.run([turn], even_if_full=True)
        # Every message comes through here, and a Pipeline costs more.
        packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
        pool = self.client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_packed_command([packed])
            return [connection.read_response() for _ in commands]
        except BaseException:
            # Replies left unread would be taken for the next caller's.
            connection.disconnect()
            raise
        finally:
            pool.release(connection)

    def run(
        self, commands: Sequence[Command], checks: Sequence[Command] = (), *, even_if_full: bool
    ) -> str:
        """Run the commands as one step and return "done", or a failed check's outcome."""
        opening = [("DEL", self.prefix + "nothing")] if even_if_full else []
        script = [*(("EXPECT", *check) for check in checks), *opening, *commands]
        # The key is not used. It tells a proxy in front of Redis where the script belongs.
        (outcome,) = self.ask(("EVAL", _RUN, 1, self.prefix + "meta", *with_lengths(script)))
        return str(outcome.decode())

    def run_once(
        self, commands: Sequence[Command], checks: Sequence[Command], *, even_if_full: bool
    ) -> str:
        """As `run`, but sends again if the reply is lost. A receipt prevents a second effect."""
        receipt = f"{self.prefix}receipt:{secrets.token_hex(8)}"
        checks = [("done", 0, "EXISTS", receipt), *checks]
        commands = [("SET", receipt, "", "EX", self._receipt_seconds), *commands]
        with suppress(redis.ConnectionError, redis.TimeoutError):
            return self.run(commands, checks, even_if_full=even_if_full)
        try:
            return self.run(commands, checks, even_if_full=even_if_full)
        except (redis.ConnectionError, redis.TimeoutError) as error:
            raise redis.RedisError(f"the change may have been stored: {error}") from error

    def attempts(self) -> Iterator[None]:
        """Yields before each attempt at a job that another writer can spoil.

        A long job could lose to short ones for ever, so it soon takes the turn.
        """
        yield from [None] * _LOSSES_BEFORE_TURN
        with self.turn():
            while True:
                yield

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Ask other writers to wait. This only helps a job to end, and no result depends on it."""
        if is_taker := self._turn.renew_at is None:
            self._turn.renew_at = 0
        try:
            yield
        finally:
            if is_taker:
                self._turn.renew_at = None
                with suppress(redis.RedisError):
                    self.ask(("DEL", self.prefix + "turn"))

    def is_others_turn(self) -> bool:
        return self._turn.renew_at is None and self.ask(("EXISTS", self.prefix + "turn")) == [1]


def with_lengths(commands: Iterable[Command]) -> Command:
    return tuple(part for command in commands for part in (len(command), *command))
