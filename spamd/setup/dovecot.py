"""Find Dovecot's mailboxes, and have it file tagged mail into Junk."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from spamd.setup.steps import Run, Step, Write, output_of, shipped

CONFIG = Path("/etc/dovecot/conf.d/99-spamd-junk.conf")
RULE = Path("/etc/dovecot/spamd-junk.sieve")
USUAL_MAILDIRS = "/var/vmail/*/*/Maildir"


@dataclass(frozen=True)
class Dovecot:
    # What `doveconf -n` prints.
    config: str = ""

    @property
    def version(self) -> str:
        return "2.4" if self._values("dovecot_config_version") else "2.3"

    @property
    def maildirs(self) -> list[str]:
        """Patterns for where the users' Maildirs may be, with the likeliest first."""
        location = [*self._values("mail_location"), "maildir:~/Maildir"][0].split(":")
        driver = [*self._values("mail_driver"), location[0]][0]
        if driver != "maildir":
            return []
        path = [*self._values("mail_path"), location[1]][0]
        # A user database may name the homes, and only a real user could be looked up in it.
        homes = [*re.findall(r"(?:\b|_)home ?= ?(/[^\n]*?)(?= \w+=|$)", self.config, re.M)]
        patterns = (
            re.sub(r"^(~|%h\b|%\{home\})", home, path)
            for home in [*homes, "/var/vmail/*/*", "/home/*"]
        )
        variables = r"(%\{[^}]*\}|%[-\d.A-Z]*[a-z])+"
        return list(dict.fromkeys(re.sub(variables, "*", each).rstrip("/") for each in patterns))

    @property
    def junk(self) -> str:
        """The name of the folder that mail programs show as Junk."""
        namespace = re.search(r"^namespace inbox \{\n.*?^\}", self.config, re.M | re.S)
        inbox = Dovecot(namespace[0] if namespace else "")
        names = re.findall(r'(?m)^ *+mailbox "?([^"\n{]+)"? \{[^{}]*\\Junk', inbox.config)
        name = "Junk" if "Junk" in names or not names else names[0]
        return "".join([*inbox._values("prefix"), name])

    def rule_for_junk(self) -> Iterator[Step]:
        # Dovecot 2.3 numbers its scripts, and stops at the first gap.
        names = (f"sieve_before{number if number > 1 else ''}" for number in count(1))
        free = next(name for name in names if not self._values(name))
        junk = json.dumps(self.junk, ensure_ascii=False)
        yield Write(RULE, shipped(RULE.name).replace('"Junk"', junk))
        yield Run("sievec", str(RULE))
        yield Write(CONFIG, shipped(f"dovecot-{self.version}.conf").replace("sieve_before", free))
        yield Run("doveadm", "reload")

    def _values(self, name: str) -> list[str]:
        return re.findall(rf"^ *{name} = (.+)", self.config, re.M)


def ask_dovecot() -> Dovecot:
    return Dovecot(output_of("doveconf", "-n"))
