"""A mail site built from a page under docs/placements/."""

import re
import smtplib
from contextlib import closing

import trustme

from spamd.base.settings.schema import RecentSettings, StoreSettings
from spamd.setup.steps import shipped
from spamd.store import open_store
from spamd.store.recent import Recent
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.mail import header
from tests.support.milter import ConfiguredDaemon
from tests.support.pages import block, changed
from tests.support.postfix import Postfix
from tests.support.processes import eventually, free_port
from tests.support.product import Cli

MASTER, MAIN, TOML = "/etc/postfix/master.cf", "/etc/postfix/main.cf", "/etc/spamd/spamd.toml"
# Outside Postfix's mynetworks and inet_interfaces.
STRANGER = "127.0.0.9"


class Site:
    def __init__(self, running, serve, sink, folder, store):
        self._running, self._serve, self.sink, self.store = running, serve, sink, store
        self.folder = folder
        self.smtp, self.submission, self.filter, self.filtered = (free_port() for _ in range(4))
        self.milter = free_port()
        self.changes = {
            "smtp            inet": f"127.0.0.1:{self.smtp} inet",
            "submission      inet": f"127.0.0.1:{self.submission} inet",
            "[::]:25": f"127.0.0.1:{self.smtp}",
            "10025": self.filter,
            "10026": self.filtered,
            "10027": self.milter,
            "/etc/spamd": folder,
        }

    def lines(self, page, label):
        return block(f"placements/{page}.md", label, self.changes)

    def start(self, master, toml, main="", port=None, **options):
        self.postfix = self._running(Postfix(self.sink, self.smtp, master, main))
        self.spamd = self._serve(
            store=self.store, upstream="", config=toml, port=port or self.filter, **options
        )
        return self

    def behind_postfix(self, page, toml="", main=""):
        return self.start(self.lines(page, MASTER), self.lines(page, TOML) + toml, main)

    def with_logins(self):
        """Dovecot checks the passwords, as at most sites. Returns the lines for main.cf."""
        port = free_port()
        self._running(Dovecot(f"service auth {{\n inet_listener {{\n  port = {port}\n }}\n}}"))
        return f"smtpd_sasl_type = dovecot\nsmtpd_sasl_path = inet:127.0.0.1:{port}\n"

    def as_milter(self, toml="", main="", before=""):
        """`toml` goes on from the section [milter]. `before` lists the milters before spamd."""
        main += self.lines("milter", MAIN).replace("= inet:", f"= {before}inet:")
        # The page leaves the port for released mail at its default, which a test cannot use.
        quarantine = f'quarantine.release_to = "127.0.0.1:{self.filtered}"\n'
        return self.start(
            f"127.0.0.1:{self.smtp} inet n - y - - smtpd\n"
            + self.lines("milter", MASTER)
            + changed(shipped("master.cf"), self.changes),
            quarantine + block("corrections.md", TOML) + self.lines("milter", TOML) + toml,
            main + block("corrections.md", MAIN) + self.with_logins(),
            kind=ConfiguredDaemon,
        )

    def with_reports(self, page):
        main = self.lines("before-queue", f"{MAIN}, for users") + block("corrections.md", MAIN)
        toml = self.lines("before-queue", f"{TOML}, for users") + block("corrections.md", TOML)
        return self.start(
            self.lines(page, MASTER) + self.lines(page, f"{MASTER}, for users"),
            self.lines(page, TOML) + toml,
            main + self.with_logins(),
        )

    def as_mx(self, way, master=None, domains='"example.org"', main="", toml=""):
        self.authority = trustme.CA()
        certificate = self.authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(self.folder / "fullchain.pem")
        certificate.private_key_pem.write_to_path(self.folder / "key.pem")
        choices = {'"example.org"': domains, '"proxy"': f'"{way.lower()}"'}
        toml += changed(self.lines("mx", TOML), choices)
        master = master or self.lines("mx", f"{MASTER}, with {way}")
        return self.start(master, toml, main, port=self.smtp)

    def client(self, port=None, source=STRANGER):
        client = smtplib.SMTP("127.0.0.1", port or self.smtp, "client.example.com", 60, (source, 0))
        self._running(closing(client)).ehlo()
        return client

    def signed_in(self):
        client = self.client(self.submission)
        client.login("reader@example.org", PASSWORD)
        return client

    def send(self, message, *recipients, client=None, mail=(), rcpt=()):
        """The reply that ended the transaction, as (code, text)."""
        client = client or self.client()
        code, text = client.mail("sender@example.com", mail)
        for recipient in recipients or ["reader@example.org"]:
            if code == 250:
                code, text = client.rcpt(recipient, rcpt)
        if code == 250:
            code, text = client.data(message.replace(b"\n", b"\r\n"))
        return code, text.decode()

    def delivered(self, recipients=1):
        """All that has reached the sink, once so many have their mail and the queue is empty."""
        sent = rf"relay=\S+:{self.sink.port}, .*status=sent"
        eventually(lambda: len(re.findall(sent, self.postfix.log)) >= recipients)
        eventually(self.postfix.is_idle)
        return self.sink.deliveries()

    def only_message(self):
        (delivery,) = self.delivered()
        return delivery.message

    def logged(self, field):
        """From spamd's line on the first message."""
        pattern = rf" message .*\b{field}=(\S+)"
        return eventually(lambda: re.search(pattern, self.spamd.log))[1]

    def as_scored(self, delivered):
        """The identity and tokens that spamd noted when this message was on the wire."""
        with closing(open_store(StoreSettings(url=self.store))) as store:
            recent = Recent(store, RecentSettings())
            eventually(recent.search)
            return recent.get(header(delivered, "X-Spam-Id"))[1][:2]

    def marks(self):
        return Cli(self.folder, self.store).json("status")[0]["marks"]

    def check(self, status=0):
        return Cli(self.folder, self.store)("--config", self.spamd.config, "check", status=status)
