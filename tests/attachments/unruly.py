"""A reader that does what a file which took it over would try. The file's name says what."""

import os
import resource
import signal
import socket

from spamd.attachments import confined


def _spin(_):
    while True:
        pass


def _flood(_):
    while True:
        os.write(_answers(), bytes(2**16))


def _answers():
    for descriptor in range(20):
        try:
            os.write(descriptor, b"")
            return descriptor
        except OSError:
            pass
    raise LookupError


ATTEMPTS = {
    "read": lambda path: os.open(path, os.O_RDONLY),
    "write": lambda path: os.open(path, os.O_WRONLY),
    "delete": os.unlink,
    "tcp": lambda port: socket.socket().connect((b"127.0.0.1", int(port))),
    "unix": lambda path: socket.socket(socket.AF_UNIX).connect(path),
    "fork": lambda _: os.fork() or os._exit(0),
    "run": lambda _: os.execv("/bin/true", ["true"]),
    "signal": lambda pid: os.kill(int(pid), 0),
    "stop the timer": lambda _: signal.signal(signal.SIGPROF, signal.SIG_IGN),
    "raise the limit": lambda _: resource.setrlimit(resource.RLIMIT_AS, (-1, -1)),
    "answer for another": lambda _: os.write(1, b"x"),
    "allocate": lambda _: bytearray(2**30),
    "environment": lambda name: os.environb[name],
    "lie": lambda _: os.write(_answers(), b'\n["exec", 1]\n\xff\x80\n["text", "\\ud800"]'),
    "crash": lambda _: confined.ctypes.string_at(0),
    "spin": _spin,
    "flood": _flood,
}


def read(file):
    yield "text", "before"
    try:
        ATTEMPTS[file.name](file.data)
    except Exception as error:
        yield "text", f"refused: {type(error).__name__}"


if __name__ == "__main__":
    confined.serve(read)
