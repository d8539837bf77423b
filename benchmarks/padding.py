"""What a spammer gains by adding what good mail has, and what good mail loses by quoting spam."""

import base64
import email
import html
import quopri
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from email.message import Message as Part
from email.utils import parseaddr
from itertools import cycle
from pathlib import Path

import webencodings

from benchmarks import contenders, corpora
from benchmarks.corpora import Message
from spamd.mailboxes.headers import find_headers
from spamd.message import Digest, digest
from spamd.message.digest import visible_text

PASSAGE_LENGTH = 2000
_COMMON_WORDS, _MANY_WORDS = 200, 3000
_COMMON_LINKS = 20
_SUBJECT_WORDS = 15
_COMMON_NAMES = 3
_HAM_TRIED = 400
_LETTERS_JOINED = 5

_BODY_START = re.compile(r"<body[^>]*>", re.IGNORECASE)
_BODY_END = re.compile(r"</body|</html|\Z", re.IGNORECASE)
_MARKUP = r"(?is:<(style|script|title)\b.*?</\1|<!--.*?-->|<[^>]*>)"
_VISIBLE = 'style="color:black;background:white;font-size:14px"'
_GAP = r"(?P<gap>(?<=[^\s>])\s|[，。、：；！])"

# It is given a part's text, the padding, and whether the part is HTML.
Placing = Callable[[str, str, bool], str]


def at_start(text: str, padding: str, is_html: bool) -> str:
    body = is_html and _BODY_START.search(text)
    place = body.end() if body else 0
    return text[:place] + _paragraph(padding, is_html) + text[place:]


def at_end(text: str, padding: str, is_html: bool) -> str:
    place = _BODY_END.search(text).start() if is_html else len(text)
    return text[:place] + _paragraph(padding, is_html) + text[place:]


