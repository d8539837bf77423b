"""How many changed copies of a spam are tagged after one mark, and what the marks cost in ham."""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import Path

from msgspec.structs import replace

from benchmarks import corpora
from spamd.base.settings import Settings
from spamd.filter import Filter
from spamd.learning.lessons import filed, make_lesson
from spamd.learning.marks import Marker
from spamd.learning.trainer import Trainer
from spamd.message import Digest, digest, visible_text
from spamd.message.sketch import Sketch
from spamd.store.memory import MemoryStore

_CAMPAIGNS, _TWINS = 50, 4
_GREETING_WORDS, _PADDING_WORDS = 3, 150
# Two Chinese characters count as a word.
_WORD = re.compile("[\u4e00-\u9fff]{1,2}|[^\\W\\d_\u4e00-\u9fff]+")
_LINK = re.compile(r"https?://\S+")
# A shorter body is meant to have no twins.
_LEAST_WORDS = 40
_OWN_FIELDS = re.compile(
    rb"^(?:from|reply-to|subject|message-id|mime-version|content-[\w-]+):.*\n(?:[ \t].*\n)*",
    re.IGNORECASE | re.MULTILINE,
)


class Forger:
    """Writes copies of a message, with words, subjects and padding taken from good mail."""

    def __init__(self, ham: list[corpora.Message]) -> None:
        self._random = random.Random(0)
        self._texts = [visible_text(message.raw) for message in ham]
        self._subjects = [digest(message.raw).subject for message in ham]
        self._words = _WORD.findall(" ".join(self._texts))

    def twin(self, raw: bytes, *, padded: bool) -> Digest:
        def now_and_then(word: re.Match[str]) -> str:
            return self._random.choice(self._words) if self._random.random() < 1 / 30 else word[0]

        pitch = _WORD.sub(now_and_then, _WORD.sub("", visible_text(raw), _GREETING_WORDS))
        text = f"Dear {self._name()},\n\n{pitch}\n\nReference {self._random.randrange(10**9)}\n"
        if padded:
            text = f"{self._padding()}\n\n{text}\n{self._padding()}"
        return self._written(raw, self._random.choice(self._subjects), text)

    def warnings(self, spam: bytes, good: list[corpora.Message]) -> list[Digest]:
        """A reply that quotes the spam, and a forward. Both have a good message's header."""
        ham = self._random.choice(good).raw
        seen, text, note = digest(spam), visible_text(spam), self._padding(30)
        quoted = f"{note}\n\n{seen.sender} wrote:\n> " + text.replace("\n", "\n> ")
        inline = f"{note}\n\nFrom: {seen.sender}\nSubject: {seen.subject}\n\n{text}"
        author = "".join(digest(ham).facts.authors[:1])
        return [
            self._written(ham, f"Re: {seen.subject}", quoted, author),
            self._written(ham, f"FW: {seen.subject}", inline, author),
        ]

    def _name(self) -> str:
        return "".join(self._random.choices("abcdefghijklmnopqrstuvwxyz", k=8))

    def _padding(self, count: int = _PADDING_WORDS) -> str:
        text = ""
        while len(words := list(_WORD.finditer(text))) <= count:
            text += self._random.choice(self._texts) + "\n"
        return text[: words[count].start()]

    def _written(self, raw: bytes, subject: str, text: str, author: str = "") -> Digest:
        kept = _OWN_FIELDS.sub(b"", raw.replace(b"\r", b"").partition(b"\n\n")[0] + b"\n")
        message, site = EmailMessage(), f"{self._name()}.com"
        message["Subject"] = " ".join(subject.split())
        message["Message-ID"] = f"<{self._name()}@{site}>"
        message.set_content(text)
        sender = f"From: {author or f'{self._name()}@{site}'}\n".encode()
        return digest(kept + sender + message.as_bytes())


class Site:
    """A site with several users, whose folders hold the `learned` mail."""

    def __init__(self, learned: list[corpora.Message]) -> None:
        store, settings = MemoryStore(), Settings()
        self._filter = Filter(store, settings.filter)
        self._marker = Marker(store, settings, fits=False)
        self._users = (f"user{number}" for number in itertools.count())
        Trainer(store, settings.training).train(
            (read.identity, make_lesson(read, filed(each.label, "folder", "ab"[number % 2]), 1))
            for number, each in enumerate(learned)
            for read in [digest(each.raw)]
        )

    def junk(self, message: Digest) -> bool:
        """Whether the mark holds. Each is a new user's, so none is in bulk. No fit follows."""
        marked = self._marker.mark(message, "spam", by=next(self._users), how="benchmark")
        return marked.standing == "holds"

    def score(self, message: Digest) -> float:
        return self._filter.judge([message])[0].score

    def tagged(self, messages: list[Digest]) -> Counter[str]:
        verdicts = self._filter.judge(messages)
        # The sign silences the learned tokens, so their score is taken with no sketch.
        bare = [d._replace(tokens=replace(d.tokens, sketch=Sketch())) for d in messages]
        return Counter(
            all=len(verdicts),
            with_sign=sum(each.label == "spam" for each in verdicts),
            without=sum(each.label == "spam" for each in self._filter.judge(bare)),
        )


def measure(mail: list[corpora.Message]) -> dict[str, Counter[str]]:
    """Learn the first half. Junk the later spam one by one, from the mildest, and send twins."""
    learned, later = mail[: len(mail) // 2], mail[len(mail) // 2 :]
    site, forger = Site(learned), Forger(corpora.by_label(learned)[0][-300:])
    ham, spam = corpora.by_label(later)
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for _, raw in sorted((site.score(digest(each.raw)), each.raw) for each in spam):
        is_long = len(_WORD.findall(_LINK.sub("", visible_text(raw)))) >= _LEAST_WORDS
        if site.junk(digest(raw)) and is_long and found["twins"]["all"] < _CAMPAIGNS * _TWINS:
            for name, padded in ("twins", False), ("padded twins", True):
                found[name] += site.tagged([forger.twin(raw, padded=padded) for _ in range(_TWINS)])
            found["replies and forwards"] += site.tagged(forger.warnings(raw, ham))
    found["ham"] = site.tagged([digest(each.raw) for each in ham])
    return found


def table(folders: dict[str, Path]) -> Iterator[list[str]]:
    yield ["Corpus", "Mail", "Messages", "Tagged without the sign", "Tagged with it"]
    for name, folder in folders.items():
        for kind, counts in measure(corpora.read(folder)).items():
            yield [name, kind, *(str(counts[key]) for key in ("all", "without", "with_sign"))]
