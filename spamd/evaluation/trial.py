"""The product's own trainer, marker and filter, on a store in memory."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from spamd.base.settings import Settings
from spamd.bayes.score import Label, Method
from spamd.bayes.tables import Example
from spamd.filter import Filter, still_needed
from spamd.learning.correction import correction
from spamd.learning.lessons import Lesson, filed, make_lesson
from spamd.learning.marks import Marker
from spamd.learning.schedule import MARKS_PER_FIT
from spamd.learning.trainer import Trainer
from spamd.message import Digest
from spamd.store import Change
from spamd.store.memory import MemoryStore
from spamd.store.records import count_tokens, read_state

# A fit after every message would take time that grows with the square of their number.
_GROWTH_PER_FIT = 0.1


class Sample(NamedTuple):
    source: str
    label: Label
    digest: Digest


class Result(NamedTuple):
    source: str
    label: Label
    score: float
    verdict: Label
    # False while too little has been learned for the proxy to call anything spam.
    ready: bool = True


class Trial:
    def __init__(self, method: Method, settings: Settings) -> None:
        self._store = MemoryStore()
        self._settings = settings
        self._trainer = Trainer(self._store, replace(settings.training, method=method))
        self._marker = Marker(self._store, settings)
        # The filter normally calls nothing spam until it has learned enough. That would hide its
        # verdicts here, so the wait is turned off and reported in `Result.ready`.
        self._filter = Filter(self._store, replace(settings.filter, min_learned=0))
        self._unfitted: dict[str, Lesson] = {}
        self._taught: dict[str, Label] = {}
        self._trainer.train({})

    @property
    def size(self) -> int:
        return count_tokens(self._store)

    def judge(self, samples: Sequence[Sample]) -> list[Result]:
        ready = not still_needed(read_state(self._store), self._settings.filter)
        verdicts = self._filter.judge([sample.digest for sample in samples])
        return [
            Result(sample.source, sample.label, verdict.score, verdict.label, ready)
            for sample, verdict in zip(samples, verdicts, strict=True)
        ]

    def train(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            self._keep(sample)
        self._trainer.train(self._unfitted)
        self._unfitted = {}

    def learn(self, sample: Sample) -> None:
        """Correct the tables for one message, and fit them again now and then."""
        if len(self._unfitted) >= _GROWTH_PER_FIT * len(self._taught):
            self.train([sample])
            return
        example = Example(sample.digest.tokens, sample.label)
        fitted_as = self._taught.get(sample.digest.identity)
        self._store.write(Change(put=correction(self._store, example, fitted_as)))
        self._keep(sample)

    def mark(self, sample: Sample) -> None:
        self._marker.mark(sample.digest, sample.label, by="evaluate", how="evaluate")
        # The daemon would have fitted the tables again by now.
        if read_state(self._store).marks_since_fit >= 5 * MARKS_PER_FIT:
            self._trainer.refit()

    def _keep(self, sample: Sample) -> None:
        # The message's position in the run is used as its delivery time.
        lesson = make_lesson(
            sample.digest._replace(received=b""), filed(sample.label, ""), len(self._taught) + 1
        )
        self._unfitted[sample.digest.identity] = lesson
        self._taught[sample.digest.identity] = sample.label
