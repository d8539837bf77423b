"""Compare where mail was with where it is now, to find marks and folder labels. No I/O.

A message is on the spam side in Junk, on neither side in Trash or when flagged as deleted, and on
the ham side anywhere else. It has moved once a copy has come to the other side and one has left its
own, in either order and however many passes apart.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from spamd.bayes.score import Label
from spamd.mailboxes import Role
from spamd.mailboxes.arrival import Arrival
from spamd.sync.filing import Filing
from spamd.sync.memory import INTRODUCTION, Memory, Place, Track
from spamd.sync.survey import Copy, Survey

WEEK = 7 * 86400
INBOX = "INBOX"

_OTHER: dict[Label, Label] = {"ham": "spam", "spam": "ham"}
_TEACHING = ({Role.ORDINARY}, {Role.JUNK})


class Finding(NamedTuple):
    label: Label
    copy: Copy
    # The track to keep until the message has been learned, so that it is found again.
    meanwhile: Track


@dataclass
class Plan:
    """The keys are fingerprints. `tracks` are as they will be once every finding is learned."""

    tracks: dict[int, Track] = field(default_factory=dict)
    marks: dict[int, Finding] = field(default_factory=dict)
    labels: dict[int, Finding] = field(default_factory=dict)
    # Mail in Sent folders whose recipients are not correspondents yet. `tracks` leave this out.
    sent: dict[int, Copy] = field(default_factory=dict)
    # Mail that may give a label later.
    unripe: Counter[Label] = field(default_factory=Counter)
    # New mail that the filter called spam, which may have been delivered to the Inbox or rescued.
    tagged_in_inbox: int = 0

    def claims(self) -> set[tuple[int, Label]]:
        return {(key, found.label) for key, found in (self.marks | self.labels).items()}


def decide(
    memory: Memory, survey: Survey, now: int, *, tagged_goes_to_junk: bool, needs_spam: bool
) -> Plan:
    """`needs_spam` says that the filter has learned too little spam to be ready."""
    plan = Plan()
    before, after = {place for place, _ in memory.folders}, set(survey.folders)
    saw_everything = not (survey.failed_folders or survey.skipped_messages)
    # A view counts only for mail that is in no other folder, such as Gmail's archived mail.
    present = {
        key: [c for c in found if not c.place.is_view] or (found if saw_everything else [])
        for key, found in survey.copies.items()
    }
    tracks = memory.tracks | {
        key: _first_track(survey.arrivals[key], copies, memory, tagged_goes_to_junk)
        for key, copies in present.items()
        if key not in memory.tracks
    }
    filing = Filing(tracks)
    for fingerprint, copies in present.items():
        was = tracks[fingerprint]
        track, has_moved = _follow(was, copies, now)
        side = track.side
        on_side = [c for c in copies if c.side == side]
        if side and has_moved:
            track = replace(track, undecided=False)
            if _is_renaming(was.home, [c.place for c in on_side], before, after):
                # If a folder is now known to be Junk, its mail may give a spam label that replaces
                # a ham label. If Junk was renamed, its mail does not become ham.
                track = replace(track, spent=side == "ham")
            else:
                plan.marks[fingerprint] = Finding(side, on_side[0], was)
                track = replace(track, spent=True)
        elif track.undecided and track.read_at is not None:
            track = replace(track, undecided=False)
            if side == "ham" and on_side and filing.was_in_force_for(fingerprint):
                plan.marks[fingerprint] = Finding(side, on_side[0], was)
        if side and on_side and _may_give_label(track, copies):
            if _is_ripe(track, now, needs_spam):
                plan.labels[fingerprint] = Finding(side, on_side[0], track)
                track = replace(track, spent=True)
            else:
                plan.unripe[side] += 1
        sent = [c for c in copies if c.place.role is Role.SENT]
        if sent and track.introduced != INTRODUCTION:
            plan.sent[fingerprint] = sent[0]
        is_new = fingerprint not in memory.tracks
        plan.tagged_in_inbox += is_new and was.undecided and fingerprint not in plan.marks
        plan.tracks[fingerprint] = track

    # Mail that is being moved while its folders are listed may be seen in none of them.
    for fingerprint, track in memory.tracks.items():
        since = track.missing_since or now
        if fingerprint not in plan.tracks and now - since < WEEK:
            plan.tracks[fingerprint] = replace(track, copies=0, missing_since=since)
    return plan


def _origin(arrival: Arrival, copies: list[Copy], tagged_goes_to_junk: bool) -> Label | None:
    """The side to which a message that no pass has seen was delivered, if that can be told."""
    if arrival.verdict == "ham":
        return "ham"
    # In any other folder, it may have been filed by a rule that comes before the one for spam.
    is_filed = any(c.side == "ham" and c.place.name != INBOX for c in copies)
    if arrival.verdict == "spam" and tagged_goes_to_junk and not is_filed:
        return "spam"
    left = {c.place.side for c in copies if c.flags.deleted} - {None}
    return left.pop() if len(left) == 1 else None


def _first_track(
    arrival: Arrival, copies: list[Copy], memory: Memory, tagged_goes_to_junk: bool
) -> Track:
    is_recent = arrival.delivered_at >= memory.first_synced_at - WEEK
    origin = _origin(arrival, copies, tagged_goes_to_junk) if is_recent else None
    tagged = arrival.verdict == "spam"
    in_junk = any(c.side == "spam" for c in copies)
    in_inbox = any(c.place.name == INBOX for c in copies)
    # Tagged spam that was never filed into Junk must not give a ham label.
    spent = tagged and origin is None and not in_junk
    return Track(
        arrival.delivered_at,
        side=origin,
        read_at=arrival.delivered_at if any(c.flags.seen for c in copies) else None,
        spent=spent,
        tagged=tagged,
        filed=in_junk if tagged and in_junk != in_inbox else None,
        undecided=spent and in_inbox and is_recent,
    )


def _follow(was: Track, copies: list[Copy], now: int) -> tuple[Track, bool]:
    """The message's new track, and whether it has changed sides."""
    sides = [c.side for c in copies if c.side]
    side, leftovers, spent, has_moved = was.side, 0, was.spent, False
    if side:
        here, there = sides.count(side), sides.count(_OTHER[side])
        has_moved = there > was.leftovers and (here == 0 or here < was.copies)
        side, leftovers = (_OTHER[side], here) if has_moved else (side, min(was.leftovers, there))
    elif len(set(sides)) == 1:
        side = sides[0]
        has_moved = side == "spam" and was.home is not None and was.home.role is Role.TRASH
    elif sides:
        spent = True
    homes = [c.place for c in copies if side and c.side == side] or [c.place for c in copies]
    home = was.home if was.home in homes or not homes else homes[0]
    read_at = now if was.read_at is None and any(c.flags.seen for c in copies) else was.read_at
    here = sides.count(side) if side else 0
    track = replace(was, side=side, copies=here, leftovers=leftovers, home=home)
    return replace(track, read_at=read_at, spent=spent, missing_since=None), has_moved


def _is_renaming(
    left: Place | None, reached: list[Place], before: set[Place], after: set[Place]
) -> bool:
    """Whether the folder changed its name or role, while the message stayed in it."""
    if left is None or left in after or not before.isdisjoint(reached):
        return False

    def is_among(place: Place, others: set[Place]) -> bool:
        return any((place.name, place.role) == (other.name, other.role) for other in others)

    # After a restore or a migration all places are new, but their names are not.
    return not (is_among(left, after) and any(is_among(place, before) for place in reached))


def _may_give_label(track: Track, copies: list[Copy]) -> bool:
    return not track.spent and {c.place.role for c in copies if c.side} in _TEACHING


def _is_ripe(track: Track, now: int, needs_spam: bool) -> bool:
    # Few people read their Junk, so unread spam counts too. But unread mail that the filter tagged
    # may be its own mistake, so that counts only while the filter needs more spam.
    may_be_unread = track.side == "spam" and (needs_spam or not track.tagged)
    since = track.delivered_at if may_be_unread else track.read_at
    return since is not None and now - since >= WEEK
