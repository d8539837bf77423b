"""Wrong labels: the rule for doubts, and their benchmark, small, on generated mail."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks import contenders, labels
from benchmarks.corpora import Message
from spamd.bayes import weighted
from spamd.bayes.doubts import doubt
from spamd.bayes.reading import read
from spamd.bayes.score import logit
from spamd.bayes.tables import Example
from spamd.message import Tokens, digest
from tests.support.mail import made_up

MAIL = [Message(label, None, made_up(label, n)) for n in range(400) for label in ("ham", "spam")]
LEARNED, TESTED = MAIL[:500], MAIL[500:]


def judged(ham, spam, doubted_before=()):
    """The scores that are doubted, and those that are suspected."""
    scores = np.array([*ham, *spam], float)
    is_spam = np.arange(len(scores)) >= len(ham)
    before = np.isin(scores, doubted_before)
    return [sorted(scores[flags]) for flags in doubt(scores, is_spam, before)]


def doubted(ham, spam):
    return judged(ham, spam)[0]


def test_unusual_ham_is_doubted_only_where_spam_is_known_to_lie_among_the_ham():
    ham, spam = [-25] * 100 + [-5, 1, 6], np.linspace(8, 20, 100)
    assert doubted(ham, spam) == []
    assert doubted([*ham, *range(10, 20)], spam) == [6, *range(10, 20)]


def test_the_next_most_contradicted_labels_are_suspected_but_none_in_clean_folders():
    ham, spam = [-25] * 100 + [-9, -5, 1, 6], np.linspace(8, 20, 100)
    assert judged(ham, spam) == [[], []]
    assert judged([*ham, 16, 18], spam) == [[16, 18], [1, 6, 16, 18]]
    assert judged([*ham, 16, 18], spam, doubted_before=[18]) == [[16, 18], [6, 16, 18]]


def test_a_suspected_label_is_learned_gently_unless_it_is_certain():
    examples = [Example(digest(message.raw).tokens, message.label) for message in LEARNED]
    # This files 15% of the spam as ham.
    for place in range(1, 76, 2):
        examples[place] = examples[place]._replace(label="ham")
    # Nothing supports this label, and its one token needs much weight to reach the margin.
    odd = Example(Tokens({"unheard": 1}, []), "ham")
    gentle, full = (
        weighted.fit([*examples, odd._replace(certain=certain)]).tables.good["unheard"]
        for certain in (False, True)
    )
    assert gentle < 0.5 and full >= weighted.MAX_WEIGHT


def test_a_label_that_its_score_supports_is_never_doubted():
    assert doubted(np.linspace(-30, -20, 100), [12] * 100 + [-29] * 9) == [-29] * 9


def test_at_most_half_of_a_class_is_doubted():
    assert len(doubted(np.linspace(-30, -20, 1000), np.linspace(-30, -20, 100))) == 50


def test_a_fit_leaves_out_a_wrong_label_unless_it_is_certain():
    examples = [Example(digest(message.raw).tokens, message.label) for message in LEARNED]
    clean = weighted.fit(examples)
    assert (clean.doubted, len(clean.held_out)) == ([], len(examples))
    wrong = range(1, 40, 2)
    for place in wrong:
        examples[place] = examples[place]._replace(label="ham", certain=place == 1)
    fit = weighted.fit(examples)
    # A fit means to doubt fewer ham than are wrong. The rest must not teach their label either.
    assert set(wrong[1:]) >= set(fit.doubted) and len(fit.doubted) > len(wrong) / 2
    log_odds = defaultdict(float, {t: logit(p) for t, p in fit.tables.probability.items()})
    assert all(read("weighted", examples[place].tokens, log_odds).score > 0 for place in wrong[1:])
    assert all(fit.held_out[place] > -6 for place in fit.doubted)


def test_a_small_set_is_scored_but_keeps_its_unusual_ham():
    examples = [Example(digest(message.raw).tokens, message.label) for message in LEARNED[:300]]
    examples += [Example(digest(made_up("spam", n)).tokens, "ham") for n in range(900, 906)]
    fit = weighted.fit(examples)
    assert (fit.doubted, len(fit.held_out)) == ([], len(examples))


def test_the_copies_of_a_new_campaign_in_the_inbox_do_not_vouch_for_each_other():
    examples = [
        Example(digest(message.raw).tokens, message.label, delivered_at=place)
        for place, message in enumerate(LEARNED)
    ]
    campaign = Example(digest(made_up("spam", 999)).tokens, "ham", delivered_at=len(examples))
    places = range(0, 500, 25)
    for place in places:
        examples.insert(place, campaign)
    doubted = weighted.fit(examples).doubted
    assert set(doubted) <= set(places) and len(doubted) >= 15


@pytest.mark.parametrize("case", labels.cases([]))
def test_train_learns_rightly_from_folders_as_people_keep_them(case, tmp_path):
    lost, missed = labels.errors(contenders.spamd, tmp_path, labels.cases(LEARNED)[case], TESTED)
    assert lost == 0 and missed <= 5
