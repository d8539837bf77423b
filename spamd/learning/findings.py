"""The labels that the last fit doubted."""

import math
from typing import NamedTuple

from spamd.bayes.score import Label
from spamd.learning import ledger
from spamd.store import ALL, Store
from spamd.store.records import decode, read_checked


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
