"""The accounts of those who may use the page.

They are kept in a file and not in the store, so that an operator can log in to see why the store
is down. Each line is NAME:scrypt:SALT:HASH.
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
_NAME = r"\w[\w.@+-]{0,59}"
_LINE = re.compile(rf"({_NAME}):(scrypt:[0-9a-f]{{32}}:[0-9a-f]{{64}})")


def account_name(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()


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
        try:
            lines = self.file.read_text("utf-8-sig", "replace").splitlines()
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SpamdError(f"{self.file}: {error.strerror}") from None
        found = {}
        for number, line in enumerate(map(str.strip, lines), 1):
            if account := _LINE.fullmatch(line):
                found[account[1]] = account[2]
            elif line:
                raise SpamdError(f"{self.file}: line {number} is damaged; delete that line")
        return found

    def set_password(self, name: str, password: str) -> bool:
        """Returns whether the account is new."""
        name, hashes = account_name(name), self.hashes()
        if not re.fullmatch(_NAME, name):
            raise SpamdError(f"expected a name of up to 60 letters, digits and . @ + - _: {name}")
        if len(password) < _SHORTEST_PASSWORD:
            raise SpamdError(f"a password needs {_SHORTEST_PASSWORD} or more characters")
        self._write(hashes | {name: hash_password(password)})
        return name not in hashes

    def remove(self, name: str) -> None:
        hashes = self.hashes()
        if not hashes.pop(account_name(name), None):
            raise SpamdError(f"{self.file} has no operator named {name}")
        self._write(hashes)

    def _write(self, hashes: dict[str, str]) -> None:
        draft = Path(f"{self.file}.{secrets.token_hex(8)}")
        try:
            self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
            create_private(draft, like=self.file if self.file.exists() else self.file.parent)
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_NOFOLLOW), "w", encoding="utf-8"
            ) as file:
                file.writelines(f"{name}:{hashed}\n" for name, hashed in sorted(hashes.items()))
            draft.replace(self.file)
        except OSError as error:
            raise SpamdError(f"{self.file}: {error.strerror}") from None
