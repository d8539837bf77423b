"""Telling people apart by the names that reach us: logins, addresses and mailbox names."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from spamd.store.addresses import canonical


class Person(NamedTuple):
    """`Sales`, `sales@example.org` and `sales+shop@example.org` are one person."""

    name: str
    # A login has no domain, and then it stands for that name at any domain.
    domain: str

    @staticmethod
    @lru_cache(4096)
    def called(text: str) -> "Person":
        name, _, domain = canonical(text).partition("@")
        return Person(name.partition("+")[0] or name, domain)

    def is_called(self, text: str) -> bool:
        name, domain = Person.called(text)
        return name == self.name and (domain == self.domain or not (domain and self.domain))


def two_of(names: Iterable[str]) -> list[str]:
    """Up to two different people among these names."""
    # Addresses come first, since a login may stand for any of several.
    ordered = sorted(set(names) - {""}, key=lambda name: ("@" not in name, name))
    return ordered[:1] + [n for n in ordered if not Person.called(n).is_called(ordered[0])][:1]
