"""Run a reader on each file in a fresh process, which can only compute and write its answer.

The libraries are loaded once, and a copy of the process is forked for each file. So a crash costs
no restart, and a file that takes its reader over is gone before the next one comes.
"""

import ctypes
import errno
import json
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from spamd.attachments.findings import HEAD, File, Finding

Reader = Callable[[File], Iterable[Finding]]

_MAX_MEMORY = 512 * 2**20
_MAX_ANSWER = 2_000_000
# Limits count processor time, so that a busy machine gives the same tokens as an idle one.
# The clock only ends a reader that sleeps.
_CLOCK_FACTOR = 20

# Nothing here opens a file or a socket, starts or signals a process, or changes a limit or a timer.
_ALLOWED_CALLS = b"""brk clock_gettime exit exit_group futex getrandom gettimeofday madvise mmap
    mmap2 mprotect mremap munmap rt_sigreturn write""".split()
# From <seccomp.h>.
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM


def serve(read: Reader) -> None:
    """Answer requests on standard input until it is closed."""
    # A service manager may signal every process, but the worker still has mail to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A core dump would hold the file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    confine = _system_call_filter()
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    while head := requests.read(HEAD.size):
        seconds, length = HEAD.unpack(head)
        name, _, data = requests.read(length).partition(b"\0")
        used, answer = _run(read, File(name.decode(), data), seconds, confine)
        answers.write(HEAD.pack(used, len(answer)) + answer)
        answers.flush()


def _run(
    read: Reader, file: File, seconds: float, confine: Callable[[], int]
) -> tuple[float, bytes]:
    source, sink = os.pipe()
    if not (child := os.fork()):
        _be_the_child(read, file, seconds, confine, sink)
    os.close(sink)
    with os.fdopen(source, "rb") as pipe:
        answer = pipe.read(_MAX_ANSWER)
    _, status, usage = os.wait4(child, 0)
    used = usage.ru_utime + usage.ru_stime
    code = os.waitstatus_to_exitcode(status)
    if len(answer) == _MAX_ANSWER:
        answer += _line(("limit", ""))
    elif code in (-signal.SIGPROF, -signal.SIGALRM):
        used = max(used, seconds)
        answer += _line(("failure", "it took too long"))
    elif code:
        answer += _line(("failure", f"its reader ended with status {code}"))
    return used, answer


def _be_the_child(
    read: Reader, file: File, seconds: float, confine: Callable[[], int], sink: int
) -> NoReturn:
    try:
        os.closerange(0, sink)
        os.closerange(sink + 1, 1024)
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, max(seconds * _CLOCK_FACTOR, 2))
        # Each finding is written at once, so that a crash does not lose those before it.
        unconfined: list[Finding] = [("failure", "this system has no seccomp filter")]
        for finding in unconfined if confine() else read(file):
            os.write(sink, _line(finding))
        os._exit(0)
    finally:
        os._exit(1)


def _line(finding: Finding) -> bytes:
    return b"\n" + json.dumps(finding, ensure_ascii=False).encode(errors="replace")


def _system_call_filter() -> Callable[[], int]:
    """A function that confines the calling process for good, and returns 0 if it did."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_REFUSE))
    for name in _ALLOWED_CALLS:
        seccomp.seccomp_rule_add(rules, _ALLOW, seccomp.seccomp_syscall_resolve_name(name), 0)
    return lambda: int(seccomp.seccomp_load(rules))
