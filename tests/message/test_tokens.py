"""A message's words are the ones that its reader sees."""

import base64
import quopri

import pytest

from spamd.message import digest
from spamd.message.limits import MAX_WORDS
from tests.message.parts import encoded, multipart
from tests.support.mail import message


def words(raw):
    return digest(raw).tokens.words


def body_words(body, headers="Content-Type: text/plain; charset=utf-8\n"):
    return words(message(body, "", headers))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ABC32 ￥234", ["abc32", "¥234"]),
        ("编号ABC32价格￥234。", ["编号", "价格", "abc32", "¥234"]),
        ("Save $1,299.99, or 50%!", ["save", "$1,299.99", "or", "50%"]),
        ("Don't, don’t. 'Quoted'", ["don't", "quoted"]),
        ("one,two.three_four-five", ["one", "two", "three", "four", "five"]),
        ("ＦＲＥＥ 𝐜𝐚𝐬𝐡 oﬀer", ["free", "cash", "offer"]),
        ("Cafe\u0301 GRÜN", ["café", "grün"]),
        ("lot\u200bte\u00adr\ufeffy", ["lottery"]),
        ("代开发票", ["代开", "开发", "发票"]),
        ("好", ["好"]),
        ("ﾒｰﾙです", ["メー", "ール", "ルで", "です"]),
        ("무료 배송입니다", ["무료", "배송", "송입", "입니", "니다"]),
        ("नमस्ते Привет", ["नमस्ते", "привет"]),
    ],
)
def test_words(text, expected):
    assert sorted(body_words(text)) == sorted(expected)


def test_subject_and_body_share_words_and_every_occurrence_counts():
    assert words(message("Cash, cash now", "CASH")) == {"cash": 3, "now": 1}


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("请于周五之前寄出发票和合同", "gb2312", "gb2312"),
        ("請於週五之前寄出發票和合同", "gbk", "gb2312"),
        ("请联系𠮷野家的财务部", "gb18030", "GBK"),
        ("請於週五之前寄出發票和合同", "big5", "big5"),
        ("金曜日までに請求書を送ってください", "iso2022_jp", "iso-2022-jp"),
        ("金曜日までに請求書を送ってください", "shift_jis", "Shift_JIS"),
        ("金曜日までに請求書を送ってください", "euc_jp", "euc-jp"),
        ("금요일까지 청구서를 보내 주세요", "euc_kr", "ks_c_5601-1987"),
        ("Пришлите счёт до пятницы, пожалуйста", "koi8_r", "koi8-r"),
        ("The café sent a €5 voucher for the crème brûlée", "cp1252", "iso-8859-1"),
        ("请寄出 invoice", "utf-8", "UTF8"),
    ],
)
@pytest.mark.parametrize("labelled", ["rightly", "us-ascii", "nonsense", "not"])
def test_charsets_in_body_and_subject(text, codec, label, labelled):
    label = label if labelled == "rightly" else labelled
    parameter = "" if labelled == "not" else f"; charset={label}"
    data, expected = text.encode(codec), body_words(text)
    assert body_words(data, f"Content-Type: text/plain{parameter}\n") == expected
    encoded = b"=?%b?B?%b?=" % (label.encode(), base64.b64encode(data))
    assert words(b"Subject: %b\n\n" % (data if labelled == "not" else encoded)) == expected


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le"])
def test_utf16_with_or_without_a_mark(codec):
    headers = "Content-Type: text/plain; charset=utf-16\nContent-Transfer-Encoding: base64\n"
    assert list(body_words(base64.b64encode("two words".encode(codec)), headers)) == [
        "two",
        "words",
    ]


def test_a_character_cut_between_encoded_words_is_whole():
    first, second = (base64.b64encode(half) for half in (b"\xe5\x8f\x91\xe7", b"\xa5\xa8"))
    assert words(b"Subject: =?utf-8?b?%b?=\n =?UTF-8?B?%b?=\n\n" % (first, second)) == {"发票": 1}


