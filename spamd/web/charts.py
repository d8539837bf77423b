"""Count recent verdicts into columns. Positions are in percent of a chart's width. No I/O."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from spamd.store.recent import Sighting

# The last 24 hours begin inside one hour of the clock, and end inside another.
_HOURS = 25
_SCORE_COLUMNS = 40


@dataclass
class Column:
    title: str
    ham: int = 0
    spam: int = 0

    def count(self, sighting: Sighting) -> None:
        self.ham += outcome(sighting) == "ham"
        self.spam += outcome(sighting) == "spam"


@dataclass
class Chart:
    columns: list[Column]
    ticks: dict[float, str]
    lines: dict[str, float]

    @property
    def top(self) -> int:
        """A round number that is at least the tallest column, and whose half is a whole number."""
        most = max(2, *(column.ham + column.spam for column in self.columns))
        step = 2 * 10 ** int(math.log10(most / 2))
        return int(math.ceil(most / step) * step)


def outcome(sighting: Sighting) -> str:
    """Only mail that was checked and then dealt with counts as "ham" or "spam".

    A deferred message comes again, and is counted then.
    """
    if sighting.action in ("deferred", "refused"):
        return sighting.action
    return "unchecked" if sighting.note == "unchecked" else sighting.label


def last_day(sightings: Sequence[Sighting], now: float) -> list[Sighting]:
    return [sighting for sighting in sightings if sighting.at > now - 24 * 3600]


def per_hour(sightings: Sequence[Sighting], now: float) -> Chart:
    this_hour = datetime.fromtimestamp(now).replace(minute=0, second=0, microsecond=0).timestamp()
    start = this_hour - 24 * 3600
    columns = [Column(f"{datetime.fromtimestamp(start + n * 3600):%H:%M}") for n in range(_HOURS)]
    for sighting in last_day(sightings, now):
        columns[min(int(sighting.at - start) // 3600, _HOURS - 1)].count(sighting)
    ticks = {100 * (n + 0.5) / _HOURS: columns[n].title for n in range(2, _HOURS, 4)}
    return Chart(columns, ticks, {})


def by_score(sightings: Sequence[Sighting], thresholds: Mapping[str, float]) -> Chart:
    """A chart whose scale covers 95% of the scores. The rest go into the end columns."""
    scored = [sighting for sighting in sightings if outcome(sighting) == sighting.label]
    sizes = sorted(abs(sighting.score) for sighting in scored) or [0.0]
    needed = max(sizes[len(sizes) * 19 // 20], *(abs(score) + 1 for score in thresholds.values()))
    reach = 10 * math.ceil(needed / 10)
    width = 2 * reach / _SCORE_COLUMNS
    edges = [n * width - reach for n in range(_SCORE_COLUMNS)]
    columns = [Column(f"{edge:g} to {edge + width:g}") for edge in edges]
    columns[0].title, columns[-1].title = f"below {edges[1]:g}", f"from {edges[-1]:g}"
    for sighting in scored:
        number = int((sighting.score + reach) // width)
        columns[min(max(number, 0), _SCORE_COLUMNS - 1)].count(sighting)

    def position(score: float) -> float:
        return 50 + 50 * score / reach

    ticks = {position(score): f"{score:g}" for score in (reach * n / 4 for n in range(-3, 4))}
    return Chart(columns, ticks, {name: position(score) for name, score in thresholds.items()})
