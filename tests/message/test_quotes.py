"""Which words of a message are its author's own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.message import digest
from spamd.message.quotes import own_and_quoted
from spamd.message.words import normalise, words
from spamd.store.records import pack_tokens, unpack_tokens

ATTACHED = """Content-Type: multipart/mixed; boundary=b

--b

beware
--b
Content-Type: message/rfc822

Subject: prize

claim
--b--
"""


def own_words(raw):
    tokens = unpack_tokens(pack_tokens(digest(raw.encode()).tokens))
    assert {"beware", "claim"} <= tokens.words.keys()
    return None if tokens.own_count is None else list(tokens.words)[: tokens.own_count]


@pytest.mark.parametrize(
    "raw",
    [
        "Subject: Re: prize\n\n> claim\n>> it\nbeware\n> now\n",
        "Subject: prize\nIn-Reply-To: <1@a.example>\n\nbeware\n\nwrote:\nclaim\n",
        "Subject: FW: prize\n\nbeware\n\nFrom: x@a.example\nSubject: prize\n\nclaim\n",
        "Subject: 转发: 大奖\n\nbeware\n\n发件人: x\n主题: 大奖\n\nclaim\n",
        "Subject: prize\n" + ATTACHED,
    ],
)
def test_what_is_quoted_or_forwarded_is_read_but_is_not_the_authors(raw):
    assert own_words(raw) == ["beware"]


def test_a_file_that_is_attached_to_a_reply_is_the_authors():
    raw = ATTACHED.replace("beware", "beware\nwrote:\nhello").replace(
        "message/rfc822\n\nSubject: prize", "text/plain; name=invoice.txt"
    )
    assert own_words("In-Reply-To: <1@a.example>\n" + raw) == ["beware", "claim"]


@pytest.mark.parametrize("subject", ["prize", "Fw: prize"])
def test_a_message_that_only_mentions_a_writer_quotes_nothing(subject):
    assert own_words(f"Subject: {subject}\n\nbeware\nshe wrote: claim\n") is None


@given(st.lists(st.sampled_from(["\n", ">", " ", "re", "wrote:", "from:", "发件人:", "好", "a@b"])))
def test_no_word_is_lost_or_cut_in_two(pieces):
    text = normalise("".join(pieces))
    own, quoted = own_and_quoted(text, "", is_in_thread=True)
    assert sorted(words(own) + words(quoted)) == sorted(words(text))


@pytest.mark.parametrize("body", ["hello", "hello\n> there"])
def test_a_disguised_word_in_the_subject_is_read_as_it_is_meant(body):
    assert "prize" in digest(f"Subject: priz\u0435\n\n{body}\n".encode()).tokens.clues


def test_another_spelling_does_not_count_a_word_of_the_subject_again():
    raw = b"Subject: marzipan\nContent-Type: text/html\n\nmarz<i>qx</i>ipan\n"
    assert digest(raw).tokens.words["marzipan"] == 1
