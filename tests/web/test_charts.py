import time

from hypothesis import given
from hypothesis import strategies as st

from spamd.engine.counters import Counters
from spamd.store.recent import Sighting
from spamd.web.charts import by_score, per_hour

NOW = 1_800_000_000.0


def seen(score=0.0, at=NOW, note=""):
    return Sighting(
        "id", at, "", "spam" if score > 4.6 else "ham", score, note, "delivered", "", ""
    )


def test_the_mail_of_a_whole_day_is_counted_in_its_hour():
    now = NOW + 600
    mail = [seen(9, now), *(seen(at=now - age) for age in (0, 3600, 86399, 86401))]
    counts = [(column.ham, column.spam) for column in per_hour(mail, now).columns]
    assert counts == [(1, 0), *[(0, 0)] * 22, (1, 0), (1, 1)]


def test_early_deferrals_are_counted_for_a_day(monkeypatch):
    counters = Counters(2)
    for age, worker, total in [(0, 0, 1), (1, 0, 2), (86399, 1, 3), (86400, 0, 2), (180000, 1, 1)]:
        monkeypatch.setattr(time, "time", lambda age=age: NOW + age)
        counters.tally(worker).early_deferral()
        assert counters.early_deferrals() == total


@given(st.lists(st.floats(-5000, 5000), max_size=60), st.floats(-20, 36))
def test_every_score_and_the_threshold_are_on_the_chart(scores, threshold):
    chart = by_score([*map(seen, scores), seen(note="unchecked")], {"spam": threshold})
    heights = [column.ham + column.spam for column in chart.columns]
    assert sum(heights) == len(scores)
    assert max(heights) <= chart.top
    assert 0 < chart.lines["spam"] < 100
