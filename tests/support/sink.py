"""Postfix's smtp-sink, as the mail server behind the proxy."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.processes import Server, eventually, free_port, program

_DUMP = re.compile(rb"((?:X-[\w-]+: .*\n)+)Received: .*\n(?:\t.*\n)+((?s:.*))\n")


class Delivery(NamedTuple):
    # smtp-sink's X-Mail-Args, X-Rcpt-Args and so on.
    envelope: str
    # With LF line ends.
    message: bytes


class Sink(Server):
    """`options` are smtp-sink's: -f CMD refuses, -r defers, -q hangs up, -W CMD:S stalls."""

    def __init__(self, *options, port=None, keep=True):
        self.folder = Path(tempfile.mkdtemp(prefix="sink"))
        self.folder.chmod(0o777)
        port = port or free_port()
        command = [program("smtp-sink"), "-h", "sink.example.org", *options]
        command += ["-u", "nobody"] if os.geteuid() == 0 else []
        command += ["-d", f"{self.folder}/"] if keep else []
        super().__init__([*command, f"127.0.0.1:{port}", 1024], port)

    def deliveries(self):
        """Oldest first. Ask only between transactions, as a file is begun at MAIL."""

        def age(file):
            # Files written within one clock tick have the same time, but our ids tell them apart.
            return file.stat().st_mtime_ns, re.findall(rb"\nX-Spam-Id: (\w+)", file.read_bytes())

        files = sorted(self.folder.iterdir(), key=age)
        dumps = (_DUMP.fullmatch(file.read_bytes()) for file in files)
        return [Delivery(dump[1].decode(errors="replace"), dump[2]) for dump in dumps if dump]

    def only_message(self):
        (delivery,) = self.deliveries()
        return delivery.message

    def stays_empty(self):
        """smtp-sink removes an abandoned transaction's file once it sees the connection end."""
        return eventually(lambda: not any(self.folder.iterdir()), 5)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
