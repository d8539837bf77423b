"""Prepare Debian's Redis for spamd, and keep all that it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import redis

from spamd.base.errors import SpamdError
from spamd.setup.steps import Append, Copy, Run, SaveEveryChange, Step, shipped

CONFIG = Path("/etc/redis/redis.conf")
SOCKET = "/run/redis/redis-server.sock"
URL = f"unix://{SOCKET}"


@dataclass(frozen=True)
class RedisServer:
    url: str
    is_empty: bool
    saves_every_change: bool
    has_our_socket: bool

    def prepare(self) -> Iterator[Step]:
        if not (self.saves_every_change and self.has_our_socket):
            yield Copy(CONFIG)
        # This comes first, so that the restart loses nothing even if Redis made no snapshots.
        if not self.saves_every_change:
            yield SaveEveryChange(self.url)
        if not self.has_our_socket:
            lines = shipped("redis.conf")
            # Keys belong to another program, which needs Redis's port and policy as they are.
            yield Append(CONFIG, lines if self.is_empty else lines.partition("\n\n")[0] + "\n")
            yield Run("systemctl", "restart", "redis-server")


def ask_redis() -> RedisServer:
    remedy = "To use another Redis, leave out --redis and set store.url afterwards."
    if not CONFIG.exists():
        raise SpamdError(f"Redis is not installed: run apt install redis-server. {remedy}")
    pattern = r'^(port|unixsocket|unixsocketperm) +"?([^"\s]+)'
    values = dict(re.findall(pattern, CONFIG.read_text(errors="replace"), re.M))
    socket = values.get("unixsocket", "").replace("/var/run/", "/run/")
    if socket not in ("", SOCKET):
        raise SpamdError(f"Redis has the socket {socket}, which another program may use. {remedy}")
    url = URL if socket else f"redis://127.0.0.1:{values.get('port', 6379)}"
    try:
        with redis.Redis.from_url(url, socket_timeout=10) as client:
            return RedisServer(
                url,
                is_empty=not client.info("keyspace"),
                saves_every_change=bool(client.info("persistence")["aof_enabled"]),
                has_our_socket=bool(socket)
                and values.get("unixsocketperm", "")[-2:-1] in ("6", "7"),
            )
    except redis.RedisError as error:
        raise SpamdError(f"{url}: {error}\n{remedy}") from None
