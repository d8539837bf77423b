"""The daemon with only the doors that its config names, and other milters to run beside it."""

import base64
import socketserver
import threading

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from spamd.engine.edits import Edits
from spamd.milter import packets
from tests.support.processes import Server, free_port, program
from tests.support.product import Daemon


class ConfiguredDaemon(Daemon):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        smtp = self.command.index("--listen")
        del self.command[smtp : smtp + 2]


class OpenDkim(Server):
    """It signs for example.org and verifies example.com, with one key. It asks no DNS."""

    def __init__(self, folder):
        key, port = rsa.generate_private_key(65537, 2048), free_port()
        self.private_key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        public = key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.record = b"v=DKIM1; p=" + base64.b64encode(public)
        (folder / "dkim.key").write_bytes(self.private_key)
        (folder / "dkim.records").write_bytes(b"s._domainkey.example.com " + self.record + b"\n")
        (folder / "opendkim.conf").write_text(
            f"Socket inet:{port}@127.0.0.1\nMode sv\nDomain example.org\nSelector s\n"
            f"KeyFile {folder}/dkim.key\nRequireSafeKeys no\nCanonicalization simple/simple\n"
            f"TestPublicKeys {folder}/dkim.records\nNameservers 127.0.0.1\n"
        )
        command = [program("opendkim"), "-f", "-x", folder / "opendkim.conf"]
        super().__init__(command, port, folder / "opendkim.log")


class InsertingMilter(socketserver.ThreadingTCPServer):
    """It puts `fields` at the very top of each message, above the mail server's Received line."""

    daemon_threads = True

    def __init__(self, fields):
        super().__init__(("127.0.0.1", 0), None)
        self.address = "{}:{}".format(*self.server_address)
        edits = Edits([(name, value.encode()) for name, value in fields.items()])
        self._answers = {
            packets.RCPT: packets.CONTINUE,
            packets.END_OF_MESSAGE: b"".join([*packets.edit_packets(edits), packets.CONTINUE]),
        }
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, connection, _):
        with connection.makefile("rb") as incoming:
            while command := incoming.read(int.from_bytes(incoming.read(4))):
                if command[:1] == packets.NEGOTIATE:
                    connection.sendall(packets.negotiate(command[1:]))
                connection.sendall(self._answers.get(command[:1], b""))

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
