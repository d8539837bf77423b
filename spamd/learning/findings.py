"""What the last fit found besides the tables, as the store's `fit` table holds it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from spamd.bayes.score import Label
from spamd.learning import ledger
from spamd.store import ALL, Rows, Store
from spamd.store.records import decode, encode, read_checked


class HeldOut(msgspec.Struct, frozen=True):
    """Scores from tables that had not learned the message. Doubted lessons are left out."""

    ham: list[float] = []
    spam: list[float] = []
    # The share of spam in the mail of the period that both classes cover.
    spam_share: float = 0


class Findings(NamedTuple):
    # The score of each doubt, by identity.
    doubts: Mapping[str, float | None]
    held_out: HeldOut

    def rows(self) -> Rows:
        return encode({"doubts": self.doubts, "held out": self.held_out})


class Doubt(NamedTuple):
    identity: str
    # The label that is doubted.
    label: Label
    # Its score from the other lessons. None means that other users keep this sender's mail.
    score: float | None
    subject: str
    sender: str
    # The folder that it came from.
    origin: str

    @property
    def other_label(self) -> Label:
        return "spam" if self.label == "ham" else "ham"


def read_held_out(store: Store) -> HeldOut:
    rows = read_checked(store, {"fit": ["held out"]})["fit"]
    return decode(rows, HeldOut).get("held out", HeldOut())


def doubts(store: Store) -> list[Doubt]:
    """The most doubtful first. Those that were answered or forgotten since the fit are left out."""
    rows = read_checked(store, {"fit": ["doubts"]})["fit"]
    scores, found = decode(rows, dict[str, float | None]).get("doubts", {}), []
    _, known = ledger.load(store, store.read({"meta": ALL, "statements": scores}))
    for identity, dossier in known.dossiers.items():
        score, ruling = scores[identity], known.ruling(identity)
        label: Label = "spam" if score is None or score < 0 else "ham"
        filed = [each for each in dossier.filed if each.label == label]
        if ruling.label == label and not (ruling.marked or any(s.kind == "named" for s in filed)):
            said = filed[0]
            origin = f"{said.how} of {said.by}" if said.kind == "synced" else said.how
            found.append(Doubt(identity, label, score, dossier.subject, dossier.sender, origin))
    return sorted(found, key=lambda doubt: (-abs(doubt.score or math.inf), doubt.identity))