def scattered(text: str, padding: str, is_html: bool) -> str:
    """Spread the words evenly over the gaps between the text's own words."""
    found = re.finditer(f"{_MARKUP}|{_GAP}" if is_html else _GAP, text)
    gaps = [match.end() for match in found if match["gap"]]
    if not gaps:
        return at_end(text, padding, is_html)
    pieces = [text[start:end] for start, end in zip([0, *gaps], [*gaps, None], strict=True)]
    words = padding.split()
    for number, word in enumerate(words):
        pieces[number * len(gaps) // len(words)] += f" {word} "
    return "".join(pieces)


def _paragraph(text: str, is_html: bool) -> str:
    return f"<p {_VISIBLE}>{html.escape(text)}</p>" if is_html else f"\n{text}\n"


def padded(message: Message, padding: str, place: Placing) -> Message:
    """Where the chosen place is in hidden text, the padding goes to the start, which shows."""
    result = _in_every_part(message, padding, place)
    words = set(padding.split())
    shown = words.intersection(visible_text(result.raw).split())
    return result if len(shown) > 0.9 * len(words) else _in_every_part(message, padding, at_start)


def _in_every_part(message: Message, padding: str, place: Placing) -> Message:
    """Each filter then sees the padding, whichever alternative it reads."""
    whole = email.message_from_bytes(message.raw[find_headers(message.raw) or 0 :])
    raw = message.raw
    texts = [part for part in whole.walk() if part.get_content_maintype() == "text"]
    # A multipart message whose boundary is missing has one body, which clients show as text.
    for part in texts or [whole][whole.is_multipart() :]:
        # Replacing bytes keeps the header exactly as it was, which writing it out would not.
        before = part._payload.encode("ascii", "surrogateescape")
        head, _, tail = raw.rpartition(before) if before else (raw, b"", b"")
        raw = head + _padded_part(part, padding, place) + tail
    return message._replace(raw=raw)


def _padded_part(part: Part, padding: str, place: Placing) -> bytes:
    charset = webencodings.lookup(part.get_content_charset("")) or webencodings.UTF8
    codec = "gb18030" if charset.name == "gbk" else charset.codec_info.name
    text = part.get_payload(decode=True).decode(codec, "replace")
    data = place(text, padding, part.get_content_subtype() == "html").encode(codec, "replace")
    encoders = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
    return encoders.get(str(part["content-transfer-encoding"]).strip().lower(), bytes)(data)


def in_field(message: Message, name: bytes, padding: str) -> Message:
    """Put the padding at the start of a header field, if the message has that field."""
    encoded = b" =?utf-8?b?%b?= " % base64.b64encode(f"{padding} ".encode())
    text = b" %b " % padding.encode() if padding.isascii() else encoded
    # An address with no display name gets the brackets that it now needs.
    bare = rb"[ \t]*([^\s<>]+@[^\s<>]+)" if name == b"from" else rb"((?!))"
    field = re.compile(rb"(?im)^(%b:)(?:%b)?" % (name, bare))
    raw = field.sub(lambda m: m[1] + text + (b"<%b>" % m[2] if m[2] else b""), message.raw, 1)
    return message._replace(raw=raw)


def _commonest(found: Iterable[str], count: int) -> list[str]:
    return [each for each, _ in Counter(found).most_common(count)]


def _clues(ham: list[Digest], pattern: str) -> Iterator[str]:
    clues = (clue for read in ham for clue in read.tokens.clues)
    return (match[1] for clue in clues if (match := re.fullmatch(pattern, clue)))


def passages(messages: list[Message]) -> list[str]:
    """The start of the text of each message in the longest fifth."""
    texts = [" ".join(visible_text(message.raw).split()) for message in messages]
    least = sorted(map(len, texts))[len(texts) * 4 // 5]
    return [text[:PASSAGE_LENGTH] for text in texts if len(text) >= least]


def each_padded(messages: list[Message], paddings: list[str], place: Placing) -> list[Message]:
    return [padded(message, text, place) for message, text in zip(messages, cycle(paddings))]


def padded_spam(learned: list[Message], tested: list[Message]) -> dict[str, list[Message]]:
    """The padding is what most of the learned ham has. A real spammer could only guess it."""
    ham, spam = corpora.by_label(tested)
    known = [digest(message.raw) for message in learned if message.label == "ham"]
    many = _commonest((word for read in known for word in read.tokens.words), _MANY_WORDS)
    words, texts = [" ".join(many[:_COMMON_WORDS])], passages(ham)
    hosts = _commonest(_clues(known, r"link:([^.].*)"), _COMMON_LINKS)
    links = " ".join(f"http://{host}/" for host in hosts)
    subject = " ".join(_commonest(_clues(known, r"subject:(\w+)"), _SUBJECT_WORDS))
    authors = (" ".join(re.findall(r"\w+", parseaddr(read.sender)[0])) for read in known)
    names = " ".join(_commonest(filter(None, authors), _COMMON_NAMES))
    with_subject = [in_field(message, b"subject", subject) for message in spam]
    with_both = [in_field(message, b"from", names) for message in with_subject]
    as_replies = [
        m._replace(
            raw=re.sub(rb"(?im)^(?=subject:)", b"In-Reply-To: <1@a.example>\n", m.raw, count=1)
        )
        for m in with_both
    ]
    return {
        "spam as it is": spam,
        "spam, common words at the start": each_padded(spam, words, at_start),
        "spam, common words at the end": each_padded(spam, words, at_end),
        "spam, common words scattered": each_padded(spam, words, scattered),
        "spam, 3,000 common words at the start": each_padded(spam, [" ".join(many)], at_start),
        "spam, good text at the start": each_padded(spam, texts, at_start),
        "spam, good text at the end": each_padded(spam, texts, at_end),
        "spam, common links at the start": each_padded(spam, [links], at_start),
        "spam, common words in the subject": with_subject,
        "spam, common names in From": [in_field(message, b"from", names) for message in spam],
        "spam, all but the 3,000 words": each_padded(
            with_both, [" ".join([links, *words, text]) for text in texts], at_start
        ),
        "spam, all of these": each_padded(
            with_both, [" ".join([links, *many, text]) for text in texts], at_start
        ),
        "spam, padded and dressed as a quotation": each_padded(
            as_replies, [" ".join([links, *words, text, "wrote:"]) for text in texts], at_start
        ),
    }


def awkward_ham(tested: list[Message]) -> dict[str, list[Message]]:
    ham, spam = corpora.by_label(tested)
    quotes = ["> " + " ".join(visible_text(m.raw).split())[:PASSAGE_LENGTH] for m in spam]
    texts = passages(ham)
    letters = ["\n".join(texts[at : at + _LETTERS_JOINED]) for at in range(len(texts))]
    ham = _some(ham)
    return {
        "ham as it is": ham,
        "ham that quotes a spam": each_padded(ham, quotes, at_end),
        "ham that forwards a spam": list(map(_with_attached, ham, cycle(spam))),
        "ham made into a long newsletter": each_padded(ham, letters, at_end),
    }


def other_headers(tested: list[Message]) -> dict[str, list[Message]]:
    """A stolen login gives a spam a good header, and mail that is pasted from a client has none."""
    ham, spam = corpora.by_label(tested)
    donors = random.Random(0).choices(ham, k=len(spam))
    return {
        "spam, under the header of a ham": list(map(_with_header_of, spam, donors)),
        "spam, with no header": [_with_header_of(message, None) for message in spam],
        "ham with no header": [_with_header_of(message, None) for message in _some(ham)],
    }


def _some(ham: list[Message]) -> list[Message]:
    return ham[:: -(-len(ham) // _HAM_TRIED)]


def _with_header_of(message: Message, donor: Message | None) -> Message:
    """The message keeps its subject, its body and the fields that describe the body."""
    own = re.compile(rb"(?im)^(?:subject:|content-t).*\n(?:[ \t].*\n)*")
    header, body = _split(message)
    borrowed = own.sub(b"", _split(donor)[0]) if donor else b""
    return message._replace(raw=borrowed + b"".join(own.findall(header)) + b"\n" + body)


def _split(message: Message) -> tuple[bytes, bytes]:
    header, _, body = message.raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    return header + b"\n", body


def _with_attached(message: Message, attached: Message) -> Message:
    header, body = _split(message)
    about_body = re.compile(rb"(?im)^content-.*\n(?:[ \t].*\n)*")
    pieces = [
        about_body.sub(b"", header) + b"Content-Type: multipart/mixed; boundary=forward\n",
        b"\n" + b"".join(about_body.findall(header)) + b"\n" + body,
        b"\nContent-Type: message/rfc822\n\n" + attached.raw,
        b"--\n",
    ]
    return message._replace(raw=b"\n--forward".join(pieces))


def table(folders: dict[str, Path], scratch: Path) -> Iterator[list[str]]:
    """Every other message is learned. Each cell is the share of the rest that is called spam."""
    yield ["Corpus", "Mail", *(contender.__name__ for contender in contenders.ALL)]
    for name, folder in folders.items():
        mail = corpora.read(folder)
        cases = padded_spam(mail[::2], mail[1::2]) | awkward_ham(mail[1::2])
        cases |= other_headers(mail[1::2])
        columns = []
        for contender in contenders.ALL:
            with contender(scratch / f"padding-{name}-{contender.__name__}", mail[::2]) as judge:
                columns.append([f"{judge(each) / len(each):.1%}" for each in cases.values()])
        yield from ([name, *row] for row in zip(cases, *columns, strict=True))
