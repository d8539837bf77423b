"""Outgoing mail: how soon a stolen login is stopped, and whether an honest one is.

Every other message is learned, and the rest are sent as the site's own. The way of scoring was
chosen on the learned half alone.
"""

import random
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from spamd.base.settings import Settings
from spamd.engine.outgoing import as_outgoing
from spamd.evaluation.trial import Sample, Trial
from spamd.message import digest
from spamd.store.memory import MemoryStore
from spamd.store.outgoing import Stop, count_spam

_RUNS, _LETTERS = 100, 300
_FIELD = re.compile(rb"(?m)^([!-9;-~]+):.*\n(?:[ \t].*\n)*")
_OF_CONTENT = b"subject mime-version content-type content-transfer-encoding content-disposition"
_OF_PROGRAM = b"""from to cc date message-id in-reply-to references x-mailer user-agent x-mimeole
    x-priority x-msmail-priority importance"""
_ROUTE = (
    b"Received: from [192.168.1.20] (unknown [198.51.100.7])\n"
    b"\tby mail.example.org (Postfix) with ESMTPS; Mon, 5 Jan 2026 09:00:01 +0000\n"
)
_AUTHOR = b"From: Sales <sales@example.org>\n"
_USERS_PROGRAM = (
    b"Message-ID: <6f1c2a9e-41d7-4b0a-9c55-0e8d7a3b12f4@example.org>\n"
    b"Date: Mon, 5 Jan 2026 09:00:00 +0000\nUser-Agent: Mozilla Thunderbird\n"
    b"To: someone@example.net\n" + _AUTHOR
)


def as_ours(raw: bytes, users_program: bool) -> bytes:
    """With our route and author, and with the fields of its own mail program or of the user's."""
    header, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    kept = _OF_CONTENT.split() + ([] if users_program else _OF_PROGRAM.split())
    fields = b"".join(
        _AUTHOR if field[1].lower() == b"from" else field[0]
        for field in _FIELD.finditer(header + b"\n")
        if field[1].lower() in kept
    )
    fields = re.sub(rb"(?im)^(message-id:[^@\n]*)@.*", rb"\1@example.org>", fields)
    return _ROUTE + _USERS_PROGRAM * users_program + fields + b"\n" + body


def sent_before_the_stop(verdicts: list[bool], recipients: int, seed: int) -> int:
    """How many of _LETTERS messages get out in an hour, each to so many new strangers."""
    store, most = MemoryStore(), Settings().outgoing.max_spam_recipients
    for sent, is_spam in enumerate(random.Random(seed).choices(verdicts, k=_LETTERS)):
        strangers = [f"{sent}.{number}@example.net" for number in range(recipients)]
        if is_spam and count_spam(store, Stop("user", 0, 0, "", "", ""), strangers, most):
            return sent
    return _LETTERS


def _runs(verdicts: list[bool], recipients: int) -> list[int]:
    return [sent_before_the_stop(verdicts, recipients, seed) for seed in range(_RUNS)]


def _median(runs: list[int]) -> str:
    return f"{middle}" if (middle := statistics.median_low(runs)) < _LETTERS else f"all {_LETTERS}"


def _trained(mail: list[corpora.Message]) -> Trial:
    """A site's folders hold its own users' mail too, so a tenth of the ham is made to be that."""
    ham, spam = corpora.by_label(mail)
    ham[::10] = [m._replace(raw=as_ours(m.raw, n % 2 == 0)) for n, m in enumerate(ham[::10])]
    trial = Trial("weighted", Settings())
    trial.train(Sample("", m.label, digest(m.raw)) for m in ham + spam)
    return trial


def _called_spam(trial: Trial, samples: list[Sample], label: str) -> list[bool]:
    return [r.verdict == "spam" for r in trial.judge([s for s in samples if s.label == label])]


def table(folders: dict[str, Path]) -> Iterator[list[str]]:
    yield [
        "Corpus",
        "Mail program",
        "Spam caught",
        "If the whole header counted",
        "Spams out, 1 recipient each",
        "Spams out, 50 each",
        "Ham called spam",
        f"Honest users stopped, of {_RUNS}",
    ]
    for name, folder in folders.items():
        mail = corpora.read(folder)
        trial = _trained(mail[::2])
        for program in ("its own", "the user's"):
            whole = [
                Sample("", m.label, digest(as_ours(m.raw, program != "its own"), on_wire=True))
                for m in mail[1::2]
            ]
            sent = [sample._replace(digest=as_outgoing(sample.digest)) for sample in whole]
            ham, spam = (_called_spam(trial, sent, label) for label in ("ham", "spam"))
            yield [
                name,
                program,
                f"{statistics.mean(spam):.0%}",
                f"{statistics.mean(_called_spam(trial, whole, 'spam')):.0%}",
                _median(_runs(spam, 1)),
                _median(_runs(spam, 50)),
                f"{sum(ham)} of {len(ham):,}",
                str(sum(out < _LETTERS for out in _runs(ham, 3))),
            ]
