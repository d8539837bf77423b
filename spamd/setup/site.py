"""What the machine is like now. Nothing here changes it."""

import glob
import os
import pwd
import shutil
import socket
import sysconfig
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spamd.base.settings import Settings, load_settings
from spamd.base.settings.load import SYSTEM_CONFIG, SYSTEM_STORE
from spamd.setup import dovecot, postfix
from spamd.setup.redis_server import RedisServer, ask_redis

UNITS = Path("/etc/systemd/system")
COMMANDS = Path("/usr/local/bin")
HOME = SYSTEM_STORE.parent
# For the command, the unit or the user, if SpamAssassin has the name "spamd".
OTHER_NAME = "spamd-filter"
USUAL_PORTS = {"milter.listen": 10027, "quarantine.release_to": 10026, "web.listen": 8025}
PORTS_TO_TRY = 20


@dataclass(frozen=True)
class Site:
    program: str
    # The text of each file that setup would write, if it is there already.
    files: dict[Path, str] = field(default_factory=dict)
    settings: Settings | None = None
    name: str = "spamd"
    user: str = "spamd"
    has_user: bool = False
    has_command: bool = False
    has_sieve: bool = True
    busy_ports: frozenset[int] = frozenset()
    maildirs: str | None = dovecot.USUAL_MAILDIRS
    mail_server: postfix.Postfix | None = None
    mailboxes: dovecot.Dovecot | None = field(default_factory=dovecot.Dovecot)
    redis: RedisServer | None = None


def survey_files(root: Path) -> Site:
    """All that the files under `root` tell. No program is asked."""
    units = (UNITS / unit.name for unit in under(root, UNITS).glob("spamd*") if unit.is_file())
    paths = [SYSTEM_CONFIG, dovecot.CONFIG, *units]
    config = under(root, SYSTEM_CONFIG)
    settings = load_settings(config) if config.exists() else None
    files = {
        path: under(root, path).read_text(encoding="utf-8-sig")
        for path in paths
        if under(root, path).exists()
    }
    theirs = [f"{top}/lib/systemd/system/spamd.service" for top in ("", "/usr")]
    theirs += ["/usr/sbin/spamd", f"{UNITS}/spamd.service"]
    is_ours = str(SYSTEM_CONFIG) in files.get(UNITS / "spamd.service", "")
    clashes = not is_ours and any(os.path.lexists(under(root, Path(path))) for path in theirs)
    name = OTHER_NAME if clashes or UNITS / f"{OTHER_NAME}.service" in files else "spamd"
    return Site(f"{sysconfig.get_path('scripts')}/spamd", files, settings, name)


def survey(*, with_redis: bool) -> Site:
    site = survey_files(Path("/"))
    homes = {user.pw_name: user.pw_dir for user in pwd.getpwall()}
    user = "spamd" if homes.get("spamd", str(HOME)) == str(HOME) else OTHER_NAME
    mailboxes = dovecot.ask_dovecot() if shutil.which("doveconf") else None
    patterns = mailboxes.maildirs if mailboxes else []
    in_use = [pattern for pattern in patterns if glob.glob(f"{pattern}/cur")]  # noqa: PTH207
    ports = (usual + more for usual in USUAL_PORTS.values() for more in range(PORTS_TO_TRY))
    return Site(
        site.program,
        site.files,
        site.settings,
        site.name,
        user,
        has_user=user in homes,
        has_command=os.path.lexists(COMMANDS / site.name),
        has_sieve=bool(shutil.which("sievec")),
        busy_ports=frozenset(filter(_is_busy, ports)),
        maildirs=next(iter(in_use + patterns), None),
        mail_server=postfix.ask_postfix() if postfix.MAIN.exists() else None,
        mailboxes=mailboxes,
        redis=ask_redis() if with_redis else None,
    )


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _is_busy(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return False
    return True