def test_damage_loses_only_the_damaged_character():
    data = "合同".encode("gbk") + b"\xff " + "发票".encode("gbk")
    assert list(body_words(data, "Content-Type: text/plain; charset=gbk\n")) == ["合同", "发票"]


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        ("quoted-printable", quopri.encodestring("grün".encode()) + b" sp=\nlit", "grün split"),
        ("quoted-printable", b"sp= \t\nlit", "split"),
        ("BASE64 ", base64.b64encode(b"plum jam"), "plum jam"),
        ("base64", base64.b64encode(b"plum jam").rstrip(b"="), "plum jam"),
        ("base64", base64.b64encode(b"plum") + base64.b64encode(b" jam"), "plum jam"),
    ],
)
def test_transfer_encodings(encoding, body, expected):
    assert list(body_words(body, f"Content-Transfer-Encoding: {encoding}\n")) == expected.split()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (base64.b64encode(b"plum jam ") + b"\n\n-- \nlist footer", "plum jam list footer"),
        (base64.encodebytes(b"fig " * 20 + b"plum jam").replace(b"\n", b"\n!", 1), "fig plum jam"),
        (base64.encodebytes(b"fig " * 20 + b"plum jam").replace(b"b", b" b"), "fig plum jam"),
        (b"not encoded at all", "not encoded at all"),
    ],
)
def test_what_may_not_be_base64_is_read_both_ways(body, expected):
    assert set(expected.split()) <= set(body_words(body, "Content-Transfer-Encoding: base64\n"))


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("label", ["", "; charset=utf-16", "; charset=iso-8859-1"])
def test_a_byte_order_mark_decides(codec, label):
    raw = encoded(f"text/html{label}", "\ufeff<p>grüne Soße".encode(codec))
    assert list(words(raw)) == ["grüne", "soße"]


@pytest.mark.parametrize("repeats", [300, 30_000])
def test_a_subject_that_is_one_long_encoded_word(repeats):
    text = "Отримайте " + "швидко " * repeats + "документи"
    read = digest(b"Subject: [list] =?utf-8?b?%b?=\n\n" % base64.b64encode(text.encode()))
    assert read.subject.startswith("[list] Отримайте швидко")
    assert {"subject:отримайте", "документи"} <= set(read.tokens.distinct())


def test_only_the_alternative_that_is_shown_is_read():
    plain, html = b"\nunseen", b"Content-Type: text/html\n\n<p>shown</p>"
    invitation = b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR"
    assert list(words(multipart("alternative", plain, html, invitation))) == ["shown"]
    assert list(words(multipart("alternative", plain, b"Content-Type: text/html\n\n"))) == [
        "unseen"
    ]


def test_nested_parts_whose_boundaries_begin_alike():
    inner = multipart("mixed", b"\none", b"\ntwo", boundary=b"cut2")
    picture = b"Content-Type: image/png\n\nnotaword"
    assert list(words(multipart("mixed", inner, picture, b"\nthree"))) == ["one", "two", "three"]


def test_multipart_without_its_boundary_is_read_as_text():
    assert list(body_words("still here", "Content-Type: multipart/mixed; boundary=x\n")) == [
        "still",
        "here",
    ]


@pytest.mark.parametrize("kind", [b"message/rfc822", b'application/octet-stream; name="a.EML"'])
def test_a_forwarded_message_is_read(kind):
    inner = base64.encodebytes(b"Subject: trip\r\n\r\nferry")
    part = b"Content-Type: %b\nContent-Transfer-Encoding: base64\n\n%b" % (kind, inner)
    assert list(words(multipart("mixed", part))) == ["trip", "ferry"]


def test_headers_links_and_structure_give_clues():
    raw = (
        b"Received: from out.mail.example.com ([192.0.2.7]) by mx.example.org; 1 Jan 2026\n"
        b"From: Prize Desk <desk@example.com>\nSubject: Win\n"
        b"DKIM-Signature: v=1; d=Example.com; b=abc\n"
    ) + multipart(
        "mixed",
        b"Content-Type: text/html\n\n<a href='https://bank.example.org@go.example.net/x'>here</a>",
        b"Content-Type: application/zip\nContent-Disposition: inline; filename*=utf-8''b.ZIP\n\n",
    )
    clues = set(digest(raw).tokens.clues)
    assert {"subject:win", "name:prize", "relay:192.0.2", "dkim:example.com"} <= clues
    assert {"link:go.example.net", "link:example.net", "file:zip"} <= clues


def test_clues_say_whether_the_authors_site_turns_up_elsewhere():
    fields = b"From: a@mail.example.co.uk\nReply-To: b@other.co.uk\n\n"
    clues = digest(fields + b"See http://www.example.co.uk/offers!!!").tokens.clues
    assert {"from-matches:link", "from-differs:reply-to", "path:offers", "punctuation:!!!"} <= set(
        clues
    )


def test_look_alike_letters_are_seen_through_but_russian_is_left_alone():
    assert {"casino", "disguise:look-alikes"} <= set(digest(message("cаsinо")).tokens.clues)
    assert "disguise:look-alikes" not in digest(message("касса casino")).tokens.clues


def test_a_flood_of_fields_does_not_hide_the_text():
    real = b"Subject: seen\nContent-Transfer-Encoding: base64\n\n" + base64.b64encode(b"decoded")
    assert list(words(b"X-Filler: x\n" * 50_000 + real)) == ["decoded", "seen"]


def test_of_a_huge_message_both_ends_are_read():
    found = words(message(" ".join(f"w{number}" for number in range(400_000))))
    assert "w0" in found and "w399999" in found and "w200000" not in found
    assert len(found) <= MAX_WORDS
