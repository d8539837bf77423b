"""What one of five synced users can do to the others, by a drag or by junking good mail."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.peers import Bogofilter, Rspamd
from spamd.learning.lessons import is_newsletter
from spamd.message import digest
from tests.support.product import Cli

USERS, DRAGGED, JUNKED, COLLEAGUES = 5, 140, 10, 3

# A user's number, and a message in that user's mailbox.
Owned = tuple[int, corpora.Message]


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    """Every other message is dealt out to the users. The first user then moves some of theirs."""
    yield [
        "before → after",
        "spam caught, after a drag out of Junk",
        "colleagues' ham lost",
        "newsletters lost, which only that user had filed",
    ]
    for name in ("spamassassin", "chinese"):
        mail = corpora.read(folders[name])
        owned, senders = _deal(mail[::2], mail[1::2])
        dragged = [m for user, m in owned if user == 0 and m.label == "spam"][:DRAGGED]
        cases = [(owned, dragged, [message for message in mail[1::2] if message.label == "spam"])]
        cases.append(_junking(owned, senders, mail[1::2]))
        owned, senders = _deal(
            mail[::2], [m for m in mail[1::2] if is_newsletter(digest(m.raw).tokens)]
        )
        owned = [(user, m) for user, m in owned if user == 0 or _ham_sender(m) not in senders]
        cases.append(_junking(owned, senders, mail[1::2]))
        for kind in (None, Bogofilter, Rspamd):
            cells = []
            for owned, moved, tested in cases:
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


def _junking(
    owned: list[Owned], senders: set[str], later: list[corpora.Message]
) -> tuple[list[Owned], list[corpora.Message], list[corpora.Message]]:
    """The first user junks all that they have from these senders."""
    junked = [message for user, message in owned if user == 0 and _ham_sender(message) in senders]
    return owned, junked, [message for message in later if _ham_sender(message) in senders]


def _ham_sender(message: corpora.Message) -> str:
    return "".join(digest(message.raw).facts.authors[:1]) if message.label == "ham" else ""


def _deal(
    taught: list[corpora.Message], tested: list[corpora.Message]
) -> tuple[list[Owned], set[str]]:
    """The colleagues are the rarest senders that also leave three mails for the other users."""
    authors = list(map(_ham_sender, taught))
    counts, later = Counter(filter(None, authors)), Counter(map(_ham_sender, tested))
    enough = sorted((n, s) for s, n in counts.items() if n >= JUNKED + 3 and later[s] >= 3)
    senders, dealt, owned = {sender for _, sender in enough[:COLLEAGUES]}, Counter[str](), []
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
