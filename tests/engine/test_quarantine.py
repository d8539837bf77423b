"""The folder of copies, and its bounds."""

import os
import stat
import time

import pytest
from msgspec.structs import replace

from spamd.base.errors import SpamdError
from spamd.base.settings.schema import QuarantineSettings
from spamd.engine.quarantine import Kept, Quarantine
from spamd.message import digest
from tests.support.mail import SPAM


def quarantine(folder, **settings):
    return Quarantine(QuarantineSettings(path=folder / "kept", **settings))


def keep(copies, number, size=100):
    kept = Kept(
        f"{number:021x}", 0, 9, "价\n格", "a", "\udcff@example.com", ["b@example.org"], "", ""
    )
    copies.keep(kept, [b"x" * size])
    return kept


def test_a_copy_comes_back_whole_and_is_private(tmp_path):
    copies = quarantine(tmp_path)
    kept = keep(copies, 1)
    assert copies.read(f" {kept.id.upper()} ") == (kept, b"x" * 100)
    modes = [
        stat.S_IMODE(path.stat().st_mode) for path in (copies.folder, *copies.folder.iterdir())
    ]
    assert modes == [0o700, 0o600]


def test_a_copy_and_its_name_are_both_on_the_disk(tmp_path, monkeypatch):
    copies, synced = quarantine(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    copy = copies.folder / keep(copies, 1).id
    assert synced == [copy.stat().st_ino, copies.folder.stat().st_ino]


def test_the_oldest_go_first_when_it_is_full(tmp_path):
    copies = quarantine(tmp_path, max_bytes=35_000)
    ids = [keep(copies, number, 10_000).id for number in range(6)]
    assert copies.ids() == ids[:2:-1]
    with pytest.raises(OSError, match=r"quarantine\.max_bytes"):
        keep(copies, 7, 40_000)
    assert copies.ids() == ids[:2:-1]


def test_old_copies_expire_and_other_files_are_left(tmp_path):
    copies = quarantine(tmp_path)
    old, young = keep(copies, 1).id, keep(copies, 2).id
    for name, days in ((old, 14.1), (young, 13.9), ("draft-x", 1), ("notes.txt", 99)):
        (copies.folder / name).touch()
        os.utime(copies.folder / name, (time.time() - days * 86400,) * 2)
    copies.trim()
    assert sorted(path.name for path in copies.folder.iterdir()) == [young, "notes.txt"]


def test_only_one_release_can_hold_a_copy(tmp_path):
    copies = quarantine(tmp_path)
    kept = keep(copies, 1)
    with copies.taking(kept.id), pytest.raises(SpamdError, match="being released already"):
        copies.taking(kept.id).__enter__()


def test_only_the_message_under_release_is_known_when_it_comes_back(tmp_path):
    copies = quarantine(tmp_path)
    kept = keep(copies, 1)
    copies.keep(kept, [SPAM])
    stamp = f"X-Spam-Id: {kept.id}\r\n".encode()
    same, other = (digest(raw, on_wire=True) for raw in (SPAM, SPAM + b"And more.\n"))
    assert not copies.is_releasing(stamp, same)
    with copies.taking(kept.id):
        assert copies.is_releasing(stamp, same)
        assert not copies.is_releasing(stamp, other)


def test_a_receipt_belongs_to_the_service_and_expires(tmp_path):
    copies = quarantine(tmp_path)
    kept = keep(copies, 1)
    owner = os.geteuid() or 65534
    os.chown(copies.folder, owner, -1)
    copies.write_receipt(replace(kept, released_to=["\udcff@example.org"]))
    copies.remove(kept.id)
    copies.trim()
    assert copies.released_to(kept.id) == ["\udcff@example.org"]
    (receipt,) = copies.folder.iterdir()
    assert receipt.stat().st_uid == owner
    os.utime(receipt, (time.time() - 15 * 86400,) * 2)
    copies.trim()
    assert not receipt.exists()


def test_a_copy_that_an_earlier_release_kept_opens(tmp_path):
    copies, id = quarantine(tmp_path), "19b75a3c2e1f04d9c7b21"
    copies.folder.mkdir()
    (copies.folder / id).write_bytes(
        b'{"id": "19b75a3c2e1f04d9c7b21", "at": 1.5, "score": 9.0, "subject": "s", "author": "a",'
        b' "sender": "a@example.com", "recipients": ["b@example.org"], "client": "192.0.2.1",'
        b' "helo": "h", "upstream": "127.0.0.1:10026"}\n' + SPAM
    )
    kept, message = copies.read(id)
    assert (kept.waiting, message) == (["b@example.org"], SPAM)


def test_an_id_is_never_a_path(tmp_path):
    (tmp_path / "secret").write_text("{}\n")
    copies = quarantine(tmp_path)
    keep(copies, 1)
    with pytest.raises(SpamdError, match="has no message with the id"):
        copies.read("../secret")
