"""Tokens about a subject and body other than their words: links, structure and style."""

import re
from collections.abc import Iterable

from spamd.message.hosts import site, with_parent
from spamd.message.limits import MAX_HOSTS, both_ends
from spamd.message.links import Link, distinct_hosts, find_links
from spamd.message.mime import extension
from spamd.message.reading import Reading

_MAX_PUNCTUATION = 100
_MAX_PATHS = 100
_MAX_EXTENSIONS = 50

_PATH_WORD = re.compile(r"[/._-]([a-z]{3,15}+)(?!\d)")
# Text that is a web address and nothing else. A file's name and a mail address are not.
_ADDRESS = re.compile(
    r"(?i)\s*+(?:https?://\S++|[^\s@]++(?<!\.pdf|\.txt|\.zip)(?<!\.docx|\.xlsx))\s*+\Z"
)
# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKES = "аеорсухіјѕԁӏοανι"
_TO_LATIN = str.maketrans(_LOOK_ALIKES, "aeopcyxijsdloavi")
_LOOK_ALIKE = re.compile(f"[{_LOOK_ALIKES}](?:[a-z]|(?<=[a-z].))")


def link_clues(links: list[Link], hosts: list[str]) -> list[str]:
    paths = " ".join(dict.fromkeys([path for _, path in links[:_MAX_PATHS]]))
    endings = ["address" if host[-1:].isdigit() else host.rpartition(".")[2] for host in hosts]
    return [
        *[f"link:{name}" for host in hosts for name in with_parent(host)],
        *[f"link:.{ending}" for ending in endings],
        *[f"path:{word}" for word in dict.fromkeys(_PATH_WORD.findall(paths))],
        f"links:{_magnitude(len(links))}",
    ]


def link_text_clues(link_texts: list[tuple[str, str]]) -> list[str]:
    """A link that shows one site and leads to another. Newsletters' trackers do that too."""
    addresses = [pair for pair in link_texts if "." in pair[0] and _ADDRESS.match(pair[0])]
    for pair in both_ends(list(dict.fromkeys(addresses)), MAX_HOSTS):
        shown, real = (distinct_hosts(find_links("", [each]))[:1] for each in pair)
        if shown and real and site(shown[0]) != site(real[0]):
            return ["link-text:other-site"]
    return []


def structure_clues(content: Reading, word_count: int) -> list[str]:
    extensions = [extension(file.file_name)[:8] for file in content.attachments if file.file_name]
    return [
        *[f"mime:{name}" for name in content.formats],
        *[f"file:{ending}" for ending in list(dict.fromkeys(extensions))[:_MAX_EXTENSIONS]],
        *content.clues,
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
    if not any(map(text.__contains__, _LOOK_ALIKES)) or not _LOOK_ALIKE.search(text):
        return []
    meant = [word.translate(_TO_LATIN) for word in words if _LOOK_ALIKE.search(word)]
    return ["disguise:look-alikes", *[word for word in meant[:100] if word not in words]]


def _magnitude(count: int) -> str:
    return f"<{2 ** count.bit_length()}"
