"""Find where each message of an account is, reading only headers that are new."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from spamd.bayes.score import Label
from spamd.mailboxes import Mail, Skipped
from spamd.mailboxes.arrival import Arrival, read_arrival
from spamd.sync.memory import Headers, Memory, Place
from spamd.sync.source import Flags, FolderFailed, Listed, Part, Source


class Copy(NamedTuple):
    place: Place
    key: str
    flags: Flags
    # The side of its place, or None if it is flagged as deleted.
    side: Label | None


@dataclass
class Survey:
    # Each place's fingerprints, by UID or file name.
    folders: dict[Place, dict[str, int]] = field(default_factory=dict)
    # Both by fingerprint. Every message that the memory lacks has an arrival.
    copies: defaultdict[int, list[Copy]] = field(default_factory=lambda: defaultdict(list))
    arrivals: dict[int, Arrival] = field(default_factory=dict)
    failed_folders: list[Skipped] = field(default_factory=list)
    skipped_messages: list[Skipped] = field(default_factory=list)

    def add(self, listed: Listed, fingerprints: dict[str, int]) -> None:
        present = self.folders.setdefault(listed.place, {})
        place, side = listed.place, listed.place.side
        for key, flags in listed.messages.items():
            if key in fingerprints:
                present[key] = fingerprints[key]
                copy = Copy(place, key, flags, None if flags.deleted else side)
                self.copies[fingerprints[key]].append(copy)

    def read(
        self, source: Source, place: Place, keys: list[str], part: Part
    ) -> Iterator[tuple[str, Mail]]:
        """The messages that can be read. The survey keeps a note of the others."""
        try:
            for key, mail in source.read(place, keys, part):
                if isinstance(mail, Skipped):
                    self.skipped_messages.append(mail)
                else:
                    yield key, mail
        except FolderFailed as error:
            self.failed_folders.append(Skipped(place.name, str(error)))


def take_survey(source: Source, memory: Memory, headers: Headers, now: int) -> Survey:
    """Adds each header that it reads to `headers` at once, so that a failure loses none."""
    known = dict(memory.folders)
    survey = Survey(arrivals=headers.arrivals)
    for listed in source.folders():
        if isinstance(listed, Skipped):
            survey.failed_folders.append(listed)
            # Assume that its mail is still there.
            for place, fingerprints in memory.folders:
                if place.name == listed.source:
                    flags = dict.fromkeys(fingerprints, Flags(seen=False, deleted=False))
                    survey.add(Listed(place, flags), fingerprints)
            continue
        old, read = known.get(listed.place, {}), headers.folders.setdefault(listed.place, {})
        new = [key for key in listed.messages if key not in old and key not in read]
        for key, mail in survey.read(source, listed.place, new, "arrival"):
            arrival = read_arrival(mail.raw, mail.delivered_at, now)
            headers.arrivals[arrival.fingerprint] = arrival
            read[key] = arrival.fingerprint
        survey.add(listed, old | read)
    return survey
