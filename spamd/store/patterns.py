"""The rules that a message cannot ask the store for by name: networks, phrases, attachment types.

Each worker holds them all, indexed so that a search costs the same however many there are.
"""

from collections.abc import Iterable, Iterator
from ipaddress import ip_network
from itertools import compress, count, pairwise

from spamd.base.network import IP
from spamd.message.words import normalise, words_in_order
from spamd.store.interface import Rows
from spamd.store.rule_names import ATTACHMENT, PHRASE, kind_of
from spamd.store.sender_rules import STAMP, SenderRule, SenderRules, is_pattern

# A file's name has no more dots than this in its type, as in tar.gz.
_MAX_ENDINGS = 4


class Patterns:
    def __init__(self, lists: Rows) -> None:
        self.stamp = lists.get(STAMP)
        rows = {name: row for name, row in lists.items() if is_pattern(name)}
        self.names = rows.keys()
        self._rules = SenderRules({"lists": rows, "tastes": {}})
        # By IP version and number of host bits, and then by the other bits.
        self._networks: dict[tuple[int, int], dict[int, str]] = {}
        self._words: dict[str, str] = {}
        self._phrases: dict[tuple[str, ...], str] = {}
        # The lengths of the phrases that start with each pair of words.
        self._lengths: dict[tuple[str, str], set[int]] = {}
        for name in rows:
            if kind_of(name) == "network":
                self._add_network(name)
            elif kind_of(name) == "phrase":
                self._add_phrase(name)

    def about_client(self, client: IP | None, recipients: Iterable[str]) -> list[list[SenderRule]]:
        """For each recipient, the rules that apply, strongest first. Empty if there are none."""
        names = [
            name
            for (version, host_bits), known in sorted(self._networks.items())
            if client and client.version == version
            if (name := known.get(int(client) >> host_bits))
        ]
        return [self._rules.listed(names, to) for to in recipients] if names else []

    def phrases_in(self, texts: Iterable[str]) -> Iterator[str]:
        """The names of the rules. `texts` is not read if there are no phrases."""
        for text in texts if self._words or self._phrases else ():
            words = words_in_order(normalise(text))
            yield from filter(None, map(self._words.get, words))
            for at in compress(count(), map(self._lengths.__contains__, pairwise(words))):
                for length in self._lengths[words[at], words[at + 1]]:
                    if name := self._phrases.get(tuple(words[at : at + length])):
                        yield name

    def _add_network(self, name: str) -> None:
        network = ip_network(name)
        host_bits = network.max_prefixlen - network.prefixlen
        known = self._networks.setdefault((network.version, host_bits), {})
        known[int(network.network_address) >> host_bits] = name

    def _add_phrase(self, name: str) -> None:
        first, *others = words_in_order(name.removeprefix(PHRASE))
        if others:
            self._phrases[first, *others] = name
            self._lengths.setdefault((first, others[0]), set()).add(1 + len(others))
        else:
            self._words[first] = name


NO_PATTERNS = Patterns({})


def types_of(file_name: str) -> list[str]:
    """The names of the rules that would match it. Windows drops dots and spaces from its end."""
    endings = normalise(file_name[-300:]).rstrip(". ").split(".")[1:][-_MAX_ENDINGS:]
    return [ATTACHMENT + ".".join(endings[n:]).strip() for n in range(len(endings))]
