"""All the text of a page is read, however it is styled or cut up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from spamd.message import digest, visible_text
from tests.message.parts import part, tokens


def page(html):
    return part("text/html; charset=utf-8", html)


def words(html):
    return list(digest(page(html)).tokens.words)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>one</p><div>two<br>three</div><td>four<td>five", "one two three four five"),
        ("<table><tr><td>one</td><td>two</td></tr></table>three", "one two three"),
        ("caf&eacute; &#x53d1;&#31080;&nbsp;now", "发票 café now"),
        ("<style><!-- p>a{x:no} --></style><script>no</script><!-- no -->yes", "yes"),
        ("<html><body>in</body></html> after", "in after"),
        ("lo<!-- x -->tt</div>e<wbr>r<svg></svg>y", "lottery"),
        ("<b>One</b> <a href=a>two</a>, <i>three</i>", "one two three"),
        ("a <<!---->b c> d", "a b c d"),
        ("&#" + "0" * 5000 + "106;ack\0pot &am<!---->p; &#" + "9" * 32 + ";", "jackpot amp"),
        ("<div>" * 2000 + "deep", "deep"),
        ("<td>one</td><td>two</td>" * 2000, "one two"),
    ],
    ids=lambda value: value[:30],
)
def test_words(html, expected):
    assert words(html) == expected.split()


@pytest.mark.parametrize(
    "html",
    [
        "<div hidden>{}</div>",
        "<div style='display:none'>{}</div>",
        "<p style='color:white;box-shadow:inset 0 0 0 99px navy'>{}</p>",
        "<i style='color:hsl(1e999deg,1e999,1e999)'></i>{}",
        "<!--[if mso]><p>{}</p><![endif]-->",
        "<!--[if mso]>{}<![endif]-->",
        "<!--[if !mso]><!-->{}<!--<![endif]-->",
        "<![if !mso]>{}<![endif]>",
        "<template>{}</template>",
        "<frameset>{}</frameset>",
        "<select>{}</select>",
        "<noscript>{}</noscript>",
        "<iframe>{}</iframe>",
        "<textarea><style></textarea>{}",
        "<title><!--</title>{}",
        "<style><a b='</style>{}'>",
        "<svg><style><p>{}",
        "<svg><script/><text>{}</text>",
        "<svg><text><![CDATA[{}]]></text>",
        "<script>document.write('<p>{}</p>')</script>",
        "<script><!--<script></script><!--</script>{}-->",
        '<a ="x>{}">',
        "<a b=c='>{}'>",
        "<!-->{}-->",
        "<!-- a --!>{}-->",
        "<!--" * 10 + "<p>{}",
    ],
)
def test_text_that_some_client_shows_is_read(html):
    assert "marzipan" in words(html.format("marzipan"))


@pytest.mark.parametrize(
    "html",
    [
        "marz<i class=a>qx</i>ipan",
        "<b>mar</b>zi<span>pan</span>",
        "<i>qx</i>marzipan",
        "marzipan<i>qx</i>",
        "marz<i> some words </i>ipan",
        "marz<span><div>a block</div></span>ipan",
        "marz<img width=0>ipan",
        "<b>marz<i>q<u>x</u></i>ipan</b>",
        "<b>marz<span>qx</b>ipan",
        "marzipan<span></b><i></i>qx",
        "<b>marz<i>q</b>x</i>ipan",
        "<table><tr><td>marzipan<span>qx</td></table>",
        "ma<i>q</i>rz<b>x</b>ip<u>z</u>an",
        "left<font>open ma<i>q</i>rz<b>x</b>ipan",
        "".join(f"<span class=a>{c}</span><span class=b>q</span>" for c in "marzipan"),
    ],
    ids=lambda value: value[:40],
)
def test_a_word_is_read_with_and_without_the_elements_in_it(html):
    assert "marzipan" in words(f"<div>Buy {html} now")


def test_the_other_spelling_adds_to_no_count_and_is_not_shown():
    raw = page("Buy marz<i>qx</i>ipan 代<i>的</i>开")
    found = digest(raw).tokens.words
    assert found == dict.fromkeys("buy marzqxipan marzipan 代的 的开 代开".split(), 1)
    assert visible_text(raw) == "Buy marzqxipan 代的开"


@pytest.mark.parametrize(
    "html",
    [
        "<a title=' href=//decoy.example' HREF = '//go.example.net'>a</a>",
        "<a href=http&#58;//go.example.net>a</a>",
        "<a href='http&colon;//go&period;example.net/?a&amp;b'>a</a>",
        "<form action='//go.example.net'>",
        "<!--[if mso]><v:roundrect href='//go.example.net'>a</v:roundrect><![endif]-->",
        "<iframe src='//go.example.net'></iframe>",
        "<a " + "b " * 5000 + "href='//go.example.net'>",
        "<a href=//a.example></a>" * 6000
        + "<img src=//go.example.net>"
        + "<a href=//b.example>" * 6000,
    ],
    ids=lambda value: value[:40],
)
def test_links(html):
    found = tokens(page(html))
    assert "link:go.example.net" in found and "link:decoy.example" not in found


def test_the_text_that_is_shown_keeps_its_line_breaks():
    html = "<h1>Dear\n  reader,</h1> <p>One<br>two <b>three</b></p><pre>four\nfive</pre>"
    assert visible_text(page(html)) == "Dear reader,\nOne\ntwo three\nfour\nfive"


SCRAPS = [
    *"<|>|</|/|=|'|\"| |\n|-|!|<!--|-->|<!|<?|<a|<b |<p>|</p>|<i>|</i>|&amp|;".split("|"),
    *"<style>|</style|<script |</script>|<title>|</title>|<td|<table>|<xmp>".split("|"),
]


@settings(max_examples=500, derandomize=True)
@given(
    st.lists(st.sampled_from(SCRAPS), max_size=12), st.lists(st.sampled_from(SCRAPS), max_size=5)
)
def test_text_that_lexbor_finds_in_the_whole_page_is_read(before, after):
    html = "".join(["<body>", *before, " marzipan ", *after])
    tree = LexborHTMLParser(html)
    tree.strip_tags(["style", "script", "title", "xmp"])
    assert "marzipan" in words(html) or "marzipan" not in tree.text()
