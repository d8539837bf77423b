"""Tokens about a subject and body other than their words: links, structure and style."""

import re
from collections.abc import Iterable

from spamd.message.hosts import with_parent
from spamd.message.links import Link
from spamd.message.mime import extension
from spamd.message.reading import Reading

_MAX_PUNCTUATION = 100
_MAX_PATHS = 100

_PATH_WORD = re.compile(r"[/._-]([a-z]{3,15}+)(?!\d)")
# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKES = "аеорсухіјѕԁӏοανι"
_TO_LATIN = str.maketrans(_LOOK_ALIKES, "aeopcyxijsdloavi")
_LOOK_ALIKE = re.compile(f"[{_LOOK_ALIKES}](?:[a-z]|(?<=[a-z].))")


def link_clues(links: list[Link], hosts: list[str]) -> list[str]:
    paths = " ".join([path for _, path in links[:_MAX_PATHS]])
    return [
        *[f"link:{name}" for host in hosts for name in with_parent(host)],
        *[
            f"link:.{'address' if host[-1:].isdigit() else host.rpartition('.')[2]}"
            for host in hosts
        ],
        *[f"path:{word}" for word in dict.fromkeys(_PATH_WORD.findall(paths))],
        f"links:{_magnitude(len(links))}",
    ]


def structure_clues(content: Reading, word_count: int) -> list[str]:
    extensions = [extension(name)[:8] for name, _ in content.attachments if name]
    return [
        *[f"mime:{name}" for name in content.formats],
        *[f"file:{ending}" for ending in extensions],
        f"words:{_magnitude(word_count)}",
    ]


def punctuation_clues(prefix: str, runs: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(runs))[:_MAX_PUNCTUATION]
    return [f"{prefix}:{run[:3]}" for run in distinct if not run.isspace()]


def capitals_clue(subject: str) -> str:
    capitals, small = sum(map(str.isupper, subject)), sum(map(str.islower, subject))
    return f"subject-capitals:{4 * capitals // (capitals + small + 1) * 25}%"


def disguise_clues(text: str, words: dict[str, int]) -> list[str]:
    """Words that mix Latin letters with look-alikes, spelled as they are meant to be read."""
    if text.isascii() or not _LOOK_ALIKE.search(text):
        return []
    meant = [word.translate(_TO_LATIN) for word in words if _LOOK_ALIKE.search(word)]
    return ["disguise:look-alikes", *[word for word in meant[:100] if word not in words]]


def _magnitude(count: int) -> str:
    return f"<{2 ** count.bit_length()}"
