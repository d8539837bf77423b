"""Clients that behave as mail servers do: try again after a 4xx or silence, stop at a 5xx."""

import queue
import random
import socket
import struct
import threading
import time
from contextlib import suppress

from benchmarks.reliability.ledger import fingerprint
from benchmarks.reliability.reconcile import Outcome
from tests.support.mail import HAM, SPAM
from tests.support.product import Dialogue

CLIENTS = 16
PATIENCE_SECONDS = 3
_RETRY_SECONDS = 0.1
_MESSAGES_PER_CONNECTION = 20
_RECIPIENTS = ["reader@example.org", "sales@example.org"]
_HEADERS = [raw.partition(b"\nMIME-Version")[0] for raw in (SPAM, HAM, HAM)]
_AS_LETTERS = bytes(b"bcdfgaeiou"[byte % 10] for byte in range(256))


def sender_of(number: int) -> str:
    """One in 50 is at a domain that no cache has seen, so the resolver is needed all along."""
    return f"sender+{number}@{f'host{number}.' if number % 50 == 25 else ''}example.com"


def _recipients_of(number: int) -> list[str]:
    """The proxy pipelines the envelope only if it has one recipient, so both kinds are sent."""
    return _RECIPIENTS[: 1 + number % 7 % 2]


def numbered(number: int) -> bytes:
    """Ham or spam with 30 words never seen before. One in 100 is large enough to be spooled."""
    chance = random.Random(number)
    header, letters = _HEADERS[number % 3], chance.randbytes(300).translate(_AS_LETTERS).decode()
    new_words = " ".join([letters[start : start + 10] for start in range(0, 300, 10)])
    lines = 2500 if number % 100 == 99 else chance.randrange(5, 80)
    body = (
        f"{new_words}\n.\n.. café\n" + f"{'this is a line of the message ' * 2}{number}\n" * lines
    )
    return (header + b"\n\n" + body.encode()).replace(b"\n", b"\r\n")


class _Bounce(Exception):
    pass


def _expect(code: int, reply: tuple[int, str]) -> None:
    if reply[0] != code:
        raise _Bounce(*reply) if reply[0] >= 500 else ConnectionError(*reply)


class Senders:
    def __init__(self, port: int, *, dropping: bool) -> None:
        self._port, self._dropping = port, dropping
        self._waiting: queue.Queue[int] = queue.Queue()
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._work) for _ in range(CLIENTS)]
        self.queued = 0
        self.told: dict[int, Outcome] = {}
        # Message numbers, once for each time that it happened.
        self.retried: list[int] = []
        self.dropped_within: list[int] = []
        self.dropped_after: list[int] = []

    def send_up_to(self, count: int) -> None:
        for number in range(self.queued, count):
            self._waiting.put(number)
        self.queued = count

    def wait(self, leaving: int = 0, seconds: float = 60) -> bool:
        """For all but `leaving` final answers. False if none comes for so many seconds."""
        heard, heard_at = len(self.told), time.monotonic()
        while len(self.told) < self.queued - leaving:
            if len(self.told) > heard:
                heard, heard_at = len(self.told), time.monotonic()
            if time.monotonic() > heard_at + seconds:
                return False
            time.sleep(0.002 if leaving else 0.02)
        return True

    def _work(self) -> None:
        while not self._stop.is_set():
            with suppress(queue.Empty):
                self._connect(self._waiting.get(timeout=0.1))

    def _connect(self, number: int) -> None:
        """Send this message, and more while they are waiting and all goes well."""
        try:
            with Dialogue(self._port) as talk:
                talk.socket.settimeout(PATIENCE_SECONDS)
                _expect(220, talk.reply())
                # Only a stranger's mail has its sender checked.
                _expect(220, talk.say("XCLIENT ADDR=192.0.2.25"))
                _expect(250, talk.say("EHLO client.example.com"))
                for left in reversed(range(_MESSAGES_PER_CONNECTION)):
                    message = numbered(number)
                    if not self._send(talk, number, message):
                        self._waiting.put(number)
                        return
                    self._settle(number, message, 250)
                    if left:
                        number = self._waiting.get(timeout=0.1)
        except _Bounce as bounce:
            self._settle(number, numbered(number), bounce.args[0])
        except OSError:
            self.retried.append(number)
            time.sleep(_RETRY_SECONDS)
            self._waiting.put(number)

    def _send(self, talk: Dialogue, number: int, message: bytes) -> bool:
        """False to hang up: once, half way through one message in 100 and at the end of another."""
        recipients = [f"RCPT TO:<{to}>\r\n" for to in _recipients_of(number)]
        talk.write("".join([f"MAIL FROM:<{sender_of(number)}>\r\n", *recipients, "DATA\r\n"]))
        for code in (250, *[250] * len(recipients), 354):
            _expect(code, talk.reply())
        data = message.replace(b"\n.", b"\n..") + b".\r\n"
        drops = {17: self.dropped_within, 67: self.dropped_after}.get(number % 100)
        if not self._dropping or drops is None or number in drops:
            talk.write(data)
            _expect(250, talk.reply())
            return True
        talk.write(data if drops is self.dropped_after else data[: len(data) // 2])
        if number % 200 > 100:
            # A reset in place of an orderly close.
            talk.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        drops.append(number)
        return False

    def _settle(self, number: int, message: bytes, code: int) -> None:
        self.told[number] = Outcome(fingerprint(_recipients_of(number), message), code)

    def __enter__(self) -> "Senders":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
