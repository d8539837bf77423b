"""Teach a store directly, without the command line."""

import itertools
from unittest.mock import patch

from spamd.base.settings.schema import TrainingSettings
from spamd.learning.lessons import filed, make_lesson
from spamd.learning.trainer import Trainer
from spamd.message import digest
from spamd.store import ALL
from tests.support.mail import made_up


def made_up_digest(label, number):
    return digest(made_up(label, number))


def in_folder(label, digests, owner="", kind="folder"):
    said = filed(label, "folder", owner, kind)
    return [(read.identity, make_lesson(read, said, 1)) for read in digests]


def lessons(label, count):
    return dict(in_folder(label, [made_up_digest(label, number) for number in range(count)]))


def trainer(store, **settings):
    return Trainer(store, TrainingSettings(**settings))


def tables(store):
    return store.read({"good": ALL, "bad": ALL, "probability": ALL})


class Killed(BaseException):
    pass


def killed_at_each_write(store, work, is_applied):
    """Run `work(store)` so that it dies at its first write, then at its second, and so on.

    It yields after each death, and ends when `work` has no more writes.
    """
    real = store.write
    for fatal in itertools.count():
        numbers = itertools.count()

        def write(change, fatal=fatal, numbers=numbers):
            if next(numbers) < fatal:
                return real(change)
            if is_applied:
                real(change)
            raise Killed

        try:
            with patch.object(store, "write", write):
                work(store)
        except Killed:
            yield
        else:
            assert fatal, "it never wrote"
            return
