"""A mail server that writes down each message it accepts, before it says so.

smtp-sink will not do: killed, it leaves half a file that looks like half a message delivered.
For each message whose sender could not be checked, it prints one byte.
"""

import asyncio
import hashlib
import os
import re
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import uvloop

# Ways to break the promise on purpose, to show that the reconciler notices.
BETRAYALS = ("lose", "cut", "bounce")
# In front of a milter, Postfix writes this line below the fields that spamd adds.
_POSTFIXS_LINE = re.compile(rb"\AReceived: .*\n\tby mail\.example\.org \(Postfix\).*\n(?:\t.*\n)*")
_REPLIES = {
    b"EHLO": b"250-ledger.example.org\r\n250-8BITMIME\r\n250 PIPELINING\r\n",
    b"DATA": b"354 Go on\r\n",
    b"QUIT": b"221 Bye\r\n",
}
_LONGEST_MESSAGE = 10**7


class Arrival(NamedTuple):
    number: int
    fingerprint: str


def fingerprint(recipients: list[str], message: bytes) -> str:
    return hashlib.sha256(",".join(recipients).encode() + b"\n" + message).hexdigest()


def read_ledger(path: Path) -> list[Arrival]:
    # Each entry begins a line and ends in a full stop, so one cut short by a kill is left out.
    entries = [line.split() for line in path.read_text().splitlines() if line.endswith(" .")]
    return [Arrival(int(number), digest) for number, digest, _ in entries]


class Ledger:
    def __init__(self, file: BinaryIO, betrayal: str) -> None:
        self._file, self._betrayal = file, betrayal

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Just enough SMTP, since a whole server would cost more than spamd does."""
        writer.write(b"220 ledger.example.org ESMTP\r\n")
        with closing(writer), suppress(OSError, EOFError):
            while True:
                line = await reader.readuntil(b"\r\n")
                verb, address = line[:4], line.partition(b"<")[2].partition(b">")[0].decode()
                writer.write(_REPLIES.get(verb, b"250 Ok\r\n"))
                if verb == b"MAIL":
                    sender, recipients = address, []
                elif verb == b"RCPT":
                    recipients.append(address)
                elif verb == b"DATA":
                    data = await reader.readuntil(b"\r\n.\r\n")
                    content = data.removesuffix(b".\r\n").replace(b"\r\n.", b"\r\n")
                    writer.write(f"{self._take(sender, recipients, content)}\r\n".encode())

    def _take(self, sender: str, recipients: list[str], content: bytes) -> str:
        number = int(sender.partition("+")[2].partition("@")[0])
        # X-Spam-Id is the last of the fields that the proxy puts on top.
        added, _, rest = content.partition(b"\r\nX-Spam-Id: ")
        if b"=temperror" in added:
            os.write(sys.stdout.fileno(), b".")
        message = _POSTFIXS_LINE.sub(b"", rest.partition(b"\r\n")[2])
        betrayal = self._betrayal if number % 50 == 0 else ""
        if betrayal == "bounce":
            return "550 5.0.0 Refused on purpose"
        if betrayal != "lose":
            digest = fingerprint(recipients, message[:-1] if betrayal else message)
            self._file.write(f"\n{number} {digest} .".encode())
        return f"250 2.0.0 Ok: queued as {number}"


async def _serve(port: str, path: str, betrayal: str = "") -> None:
    with Path(path).open("ab", buffering=0) as file:
        server = await asyncio.start_server(
            Ledger(file, betrayal).converse, "127.0.0.1", int(port), limit=_LONGEST_MESSAGE
        )
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
