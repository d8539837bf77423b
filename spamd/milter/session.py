"""One connection from the mail server, on which it tells us about one client's messages."""

from spamd.base.log import log_problem
from spamd.base.network import address_literal, host_name
from spamd.engine.connection import Connection, Connections
from spamd.engine.decision import Decision
from spamd.engine.engine import Engine
from spamd.engine.envelope import Envelope
from spamd.engine.reply import Refusal
from spamd.engine.spool import Spool
from spamd.engine.stamp import mail_date, received_by_us
from spamd.milter import packets
from spamd.milter.packets import ProtocolError

# The mail server times its own clients, and says nothing to us while a slow message arrives. If
# we hung up first, a sender could get past the filter just by waiting.
_LONGEST_SECONDS = 24 * 3600
_MACROS_READ = ("j", "v", "i", "auth_authen", "tls_version")


class MilterSession(Connection):
    def __init__(self, engine: Engine, connections: Connections) -> None:
        super().__init__(engine, connections, _LONGEST_SECONDS)
        self._macros: dict[str, str] = {}
        self._client_name = ""
        self._envelope = Envelope()
        self._is_in_transaction = False
        self._spool: Spool | None = None

    async def serve(self) -> None:
        try:
            if not self.comes_from(self.settings.milter.networks):
                raise ProtocolError("its address is not in milter.networks")
            self.connections.enter(self, None)
            await self._answer_packets()
        except (ProtocolError, Refusal) as error:
            log_problem("milter", f"hung up on {self.address or 'a client'}: {error}")
        finally:
            self._end_transaction()

    @property
    def is_busy(self) -> bool:
        return self._is_in_transaction

    async def _answer_packets(self) -> None:
        unread = bytearray()
        while arrived := await self.read():
            unread += arrived
            for letter, data in packets.take_packets(unread):
                if letter == packets.QUIT:
                    return
                if answer := self._answer(letter, data):
                    await self.send(answer)
                if letter == packets.END_OF_MESSAGE:
                    await self._decide(self._message())

    def _answer(self, letter: bytes, data: bytes) -> bytes | None:
        match letter:
            case packets.HEADER:
                self._message().write(packets.header_field(data))
            case packets.END_OF_HEADER:
                self._message().write(b"\r\n")
            case packets.BODY | packets.END_OF_MESSAGE:
                self._message().write(data)
            case packets.MACROS:
                self._note_macros(data)
            case packets.NEGOTIATE:
                return packets.negotiate(data)
            case packets.CONNECT:
                self._client_name, client = packets.client(data)
                self._envelope = Envelope(client, front="milter")
            case packets.HELO:
                self._envelope = self._envelope._replace(helo=host_name(packets.strings(data)[0]))
            case packets.MAIL:
                self._mail(packets.address(data))
            case packets.RCPT:
                return self._recipient(packets.address(data))
            case packets.ABORT:
                self._end_transaction()
            case packets.NEXT_CLIENT:
                self._end_transaction()
                self._macros, self._client_name, self._envelope = {}, "", Envelope()
            case _:
                raise ProtocolError("it sent a command that we had asked it to leave out")
        return None

    def _note_macros(self, data: bytes) -> None:
        if data[:1] == packets.MAIL:
            # After XCLIENT, one connection can speak for another user.
            self._macros.pop("auth_authen", None)
        given = packets.macros(data)
        self._macros |= {name: given[name] for name in _MACROS_READ if name in given}

    def _mail(self, sender: str) -> None:
        self._end_transaction()
        login = self._macros.get("auth_authen", "")[:255]
        self._envelope = self._envelope._replace(login=login, sender=sender)
        self._is_in_transaction = True

    def _recipient(self, address: str) -> bytes:
        accepted = self._envelope.recipients
        try:
            self.engine.admit_recipient(accepted, address)
        except Refusal as refusal:
            return packets.refusal(refusal.reply)
        self._envelope = self._envelope._replace(recipients=[*accepted, address])
        return packets.CONTINUE

    def _message(self) -> Spool:
        if not (self._is_in_transaction and self._envelope.recipients):
            raise ProtocolError("it sent a message without an envelope")
        if not self._spool:
            self._spool = Spool(self.settings.limits.message_bytes)
            self._spool.write(self._servers_received_line())
        return self._spool

    def _servers_received_line(self) -> bytes:
        """The mail server hides this line from milters, but the mail we learn from has it."""
        envelope, macros = self._envelope, self._macros
        name = "unknown" if self._client_name.startswith("[") else host_name(self._client_name)
        server, software = host_name(macros.get("j", "")), macros.get("v", "").partition(" ")[0]
        protocol = "ESMTPS" if macros.get("tls_version") else "ESMTP"
        return (
            f"Received: from {envelope.helo} ({name} [{address_literal(envelope.client)}])\r\n"
            f"\tby {server} ({host_name(software)}) with {protocol}; {mail_date()}\r\n"
        ).encode()

    async def _decide(self, spool: Spool) -> None:
        decision = await self.engine.decide(self._envelope, spool)
        await self.send(self._orders(decision))
        self.engine.record(self._envelope, spool, decision, queue_id=self._macros.get("i", ""))
        self._end_transaction()

    def _orders(self, decision: Decision) -> bytes:
        if decision.action == "discard":
            return packets.DISCARD
        if decision.action != "deliver":
            return packets.refusal(decision.reply)
        if not decision.edits:
            return packets.CONTINUE
        received = received_by_us(self.engine.hostname, "milter", decision.id).encode()
        edits = decision.edits.with_first("Received", received)
        return b"".join([*packets.edit_packets(edits), packets.CONTINUE])

    def _end_transaction(self) -> None:
        if self._spool:
            self._spool.close()
        self._spool, self._is_in_transaction = None, False
        self._envelope = self._envelope._replace(recipients=())
        self._macros.pop("i", None)
