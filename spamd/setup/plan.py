"""The steps from the site as it is to the site that the operator asks for. This is pure."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import tomlkit

from spamd.base.errors import SpamdError
from spamd.base.network import Endpoint
from spamd.base.settings import Settings
from spamd.base.settings.conflicts import conflicts
from spamd.base.settings.load import SYSTEM_CONFIG, parse_settings
from spamd.setup import dovecot, postfix, redis_server
from spamd.setup.site import COMMANDS, HOME, PORTS_TO_TRY, UNITS, USUAL_PORTS, Site, under
from spamd.setup.steps import Await, Copy, Note, Run, Step, Write, WriteUnit, shipped

Mode = Literal["observe", "tag", "reject"]


@dataclass(frozen=True)
class Wish:
    domains: tuple[str, ...] = ()
    redis: bool = False
    maildirs: str | None = None
    # None leaves the mode as it is.
    mode: Mode | None = None
    reject_threshold: float | None = None


def plan(site: Site, wish: Wish) -> list[Step]:
    before = site.files.get(SYSTEM_CONFIG)
    text = _settings_text(site, wish)
    settings = parse_settings(text)
    if problems := conflicts(settings):
        raise SpamdError("\n".join(problems))

    steps = [*(site.redis.prepare() if site.redis else ()), *_user_and_command(site, wish)]
    if text != before:
        steps += [Copy(SYSTEM_CONFIG)] if before is not None else []
        steps.append(Write(SYSTEM_CONFIG, text, before or ""))
    if wish.mode in ("tag", "reject"):
        steps += _filing(site)
    units = list(_units(site, wish.maildirs or site.maildirs))
    steps += units
    new = [step.path.name for step in units if isinstance(step, Write)]
    if new:
        steps.append(Run("systemctl", "daemon-reload"))
    if started := [unit for unit in new if unit != "spamd-backup.service"]:
        steps.append(Run("systemctl", "enable", "--now", *started))
    if text != before and f"{site.name}.service" not in new:
        steps.append(Run("systemctl", "restart", site.name))

    milter = _only_milter(settings)
    if not (milter and site.mail_server):
        return [*steps, Note("docs/placements/ has the lines for your mail server")]
    into_postfix = list(postfix.put_in(site.mail_server, milter, settings.quarantine.release_to))
    if any(isinstance(step, Run) for step in steps + into_postfix):
        steps.append(Await(site.name, milter.host, milter.port))
    return steps + into_postfix


def plan_removal(site: Site) -> list[Step]:
    milter = site.settings and _only_milter(site.settings)
    if not (milter and site.mail_server):
        raise SpamdError(f"{SYSTEM_CONFIG} does not run spamd as a milter of Postfix")
    return list(postfix.take_out(site.mail_server, milter))


def files_only(steps: list[Step], root: Path) -> list[Step]:
    kept = (step for step in steps if isinstance(step, Write | Copy))
    return [replace(step, path=under(root, step.path)) for step in kept]


def _only_milter(settings: Settings) -> Endpoint | None:
    """With the SMTP proxy open as well, a milter on port 25 would filter mail twice."""
    milter = settings.milter.listen
    return milter if milter and milter.port and not settings.proxy.listen else None


def _settings_text(site: Site, wish: Wish) -> str:
    values: dict[str, object] = {}
    known = site.settings.senders.own_domains if site.settings else ()
    if added := [domain for domain in wish.domains if domain not in known]:
        values["senders.own_domains"] = [*known, *added]
    if not site.settings:
        if not wish.domains:
            raise SpamdError("name your mail domain, as in: spamd setup --domain example.org")
        values |= {"store.url": redis_server.URL if wish.redis else None, "proxy.observe": True}
        values |= {"proxy.workers": 2, **_free_addresses(site)}
    elif wish.redis and site.settings.store.url != redis_server.URL:
        raise SpamdError(f"{SYSTEM_CONFIG} names another store: docs/stores.md says how to move it")
    if wish.mode:
        values["proxy.observe"] = True if wish.mode == "observe" else None
        values["filter.reject_threshold"] = wish.reject_threshold

    start = "# docs/settings.md lists every setting. After a change, run spamd check and restart.\n"
    document = tomlkit.parse(site.files.get(SYSTEM_CONFIG, start))
    for key, value in values.items():
        section, name = key.split(".")
        if value is not None:
            document.setdefault(section, tomlkit.table())[name] = value
        elif name in document.get(section, {}):
            del document[section][name]
    return tomlkit.dumps(document)


def _free_addresses(site: Site) -> dict[str, str]:
    taken = {*site.busy_ports, *(site.mail_server.ports if site.mail_server else ())}
    addresses = {}
    for key, usual in USUAL_PORTS.items():
        port = min(set(range(usual, usual + PORTS_TO_TRY)) - taken, default=None)
        if port is None:
            raise SpamdError(f"port {usual} and the next ones are taken, so {key} has none")
        taken.add(port)
        addresses[key] = f"127.0.0.1:{port}"
    if site.mail_server and (service := site.mail_server.release_service):
        addresses["quarantine.release_to"] = service.partition("/")[0]
    return addresses


def _user_and_command(site: Site, wish: Wish) -> Iterator[Step]:
    if not site.has_user:
        options = ["--system", "--user-group", "--home-dir", str(HOME)]
        options += ["--groups", "redis"] if wish.redis else []
        yield Run("useradd", *options, "--shell", "/usr/sbin/nologin", site.user)
        yield Run("install", "-d", "-o", site.user, "-g", site.user, "-m", "700", str(HOME))
    elif wish.redis and not site.settings:
        yield Run("usermod", "--append", "--groups", "redis", site.user)
    if not site.has_command:
        if site.name != "spamd":
            yield Note(f"SpamAssassin has the name spamd, so our command and unit are {site.name}")
        yield Run("ln", "-s", site.program, str(COMMANDS / site.name))


def _units(site: Site, maildirs: str | None) -> Iterator[Step]:
    names = ["spamd.service", "spamd-backup.service", "spamd-backup.timer"]
    if maildirs:
        names.append("spamd-sync.service")
    elif UNITS / "spamd-sync.service" not in site.files:
        yield Note("no Maildirs were found, so give --maildirs, or sync over IMAP: docs/sync.md")
    # systemd expands % and $ even between quotes.
    quoted = re.sub("[%$]", r"\g<0>\g<0>", json.dumps(maildirs, ensure_ascii=False))
    for name in names:
        path = UNITS / name.replace("spamd.", f"{site.name}.")
        text = shipped(name).replace("/opt/spamd/bin/spamd", site.program)
        text = text.replace("User=spamd", f"User={site.user}")
        text = text.replace(f'"{dovecot.USUAL_MAILDIRS}"', quoted)
        if path not in site.files:
            yield WriteUnit(path, text)
        elif site.files[path] != text:
            yield Note(f"{path} differs from ours, and is kept: delete it to have it written again")


def _filing(site: Site) -> Iterator[Step]:
    if not site.mailboxes:
        yield Note("Dovecot is not here, so have your mailboxes file X-Spam-Flag: YES into Junk")
    elif dovecot.CONFIG not in site.files:
        if not site.has_sieve:
            raise SpamdError("Dovecot needs Sieve to file spam: run apt install dovecot-sieve")
        yield from site.mailboxes.rule_for_junk()
        if site.mail_server and not site.mail_server.delivers_to_dovecot:
            yield Note("the rule for Junk works only on mail that Postfix delivers through Dovecot")
