"""What a file cannot do, even if it takes its reader over."""

import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from spamd.attachments.findings import File
from spamd.attachments.opener import OPENER, Opener, fault
from tests.attachments.unruly import ATTEMPTS
from tests.support.files import mail_with, pdf, qr_code, saved, zipped
from tests.support.machine import Machine
from tests.support.processes import ROOT

UNIT = "spamd/setup/files/spamd.service"
BEFORE = ("text", "before")


@pytest.fixture
def attempt(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SPAMD_STORE", "redis://:secret@127.0.0.1")
    with closing(Opener("tests.attachments.unruly")) as opener:
        yield lambda what, target="": opener.open(File(what, str(target).encode()), 0.3)[0]


def test_it_reaches_no_file_no_socket_and_no_process(attempt, tmp_path):
    (store := tmp_path / "store").touch()
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "redis"))
        unix.listen()
        targets = {"read": store, "write": store, "tcp": tcp.getsockname()[1]}
        targets |= {"unix": tmp_path / "redis", "signal": os.getpid(), "delete": store}
        for what, target in targets.items():
            assert attempt(what, target) == [BEFORE, ("text", "refused: PermissionError")], what
        for what in ("tcp", "signal", "delete"):
            # Outside, the same call works.
            ATTEMPTS[what](str(targets[what]).encode())


@pytest.mark.parametrize(
    ("what", "error"),
    [
        ("fork", "PermissionError"),
        ("run", "PermissionError"),
        ("stop the timer", "PermissionError"),
        ("raise the limit", "ValueError"),
        ("answer for another", "OSError"),
        ("allocate", "MemoryError"),
        ("environment", "KeyError"),
    ],
)
def test_it_cannot_loosen_its_limits(attempt, what, error):
    assert attempt(what, "SPAMD_STORE") == [BEFORE, ("text", f"refused: {error}")]


def test_a_crash_a_loop_or_a_flood_loses_only_the_rest_of_that_file(attempt):
    assert attempt("crash") == [BEFORE, ("failure", "its reader ended with status -11")]
    assert attempt("spin") == [BEFORE, ("failure", "it took too long")]
    assert attempt("flood")[-1] == ("limit", "")
    assert attempt("lie") == [BEFORE]


def test_a_process_that_was_killed_is_replaced():
    assert fault() == ""
    (process,) = [each for each in psutil.Process().children() if "readers" in each.cmdline()[-1]]
    process.kill()
    process.wait()
    assert fault() == ""


def test_a_reader_that_cannot_start_says_why():
    (finding,), _ = Opener("spamd.absent").open(File("", b""), 1)
    assert finding[0] == "failure"
    assert "libarchive13" in finding[1]
    assert "No module named spamd.absent" in finding[1]


def test_threads_and_forks_get_their_own_answers():
    def is_own(number):
        found, _ = OPENER.open(File("", zipped({f"{number}.txt": b""})), 1)
        return ("name", f"{number}.txt") in found

    assert is_own(0)
    if not (child := os.fork()):
        os._exit(not all(map(is_own, range(100, 130))))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_own, range(30)))
    assert os.waitpid(child, 0)[1] == 0


# It takes on those lines of the unit that could stop the reader, in the way that systemd does.
AS_THE_SERVICE = """
import ctypes, os, sys
seccomp, libc = ctypes.CDLL("libseccomp.so.2"), ctypes.CDLL(None)
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x50001))
for name in sys.argv[1].encode().split():
    seccomp.seccomp_rule_add(rules, 0x7FFF0000, seccomp.seccomp_syscall_resolve_name(name), 0)
PR_SET_MDWE = 65
libc.prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # Linux has this since 6.3.
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
"""


def system_calls(group):
    listed = subprocess.check_output(["systemd-analyze", "syscall-filter", group], text=True)
    names = [line.strip() for line in listed.splitlines()[1:] if "#" not in line and line.strip()]
    return {call for name in names for call in (system_calls(name) if "@" in name else [name])}


def test_it_works_without_privileges_in_the_services_sandbox(tmp_path, running):
    allowed, refused = re.findall(r"SystemCallFilter=~?(.*)", (ROOT / UNIT).read_text())
    calls = " ".join(system_calls(allowed) - system_calls(refused))
    code = qr_code("https://code.example/")
    files = {"a": pdf("gondola", picture=code), "b": zipped({"a.js": b""}), "c": saved(code)}
    machine = running(Machine(tmp_path, running))
    machine.run("""
        for folder in / /etc /opt /usr/local /var /run; do mount -o remount,bind,ro $folder; done
        mount -t proc -o hidepid=invisible proc /proc
    """)
    command = [
        *machine.enter,
        *("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--no-new-privs"),
        *(sys.executable, "-c", AS_THE_SERVICE, calls, "-m", "spamd", "tokens", "-"),
    ]
    output = subprocess.check_output(command, input=mail_with(files), env={"PYTHONPATH": ROOT})
    assert {b"gondola", b"link:code.example", b"file:js"} <= set(output.split())
    assert b"unread:" not in output
