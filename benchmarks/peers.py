"""bogofilter, rspamd and SpamAssassin, each learning from empty, with no network checks.

Each is a context manager. `score(raw)` gives its number and whether it says spam, and
`learn(raw, label)` teaches it. None reads the machine's own settings for its listeners or its data.
"""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from tests.support.dns import DnsServer
from tests.support.processes import Server, eventually, free_port, is_listening, program
from tests.support.redis_server import PASSWORD, RedisServer

# Debian 12 has an old rspamd, so scripts/benchmark installs Debian 13's in a root of its own.
RSPAMD_ROOT = Path(os.environ.get("RSPAMD_ROOT", "/var/cache/spamd-benchmarks/debian-13"))
# Its arguments are the root, a folder to share with it, and the command to run there.
_ENTER_ROOT = """
set -e
for folder in /dev /proc "$1"; do
    mkdir -p "$0$folder"
    mount --rbind "$folder" "$0$folder"
done
shift
exec chroot "$0" "$@"
"""


def _require_loopback_alone() -> None:
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        raise SystemExit("the other filters run only in a network namespace with loopback alone")


def processor_seconds(*servers: Server) -> float:
    parents = [psutil.Process(server.process.pid) for server in servers]
    family = [each for parent in parents for each in (parent, *parent.children(recursive=True))]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def _is_at_rest(server: Server) -> bool:
    with suppress(psutil.NoSuchProcess):
        before = processor_seconds(server)
        time.sleep(3)
        return processor_seconds(server) - before < 0.1
    return False


class _SlowServer(Server):
    def is_ready(self) -> bool:
        """At its first start, rspamd compiles its patterns before it listens."""
        return eventually(lambda: self.process.poll() is not None or is_listening(self.port), 300)


class Bogofilter(ExitStack):
    name = "bogofilter"
    _SPAM_CUTOFF, _UNKNOWN = 0.99, 0.52

    def __init__(self, home: Path) -> None:
        super().__init__()
        home.mkdir()
        self.command = [program("bogofilter"), "-C", "-d", str(home)]

    def score(self, raw: bytes) -> tuple[float, bool]:
        # Until it has learned something, it has no word list and prints nothing.
        number = float(self._run("-TT", raw) or self._UNKNOWN)
        return number, number >= self._SPAM_CUTOFF

    def learn(self, raw: bytes, label: str) -> None:
        self._run("-s" if label == "spam" else "-n", raw)

    def _run(self, option: str, raw: bytes) -> bytes:
        return subprocess.run([*self.command, option], input=raw, capture_output=True).stdout


class Rspamd(ExitStack):
    """Version 3.12, with its Bayes classifier alone, on Redis, with two scanning workers."""

    name = "rspamd"

    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home, self.redis = home, RedisServer(home)
        self.port, self._controller = free_port(), free_port()
        # Some rules look names up. This says at once that none exists.
        self._dns = DnsServer(home)

    def __enter__(self) -> "Rspamd":
        _require_loopback_alone()
        if not (RSPAMD_ROOT / "usr/bin/rspamd").exists():
            raise SystemExit(f"{RSPAMD_ROOT} has no rspamd: run scripts/benchmark")
        names = ("DBDIR", "RUNDIR", "LOGDIR", "CONFDIR", "LOCAL_CONFDIR")
        folders = [f"--var={name}={self._home}" for name in names]
        command = [program("unshare"), "--mount", "sh", "-c", _ENTER_ROOT, RSPAMD_ROOT, self._home]
        command += ["rspamd", "--no-fork", "--insecure", "--config", self._configure(), *folders]
        with ExitStack() as starting:
            starting.enter_context(self.redis)
            starting.enter_context(self._dns)
            self.server = _SlowServer(command, self.port, self._home / "rspamd.out")
            starting.enter_context(self.server)
            eventually(lambda: is_listening(self._controller))
            # It listens before it has compiled all its patterns and loaded its Redis scripts.
            eventually(lambda: _is_at_rest(self.server), 900)
            self.push(starting.pop_all())
        return self

    def _configure(self) -> Path:
        config = self._home / "rspamd.conf"
        config.write_text(json.dumps(self._config(), indent=1))
        return config

    def _config(self) -> dict[str, dict]:
        home, redis = str(self._home), {"servers": self.redis.address, "password": PASSWORD}
        return {
            "options": {
                "filters": "",
                "disable_monitoring": True,
                "dns": {"nameserver": [self._dns.address]},
                "pidfile": f"{home}/rspamd.pid",
                "tempdir": home,
                # This is inside its root, and saves compiling the same patterns at every start.
                "hs_cache_dir": "/var/lib/rspamd",
                # These four are as in Debian's options.inc.
                "url_tld": "/usr/share/publicsuffix/effective_tld_names.dat",
                "allow_raw_input": True,
                "words_decay": 600,
                "classify_headers": ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"],
            },
            "logging": {"type": "console", "level": "error"},
            "actions": {"add_header": 6, "reject": 15},
            "redis": redis,
            "group": {
                "statistics": {
                    "symbols": {"BAYES_HAM": {"weight": -3}, "BAYES_SPAM": {"weight": 5.1}}
                }
            },
            "classifier": {
                "bayes": {
                    **redis,
                    "backend": "redis",
                    "new_schema": True,
                    "tokenizer": {"name": "osb"},
                    "cache": {},
                    "min_tokens": 11,
                    "min_learns": 1,
                    "statfile": {"BAYES_HAM": {"spam": False}, "BAYES_SPAM": {"spam": True}},
                }
            },
            "worker": {
                "normal": {"bind_socket": f"127.0.0.1:{self.port}", "count": 2},
                "controller": {
                    "bind_socket": f"127.0.0.1:{self._controller}",
                    "secure_ip": "127.0.0.1",
                },
            },
        }

    def score(self, raw: bytes) -> tuple[float, bool]:
        symbols = self._post(self.port, "/checkv2", raw).get("symbols", {})
        number = sum(found["score"] for name, found in symbols.items() if name.startswith("BAYES_"))
        return number, number > 0

    def learn(self, raw: bytes, label: str) -> None:
        self._post(self._controller, f"/learn{label}", raw)

    def _post(self, port: int, path: str, raw: bytes) -> dict:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", path, raw)
            return json.loads(connection.getresponse().read() or "{}")


