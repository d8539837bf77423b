"""What the impostor signs do to real mail.

Each corpus is replayed in order. Its commonest recipient domain is ours, and the author of each ham
then becomes a correspondent. The learned score comes from `spamd evaluate --online`.
"""

import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from spamd.base.network import parse_ip
from spamd.base.settings import Settings
from spamd.base.settings.schema import SenderSettings
from spamd.bayes.score import logit
from spamd.bayes.sender import Sign
from spamd.message import digest
from spamd.message.facts import Facts
from spamd.message.hosts import site
from spamd.senders.authentication.results import Authentication
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case, weigh
from spamd.senders.impostors import names
from spamd.senders.impostors.signs import Claims, notes_on
from spamd.store.addresses import domain_of
from spamd.store.correspondents import Sent, remember
from spamd.store.known_senders import KnownSenders
from spamd.store.memory import MemoryStore

# The chinese corpus has no senders.
_CORPORA = ("spamassassin", "modern", "recent")
_SIGNS = {"sign:look-alike", "sign:other-ending", "sign:protected-name", "sign:borrowed-name"}
_THRESHOLD = Settings().filter.threshold


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    yield [
        "corpus", "names learned", "ham", "ham with a sign", "ham tagged by one",
        "spam with a sign", "spam tagged by one", "brand rule: ham · spam", "µs a message",
    ]  # fmt: skip
    for name in _CORPORA:
        mail = [(each.label, digest(each.raw).facts) for each in corpora.read(folders[name])]
        scores, brands = _scores(folders[name], scratch), _borrowed_brands(mail)
        # Few of a corpus's authors are at its own domain, so the second run is the harder test.
        for learned, every_name in (("our domain's", False), ("every ham's", True)):
            found, seconds = _replay(mail, every_name)
            signed, tagged = Counter[str](), Counter[str]()
            for (label, _), signs, score in zip(mail, found, scores, strict=True):
                pushed = score + sum(logit(sign.probability) for sign in signs)
                is_spam = pushed >= logit(_THRESHOLD) or any(sign.decisive for sign in signs)
                signed[label] += bool(signs)
                # Good mail counts even if its words would have got it tagged anyway.
                tagged[label] += (
                    bool(signs) and is_spam and (label == "ham" or score < logit(_THRESHOLD))
                )
            counts = [sum(label == "ham" for label, _ in mail)]
            counts += [each[label] for label in ("ham", "spam") for each in (signed, tagged)]
            brand = f"{brands['ham']} · {brands['spam']}"
            yield [name, learned, *map(str, counts), brand, f"{seconds / len(mail) * 1e6:.0f}"]


def _replay(mail: list[tuple[str, Facts]], every_name: bool) -> tuple[list[list[Sign]], float]:
    """Each message's impostor signs, and the CPU time that looking for them added."""
    ((ours, _),) = Counter(_site(to) for _, facts in mail for to in facts.recipients).most_common(1)
    settings, store = Settings(senders=SenderSettings(own_domains=(ours,))), MemoryStore()
    senders, found, seconds = KnownSenders(store), [], 0.0

    def signs(facts: Facts, route: Route, claims: Claims) -> list[Sign]:
        case = Case(facts, facts.authors, "", route, Authentication(()), claims=claims)
        (known,) = senders.ask([case.question])
        return [sign for sign in weigh(case, known, _THRESHOLD).signs if sign.token in _SIGNS]

    for label, facts in mail:
        sender = "".join(each.address for each in facts.mailboxes("return-path")[:1])
        route = Route(settings, facts.header, parse_ip("192.0.2.1"), "", sender, [f"x@{ours}"])
        start = time.process_time()
        signs(facts, route, Claims())
        middle = time.process_time()
        found.append(signs(facts, route, Claims.of(facts)))
        seconds += time.process_time() - middle - (middle - start)
        if label == "ham":
            is_user = every_name or ours in map(_site, facts.authors)
            notes = notes_on(facts if is_user else Facts(), facts.authors)
            remember(store, [Sent("", facts.authors, time.time(), notes)])
    return found, seconds


def _borrowed_brands(mail: list[tuple[str, Facts]]) -> Counter[str]:
    """A rule that spamd lacks: the display name's earlier ham all came from one other site."""
    sites, hits = defaultdict[str, set[str]](set), Counter[str]()
    for label, facts in mail:
        for name, address in facts.mailboxes("from")[:1]:
            seen = sites[names.key(name)] if names.key(name) else set()
            hits[label] += len(seen) == 1 and _site(address) not in seen
            if label == "ham":
                seen.add(_site(address))
    return hits


def _scores(folder: Path, scratch: Path) -> list[float]:
    scores = scratch / "impostor-scores"
    evaluate = ["evaluate", "--online", "--index", folder / "index", "--scores", scores]
    subprocess.run([sys.executable, "-m", "spamd", *evaluate], check=True, capture_output=True)
    return [float(line.split()[1]) for line in scores.read_text().splitlines()]


def _site(address: str) -> str:
    return site(domain_of(address))
