"""The padding benchmark, small, on the project's own mail."""

import re

import pytest

from benchmarks import padding
from benchmarks.corpora import Message
from benchmarks.marks import called_spam, samples
from spamd.base.settings import Settings
from spamd.evaluation.trial import Trial
from spamd.message import digest
from tests.support.mail import made_up
from tests.support.product import CORPUS

MAIL = [Message(label, None, made_up(label, n)) for label in ("ham", "spam") for n in range(400)]
LEARNED, TESTED = MAIL[::2], MAIL[1::2]
STARTER = [
    Message(label, path, path.read_bytes())
    for label in ("ham", "spam")
    for path in sorted((CORPUS / label).iterdir())
]


def trained(messages):
    trial = Trial("weighted", Settings())
    trial.train(samples(messages))
    return trial


def counts(trial, cases):
    return {name: called_spam(trial, samples(mail)) for name, mail in cases.items()}


@pytest.mark.parametrize("place", [padding.at_start, padding.at_end, padding.scattered])
def test_the_filter_sees_the_padding_in_every_form_of_mail(place):
    for message in STARTER:
        before = digest(message.raw).tokens
        after = digest(padding.padded(message, "aardvark zebra", place).raw).tokens
        assert after.words.keys() >= {"aardvark", "zebra", *before.words}, message.path


def test_a_pitch_of_a_dozen_words_is_caught_in_padded_text_although_the_header_says_nothing():
    spam = TESTED[-50:]
    cases = padding.padded_spam(LEARNED, TESTED[:50] + spam)
    wanted = {name: mail for name, mail in cases.items() if re.search("words at|text|as it", name)}
    del wanted["spam, 3,000 common words at the start"]
    caught = counts(trained(LEARNED), wanted)
    assert min(caught.values()) >= 0.7 * len(spam), caught


def test_no_padding_rescues_spam_from_strangers():
    mail = [with_links(with_sender(message, n), n) for n, message in enumerate(MAIL)]
    learned, tested = mail[::2], mail[1::8]
    caught = counts(trained(learned), padding.padded_spam(learned, tested))
    assert min(caught.values()) >= 45, caught


def test_the_filter_sees_the_padding_in_the_header():
    for message in STARTER:
        before = digest(message.raw).tokens
        changed = padding.in_field(padding.in_field(message, b"subject", "会议"), b"from", "zebra")
        after = digest(changed.raw).tokens
        kept = [clue for clue in before.clues if clue.startswith(("subject:", "from:", "name:"))]
        assert set(after.clues) >= {"subject:会议", "name:zebra", *kept}, message.path
        assert "from:zebra" not in after.clues


def with_links(message, number):
    site = f"friend{number % 20}" if message.label == "ham" else f"stranger{number}"
    return padding.padded(message, f"http://{site}.example/", padding.at_end)


def with_sender(message, number):
    """Ham comes from a few known sites, and each spam from a new one."""
    name = f"colleague{number % 5}" if message.label == "ham" else f"stranger{number}"
    raw = message.raw.replace(b"sender@example.com", f"{name} <{name}@{name}.example>".encode())
    return message._replace(raw=raw.replace(b"@example.com>", f"@{name}.example>".encode()))


def test_a_known_sender_may_quote_or_forward_spam_and_may_write_at_length():
    mail = [with_sender(message, number) for number, message in enumerate(MAIL)]
    lost = counts(trained(mail[::2]), padding.awkward_ham(mail[1::2]))
    assert lost == dict.fromkeys(lost, 0)


def test_a_forwarded_spam_is_read():
    forwarded = padding.awkward_ham(TESTED)["ham that forwards a spam"][0]
    words = digest(forwarded.raw).tokens.words
    assert {word[:4] for word in words} >= {"hamw", "spam"}
