"""A private copy of this machine, with spamd installed from its wheel.

It is a mount namespace in which /etc, /opt, /usr/local and /var are copy-on-write and /run is
empty. So recipes run with their real paths, users and groups, and the machine stays as it was.
"""

import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Server, free_port, program

_ENV = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/var/home",
    "LANG": "C.UTF-8",
}

_SET_UP = """
mount -t tmpfs tmpfs /run
for folder in /etc /opt /usr/local /var; do
  layer=/run/layers$folder
  mkdir -p $layer/upper $layer/work
  mount -t overlay overlay -o lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work $folder
done
rm -rf /etc/spamd /opt/spamd /usr/local/bin/spamd /var/lib/spamd* /var/lib/redis/* /var/vmail
rm -f /etc/postfix/main.cf /etc/systemd/system/spamd*
"""
# No systemd runs here. This hands its arguments to Machine.run, and waits until that has acted.
_SYSTEMCTL = """#!/bin/sh
echo "$@" > /run/systemctl.new && mv /run/systemctl.new /run/systemctl
while [ -e /run/systemctl ] || [ -e /run/systemctl.taken ]; do sleep 0.05; done
"""


def recipe(page, containing):
    """The one fenced block of docs/`page` that contains this text."""
    blocks = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (found,) = (block for block in blocks if containing in block)
    return found


def _open_up(paths):
    """Shell lines that let every user reach these paths, though they lie in a private home."""
    closed = {
        path: above
        for path in sorted({Path(path).resolve() for path in paths})
        for above in path.parents
        if not above.stat().st_mode & 0o001
    }
    lines = [f"mount --mkdir --bind {path} /run/kept{path}" for path in closed]
    lines += [f"mount -t tmpfs -o mode=755 tmpfs {above}" for above in set(closed.values())]
    return lines + [f"mount --mkdir --bind /run/kept{path} {path}" for path in closed]


class Machine(Server):
    def __init__(self, folder, running):
        if subprocess.run([program("unshare"), "--mount", "true"], check=False).returncode:
            pytest.skip("this needs the right to make a mount namespace")
        self._folder, self._running = folder, running
        # The units that `systemctl` really starts, and those that it has started.
        self.startable, self.units = {"redis-server"}, {}
        lines = [_SET_UP, *_open_up([sys.base_prefix, sys.prefix, ROOT]), "echo ready"]
        script = "\n".join([*lines, "exec sleep infinity"])
        super().__init__(["unshare", "--mount", "sh", "-ec", script], 0, folder / "machine.log")

    def is_ready(self):
        return "ready" in self.log

    @property
    def enter(self):
        """Put this before a command to run it on the private machine."""
        return [program("nsenter"), f"--target={self.process.pid}", "--mount"]

    def path(self, path):
        return Path(f"/proc/{self.process.pid}/root{path}")

    def run(self, script, typed="", status=0):
        """As root, outside the checkout."""
        command = [*self.enter, "sh", "-ec", "cd /\n" + script.replace("sudo ", "")]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                command, env=_ENV, stdin=subprocess.PIPE, stdout=output, stderr=errors, text=True
            )
            with process.stdin:
                process.stdin.write(typed)
            while process.poll() is None:
                if (request := self.path("/run/systemctl")).exists():
                    words = request.read_text().split()
                    request.rename(taken := request.with_suffix(".taken"))
                    self._systemctl(*words)
                    taken.unlink()
                time.sleep(0.02)
            output.seek(0), errors.seek(0)
            said, complained = output.read(), errors.read()
        assert process.returncode == status, said + complained
        return said + complained if status else said

    def _systemctl(self, verb, *arguments):
        names = {argument.removesuffix(".service") for argument in arguments}
        for name in sorted(names & self.startable) if verb in ("enable", "restart") else ():
            if name in self.units:
                self.units[name].process.terminate()
                assert self.units[name].process.wait(60) == 0
            if name == "redis-server":
                self.start_redis()
            else:
                self.units[name] = self.start_unit(f"{name}.service", lambda: True)

    def start_redis(self):
        def is_ready():
            return log.exists() and "eady to accept connections" in log.read_text()

        (log := self.path("/var/log/redis/redis-server.log")).unlink(missing_ok=True)
        unit = "/lib/systemd/system/redis-server.service"
        self.units["redis-server"] = self.start_unit(unit, is_ready)

    def install_wheel(self):
        """As the first week's venv and pip lines do, but with the libraries of the tests."""
        self.path("/usr/local/bin/systemctl").write_text(_SYSTEMCTL)
        self.redis_port = free_port()
        self.run(f"""
            chmod 755 /usr/local/bin/systemctl
            if id spamd; then userdel spamd; fi
            id vmail || useradd --user-group vmail
            sed -i 's/^port .*/port {self.redis_port}/' /etc/redis/redis.conf
            {sys.executable} -m venv --without-pip /opt/spamd
            echo {sysconfig.get_path("purelib")} > $(echo /opt/spamd/lib/*/site-packages)/tests.pth
            (cd {ROOT} && {sys.executable} -m hatchling build -t wheel -d /run/dist)
            /opt/spamd/bin/python -m pip install -q --no-deps --no-index -I /run/dist/*.whl
        """)
        return self

    def install(self, *, with_redis=True):
        """With no mail server and no daemon. The user vmail is there to own mail."""
        self.install_wheel()
        settings = "dns.lookups = false\nspamc.listen = '/run/spamd/spamc'\n"
        if with_redis:
            self.start_redis()
            settings += "store.url = 'unix:///run/redis/redis-server.sock'\n"
        self.run("mkdir /etc/spamd; cat > /etc/spamd/spamd.toml", settings)
        options = "--maildirs '/var/vmail/*/*/Maildir'" + " --redis" * with_redis
        self.run(f"/opt/spamd/bin/spamd setup --yes {options}")
        return self

    def train(self):
        """It learns the starter corpus."""
        self.run(f"spamd train --ham {ROOT}/corpus/ham --spam {ROOT}/corpus/spam")
        return self

    def unit_command(self, unit):
        """Runs ExecStart with the unit's user, groups and capabilities, but not its sandbox."""
        self.run(self._folders(unit))
        values = self._values(unit)
        user, capability = values["User"], values.get("AmbientCapabilities", "")
        capabilities = "-all" + capability.lower().replace("cap_", ",+")
        command = values["ExecStart"].replace("$$", "$").replace("%%", "%")
        return [
            *self.enter,
            *("setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--no-new-privs"),
            *(f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"),
            *shlex.split(command),
        ]

    def start_unit(self, unit, is_ready):
        server = Server(self.unit_command(unit), 0, self._folder / f"{Path(unit).name}.log", _ENV)
        server.is_ready = is_ready
        return self._running(server)

    def _values(self, unit):
        text = self.path(Path("/etc/systemd/system", unit)).read_text()
        return dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))

    def _folders(self, unit):
        """Shell lines that make the folders which systemd makes for the unit."""
        values = self._values(unit)
        return "".join(
            f"install -d -o {values['User']} -g {values['User']}"
            f" -m {values.get(f'{kind}DirectoryMode', 755)} {top}/{name}\n"
            for kind, top in (("State", "/var/lib"), ("Runtime", "/run"))
            for name in values.get(f"{kind}Directory", "").split()
        )
