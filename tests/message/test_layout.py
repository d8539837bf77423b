"""No way of laying a message out hides its text."""

import base64
from random import Random
from string import ascii_lowercase

import pytest

from spamd.message import digest, visible_text
from tests.message.parts import attached, encoded, multipart, part, tokens
from tests.support.mail import message

PITCH = "Claim your jackpot before midnight, and send the handling fee to our courier today."
PLAIN = part("text/plain", PITCH)
HTML = part("text/html", f"<p>{PITCH}</p>")
PICTURE = Random(0).randbytes(3_000_000)
ROWS = "".join(f"item{number},{number}\n" for number in range(4000)).encode()


WORDS = [" ".join(f"{letter}{number}" for number in range(8000)) for letter in "ab"]


def page(start, end=""):
    return part("text/html; charset=utf-8", f"<html>{start}<p>{PITCH}</p>{end}</html>")


def data_image(size):
    return f"<img src='data:image/png;base64,{base64.b64encode(PICTURE[:size]).decode()}'>"


LAYOUTS = {
    "text attachment": lambda: multipart("mixed", HTML, attached("a.txt", ROWS, "text/plain")),
    "CSV first": lambda: multipart("mixed", attached("a.csv", ROWS, "text/csv"), HTML),
    "inline text first": lambda: multipart("mixed", part("text/plain", ROWS), HTML),
    "picture first": lambda: multipart("related", encoded("image/png", PICTURE), HTML),
    "data: image": lambda: page(data_image(900_000)),
    "huge data: image": lambda: page(data_image(3_000_000)),
    "style sheet": lambda: page("<style>" + ".a{color:red}\n" * 50_000 + "</style>"),
    "huge style sheet": lambda: page("<style>" + ".a{color:red}\n" * 250_000 + "</style>"),
    "comment": lambda: page("<!--" + "filler " * 100_000 + "-->"),
    "hidden text": lambda: page("<div hidden>" + ROWS.decode() * 3 + "</div>"),
    "between data: images": lambda: page(data_image(1_200_000), data_image(500_000)),
    "between huge data: images": lambda: page(data_image(3_000_000), data_image(3_000_000)),
    "between hidden words": lambda: page(
        f"<style>@layer a{{}}</style><div style='display:none'>{WORDS[0]}</div>", WORDS[1]
    ),
    "between blank lines": lambda: part("text/plain", "\n" * 600_000 + PITCH + "\n" * 600_000),
    "between dotted lines": lambda: part("text/plain", ".\n" * 600_000 + PITCH + "\n." * 600_000),
    "a script in a value": lambda: page("<i></i>" * 3000 + '<img alt="<script >">'),
    "empty parts": lambda: multipart("mixed", *[b""] * 5000, PLAIN),
    "empty typed parts": lambda: multipart("mixed", *[part("text/html", "")] * 1000, PLAIN),
    "empty tags": lambda: page("<i></i>" * 30_000),
    "deep tags": lambda: page("<div>" * 3000),
    "many attributes": lambda: page("<p " + " ".join(f"a{n}" for n in range(5000)) + ">"),
    "zwnj": lambda: page("&zwnj;" * 41_000),
    "nbsp": lambda: page("&nbsp;" * 41_000),
    "zwnj and nbsp": lambda: page("&zwnj;&nbsp;" * 41_000),
    "dots": lambda: part("text/plain", ". " * 41_000 + PITCH),
    "base64 with spaces": lambda: part(
        "text/plain",
        b" ".join(bytes([byte]) for byte in base64.b64encode(PITCH.encode())),
        "Content-Transfer-Encoding: base64",
    ),
    "folded boundary": lambda: multipart(
        "mixed", encoded("text/plain", PITCH.encode()), boundary=b"a b"
    ).replace(b'"a b"', b'"a\n b"'),
    "pitch in the plain version": lambda: multipart("alternative", PLAIN, part("text/html", "hi")),
    "pitch in the HTML version": lambda: multipart("alternative", part("text/plain", "hi"), HTML),
    "HTML version first": lambda: multipart("alternative", HTML, part("text/plain", "hi")),
    "URGENT: first": lambda: f"URGENT: {PITCH}\n".encode(),
    "a link first": lambda: f"https://example.net/ {PITCH}\nmore\n".encode(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_pitch_is_read(name):
    assert {"claim", "jackpot", "courier"} <= (found := tokens(LAYOUTS[name]()))
    assert not [token for token in found if token.startswith("unread:")]


def nested(depth):
    raw = PLAIN
    for level in range(depth):
        raw = multipart("mixed", raw, boundary=b"b%d." % level)
    return raw


def link_with_many_clues(number):
    random = Random(number)
    names = ["".join(random.choices(ascii_lowercase, k=4)) for _ in range(19)]
    return f" http://{'.'.join(names[:3])}/{'/'.join(names[3:])}"


BEYOND = {
    "bytes": lambda: page("", "<!--" + "a" * 26_000_000),
    "clues": lambda: part("text/plain", PITCH + "".join(map(link_with_many_clues, range(200)))),
    "links": lambda: page("".join(f"<a href=//h{number}.example></a>" for number in range(400))),
    "parts": lambda: nested(20),
    "tags": lambda: page("<i></i>" * 250_000, "<i></i>" * 250_000),
    "text": lambda: part("text/plain", "filler " * 100_000 + PITCH),
    "words": lambda: page(" ".join(f"w{number}" for number in range(30_000))),
}


@pytest.mark.parametrize("limit", BEYOND)
def test_reaching_a_limit_gives_a_clue(limit):
    found = set(digest(BEYOND[limit]()).tokens.distinct())
    assert {"jackpot", f"unread:{limit}"} <= found


def test_a_flood_of_entities_gives_a_clue():
    assert {"jackpot", "unread:tags"} <= tokens(page("&zwnj;" * 300_000))


def test_added_links_push_out_no_other_clue():
    raw = b"X-Mailer: Bulk\n" + multipart("mixed", BEYOND["clues"](), attached("a.exe", b"a"))
    assert {"x-mailer:bulk", "file:exe"} <= tokens(raw)


def test_a_page_of_many_tags_keeps_its_words_whole_and_its_links():
    raw = page("<i></i>" * 3000 + "lot<b>te</b>ry<br>caf&eacute;<a href='//example.net/'></a>")
    assert {"lottery", "café", "link:example.net"} <= tokens(raw)


@pytest.mark.parametrize(
    "field",
    [
        PITCH,
        f"{PITCH}\n" * 200 + "X-More: yes",
        f"Subject: {PITCH}",
        "X-Filler: x\n" * 5000 + f"Subject: {PITCH}",
        f"a stray line\nX-Note: {PITCH}",
    ],
    ids=["stray line", "15 KB of them", "second subject", "far down", "field after a stray line"],
)
def test_text_that_a_client_would_show_among_the_fields_is_read(field):
    raw = message(headers=f"{field}\nMIME-Version: 1.0\n")
    assert "jackpot" in digest(raw, on_wire=True).tokens.words


def test_a_body_with_two_types_is_read_both_ways():
    raw = message("<!-- jackpot --> cou<b></b>rier", headers="Content-Type: text/html\n" * 2)
    assert "jackpot" not in tokens(raw)
    assert {"jackpot", "courier"} <= tokens(raw.replace(b"text/html", b"text/plain", 1))


def test_visible_text_has_the_body_before_the_attachments():
    raw = multipart("mixed", attached("a.txt", b"Notes"), part("text/html", "A<p>b</p>"))
    assert visible_text(raw) == "A\nb\n\nNotes"
