"""A sender cannot make a stored message take much room."""

import random
from string import ascii_lowercase

import pytest

from spamd.message import digest
from spamd.store.records import pack_tokens, unpack_tokens
from tests.support.mail import message

YI = [chr(code) for code in range(0xA000, 0xA480)]


@pytest.mark.parametrize("letters", [ascii_lowercase, YI], ids=["Latin", "Yi"])
def test_random_words_are_cut_from_the_middle_and_the_clues_stay(letters):
    chance = random.Random(0)
    filler = "\n".join("".join(chance.choices(letters, k=24)) for _ in range(19_000))
    raw = message(f"first\n{filler}\nlast", headers="Content-Type: text/plain; charset=utf-8\n")
    tokens = digest(raw).tokens
    packed = pack_tokens(tokens)
    kept = unpack_tokens(packed)
    assert 40_000 < len(packed) <= 50_000
    assert {"first", "last"} < kept.words.keys() < tokens.words.keys()
    assert (kept.clues, kept.sketch) == (tokens.clues, tokens.sketch)
