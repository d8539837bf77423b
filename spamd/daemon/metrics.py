"""The counters and the health, as Prometheus metrics."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from spamd.engine.counters import BUCKETS, OUTCOMES, PARTS, REPLY_CLASSES, Counters
from spamd.engine.health import Health
from spamd.learning.quality import Quality
from spamd.store.records import State


@dataclass
class Snapshot(Collector):
    counters: Counters
    health: Health
    quality: Quality | None

    def collect(self) -> Iterator[Metric]:
        yield from _traffic(self.counters)
        up = {part: not fault for part, fault in self.health.faults.items()}
        yield _by("part", GaugeMetricFamily, "spamd_up", "1 if this part answers.", up)
        if self.health.state:
            ready = self.health.is_ready
            yield GaugeMetricFamily("spamd_ready", "1 once it has learned enough.", ready)
            about = "The logins and machines that are stopped for sending spam."
            yield GaugeMetricFamily("spamd_stopped_senders", about, len(self.health.stops))
            yield from _training(self.health.state)
        if self.quality:
            about = "The share of mail that would be tagged if it were like the training mail."
            yield GaugeMetricFamily(
                "spamd_expected_spam_ratio", about, self.quality.expected_tag_rate
            )


def _traffic(counters: Counters) -> Iterator[Metric]:
    total = counters.total
    messages = CounterMetricFamily(
        "spamd_messages", "Messages, and what became of them.", labels=["verdict", "action"]
    )
    for outcome in OUTCOMES:
        messages.add_metric(outcome, total(outcome))
    yield messages
    scored = {label: total(label) for label in ("ham", "spam")}
    about = "Messages whose verdict followed from their score."
    yield _by("verdict", CounterMetricFamily, "spamd_scored_messages", about, scored)
    yield CounterMetricFamily(
        "spamd_unchecked_messages", "Messages that could not be scored.", total("unchecked")
    )
    replies = {f"{digit}xx": total(digit) for digit in REPLY_CLASSES}
    yield _by("code", CounterMetricFamily, "spamd_replies", "SMTP replies to messages.", replies)
    errors = {part: total(part) for part in PARTS}
    yield _by("part", CounterMetricFamily, "spamd_errors", "Failures while serving mail.", errors)
    yield HistogramMetricFamily(
        "spamd_message_duration_seconds",
        "From the end of a message to its reply.",
        list(zip(map(floatToGoString, BUCKETS), accumulate(map(total, BUCKETS)), strict=True)),
        total("seconds"),
    )


def _training(state: State) -> Iterator[Metric]:
    learned = {"ham": state.ham, "spam": state.spam}
    yield _by("label", GaugeMetricFamily, "spamd_training_messages", "The training set.", learned)
    lengths = {"good": state.good_length, "bad": state.bad_length}
    yield _by("table", GaugeMetricFamily, "spamd_tokens", "Entries in each table.", lengths)
    yield GaugeMetricFamily(
        "spamd_fit_pending", "1 if the training set has changed since the fit.", state.needs_fit
    )
    if state.fitted_at:
        age = time.time() - state.fitted_at
        yield GaugeMetricFamily("spamd_fit_age_seconds", "Time since the tables were fitted.", age)


def _by(
    label: str,
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    description: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(name, description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
