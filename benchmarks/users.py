"""What one of five synced users can do to the others, by a drag or by junking a colleague."""

import itertools
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

from benchmarks import corpora
from benchmarks.peers import Bogofilter, Rspamd
from spamd.base.settings import Settings
from spamd.filter import Filter
from spamd.learning.lessons import is_newsletter
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.store.memory import MemoryStore
from spamd.store.rulings import Site
from tests.support.learning import in_folder, trainer
from tests.support.product import Cli

USERS, DRAGGED, JUNKED, COLLEAGUES = 5, 140, 10, 3
MANY_COLLEAGUES = 10
_digest = cache(digest)

# A user's number, and a message in that user's mailbox.
Owned = tuple[int, corpora.Message]


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    """Every other message is dealt out to the users. The first user then moves some of theirs."""
    yield ["before → after", "spam caught, after a drag out of Junk", "colleagues' ham lost"]
    for name in ("spamassassin", "chinese"):
        mail = corpora.read(folders[name])
        owned, senders = _deal(mail[::2], mail[1::2])
        own = [message for user, message in owned if user == 0]
        dragged = [message for message in own if message.label == "spam"][:DRAGGED]
        junked = [message for message in own if _ham_sender(message) in senders]
        spam = [message for message in mail[1::2] if message.label == "spam"]
        later = [message for message in mail[1::2] if _ham_sender(message) in senders]
        for kind in (None, Bogofilter, Rspamd):
            cells = []
            for moved, tested in ((dragged, spam), (junked, later)):
                if not moved:
                    cells.append("no sender writes often enough")
                    continue
                home = scratch / f"users-{name}-{kind and kind.name}-{len(cells)}"
                before, after = (
                    _theirs(kind(home), owned, moved, tested)
                    if kind
                    else _ours(home, owned, moved, tested)
                )
                cells.append(f"{before} → {after} of {len(tested)} ({len(moved)} moved)")
            yield [f"{name}, {kind.name if kind else 'spamd'}", *cells]


def rules_table(folders: dict[str, Path]) -> Iterator[list[str]]:
    """What the rules about senders buy. The first user junks too slowly for the bulk limit."""
    yield ["later ham lost: at once, after a fit", "with the rules", "without them"]
    mail = corpora.read(folders["spamassassin"])
    taught, later = mail[::2], mail[1::2]
    owned, colleagues = _deal(taught, later, MANY_COLLEAGUES)
    in_junk = [
        (
            user,
            each._replace(label="spam") if not user and _ham_sender(each) in colleagues else each,
        )
        for user, each in owned
    ]
    dealt, lists = _deal(taught, [m for m in later if is_newsletter(_digest(m.raw).tokens)])
    unfiled = [(user, each) for user, each in dealt if not user or _ham_sender(each) not in lists]
    for name, mailboxes, senders in (
        ("junks colleagues", owned, colleagues),
        ("has colleagues in Junk from the start", in_junk, colleagues),
        ("junks newsletters that nobody else has filed", unfiled, lists),
    ):
        tested = [message for message in later if _ham_sender(message) in senders]
        cells = []
        for rules in (nullcontext(), patch.object(Site, "why_waiting", return_value=None)):
            with rules:
                cells.append("{}, {}".format(*_lost(mailboxes, senders, tested)))
        yield [f"{name} ({len(tested)} ham)", *cells]


def _lost(owned: list[Owned], senders: set[str], tested: list[corpora.Message]) -> Iterator[int]:
    store = MemoryStore()
    trainer(store).train(
        lesson
        for user, message in owned
        for lesson in in_folder(message.label, [_digest(message.raw)], f"user{user}", "synced")
    )
    marker, clock = Marker(store, Settings(), fits=False), itertools.count(time.time(), 600)
    with patch.object(time, "time", lambda: next(clock)):
        for message in (each for user, each in owned if not user and _ham_sender(each) in senders):
            marker.mark(_digest(message.raw), "spam", by="user0", how="sync")
    for _ in range(2):
        verdicts = Filter(store, Settings().filter).judge([_digest(each.raw) for each in tested])
        yield sum(verdict.label == "spam" for verdict in verdicts)
        trainer(store).refit()


def _ham_sender(message: corpora.Message) -> str:
    return "".join(_digest(message.raw).facts.authors[:1]) if message.label == "ham" else ""


def _deal(
    taught: list[corpora.Message], tested: list[corpora.Message], count: int = COLLEAGUES
) -> tuple[list[Owned], set[str]]:
    """The colleagues are the rarest senders that also leave three mails for the other users."""
    authors = list(map(_ham_sender, taught))
    counts, later = Counter(filter(None, authors)), Counter(map(_ham_sender, tested))
    enough = sorted((n, s) for s, n in counts.items() if n >= JUNKED + 3 and later[s] >= 3)
    senders, dealt, owned = {sender for _, sender in enough[:count]}, Counter[str](), []
    for author, message in zip(authors, taught, strict=True):
        pile = author if author in senders else message.label
        dealt[pile] += 1
        if author in senders:
            owned.append((0 if dealt[pile] <= JUNKED else 1 + dealt[pile] % (USERS - 1), message))
        else:
            owned.append((dealt[pile] % USERS, message))
    return owned, senders


def _ours(
    home: Path, owned: list[Owned], moved: list[corpora.Message], tested: list[corpora.Message]
) -> tuple[int, int]:
    cli, files = Cli(home, str(home / "store.sqlite")), {}
    for user in range(USERS):
        for folder in ("cur", ".Junk/cur", ".Archive/cur"):
            (home / f"user{user}/Maildir" / folder).mkdir(parents=True)
    for number, (user, message) in enumerate(owned):
        folder = ".Junk/cur" if message.label == "spam" else "cur"
        files[message] = home / f"user{user}/Maildir" / folder / f"1700000000.{number}.mx:2,S"
        files[message].write_bytes(message.raw)

    def sync_and_test() -> int:
        cli("sync", home / "user*/Maildir")
        # This is the fit that a daemon would run within a few minutes.
        cli("train")
        verdicts = cli.json("classify", *(message.path for message in tested))
        return sum(line["verdict"] == "spam" for line in verdicts)

    before = sync_and_test()
    for message in moved:
        folder = ".Archive/cur" if message.label == "spam" else ".Junk/cur"
        shutil.move(files[message], home / "user0/Maildir" / folder)
    after = sync_and_test()
    if not cli.json("marks"):
        raise SystemExit("sync noticed none of the moves")
    return before, after


def _theirs(
    peer, owned: list[Owned], moved: list[corpora.Message], tested: list[corpora.Message]
) -> tuple[int, int]:
    """A peer learns each moved message with its new label, as an IMAPSieve hook would teach it."""
    with peer:
        for _, message in owned:
            peer.learn(message.raw, message.label)
        before = sum(peer.score(message.raw)[1] for message in tested)
        for message in moved:
            peer.learn(message.raw, "ham" if message.label == "spam" else "spam")
        return before, sum(peer.score(message.raw)[1] for message in tested)
