"""Turn the paths, patterns and URLs of a command line into accounts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from spamd.base.errors import SpamdError
from spamd.base.settings import read_secret
from spamd.base.tls import client_context
from spamd.mailboxes import FolderPolicy
from spamd.mailboxes.patterns import expand
from spamd.sync.imap import ImapAccount
from spamd.sync.imap_server import ImapServer, Password, Token
from spamd.sync.maildir import MaildirAccount
from spamd.sync.source import Account

PASSWORD_VARIABLE = "SPAMD_IMAP_PASSWORD"

_PORTS = {"imaps": 993, "imap": 143}
_COMMENT = re.compile(r"(^|\s)#.*")


@dataclass(frozen=True)
class AccountOptions:
    by: str | None = None
    password_file: Path | None = None
    token_file: Path | None = None
    token_command: str | None = None
    ca_file: Path | None = None
    master_user: str | None = None
    users_file: Path | None = None


class _Url(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str


class Accounts:
    """Patterns and the file of users are read at each iteration, so new users are found."""

    def __init__(self, given: Sequence[str], options: AccountOptions, policy: FolderPolicy) -> None:
        if "" in given:
            raise SpamdError("the path of an account is empty")
        self._options, self._policy = options, policy
        self._paths = [text for text in given if "://" not in text]
        urls = [_parse_url(text) for text in given if "://" in text]
        self._logins = [url.user for url in urls if url.user]
        self._server = _server(urls, options) if urls else None
        opens_all = options.master_user or options.token_file or options.token_command
        if options.users_file and not (urls and opens_all):
            raise SpamdError("--users needs imaps://HOST, and --master-user or a token")
        if len(self._logins) < len(urls) and not options.users_file:
            raise SpamdError("name the user, as in imaps://USER@HOST, or give --users")

    def __iter__(self) -> Iterator[Account]:
        for pattern in self._paths:
            for path in expand(pattern):
                yield MaildirAccount(Path(path), self._policy, self._options.by)
        if self._server:
            listed = _read_users(self._options.users_file) if self._options.users_file else []
            for login in dict.fromkeys([*self._logins, *listed]):
                yield ImapAccount(self._server, login, self._policy, self._options.by)


def _parse_url(text: str) -> _Url:
    """No error quotes the text, which may hold a password."""
    wrong = SpamdError("expected a Maildir's path, imaps://USER@HOST[:PORT], or imap:// likewise")
    try:
        url = urlsplit(text)
        port = url.port or _PORTS.get(url.scheme)
    except ValueError:
        raise wrong from None
    if url.password is not None:
        raise SpamdError(
            f"other users can see a password in a URL: use --password-file or {PASSWORD_VARIABLE}"
        )
    has_more = url.path.strip("/") or url.query or url.fragment
    if url.scheme not in _PORTS or not url.hostname or not port or has_more:
        raise wrong
    return _Url(url.scheme, url.hostname, port, unquote(url.username or ""))


def _server(urls: list[_Url], options: AccountOptions) -> ImapServer:
    if len({(url.scheme, url.host, url.port) for url in urls}) > 1:
        raise SpamdError("one password must not go to several servers: run one sync for each")
    scheme, host, port, _ = urls[0]
    credentials = _credentials(options)
    return ImapServer(host, port, scheme == "imap", client_context(options.ca_file), credentials)


def _credentials(options: AccountOptions) -> Password | Token:
    if token := options.token_file or options.token_command:
        both = options.token_file and options.token_command
        if both or options.password_file or options.master_user:
            raise SpamdError("give one of --token-file and --token-command, and no other login")
        return Token(token)
    if options.password_file:
        return Password(read_secret(options.password_file), options.master_user)
    if password := os.environ.get(PASSWORD_VARIABLE):
        return Password(password, options.master_user)
    raise SpamdError(
        f"IMAP needs a password or a token: give --password-file, {PASSWORD_VARIABLE},"
        " --token-file or --token-command"
    )


def _read_users(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpamdError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        text = None
    # UTF-16 without a byte order mark is valid UTF-8, but full of NULs.
    if text is None or "\0" in text:
        raise SpamdError(f"{path}: not UTF-8 text; save it as UTF-8")
    lines = (_COMMENT.sub("", line).strip() for line in text.splitlines())
    if users := list(filter(None, lines)):
        return users
    raise SpamdError(f"{path}: expected one user a line, but it names none")
