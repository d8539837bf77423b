"""Readers of stored mail and of the notes beside it. Each is a function and its examples."""

import bz2
import gzip
import io
import lzma
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import cramjam
import zstandard

from spamd.base.settings import Settings
from spamd.learning.folders import folder_policy
from spamd.mailboxes import find_folders, maildir
from spamd.mailboxes.arrival import read_arrival
from spamd.mailboxes.compression import DamagedError, read_chunks
from spamd.sync.imap_folders import own_folders

_MESSAGE = b"Subject: a\n\nb\n"
_POLICY = folder_policy(Settings())


def _compressed(data):
    with suppress(DamagedError):
        list(islice(read_chunks(io.BytesIO(data)), 20))


def _compressed_examples():
    block = bytes(cramjam.lz4.compress_block(_MESSAGE, store_size=False))
    lz4 = b"Dovecot-LZ4\r\x2a\x9b\xc5" + (100).to_bytes(4) + len(block).to_bytes(4) + block
    packers = gzip.compress, bz2.compress, lzma.compress, zstandard.compress
    return [lz4, *[pack(_MESSAGE) for pack in packers]]


def _proton(data):
    """The first line is the list of labels, and the rest is a message's notes."""
    labels, _, notes = data.partition(b"\n")
    with tempfile.TemporaryDirectory() as name:
        for file, content in (
            ("labels.json", labels),
            ("a.metadata.json", notes),
            ("a.eml", _MESSAGE),
        ):
            Path(name, file).write_bytes(content)
        assert len([item for folder in find_folders(name, _POLICY) for item in folder.read()]) >= 1


def _names(data):
    name = data.decode(errors="surrogateescape")
    maildir.parse_file_name(name)
    maildir.folder_levels(name)
    _POLICY.role(name)
    # This is quadratic in the levels of a name, but servers allow only short names.
    list(own_folders([([b"\\Junk"], b".", name[:255])], ["a."], _POLICY))


READERS = {
    "compression": (_compressed, _compressed_examples),
    "proton": (
        _proton,
        lambda: [
            b'{"Payload":[{"ID":"x","Path":"a/Junk"}]}\n'
            b'{"Payload":{"LabelIDs":["x","4"],"Time":1767603600,"Unread":1}}'
        ],
    ),
    "names": (_names, lambda: [b".Entw&APw-rfe.a&-b", b"1767603600.M1P2.host,S=1:2,ST"]),
    "arrival": (
        lambda data: read_arrival(data, None, 2e9),
        lambda: [
            b"Received: by a; Mon, 5 Jan 2026 10:00:00 +0100\nX-Spam-Flag: YES\n"
            b"X-Spam-Status: Yes, score=9 required=4.6 probability=1\n" + _MESSAGE
        ],
    ),
}
