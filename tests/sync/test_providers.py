"""Real Dovecot behind a front that answers some commands as large providers do."""

import re
import socket
import socketserver
import ssl
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from tests.support.mail import made_up
from tests.support.processes import eventually
from tests.sync.site import READER, Running


class Front(socketserver.ThreadingTCPServer):
    """`answer(command)` gives a reply in Dovecot's place, or None. BYE ends the connection."""

    daemon_threads = True

    def __init__(self, dovecot):
        super().__init__(("127.0.0.1", 0), None)
        self.dovecot, self.answer, self.commands = dovecot, lambda command: None, Counter()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(dovecot.folder / "server.pem")

    def finish_request(self, request, _):
        with (
            suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.dovecot.imap)) as server,
            server.makefile("rb") as replies,
        ):
            client.sendall(replies.readline())
            lines = client.makefile("rb")
            for line in lines:
                tag, _, command = line.decode().partition(" ")
                self.commands[command.removeprefix("UID ").split()[0]] += 1
                if own := self.answer(command):
                    client.sendall(f"{'*' if own.startswith('BYE') else tag} {own}\r\n".encode())
                    if own.startswith("BYE"):
                        return
                    continue
                server.sendall(line)
                for reply in replies:
                    client.sendall(reply)
                    if reply.startswith(b"+ "):
                        server.sendall(lines.readline())
                    elif reply.startswith(tag.encode()):
                        break

    @contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        with self:
            yield self
            self.shutdown()


@pytest.fixture
def front(imap_site, running):
    front = running(Front(imap_site.dovecot).serving())
    imap_site.account[-1] = f"imaps://{READER}@127.0.0.1:{front.server_address[1]}"
    return front


def fill_inbox(site, count):
    for number in range(count):
        file = site.dovecot.maildir() / "cur" / f"1700000000.{number}.example.org:2,S"
        file.write_bytes(b"Received: by mx; 1 Jan 2024 00:00:00 +0000\n" + made_up("ham", number))
    site.dovecot.own_homes()


def test_netease_opens_folders_only_after_id(imap_site, front):
    def answer(command):
        return "EXAMINE" in command and not front.commands["ID"] and "NO EXAMINE Unsafe Login"

    front.answer = answer
    for folder in ("INBOX", "病毒文件夹", "广告邮件", "Calendar", "Sync Issues.Conflicts"):
        imap_site.deliver(folder, folder, days=30, seen=True)
    imap_site.sync()
    assert imap_site.learned() == (1, 1)


def test_a_server_without_id_works(imap_site, front):
    front.answer = lambda command: command.startswith("ID") and "BAD Unknown command"
    fill_inbox(imap_site, 1)
    imap_site.sync()
    assert imap_site.learned() == (1, 0)


@pytest.mark.parametrize(
    ("refusal", "count", "most_fetches", "logins"),
    [
        ("NO [UNAVAILABLE] Try later", 2, 3, 1),
        ("NO [UNAVAILABLE] Try later", 100, 16, 1),
        ("BYE [OVERQUOTA] Too much traffic", 100, 1, 1),
        ("BAD Request is throttled", 100, 1, 1),
    ],
)
def test_a_busy_server_is_left_alone(imap_site, front, refusal, count, most_fetches, logins):
    fill_inbox(imap_site, count)
    front.answer = lambda command: "FETCH" in command and refusal
    _, complaint, *_ = lines = imap_site.sync(status=1).stderr.splitlines()
    assert refusal[4:] in complaint
    assert len(lines) <= 3
    assert front.commands["FETCH"] <= most_fetches
    assert front.commands["AUTHENTICATE"] == logins


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("AUTHENTICATE", "NO [ALERT] Account exceeded command or bandwidth limits. (Failure)"),
        ("AUTHENTICATE", "NO [ALERT] Too many simultaneous connections. (Failure)"),
        ("AUTHENTICATE", "NO User is authenticated but not connected."),
        ("NAMESPACE", "BAD User is authenticated but not connected."),
        ("EXAMINE", "BAD User is authenticated but not connected."),
        *((each, "OK Success [THROTTLED]") for each in ("ID", "EXAMINE", "SEARCH", "FETCH")),
    ],
)
def test_gmail_and_microsoft_ask_for_a_rest(imap_site, front, command, reply):
    fill_inbox(imap_site, 2)
    front.answer = lambda sent: sent.removeprefix("UID ").startswith(command) and reply
    complaint = imap_site.sync(status=1).stderr
    assert "the server is busy" in complaint
    assert reply.partition(" ")[2] in complaint
    assert front.commands[command] == front.commands["AUTHENTICATE"] == 1
    front.answer = lambda sent: None
    imap_site.sync()
    assert imap_site.learned() == (2, 0)


def test_runs_that_are_cut_short_add_up(imap_site, front):
    """Each run may fetch only twice, which is less than its headers or its bodies need."""
    fill_inbox(imap_site, 1100)
    imap_site.deliver("missed", "Junk", called="ham")

    def answer(command):
        return "FETCH" in command and front.commands["FETCH"] > 2 and "BYE [OVERQUOTA] Enough"

    front.answer, learned = answer, []
    for status in (1, 1, 1, 1, 1, 0):
        front.commands.clear()
        imap_site.sync(status=status)
        learned.append(imap_site.learned())
    assert learned[-3:] == [(500, 1), (1000, 1), (1100, 1)]
    assert imap_site.marks() == {"missed": "spam"}


def test_one_unavailable_message_holds_up_no_other(imap_site, front):
    fill_inbox(imap_site, 4)
    front.answer = lambda command: re.match(r"UID FETCH \S*3", command) and "NO [UNAVAILABLE] Bad"
    imap_site.sync(status=1)
    assert imap_site.learned() == (3, 0)


def test_continuous_sync_rests_a_busy_account(imap_site, front, running, tmp_path):
    front.answer = lambda command: "EXAMINE" in command and "BYE [OVERQUOTA] Enough"
    maildir = imap_site.dovecot.maildir()
    process = running(Running(imap_site.cli, tmp_path, *imap_site.account, maildir, "--every", 1))
    for runs in (1, 2):
        imap_site.deliver(f"missed {runs}", "Junk", called="ham")
        eventually(lambda runs=runs: len(imap_site.marks()) == runs)
    assert front.commands["AUTHENTICATE"] == process.log.count("OVERQUOTA") == 1
    assert "working again" not in process.log
