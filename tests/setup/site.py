"""A private machine with real Postfix, Dovecot and DNS, on which the wheel is installed."""

import re
import secrets
import shutil
import smtplib
import tomllib

from tests.support.dns import DnsServer, txt
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.machine import Machine
from tests.support.postfix import Postfix
from tests.support.processes import eventually, free_port
from tests.support.product import CORPUS

READER, SALES = "reader@example.org", "sales@example.org"
SETUP = "/opt/spamd/bin/spamd setup --domain example.org"


class Site:
    """Its two users already have mail. `main`, `master` and `dovecot` are further lines."""

    def __init__(self, folder, running, sink, main="", master="", dovecot=""):
        self.machine = running(Machine(folder, running)).install_wheel()
        self.machine.startable |= {"spamd", "spamd-filter"}
        self.smtp, self.submission, logins = free_port(), free_port(), free_port()
        self._start_dns(folder, running)
        auth = f"service auth {{\n inet_listener {{\n  port = {logins}\n }}\n}}\n"
        self.dovecot = running(self._dovecot(auth + dovecot))
        main += f"""
virtual_transport = lmtp:inet:127.0.0.1:{self.dovecot.lmtp}
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{logins}
"""
        master += f"""
lmtp unix - - n - - lmtp
127.0.0.1:{self.smtp} inet n - y - - smtpd
127.0.0.1:{self.submission} inet n - y - - smtpd
  -o smtpd_sasl_auth_enable=yes
  -o smtpd_milters=
"""
        self.postfix = running(Postfix(sink, self.smtp, master, main))
        self.machine.run(f"mount --bind {self.postfix.folder} /etc/postfix")

    def _start_dns(self, folder, running):
        """resolv.conf cannot name a port, so the server has a loopback address of its own."""
        server = DnsServer(folder, [txt("example.org", "v=spf1 -all")])
        address = f"127.53.{secrets.randbelow(256)}.53"
        with server.command[-1].open("a") as config:
            config.write(f"  interface: {address}@53\n")
        running(server)
        self.machine.run(f"rm -f /etc/resolv.conf; echo nameserver {address} > /etc/resolv.conf")

    def _dovecot(self, lines):
        dovecot = Dovecot(lines, users=(READER, SALES))
        dovecot.configure("!include_try /etc/dovecot/conf.d/99-*.conf")
        dovecot.move_to(self.machine)
        self.machine.run(f"ln -sf {dovecot.config} /etc/dovecot/dovecot.conf")
        for turn, user in enumerate((READER, SALES)):
            for label, folder in (("ham", "cur"), ("spam", ".Junk/cur")):
                (target := dovecot.maildir(user) / folder).mkdir(parents=True, exist_ok=True)
                for number, file in enumerate(sorted((CORPUS / label).iterdir())[turn::2]):
                    shutil.copy(file, target / f"1700000000.{label}{number}.mail:2,S")
            home = f"/var/vmail/example.org/{user.partition('@')[0]}"
            self.machine.run(f"mkdir -p /var/vmail/example.org; ln -s {dovecot.home(user)} {home}")
        return dovecot

    @property
    def settings(self):
        return tomllib.loads(self.machine.path("/etc/spamd/spamd.toml").read_text())

    def files(self):
        """A checksum of each file that setup might touch."""
        places = "/etc/spamd /etc/systemd/system /etc/dovecot /etc/postfix/m* /etc/passwd"
        return self.machine.run(f"find {places} /usr/local/bin -type f | sort | xargs cksum")

    def run_and_reload(self, command, typed=""):
        """Returns when Postfix has read its new settings, if it was told to."""
        reloads = len(re.findall("reload -- ", self.postfix.log))
        output = self.machine.run(command, typed)
        if "run postfix reload" in output:
            eventually(lambda: len(re.findall("reload -- ", self.postfix.log)) > reloads)
        return output

    def send(self, raw, login=None):
        port = self.submission if login else self.smtp
        with smtplib.SMTP("127.0.0.1", port, "mail.example.com", 60, ("127.0.0.9", 0)) as smtp:
            smtp.ehlo()
            if login:
                smtp.login(login, PASSWORD)
            smtp.mail(login or "sender@example.com")
            smtp.rcpt(READER)
            return smtp.data(raw.replace(b"\n", b"\r\n"))

    def arrived(self, raw, mailbox):
        def copies():
            return [m for m in self.dovecot.messages(READER, mailbox) if m.endswith(raw)]

        (delivered,) = eventually(copies)
        return delivered
