"""Read the config file, and lay the command line's options over it."""

import tomllib
from collections.abc import Mapping
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any

import msgspec

from spamd.base.errors import SpamdError
from spamd.base.network import looks_like_url
from spamd.base.settings.schema import Settings

SYSTEM_CONFIG = Path("/etc/spamd/spamd.toml")
SYSTEM_STORE = Path("/var/lib/spamd/spamd.sqlite")
SYSTEM_QUARANTINE = Path("/var/lib/spamd/quarantine")
SYSTEM_OPERATORS = Path("/var/lib/spamd/operators")
_USUAL_LISTEN = "127.0.0.1:10025"
_FOR_SMTP_ONLY = ("trusted_peers", "proxy_protocol", "after_queue", "tls_certificate")


def load_settings(path: Path | None, options: Mapping[str, object] | None = None) -> Settings:
    """`options` has keys such as "filter.threshold". Those that are None are not applied."""
    values = _read(path or SYSTEM_CONFIG, required=path is not None)
    path = path or SYSTEM_CONFIG
    folder = path.absolute().parent
    url = _convert(values, folder, str(path)).store.url
    if url and not looks_like_url(url):
        values["store"]["url"] = str(folder / expanduser(url))
    if path == SYSTEM_CONFIG and path.exists():
        # Otherwise a command under sudo would use root's own files, which the service never reads.
        values.setdefault("quarantine", {}).setdefault("path", str(SYSTEM_QUARANTINE))
        values.setdefault("web", {}).setdefault("operators_file", str(SYSTEM_OPERATORS))
        if not url:
            values.setdefault("store", {})["url"] = str(SYSTEM_STORE)

    given = {key: value for key, value in (options or {}).items() if value is not None}
    if given.get("store.url", url) != url:
        # The file's passwords and Sentinels are only for the store that the file names.
        for name in ("password_file", "sentinels", "sentinel_password_file"):
            values.get("store", {}).pop(name, None)
    for key, value in given.items():
        section, name = key.split(".")
        values.setdefault(section, {})[name] = value
    return _convert(_with_doors(values), folder, "command line")


def parse_settings(text: str) -> Settings:
    """Check the text that is about to become the system's file."""
    return _convert(_with_doors(tomllib.loads(text)), SYSTEM_CONFIG.parent, str(SYSTEM_CONFIG))


def _with_doors(values: dict[str, Any]) -> dict[str, Any]:
    """The SMTP door is open if it has settings of its own, or if no other door is."""
    proxy = values.get("proxy", {})
    if (
        values.get("upstream")
        or any(map(proxy.get, _FOR_SMTP_ONLY))
        or not any(values.get(door, {}).get("listen") for door in ("milter", "spamc"))
    ):
        values.setdefault("proxy", {}).setdefault("listen", _USUAL_LISTEN)
    return values


def read_secret(path: Path) -> str:
    try:
        secret = path.read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:
        raise SpamdError(f"{path}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    if not secret:
        raise SpamdError(f"{path}: expected a password, but the file is empty")
    return secret


def _read(path: Path, *, required: bool) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return {}
        raise SpamdError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise SpamdError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SpamdError(f"{path}: not valid TOML: {error}") from None


def _convert(values: dict[str, Any], folder: Path, source: str) -> Settings:
    try:
        return msgspec.convert(values, Settings, dec_hook=partial(_from_string, folder))
    except msgspec.ValidationError as error:
        from spamd.base.settings.complaint import complaint

        raise SpamdError(f"{source}: {complaint(error)}") from None


def _from_string(folder: Path, kind: type, value: object) -> object:
    if not isinstance(value, str):
        raise ValueError(f"expected text in quotes, got {value!r}")
    return folder / expanduser(value) if kind is Path else kind(value)
