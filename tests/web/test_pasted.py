"""Source that is pasted into the page is read as the file would be."""

import pytest

from spamd.base.errors import SpamdError
from spamd.message import digest
from spamd.web.pasted import is_source, pasted_message
from tests.message.parts import multipart, part
from tests.support.mail import message
from tests.support.product import CORPUS

SOURCE = message(headers="MIME-Version: 1.0\n").decode()
RECEIVED = "Received: from a.example.com\n by mx.example.org\n"


@pytest.mark.parametrize(
    ("charset", "text"), [("gb2312", "代开发票"), ("latin1", "é"), ("utf-8", "é")]
)
def test_pasted_text_becomes_the_bytes_that_were_sent(charset, text):
    pasted = f'Content-Type: text/plain;\n charset="{charset}"\n\n{text}\n'
    assert pasted_message(pasted.replace("\n", "\r\n")) == pasted.encode(charset)


def test_each_part_gets_its_own_charset():
    def source(spell):
        chinese = part("text/plain; charset=gbk", spell("代开发票", "gbk"))
        french = part("text/plain; charset=iso-8859-1", spell("crème brûlée", "latin1"))
        russian = part("text/plain; charset=koi8-r", spell("счёт", "koi8-r"))
        return multipart("mixed", chinese, french, part("message/rfc822", russian))

    assert pasted_message(source(lambda text, _: text).decode()) == source(str.encode)


@pytest.mark.parametrize(
    "above",
    ["Send the voucher today.\n\n", "Note: voucher\n\n", "voucher\n", "Receıved: x\nvoucher\n"],
)
def test_text_that_quotes_a_header_is_text_and_is_kept_whole(above):
    pasted = above + RECEIVED + SOURCE
    assert not is_source(pasted)
    read = digest(pasted_message(pasted))
    assert {"voucher", "hello"} <= read.tokens.words.keys()
    assert not read.sender


def test_text_has_the_tokens_of_the_same_text_in_a_file():
    for text in ("代开发票，现金红包", "<html><body>Claim your <b>bonus</b></body></html>"):
        assert digest(pasted_message(text)).tokens == digest(text.encode()).tokens


def test_html_with_its_charset_only_in_meta_reads_as_the_file_does():
    page = '<html><meta charset="gb2312"><body>本公司长期代开各类发票，现金红包等你来领取</body>'
    pasted = message(page, headers="Content-Type: text/html\n").decode()
    assert digest(pasted_message(pasted)).tokens == digest(pasted.encode("gb2312")).tokens


def test_a_message_that_quotes_another_is_kept_whole():
    quoting = message(f"Look at this:\n\n{RECEIVED}{SOURCE}")
    assert pasted_message(quoting.decode()) == quoting


def test_the_starter_corpus_reads_the_same_when_pasted():
    sources = [path.read_bytes() for path in CORPUS.glob("*/*.eml")]
    for raw in filter(bytes.isascii, sources):
        pasted = pasted_message("\n \n" + raw.decode())
        assert digest(pasted)[:2] == digest(raw)[:2]


def test_text_that_its_charset_cannot_spell_is_refused():
    with pytest.raises(SpamdError, match="upload the file"):
        pasted_message("Content-Type: text/plain; charset=iso-8859-1\n\n发票")
