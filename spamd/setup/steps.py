"""The kinds of step in a plan. Each can say what it will do, and then do it."""

import difflib
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import redis

from spamd.base.errors import SpamdError

_PATIENCE_SECONDS = 120


def shipped(name: str) -> str:
    return (files("spamd.setup") / "files" / name).read_text(encoding="utf-8")


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise SpamdError(f"{shlex.join(command)} failed: {done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class Note:
    """Something that the operator should know. It changes nothing."""

    text: str

    def __str__(self) -> str:
        return f"note: {self.text}"

    def apply(self) -> None:
        pass


@dataclass(frozen=True)
class Copy:
    path: Path

    def __str__(self) -> str:
        return f"copy {self.path} to {self.path.name}.before-spamd-TIME"

    def apply(self) -> None:
        shutil.copy2(self.path, f"{self.path}.before-spamd-{time.strftime('%Y%m%d-%H%M%S')}")


@dataclass(frozen=True)
class Write:
    path: Path
    text: str
    before: str = ""

    def __str__(self) -> str:
        lines = difflib.ndiff(self.before.splitlines(), self.text.splitlines())
        changed = (f"\n    {line}" for line in lines if line[0] in "+-" and line[1:].strip())
        return f"write {self.path}{''.join(changed)}"

    def apply(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(self.text, encoding="utf-8")


class WriteUnit(Write):
    def __str__(self) -> str:
        """Most of a unit is its sandbox, which is the same on every machine."""
        own = ("ExecStart=", "User=", "OnCalendar=")
        lines = (line for line in self.text.splitlines() if line.startswith(own))
        return "\n    ".join([f"write {self.path}, with", *lines])


class Append(Write):
    def __str__(self) -> str:
        return super().__str__().replace("write", "add to", 1)

    def apply(self) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{self.text}")


class Run(tuple[str, ...]):
    def __new__(cls, *command: str) -> "Run":
        return super().__new__(cls, command)

    def __str__(self) -> str:
        return f"run {shlex.join(self)}"

    def apply(self) -> None:
        output_of(*self)


@dataclass(frozen=True)
class Await:
    unit: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"wait until {self.unit} listens on port {self.port}"

    def apply(self) -> None:
        for _ in range(_PATIENCE_SECONDS * 5):
            with suppress(OSError), socket.create_connection((self.host, self.port), 1):
                return
            time.sleep(0.2)
        raise SpamdError(f"it did not start, and journalctl -u {self.unit} says why")


@dataclass(frozen=True)
class SaveEveryChange:
    """If appendonly is turned on in its file, Redis restarts empty. So we ask the running one."""

    url: str

    def __str__(self) -> str:
        return "turn on appendonly in the running Redis, wait until it has saved, CONFIG REWRITE"

    def apply(self) -> None:
        with redis.Redis.from_url(self.url, socket_timeout=_PATIENCE_SECONDS) as client:
            client.config_set("appendonly", "yes")
            while True:
                state = client.info("persistence")
                if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                    break
                time.sleep(0.2)
            if state["aof_last_bgrewrite_status"] != "ok":
                raise SpamdError("Redis could not save its data, and its log says why")
            client.config_rewrite()


Step = Note | Copy | Write | Run | Await | SaveEveryChange


def apply(steps: list[Step]) -> None:
    for done, step in enumerate(steps):
        try:
            step.apply()
        except (SpamdError, OSError, redis.RedisError) as error:
            left = [str(each) for each in steps[done:] if not isinstance(each, Note)]
            raise SpamdError("\n".join([str(error), "These steps were not done:", *left])) from None
