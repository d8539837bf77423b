"""No message makes the reader raise, and its tokens can always be stored and shown."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.message import digest
from spamd.message.limits import MAX_CLUES, MAX_WORDS
from spamd.store.records import pack_tokens, unpack_tokens
from tests.support.hostile import HOSTILE

PIECES = [
    *b"\n|\n\n|\r\n|\r| |;|=|\"|'|<|>|</|\0|\xff|\xe5\x8f|\x1b$B|+2AA-|--b\n|--b--\n".split(b"|"),
    *b"Subject: |From: |Received: |Message-ID: |Content-Type: |Date: ".split(b"|"),
    *b"Reply-To: a@|99 Jan 99999".split(b"|"),
    *b"text/html|message/rfc822|multipart/alternative; boundary=b|; charset=|; name*0*=".split(
        b"|"
    ),
    *b"utf-7|utf-16|iso-2022-jp|hz-gb-2312|idna|=?|?b?|?q?|?=|http://|1.2.3.4|..".split(b"|"),
    b"Content-Transfer-Encoding: base64\n",
    b"Content-Type: text/html\n\n",
    *b"<style>|</style>|{|}|<p style='|color:|rgb(|font-size:|#|<a href='|&#|<!--|<?".split(b"|"),
]


def check(raw):
    read = digest(raw)
    assert not read.failures
    tokens = read.tokens.distinct()
    assert len(tokens) == len(set(tokens)) <= MAX_WORDS + MAX_CLUES
    assert all(token and token.isprintable() and len(token) <= 300 for token in tokens)
    assert unpack_tokens(pack_tokens(read.tokens)) == read.tokens
    assert (read.subject + read.sender).encode() is not None
    assert read.received_at is None or isinstance(read.received_at, float)


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=40).map(b"".join))
def test_scraps_of_mail(raw):
    check(raw)


def test_every_character():
    characters = "".join(chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000)
    for start in range(0, len(characters), 2000):
        text = " ".join(characters[start : start + 2000])
        check(b"Content-Type: text/plain; charset=utf-8\n\n" + text.encode())


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_messages(name):
    check(HOSTILE[name])
