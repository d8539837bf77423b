"""python -m benchmarks.rules CORPORA prints what rules add to the cost of a message.

The rules are addresses, domains with their subdomains, networks of many sizes, and phrases, a
quarter of each. A phrase is three words drawn from the mail itself, so common words start many.
The time is the processor's, for reading a message, asking SQLite and weighing the signs.
"""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from ipaddress import ip_address, ip_network
from pathlib import Path

from benchmarks import corpora
from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.message import digest
from spamd.message.words import normalise, words_in_order
from spamd.senders.authentication.results import Authentication
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case, weigh
from spamd.store import open_store
from spamd.store.known_senders import KnownSenders
from spamd.store.sender_rules import add_rule

_MESSAGES, _ROUNDS, _COUNTS = 500, 9, (0, 10, 10_000)
_SETTINGS = Settings()


def table(folder: Path, scratch: Path) -> Iterator[list[str]]:
    chance = random.Random(0)
    mail = chance.sample([each.raw for each in corpora.read(folder)], _MESSAGES)
    words = [
        w for raw in mail for w in words_in_order(normalise(" ".join(digest(raw).facts.texts)))
    ]
    askers, loading = {}, {}
    for count in _COUNTS:
        with closing(store := open_store(StoreSettings(url=str(scratch / f"{count}.sqlite")))):
            add_rule(store, "block", "first@example.com")
            for number in range(count):
                add_rule(store, "block", _made_up(number, chance, words))
        askers[count] = KnownSenders(store)
        loading[count] = _seconds(askers[count], mail[:1])
    # The sizes take turns, so that a busy moment falls on them all.
    rounds = [{count: _seconds(askers[count], mail) for count in _COUNTS} for _ in range(_ROUNDS)]
    yield ["rules", "µs a message", "ms for the first message after a change"]
    for count in _COUNTS:
        best = min(each[count] for each in rounds)
        yield [f"{count:,}", f"{best / len(mail) * 1e6:.0f}", f"{loading[count] * 1e3:.0f}"]


def _made_up(number: int, chance: random.Random, words: list[str]) -> str:
    network = ip_network((chance.getrandbits(32), chance.randint(16, 32)), strict=False)
    phrase = "phrase:" + " ".join(chance.choices(words, k=3))
    return [f"{number}@example.com", f"@.{number}.example", str(network), phrase][number % 4]


def _seconds(asker: KnownSenders, mail: list[bytes]) -> float:
    started, client, to = time.process_time(), ip_address("203.0.113.66"), ["reader@example.org"]
    for raw in mail:
        facts = digest(raw, on_wire=True).facts
        route = Route(_SETTINGS, facts.header, client, "", "".join(facts.authors[:1]), to)
        case = Case(facts, facts.authors, "", route, Authentication())
        (known,) = asker.ask([case.question])
        weigh(case, known, _SETTINGS.filter.threshold, asker.patterns)
    return time.process_time() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for row in table(corpora.unpack(Path(sys.argv[1]), "spamassassin", Path(name)), Path(name)):
            print("| " + " | ".join(row) + " |")
