"""The rules, on mailboxes that exist only as lists of where each message is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mailboxes import FolderPolicy, Skipped
from spamd.mailboxes.arrival import Arrival, read_arrival
from spamd.sync.memory import Memory, Place, pack, unpack
from spamd.sync.rules import WEEK, decide
from spamd.sync.source import Flags, Listed
from spamd.sync.survey import Survey

DAY = 86400
START = 1_800_000_000
FOLDERS = ("INBOX", "Archive", "Sent", "Junk", "Spam", "Trash", "All")
SIDES = {"INBOX": "ham", "Archive": "ham", "Sent": "ham", "Junk": "spam", "Spam": "spam"}

verdicts = st.sampled_from([None, "ham", "spam"])
# "" is a listing that missed the message, and "-" a copy flagged as deleted.
whereabouts = st.sampled_from(["", "INBOX", "Archive", "Sent", "Junk", "Spam", "Trash", "-Junk"])
scatterings = st.sets(st.sampled_from([*FOLDERS, "-INBOX", "-Junk"]), max_size=3).map(
    lambda names: " ".join(sorted(names))
)


class OneMessage:
    def __init__(self, called=None, days_old=0, files=False):
        self.arrival = Arrival(1, called, START - days_old * DAY)
        self.memory, self.now, self.files = Memory(START), START, files

    def look(self, where, *, seen=False, days=0, epoch=1, folders=FOLDERS, unlisted=()):
        """What a pass learns, when the message is in the folders named in `where`."""
        self.now += days * DAY
        survey = Survey(arrivals={1: self.arrival})
        survey.failed_folders = [Skipped(name, "unreadable") for name in unlisted]
        for name in folders:
            place = Place(name, epoch, FolderPolicy().role(name), is_view=name == "All")
            copies = {w: Flags(seen, w != name) for w in where.split() if w.strip("-") == name}
            survey.add(Listed(place, copies), dict.fromkeys(copies, 1))
        plan = decide(
            self.memory, survey, self.now, tagged_goes_to_junk=self.files, needs_spam=False
        )
        self.memory = unpack(pack(Memory(START, list(survey.folders.items()), plan.tracks)))
        found = (("mark", plan.marks), ("label", plan.labels))
        return " and ".join(f"{kind} {each[1].label}" for kind, each in found if each)


@pytest.mark.parametrize(
    ("called", "story", "marks"),
    [
        (None, "INBOX > INBOX Junk > Junk", ",,spam"),
        (None, "INBOX > INBOX Junk > INBOX", ",,"),
        (None, "INBOX Archive > Junk Archive > Archive", ",spam,"),
        (None, "INBOX Archive > Junk Archive > INBOX Archive", ",spam,ham"),
        (None, "INBOX Junk > INBOX > Junk", ",,spam"),
        (None, "-INBOX Junk", "spam"),
        (None, "Trash > Junk", ",spam"),
        (None, "Trash > INBOX", ","),
        ("ham", "Junk", "spam"),
        ("ham", "INBOX Junk > Junk", ",spam"),
        ("spam", "INBOX", ""),
        ("spam", "-Junk INBOX", "ham"),
        ("spam", "-Junk > Junk", ","),
        # Gmail leaves Junk and Trash out of All Mail; Dovecot need not.
        (None, "INBOX All > Junk > All", ",spam,ham"),
        (None, "Junk All > Trash All", ","),
    ],
)
def test_stories(called, story, marks):
    message = OneMessage(called)
    found = [message.look(where).removeprefix("mark ") for where in story.split(">")]
    assert ",".join(found) == marks


def test_all_mail_proves_nothing_while_a_folder_cannot_be_listed():
    message = OneMessage()
    message.look("Junk All")
    assert message.look("All", unlisted=["Trash"]) == ""


def test_the_week_starts_when_the_message_is_read():
    message = OneMessage("ham", days_old=30)
    assert message.look("INBOX") == ""
    assert message.look("INBOX", seen=True, days=1) == ""
    assert message.look("Archive", seen=True, days=6) == ""
    assert message.look("Archive", seen=True, days=1) == "label ham"


@pytest.mark.parametrize(("called", "found"), [(None, "label spam"), ("spam", "")])
def test_unread_junk_teaches_unless_the_filter_put_it_there(called, found):
    message = OneMessage(called)
    assert message.look("Junk") == message.look("Junk", days=6) == ""
    assert message.look("Junk", days=1) == found


@pytest.mark.parametrize(
    ("story", "rescued"),
    [
        ("JJJr", [3]),
        ("JJJi", []),
        ("JJr", []),
        ("JJJJJrrJ", [5, 6]),
        ("rrrrr", []),
        # The user moves spam by hand, sometimes before sync has seen it.
        ("JiJiJr", []),
        # The rule for filing was added, or removed.
        ("rrJJJJJ", []),
        ("JJJJJrrrrr", []),
    ],
)
def test_tagged_mail_in_the_inbox_is_a_rescue_if_its_neighbours_were_filed(story, rescued):
    """A letter is a tagged message: in Junk, in the inbox, or read in the Inbox."""
    survey = Survey(arrivals={n: Arrival(n, "spam", START + n) for n in range(len(story))})
    for name, letters in (("Junk", "J"), ("INBOX", "ir")):
        flags = {str(n): Flags(c == "r", False) for n, c in enumerate(story) if c in letters}
        place = Place(name, 1, FolderPolicy().role(name))
        survey.add(Listed(place, flags), {key: int(key) for key in flags})
    plan = decide(Memory(START), survey, START + DAY, tagged_goes_to_junk=False, needs_spam=False)
    assert {key: found.label for key, found in plan.marks.items()} == dict.fromkeys(rescued, "ham")


def test_junk_under_a_new_name_never_becomes_ham():
    message, renamed = OneMessage(), ("INBOX", "Samples")
    message.look("Junk", seen=True)
    assert message.look("", folders=["INBOX"]) == ""
    assert message.look("Samples", seen=True, folders=renamed) == ""
    assert message.look("Samples", seen=True, folders=renamed, days=30) == ""


def test_a_folder_that_turns_out_to_be_junk_is_labelled_again():
    message = OneMessage(days_old=30)
    assert message.look("Odd", seen=True, folders=["INBOX", "Odd"]) == "label ham"
    assert message.look("Junk", seen=True, folders=["INBOX", "Junk"]) == "label spam"


@given(
    st.sampled_from(sorted(SIDES)),
    st.lists(st.tuples(whereabouts, st.booleans(), st.integers(1, 2))),
)
def test_marks_are_exactly_the_changes_of_side(first, steps):
    message, side = OneMessage(), SIDES[first]
    assert message.look(first) == ""
    for where, seen, epoch in steps:
        reached = SIDES.get(where, side)
        expected = "" if reached == side else f"mark {reached}"
        assert message.look(where, seen=seen, epoch=epoch) == expected
        side = reached


@given(verdicts, st.booleans(), st.lists(st.tuples(scatterings, st.booleans(), st.integers(0, 9))))
def test_a_second_look_finds_nothing(called, files, steps):
    message = OneMessage(called, files=files)
    for where, seen, days in steps:
        message.look(where, seen=seen, days=days)
        assert message.look(where, seen=seen) == ""
        assert message.look(where, seen=seen, epoch=2) == ""


@given(
    st.sampled_from(
        [("ham", "INBOX", False), ("ham", "INBOX", True), ("spam", "Junk", True)]
        + [("spam", folder, False) for folder in ("Junk", "INBOX", "Archive")]
    ),
    st.integers(0, 30),
    st.lists(st.tuples(st.booleans(), st.integers(0, 9))),
)
def test_mail_left_alone_gives_one_label_at_most_and_never_against_its_verdict(case, age, steps):
    called, folder, files = case
    message, was_read, found = OneMessage(called, age, files), False, []
    for seen, days in steps:
        was_read |= seen
        if result := message.look(folder, seen=seen, days=days):
            assert was_read
            assert message.now - message.arrival.delivered_at >= WEEK
            found.append(result)
    assert found in ([], [f"label {called}"] if SIDES[folder] == called else [])


@given(verdicts, st.lists(scatterings))
def test_nothing_is_remembered_of_mail_that_has_been_gone_for_a_week(called, steps):
    message = OneMessage(called)
    for where in [*steps, ""]:
        message.look(where)
    message.look("", days=7)
    assert message.memory.tracks == {}


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        ("X-Spam-Status: No, score=-1.0 required=4.6 probability=0.2689 note=untrained", "ham"),
        ("X-Spam-Status: Yes, score=9.0 required=4.6 probability=0.9999\nX-Spam-Flag: YES", "spam"),
        ("X-Spam-Status: Yes, score=9.0 required=4.6 probability=0.9999", None),
        ("X-Spam-Status: No, score=0.1 required=5.0 tests=NONE", None),
        ("Subject: x\n\nX-Spam-Status: No, score=-1.0 required=4.6 probability=0.2689", None),
    ],
)
def test_only_our_own_verdict_is_read(header, verdict):
    assert read_arrival(f"{header}\n\nHello\n".encode(), None, START).verdict == verdict


def test_a_second_delivery_is_not_a_copy_of_the_first():
    def fingerprint(header):
        return read_arrival(header + b"Message-ID: <1@example.com>\n\n", None, START).fingerprint

    assert fingerprint(b"X-Spam-Id: 1\n") == fingerprint(b"X-TUID: a\r\nX-Spam-Id: 1\r\n")
    assert fingerprint(b"X-Spam-Id: 1\n") != fingerprint(b"X-Spam-Id: 2\n")


@given(st.binary(), st.datetimes().map(lambda date: f"{date:%d %b %Y %H:%M:%S} +0000".encode()))
def test_any_header_gives_an_arrival_that_can_be_stored(junk, date):
    arrival = read_arrival(b"Received: x; " + date + b"\n" + junk, None, START)
    assert -(2**63) < arrival.delivered_at <= START
    assert 0 <= arrival.fingerprint < 2**64
