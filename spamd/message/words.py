"""Cut text into words: lower-case NFKC, and overlapping pairs in scripts that have no spaces."""

import operator
import re
import unicodedata
from functools import lru_cache
from string import ascii_lowercase, digits, punctuation

MAX_WORD = 40

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
# A search is several times quicker if its pattern starts with one character, and not with a repeat.
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}][{_UNSPACED}]*+)")
# Combining marks are no part of \w, but they are part of Hebrew, Arabic and Indic words.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_CURRENCIES = "¢£¥€₩₹₽"
_WIDE_SYMBOL = re.compile(rf"([^\x00-\x7f\w{_MARKS}{_UNSPACED}](?!(?<=[{_CURRENCIES}])\w))")

# Translating and splitting bytes is several times quicker than matching each word.
# Punctuation inside 1,299.99, don't, $5 and 50% is first swapped for bytes that UTF-8 never uses.
_INSIDE_A_WORD = [
    (ord("."), re.compile(rb"\.(?=\d)(?<=\d.)"), b"\xfb"),
    (ord(","), re.compile(rb",(?=\d)(?<=\d.)"), b"\xfc"),
    (ord("'"), re.compile(rb"'(?=[a-z\d\x80-\xf4])(?<=[a-z\d\x80-\xf4].)"), b"\xfd"),
    (ord("$"), re.compile(rb"\$(?=[a-z\d])"), b" \xfe"),
    (ord("%"), re.compile(rb"%(?<=\d.)"), b"\xff "),
]
_TO_WORDS = (
    bytes(byte if chr(byte) in ascii_lowercase + digits else 32 for byte in range(128))
    + bytes(range(128, 0xFB))
    + b".,'$%"
)
_TO_PUNCTUATION = bytes(byte if chr(byte) in punctuation else 32 for byte in range(256))
_TO_FILLED = bytes(32 if byte == 32 else 1 for byte in range(256))
_TOO_LONG = b"\1" * (MAX_WORD + 1)

# ASCII and common Han are normal already. Runs are short, as NFKC is quadratic in combining marks.
_MAYBE_ABNORMAL = re.compile(r"([^\x00-\x7f\u4e00-\u9fff][^\x00-\x7f\u4e00-\u9fff]{0,47}+)")
_LETTER_AND_ACCENTS = re.compile("[a-zA-Z][\u0300-\u036f]{1,4}")
_ACCENT = re.compile("[\u0300-\u036f]")
_BLANK_LETTERS = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u3164\ufe00-\ufe0f\uffa0]")
_OVERRIDDEN = re.compile("\u202e([^\u202c-\u202e\n]*+)")

# Characters that take no room: soft hyphens, zero-width and direction marks, fillers and tags.
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a\u202b"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)
_INVISIBLE_RUN = re.compile(f"{_INVISIBLE}{_INVISIBLE}*+")
_LONG_GAP = re.compile(r"([\W_][\W_]{7})[\W_]{2,}+")
_SQUEEZE_STEP = 50_000


def squeeze(text: str, wanted: int) -> str:
    """Up to `wanted` characters, from both ends of the text. Filler does not count."""
    start = text if len(text) <= wanted else _without_filler(text, wanted)
    if len(start) <= wanted:
        return start
    end = _without_filler(text[::-1], wanted // 2)[: wanted // 2][::-1]
    return f"{start[: max(wanted - len(end) - 1, 0)]}\n{end}"[:wanted]


def _without_filler(text: str, wanted: int) -> str:
    kept = ""
    for start in range(0, len(text), _SQUEEZE_STEP):
        piece = _INVISIBLE_RUN.sub("", text[start : start + _SQUEEZE_STEP])
        kept += _LONG_GAP.sub(r"\1 ", piece)
        if len(kept) > wanted:
            break
    return kept


def normalise(text: str) -> str:
    if not text.isascii():
        if "\u202e" in text:
            # A right-to-left override shows text backwards. It ends with its paragraph, which is
            # not always known here, so the text is read both ways.
            stored = _OVERRIDDEN.findall(text)
            text = " ".join([_OVERRIDDEN.sub(lambda run: run[1][::-1], text), *stored])
        pieces = _MAYBE_ABNORMAL.split(text)
        pieces[1::2] = runs = list(map(_normalise_run, pieces[1::2]))
        text = "".join(pieces)
        if _ACCENT.search("".join(runs)):
            text = _LETTER_AND_ACCENTS.sub(lambda letter: _normalise_run(letter[0]), text)
    return text.lower()


@lru_cache(maxsize=4096)
def _normalise_run(run: str) -> str:
    if not run.isprintable():
        run = "".join([c for c in run if unicodedata.category(c) not in ("Cf", "Cs", "Cn")])
    normal = unicodedata.normalize("NFKC", _BLANK_LETTERS.sub("", run)).replace("’", "'")
    # One ligature can stand for 18 letters.
    return normal[: 4 * len(run)]


def cut(text: str) -> tuple[list[str], list[str]]:
    """The words of normalised text, repeats included, and its runs of punctuation."""
    pairs: list[str] = []
    if not text.isascii():
        pieces = _UNSPACED_RUN.split(text)
        for run in pieces[1::2]:
            pairs += map(operator.add, run, run[1:]) if len(run) > 1 else run
        text = " ".join(pieces[::2])
    found, runs = _cut_at_gaps(text)
    return pairs + found, runs


def _cut_at_gaps(text: str) -> tuple[list[str], list[str]]:
    symbols: list[str] = []
    if not text.isascii():
        pieces = _WIDE_SYMBOL.split(text)
        symbols, text = pieces[1::2], " ".join(pieces[::2])
        for currency in _CURRENCIES:
            text = text.replace(currency, " " + currency)
    data = text.encode()
    runs = data.translate(_TO_PUNCTUATION).decode().split()
    for mark, inside, stand_in in _INSIDE_A_WORD:
        if mark in data:
            data = inside.sub(stand_in, data)
    data = data.translate(_TO_WORDS)
    found = data.decode().split()
    if _TOO_LONG in data.translate(_TO_FILLED):
        found = [word for word in found if len(word) <= MAX_WORD]
    return found, runs + symbols


def words(text: str) -> list[str]:
    return cut(text)[0]


def words_in_order(text: str) -> list[str]:
    """As `words`, but in a script that has no spaces, each character is a word."""
    if not text.isascii():
        pieces = _UNSPACED_RUN.split(text)
        pieces[1::2] = map(" ".join, pieces[1::2])
        text = " ".join(pieces)
    return _cut_at_gaps(text)[0]


def joined(found: list[str]) -> str:
    """The shortest text of which these are the words in order."""
    return re.sub(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])", "", " ".join(found))