class WholeRspamd(Rspamd):
    """As Debian ships it, less its network checks."""

    name = "whole rspamd"
    # These ask the network, or judge a client, which a stored message does not have.
    _MODULES_OFF = (
        *("asn", "fuzzy_check", "rbl", "rspamd_update"),
        *("arc", "dkim", "dkim_signing", "dmarc", "spf", "whitelist"),
        *("greylist", "hfilter", "history_redis", "once_received"),
    )

    def _configure(self) -> Path:
        # Its settings name localhost, and a new root does not know that name.
        (RSPAMD_ROOT / "etc/hosts").write_text("127.0.0.1 localhost\n")
        shutil.copytree(RSPAMD_ROOT / "etc/rspamd", self._home, dirs_exist_ok=True)
        # It would download lists. Instead it gets the copies that it ships, where it has any.
        for module in (self._home / "modules.d").iterdir():
            text = re.sub(r'https?://[^"\s]+', "/nonexistent", module.read_text())
            module.write_text(text.replace("fallback+", ""))
        alone, off = self._config(), {"enabled": False}
        shared = ("disable_monitoring", "dns", "hs_cache_dir")
        options = {key: alone["options"][key] for key in shared}
        overrides = {
            "options.inc": options | {"filters": "chartable,regexp"},
            "logging.inc": alone["logging"],
            "redis.conf": alone["redis"],
            "classifier-bayes.conf": {"min_learns": 1},
            **{f"worker-{kind}.inc": off for kind in ("proxy", "fuzzy")},
            **{f"worker-{kind}.inc": worker for kind, worker in alone["worker"].items()},
            **{f"{module}.conf": off for module in self._MODULES_OFF},
        }
        (self._home / "override.d").mkdir(exist_ok=True)
        for name, settings in overrides.items():
            lines = [f"{key} = {json.dumps(value)};\n" for key, value in settings.items()]
            (self._home / "override.d" / name).write_text("".join(lines))
        return self._home / "rspamd.conf"

    def score(self, raw: bytes) -> tuple[float, bool]:
        answer = self._post(self.port, "/checkv2", raw)
        return answer["score"], answer["action"] in ("add header", "rewrite subject", "reject")


class SpamAssassin(ExitStack):
    """Bayes and the local rules that Debian ships."""

    name = "SpamAssassin"

    def __init__(self, home: Path) -> None:
        super().__init__()
        home.mkdir()
        home.chmod(0o777)
        self._port = free_port()
        # By its full path, since this project's command has the same name.
        command = ["/usr/sbin/spamd", "--local", "--nouser-config", "--allow-tell", "--syslog=null"]
        command += ["--username=nobody", f"--listen=127.0.0.1:{self._port}", "--max-children=1"]
        command += [f"--helper-home-dir={home}", "--max-conn-per-child=100000"]
        lines = [f"bayes_path {home}/bayes", "bayes_auto_learn 0", "bayes_auto_expire 0"]
        self._server = Server([*command, *(f"--cf={line}" for line in lines)], self._port)

    def __enter__(self) -> "SpamAssassin":
        _require_loopback_alone()
        self.enter_context(self._server)
        return self

    def score(self, raw: bytes) -> tuple[float, bool]:
        # Spam: True ; 7.1 / 5.0
        _, verdict, _, number, *_ = self._ask("CHECK", "", raw).partition("\r\n")[2].split()
        return float(number), verdict == "True"

    def learn(self, raw: bytes, label: str) -> None:
        self._ask("TELL", f"Set: local\r\nMessage-class: {label}\r\n", raw)

    def _ask(self, verb: str, fields: str, raw: bytes) -> str:
        with socket.create_connection(("127.0.0.1", self._port)) as connection:
            head = f"{verb} SPAMC/1.5\r\n{fields}Content-length: {len(raw)}\r\n\r\n"
            connection.sendall(head.encode() + raw)
            connection.shutdown(socket.SHUT_WR)
            return connection.makefile(encoding="latin-1", newline="").read()
