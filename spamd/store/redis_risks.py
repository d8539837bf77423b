"""Find the settings of a Redis server that could lose or leak what it stores."""

from collections.abc import Iterator
from typing import Any, Literal

import redis

from spamd.base.advice import Advice

_NEARLY_FULL = 0.9
_START_SAVING = (
    "in redis-cli, run CONFIG SET appendonly yes, wait until INFO persistence shows"
    " aof_rewrite_in_progress:0, aof_rewrite_scheduled:0 and aof_last_bgrewrite_status:ok, and then"
    " run CONFIG REWRITE. Do not just set appendonly in redis.conf, or Redis will restart empty"
)


def find_risks(client: redis.Redis) -> Iterator[Advice]:
    options = client.get_connection_kwargs()
    if not any(map(options.get, ("password", "path", "ssl_certfile"))):
        yield Advice(
            "problem",
            "store",
            "whoever reaches this port can read the words of your mail: set requirepass in"
            " redis.conf and store.password_file here, or use a Unix socket",
        )
    try:
        info: Any = client.info()
    except redis.ResponseError:
        yield Advice(
            "warning",
            "store",
            "this Redis does not allow INFO, so its settings were not checked: make sure that it"
            " saves its data and that its maxmemory-policy is noeviction",
        )
        return
    if info.get("role") == "slave":
        yield Advice(
            "problem", "store", "this Redis is a read-only replica: point store.url at its master"
        )
    limit = info.get("maxmemory")
    if limit and info.get("used_memory", 0) > _NEARLY_FULL * limit:
        yield Advice(
            "warning",
            "store",
            "Redis is nearly full, so recent verdicts are dropped early and training may fail:"
            " raise its maxmemory",
        )

    level: Literal["warning", "problem"] = "problem"
    where, saving = "in redis.conf", _START_SAVING
    try:
        client.config_get("appendonly")
    except redis.ResponseError:
        # A managed Redis hides CONFIG, and its customers may be unable to change these settings.
        level, where = "warning", "if your provider allows it"
        saving = "ask your provider to turn on appendonly"
    if not info.get("aof_enabled"):
        yield Advice(level, "store", f"a crash could lose recent training: {saving}")
    # The volatile policies can evict a table while it is being built.
    policy = info.get("maxmemory_policy", "noeviction")
    if policy.startswith("allkeys") or (policy != "noeviction" and limit):
        yield Advice(
            level,
            "store",
            f"Redis may evict a whole table: set maxmemory-policy noeviction {where}",
        )
