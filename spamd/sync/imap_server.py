"""Connect and log in to an IMAP server."""

import os
import re
import shlex
import ssl
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from spamd.base.errors import SpamdError
from spamd.base.settings import read_secret

USER_VARIABLE = "SPAMD_IMAP_USER"

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Password:
    secret: str = field(repr=False)
    master_user: str | None = None

    def present(self, client: IMAPClient, user: str) -> None:
        if self.master_user:
            client.plain_login(self.master_user, self.secret, user)
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN takes only ASCII.
            client.plain_login(user, self.secret)
        else:
            client.login(user, self.secret)


@dataclass(frozen=True)
class Token:
    """An OAuth 2 access token. It soon expires, so it is fetched again for each login."""

    # The file that holds it, or the command line that prints it.
    source: Path | str

    def present(self, client: IMAPClient, user: str) -> None:
        if client.has_capability("AUTH=OAUTHBEARER"):
            client.oauthbearer_login(user, self._fetch(user))
        elif client.has_capability("AUTH=XOAUTH2"):
            client.oauth2_login(user, self._fetch(user))
        else:
            raise SpamdError("the server offers no OAuth 2 login (OAUTHBEARER or XOAUTH2)")

    def _fetch(self, user: str) -> str:
        source = self.source
        token = (read_secret(source) if isinstance(source, Path) else _run(source, user)).strip()
        if not re.fullmatch(r"[!#-~]+", token):
            giver = source if isinstance(source, Path) else "the token command"
            raise SpamdError(f"{giver}: expected the access token alone, on one line")
        return token


def _run(command: str, user: str) -> str:
    """The command line may hold a secret, so no error quotes it."""
    try:
        done = subprocess.run(
            shlex.split(command) or [""],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {USER_VARIABLE: user},
            timeout=_TIMEOUT_SECONDS,
            errors="replace",
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SpamdError(f"the token command took over {_TIMEOUT_SECONDS} seconds") from None
    except (OSError, ValueError) as error:
        raise SpamdError(f"the token command cannot be run: {error}") from None
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise SpamdError(f"the token command exited with {done.returncode}: {said}")
    return done.stdout


@dataclass(frozen=True)
class ImapServer:
    host: str
    port: int
    starttls: bool
    tls: ssl.SSLContext
    credentials: Password | Token

    def log_in(self, user: str) -> IMAPClient:
        client = IMAPClient(
            self.host,
            self.port,
            ssl=not self.starttls,
            ssl_context=self.tls,
            timeout=_TIMEOUT_SECONDS,
        )
        try:
            _stop_when_throttled(client)
            if self.starttls:
                client.starttls(self.tls)
            self.credentials.present(client, user)
            _introduce(client)
        except BaseException:
            hang_up(client)
            raise
        return client


def _stop_when_throttled(client: IMAPClient) -> None:
    """Gmail says "OK Success [THROTTLED]", and IMAPClient has no public way to see an OK's text."""
    complete = client._imap._command_complete

    def checked(command: str, tag: bytes) -> tuple[str, list[bytes]]:
        status, (text,) = complete(command, tag)
        if b"[THROTTLED]" in text:
            raise IMAPClientAbortError(text.decode(errors="replace"))
        return status, [text]

    client._imap._command_complete = checked


def _introduce(client: IMAPClient) -> None:
    """NetEase opens no folder until the client has named itself (RFC 2971)."""
    try:
        client.id_({"name": "spamd"})
    except IMAPClientAbortError:
        raise
    except IMAPClientError:
        # Other servers work without it.
        return


def hang_up(client: IMAPClient) -> None:
    with suppress(OSError):
        client.shutdown()
