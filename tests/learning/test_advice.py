"""What `check` advises from the held-out scores."""

import time

import pytest

from spamd.base.settings import Settings
from spamd.base.settings.schema import FilterSettings
from spamd.learning.advice import findings
from spamd.learning.quality import HeldOut, read_quality
from spamd.message import Tokens
from spamd.store import Change
from spamd.store.memory import MemoryStore
from spamd.store.recent import Recent, Sighting, new_id
from spamd.store.records import encode
from tests.support.learning import lessons, trainer

SPAM = [0.0] * 10 + [12.0] * 40 + [30.0] * 50


def with_scores(ham):
    store = MemoryStore()
    trainer(store).train(lessons("ham", 20) | lessons("spam", 20))
    found = encode({"held out": HeldOut(ham, SPAM, spam_share=0.5)})
    store.write(Change(replace={"fit": found}))
    return store


def test_errors_are_counted_at_both_thresholds():
    store = with_scores([-9.0] * 97 + [5.0, 5.0, 10.0])
    _, _, tag, reject, *_ = read_quality(store, FilterSettings(reject_threshold=0.999999))
    assert (tag.ham_lost_count, tag.spam_missed_count) == (3, 10)
    assert (reject.ham_lost_count, reject.spam_missed_count) == (0, 50)


@pytest.mark.parametrize(
    ("ham", "advice"),
    [
        ([-9.0] * 1000, "filter.reject_threshold = 0.9999 would reject 90% of your spam"),
        ([-9.0] * 999 + [6.0], "filter.reject_threshold = 0.999999 would reject 50% of your spam"),
        ([-9.0] * 999 + [20.0], "some of your ham scores too high"),
        ([-9.0] * 999, "until 1000 ham are learned"),
    ],
)
def test_the_advised_reject_threshold_stays_clear_of_all_ham(ham, advice):
    found = findings(with_scores(ham), Settings())[-1]
    assert (found.level, advice in found.text) == ("ok", True)


def test_a_reject_threshold_that_would_lose_ham_gets_a_warning():
    settings = Settings(filter=FilterSettings(reject_threshold=0.9999))
    found = findings(with_scores([-9.0] * 999 + [9.5]), settings)[-1]
    assert (found.level, "would lose 1 of 1000 ham" in found.text) == ("warning", True)


@pytest.mark.parametrize(("tagged", "level"), [(0, "warning"), (70, "ok"), (190, "warning")])
def test_a_live_tag_rate_far_from_the_expected_one_gets_a_warning(tagged, level):
    store, labels = with_scores([-9.0] * 100), ["spam"] * tagged + ["ham"] * (200 - tagged)
    seen = [
        Sighting(new_id(), time.time(), "", each, 0, "", "delivered", "", "") for each in labels
    ]
    Recent(store, Settings().recent).add([(sighting, Tokens({}, [])) for sighting in seen])
    found = findings(store, Settings())[-1]
    assert (found.level, "the training mail suggests 45%" in found.text) == (level, True)
