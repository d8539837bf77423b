"""Labelled corpora, from a folder that the user names. None is part of this project."""

import subprocess
from pathlib import Path
from typing import NamedTuple

NAMES = ("spamassassin", "chinese", "modern", "recent")


class Message(NamedTuple):
    label: str
    path: Path
    # Without any mbox From_ line.
    raw: bytes


def unpack(corpora: Path, name: str, scratch: Path) -> Path:
    """The folder with `index`, ham/ and spam/, from NAME/ or NAME.tar.xz."""
    for folder in (corpora / name, scratch / name):
        if (folder / "index").exists():
            return folder
    archive = corpora / f"{name}.tar.xz"
    if not archive.exists():
        raise SystemExit(f"{corpora} has neither {name}/index nor {archive.name}")
    # The tarfile of Debian 12's Python cannot keep an archive's files inside the folder.
    subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", scratch], check=True)
    return scratch / name


def read(folder: Path) -> list[Message]:
    """In the order of the index."""
    messages = []
    for line in (folder / "index").read_text().splitlines():
        label, name = line.split(maxsplit=1)
        raw = (folder / name).read_bytes()
        raw = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
        messages.append(Message(label, folder / name, raw))
    return messages


def write(folder: Path, messages: list[Message]) -> list[str | Path]:
    """Save as ham/ and spam/. Returns the arguments with which `train` learns them."""
    for label in ("ham", "spam"):
        (folder / label).mkdir(parents=True)
    for number, message in enumerate(messages):
        (folder / message.label / f"{number:06}.eml").write_bytes(message.raw)
    return ["--ham", folder / "ham", "--spam", folder / "spam"]


def by_label(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """The ham and the spam."""
    return [m for m in messages if m.label == "ham"], [m for m in messages if m.label == "spam"]
