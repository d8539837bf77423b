import asyncio
import threading
import time

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.engine.lookup import Lookup
from spamd.message import digest
from spamd.senders.authentication.results import Authentication
from spamd.senders.authentication.route import Route
from spamd.senders.evidence import Case, weigh
from spamd.store.memory import MemoryStore
from tests.support.mail import message

SETTINGS = Settings(store=StoreSettings(timeout_seconds=0.5))


def notes_on_three_messages(store):
    """The later messages arrive while the first is being looked up."""
    lookup, read = Lookup(store, SETTINGS), digest(message(), on_wire=True)
    route = Route(SETTINGS, read.facts.header, None, "", "sender@example.com", [])
    case = Case(read.facts, read.facts.authors, "", route, Authentication())

    async def note(delay):
        await asyncio.sleep(delay)
        return (await lookup.judge(read, case))[0].note

    async def notes():
        return await asyncio.gather(*map(note, [0, 0.05, 0.1]))

    return asyncio.run(notes())


def test_waiting_behind_costly_messages_does_not_leave_mail_unchecked(monkeypatch):
    def weigh_slowly(*arguments):
        time.sleep(0.4)
        return weigh(*arguments)

    monkeypatch.setattr("spamd.engine.lookup.weigh", weigh_slowly)
    assert notes_on_three_messages(MemoryStore()) == ["untrained"] * 3


def test_waiting_behind_a_silent_store_counts_as_its_time(monkeypatch):
    store, never = MemoryStore(), threading.Event()
    monkeypatch.setattr(store, "read", lambda wanted: never.wait(30))
    try:
        assert notes_on_three_messages(store) == ["unchecked"] * 3
    finally:
        never.set()
