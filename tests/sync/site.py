"""One account on a real Dovecot, a mail client for it, and sync by either way in."""

import ssl
import time
from contextlib import closing
from email.utils import formatdate

import trustme
from imapclient import IMAPClient

from spamd.base.settings.schema import StoreSettings
from spamd.learning.marks import entries
from spamd.store import ALL, open_store
from spamd.store.correspondents import Lookup, salts_in
from spamd.store.records import read_state
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.mail import message
from tests.support.processes import Server, free_port
from tests.support.product import COMMAND, Cli

READER, SALES = "reader@example.org", "sales@example.org"

_TLS_AND_FOLDERS = """
ssl = yes
ssl_cert = <@FOLDER@/server.pem
ssl_key = <@FOLDER@/server.pem
service imap-login {{
  inet_listener imaps {{
    port = {port}
  }}
}}
namespace inbox {{
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Trash {{
    auto = create
  }}
  mailbox Archive {{
    auto = create
  }}
}}
"""
_STAMPS = {
    None: "",
    "ham": "X-Spam-Status: No, score=-7.3 required=4.6 probability=0.0007\n",
    "spam": "X-Spam-Status: Yes, score=7.3 required=4.6 probability=0.9993\nX-Spam-Flag: YES\n",
}


class Running(Server):
    def __init__(self, cli, folder, *arguments):
        super().__init__([*COMMAND, "sync", *arguments], None, folder / "sync.log", cli.env)

    def is_ready(self):
        return "store:" in self.log


class Site:
    """Messages are known by their subjects."""

    def __init__(self, folder, running, config="", users=(READER,), prepare=lambda dovecot: None):
        self.dovecot, self.port = Dovecot(users=users), free_port()
        self.dovecot.configure(_TLS_AND_FOLDERS.format(port=self.port) + config)
        authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        pem.write_to_path(self.dovecot.folder / "server.pem")
        prepare(self.dovecot)
        running(self.dovecot)
        self.cli = Cli(folder, str(folder / "store.sqlite"))
        self.cli.env["SPAMD_IMAP_PASSWORD"] = PASSWORD
        self.account = ["--ca-file", self.ca_file, self.url()]

    def url(self, user=READER):
        return f"imaps://{user}{'@' if user else ''}127.0.0.1:{self.port}"

    def client(self, user=READER):
        tls = ssl.create_default_context(cafile=self.ca_file)
        client = IMAPClient("127.0.0.1", self.port, ssl_context=tls, timeout=60)
        client.plain_login(user, self.dovecot.users[user])
        return client

    def deliver(self, subject, folder="INBOX", *, called=None, days=0, seen=False, user=READER):
        date = formatdate(time.time() - days * 86400)
        header = f"Received: by mx.example.org; {date}\n{_STAMPS[called]}"
        raw = header.encode() + message(f"All about {subject}.", subject)
        with self.client(user) as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            client.append(folder, raw.replace(b"\n", b"\r\n"), ["\\Seen"] if seen else [])
        return raw

    def move(self, subject, source, target, how="move", user=READER):
        with self.client(user) as client:
            if not client.folder_exists(target):
                client.create_folder(target)
            client.select_folder(source)
            uids = client.search(["SUBJECT", subject, "UNDELETED"])
            assert uids
            (client.move if how == "move" else client.copy)(uids, target)
            if how == "copy and flag":
                client.delete_messages(uids)

    def sync(self, *options, status=0):
        return self.cli("sync", *self.account, *options, status=status)

    def marks(self, field="label"):
        with self._store() as store:
            found = entries(store)
        return {e.subject: getattr(e.mark, field) for e in found if e.standing == "holds"}

    def learned(self):
        with self._store() as store:
            state = read_state(store)
        return state.fitted_ham, state.fitted_spam

    def correspondents(self, *names):
        """Which of these people at example.com the site has written to."""
        addresses = {f"{name}@example.com": name for name in names}
        with self._store() as store:
            lookup = Lookup(salts_in(store.read({"meta": ALL})["meta"]), addresses, [], [])
            rows = store.read(lookup.wanted)
        return [name for each, name in addresses.items() if lookup.is_correspondent(rows, each)]

    def _store(self):
        return closing(open_store(StoreSettings(url=self.cli.env["SPAMD_STORE"])))
