"""The accounts of those who may use the page.

They are kept in a file and not in the store, so that an operator can log in to see why the store
is down. Each line is NAME:scrypt:SALT:HASH, or a comment that starts with #.
"""

import hashlib
import hmac
import os
import re
import secrets
import unicodedata
from pathlib import Path

from spamd.base.errors import SpamdError
from spamd.base.folders import data_folder
from spamd.base.settings.schema import WebSettings
from spamd.store.sqlite_files import create_private

_SHORTEST_PASSWORD = 8
_NAME = re.compile(r"\w[\w.@+-]{0,59}")
_LINE = re.compile(r"([^:]+):(scrypt:[0-9a-f]{32}:[0-9a-f]{64})")


def account_name(typed: str) -> str:
    # In lower case, İ would become an i with a second dot, which no keyboard has.
    return unicodedata.normalize("NFKC", typed).strip().replace("İ", "i").lower()


def _is_name(name: str) -> bool:
    # Hindi, Thai and many other scripts write vowels as marks, which \w leaves out.
    return bool(_NAME.fullmatch("".join("-" if _is_mark(each) else each for each in name)))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def hash_password(password: str, salt: str = "") -> str:
    salt = salt or secrets.token_hex(16)
    # Keyboards differ in how they spell an accented letter.
    secret = unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
    key = hashlib.scrypt(secret, salt=salt.encode(), n=2**14, r=8, p=5, dklen=32)
    return f"scrypt:{salt}:{key.hex()}"


def is_password(password: str, hashed: str) -> bool:
    """An empty hash takes as long as a real one, so the time does not show which names exist."""
    salt = hashed.split(":")[1] if hashed else ""
    return hmac.compare_digest(hash_password(password, salt), hashed)


class Operators:
    """Every method reads the file, so a change holds at once."""

    def __init__(self, settings: WebSettings) -> None:
        self.file = settings.operators_file or data_folder() / "operators"

    def hashes(self) -> dict[str, str]:
        """The password hashes, by account name."""
        found = {}
        for number, line in enumerate(self._lines(), 1):
            if (account := _LINE.fullmatch(line)) and _is_name(account[1]):
                found[account[1]] = account[2]
            elif line and not line.startswith("#"):
                raise SpamdError(f"{self.file}: line {number} is damaged; delete that line")
        return dict(sorted(found.items()))

    def set_password(self, name: str, password: str) -> bool:
        """Returns whether the account is new."""
        name, hashes = account_name(name), self.hashes()
        if not _is_name(name):
            raise SpamdError(f"expected a name of up to 60 letters, digits and . @ + - _: {name}")
        if len(password) < _SHORTEST_PASSWORD:
            raise SpamdError(f"a password needs {_SHORTEST_PASSWORD} or more characters")
        self._write(name, hash_password(password))
        return name not in hashes

    def remove(self, name: str) -> None:
        if account_name(name) not in self.hashes():
            raise SpamdError(f"{self.file} has no operator named {name}")
        self._write(account_name(name), "")

    def _lines(self) -> list[str]:
        try:
            lines = self.file.read_text("utf-8-sig", "replace").splitlines()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise SpamdError(f"{self.file}: {error.strerror}") from None
        return [line.strip() for line in lines]

    def _write(self, name: str, hashed: str) -> None:
        """Change one account, or remove it if `hashed` is empty. Comments stay where they are."""
        lines = self._lines()
        own = [number for number, line in enumerate(lines) if line.startswith(f"{name}:")]
        lines = [line for number, line in enumerate(lines) if number not in own]
        if hashed:
            lines.insert(min(own, default=len(lines)), f"{name}:{hashed}")
        draft = Path(f"{self.file}.{secrets.token_hex(8)}")
        try:
            self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
            create_private(draft, like=self.file if self.file.exists() else self.file.parent)
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_NOFOLLOW), "w", encoding="utf-8"
            ) as file:
                file.writelines(f"{line}\n" for line in lines)
            draft.replace(self.file)
        except OSError as error:
            raise SpamdError(f"{self.file}: {error.strerror}") from None
