"""How fast each user marks. No I/O.

A row of the people table points to the last few marks under one name, so that a new mark can be
checked against the limits without reading any others.
"""

from typing import NamedTuple

from spamd.bayes.score import Label
from spamd.store.statements import Statement

_HOUR, _WEEK = 3600, 7 * 86400
# More marks than so many, within so many seconds, are a bulk move. The limit for spam is higher: a
# spam mark is learned more gently, and a user may mark a weekend's spam all at once. The last limit
# catches a bulk move that is made slowly.
LIMITS: dict[Label, list[tuple[int, int]]] = {
    "spam": [(25, _HOUR)],
    "ham": [(10, _HOUR), (30, _WEEK)],
}


class Step(NamedTuple):
    at: float
    by: str
    label: Label
    identity: str


def earlier_steps(pace: list[Step], mark: Statement) -> list[Step]:
    """The steps that may be part of one bulk move with this mark, oldest first."""
    most, seconds = LIMITS[mark.label][-1]
    own = (each for each in pace if each.label == mark.label and mark.person.is_called(each.by))
    return [each for each in own if mark.at - each.at <= seconds][-most:]


def with_step(pace: list[Step], mark: Statement, identity: str) -> list[Step]:
    others = [s for s in pace if not (s.label == mark.label and mark.person.is_called(s.by))]
    own = [step for step in earlier_steps(pace, mark) if step.identity != identity]
    kept = [step for step in others if mark.at - step.at <= _WEEK]
    return sorted([*kept, *own, Step(mark.at, mark.by, mark.label, identity)])


def bulk_move(steps: list[Step], mark: Statement) -> list[Step]:
    """Those of the earlier steps that make a bulk move together with this mark."""
    runs = (
        (most, [step for step in steps if mark.at - step.at <= seconds])
        for most, seconds in LIMITS[mark.label]
    )
    return max((run for most, run in runs if len(run) >= most), key=len, default=[])
