"""Start a server, wait for it, and end it again."""

import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Ports are given out in turn, so one comes round again only long after its test has ended.
_turns = itertools.count(secrets.randbelow(1250))


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    assert path, f"{name} is not installed: run scripts/setup --test"
    return path


def free_port():
    """Below the ports that the kernel hands to clients, and apart for each process."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", f"gw{os.getpid()}")[2:])
    while True:
        port = 12_000 + 16 * (next(_turns) % 1250) + worker % 16
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(condition, seconds=30):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A command that listens on `port`, in a process group of its own."""

    def __init__(self, command, port, log=os.devnull, env=None):
        self.command, self.port, self.log_path, self.env = command, port, Path(log), env
        self.process = None

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()

    def is_ready(self):
        return is_listening(self.port)

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.env,
                start_new_session=True,
            )
        eventually(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, f"{self.command} ended:\n{self.log}"
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
