import math
import random

import pytest

from spamd.bayes import classic, methods, weighted
from spamd.bayes.powers import arrange
from spamd.bayes.reading import read
from spamd.bayes.score import logit, sigmoid
from spamd.bayes.tables import Example, Sizes, Tables
from spamd.message import Tokens

EVEN = Sizes(50, 50)
HEADER_POWER = 8 / math.sqrt(30)


def example(label, clues=(), marked=False, **words):
    return Example(Tokens(words, list(clues)), label, marked)


def score(tables, tokens):
    log_odds = {token: logit(tables.probability.get(token, 0.5)) for token in tokens.distinct()}
    return read("weighted", tokens, log_odds).score


def classic_score(probability, count):
    words = [f"w{n}" for n in range(count)]
    log_odds = dict.fromkeys(words, logit(probability))
    return read("classic", Tokens(dict.fromkeys(words, 1), []), log_odds).score


def test_classic_tables_worked_out_by_hand():
    tables = classic.fit(
        [
            example("ham", ["from:x"], lunch=2, offer=1),
            example("ham", lunch=1, report=1, today=1),
            example("spam", offer=3, today=1),
            example("spam", cash=1),
        ]
    )
    assert tables.good == {"lunch": 3, "offer": 1, "report": 1, "today": 1}
    assert tables.bad == {"offer": 3, "today": 1, "cash": 1}
    # offer: P1 = 1/4 and P2 = 3/3. today: P1 = 1/4 and P2 = 1/3.
    assert tables.probability == pytest.approx(
        {"offer": 4 / 5, "today": 4 / 7, "lunch": 0.01, "report": 0.01, "cash": 0.99}
    )


def test_classic_compound_probability_worked_out_by_hand():
    each = classic.token_probability(good=2, bad=9, good_length=10, bad_length=10)
    assert each == pytest.approx(0.8182, abs=5e-5)
    # 9³ / (9³ + 2³)
    assert sigmoid(classic_score(each, 3)) == pytest.approx(729 / 737)


def test_scores_still_rank_where_the_products_would_underflow():
    many, more = (classic_score(0.01, n) for n in (500, 501))
    assert more < many < 0
    assert (sigmoid(many), sigmoid(-many)) == (0, 1)


@pytest.mark.parametrize("method", ["classic", "weighted"])
def test_learning_one_more_gives_its_tokens_what_a_fit_would(method):
    first, second = example("ham", a=1, b=2, c=1), example("spam", b=1, d=4)
    known = methods.fit(method, [first]).tables
    changed = methods.learn(method, known, second, Sizes(1, 0, len(known.good), len(known.bad)))
    assert changed.probability.keys() == {"b", "d"}
    assert changed.probability["d"] > changed.probability["b"] > known.probability["b"]


def test_weighted_adds_the_least_weight_that_reaches_the_margin():
    tokens = [f"from:{n}" for n in range(100)]
    tables = Tables()
    tables.update(weighted.learn(tables, example("spam", tokens), EVEN))
    # From empty tables, 100 clues · 8 / √100 · log(1 + w) = margin.
    weight = math.expm1(weighted.SPAM_MARGIN / 80)
    assert tables.bad["from:0"] == pytest.approx(weight, rel=0.01)
    assert tables.probability["from:0"] == pytest.approx((weight + 1) / (weight + 2), rel=0.01)
    assert weighted.learn(tables, example("spam", tokens), EVEN) == Tables()


@pytest.mark.parametrize(
    ("label", "marked", "goal"),
    [
        ("ham", False, -weighted.HAM_MARGIN),
        ("ham", True, -weighted.HAM_MARGIN),
        ("spam", False, weighted.SPAM_MARGIN),
        ("spam", True, weighted.SPAM_MARK_MARGIN),
    ],
)
def test_weighted_margins(label, marked, goal):
    def mail(label, start, end, marked=False):
        numbers = range(start, end)
        return example(
            label, [f"from:{n}" for n in numbers], marked, **{f"w{n}": 1 for n in numbers}
        )

    tables = weighted.fit([mail("ham", 0, 20), mail("spam", 10, 30)]).tables
    new = mail(label, 0, 60, marked)
    tables.update(weighted.learn(tables, new, EVEN))
    assert score(tables, new.tokens) == pytest.approx(goal, abs=0.02)


def test_margins_lean_against_the_commoner_class_within_bounds():
    sets = [Sizes(10**6, 0), Sizes(200, 100), EVEN, Sizes(100, 200), Sizes(0, 10**6)]
    ham, spam = ([weighted.margin(label, sizes) for sizes in sets] for label in ("ham", "spam"))
    assert (ham, spam) == (sorted(set(ham)), sorted(set(spam), reverse=True))
    assert min(ham + spam) > logit(0.99)


def test_contradictions_do_not_run_away():
    tables = weighted.fit(
        [example(label, same=1)._replace(certain=True) for label in ("ham", "spam") * 500]
    ).tables
    assert 0.3 < tables.probability["same"] < 0.7
    assert tables.bad["same"] < 1000 * weighted.MAX_WEIGHT * 2


@pytest.mark.parametrize("method", [classic, weighted])
def test_the_lightest_tokens_give_way_when_the_tables_are_full(method, monkeypatch):
    monkeypatch.setattr(method, "MAX_TOKENS", 2)
    examples = [example("ham", a=1, b=1, rare=1), example("spam", a=1, b=1)]
    tables = methods.fit(method.__name__.rpartition(".")[2], examples).tables
    assert tables.probability.keys() == {"a", "b"}


def read_with(log_odds, own_count=None):
    words = {token: 1 for token in log_odds if ":" not in token}
    clues = [token for token in log_odds if token not in words]
    return read("weighted", Tokens(words, clues, own_count=own_count), log_odds)


def test_a_score_worked_out_by_hand():
    words = {f"w{n}": n / 10 - 5 for n in range(57)}
    log_odds = words | {"link:a.example": 2, "subject:win": 1, "subject:re": -3, "from:anne": -1}
    reading = read_with(log_odds)
    # Of 60 tokens of content, 9 count: the link, "win", and the words from 0.6 down to 0.
    content = 9 * 5.1 / 9 - 4.5
    assert reading.score == pytest.approx(content + HEADER_POWER * (-1 - 2))
    pushes = dict(reading.pushes())
    assert pushes.keys() == log_odds.keys()
    assert (pushes["w49"], pushes["w51"]) == (0, pytest.approx(content * 0.1 / 5.1))


@pytest.mark.parametrize("kind", ["", "link:", "path:", "subject:", "name:", "file:", "unread:"])
@pytest.mark.parametrize("count", [15, 5000])
def test_good_content_that_is_added_to_a_spam_gains_nothing(kind, count):
    spam = {f"pitch{n}": 1.0 for n in range(30)} | {"from:stranger": 0.1}
    padding = {f"{kind}{n}": -3.0 for n in range(count)}
    assert read_with(spam | padding).score == pytest.approx(read_with(spam).score)


@pytest.mark.parametrize(
    ("header", "subject", "credit"), [(-2, -3, -3), (-2, -30, -7.2), (-2, 1, 0), (2, -30, 0)]
)
def test_a_good_subject_counts_only_as_far_as_the_header_agrees(header, subject, credit):
    rest = {f"w{n}": 1.0 for n in range(10)} | {"from:anne": header}
    gain = read_with(rest | {"subject:re": subject}).score - read_with(rest).score
    assert gain == pytest.approx(credit * HEADER_POWER)


@pytest.mark.parametrize(("pitch", "is_spam"), [(2.0, False), (2.5, True)])
def test_no_subject_makes_up_for_a_plain_pitch(pitch, is_spam):
    words = {f"w{n}": pitch for n in range(10)}
    score = read_with(words | {"from:anne": -6, "subject:re": -99}).score
    assert score == pytest.approx(2 * (9 * pitch - 4.5) - 29)
    assert (score > logit(0.99)) == is_spam


@pytest.mark.parametrize(("header", "content"), [(1, 31.5), (0, 31.5), (-1, 19.5), (-3, 4.5)])
def test_a_quotation_is_forgiven_as_far_as_the_header_is_good_but_own_words_never(header, content):
    own, quoted = {f"own{n}": 1.0 for n in range(10)}, {f"quoted{n}": 4.0 for n in range(10)}
    reading = read_with(own | quoted | {"from:anne": header / HEADER_POWER}, own_count=10)
    assert reading.score == pytest.approx(content + header)
    assert sum(push for _, push in reading.pushes()) == pytest.approx(reading.score)


@pytest.mark.parametrize("seed", range(100))
def test_any_mark_is_learned_to_its_margin_and_its_pushes_add_up(seed):
    chance = random.Random(seed)
    clues = [f"{k}:{n}" for k in ("subject", "link", "from") for n in range(chance.randint(5, 40))]
    words = {f"w{n}": 1 for n in range(chance.randrange(300))}
    own_count = chance.choice([None, chance.randint(0, len(words))])
    new = Example(Tokens(words, clues, own_count=own_count), chance.choice(["ham", "spam"]), True)
    tables = Tables(*({t: chance.expovariate(2) for t in new.tokens.distinct()} for _ in "gb"))
    log_odds = {t: math.log((tables.bad[t] + 1) / (tables.good[t] + 1)) for t in tables.good}
    reading = read("weighted", new.tokens, log_odds)
    assert sum(push for _, push in reading.pushes()) == pytest.approx(reading.score)
    changed = weighted.learn(tables, new, EVEN)
    if new.label == "ham":
        goal = min(reading.score, -weighted.HAM_MARGIN)
    else:
        goal = max(reading.score, weighted.SPAM_MARK_MARGIN)
    after = score(changed, new.tokens) if changed.probability else reading.score
    assert after == pytest.approx(goal, abs=0.02)
    changed = weighted.learn(tables, new, EVEN, narrowly=True)
    after = score(changed, new.tokens) if changed.probability else reading.score
    assert after < 0 if new.label == "ham" else after > logit(0.99)


def test_a_narrow_correction_leaves_heavy_tokens_alone_where_light_ones_will_do():
    heavy = {f"relay:{n}": 2.0 for n in range(5)}
    new = example("ham", [*heavy, *(f"from:{n}" for n in range(8))], marked=True)
    changed = weighted.learn(Tables(bad=heavy), new, EVEN, narrowly=True)
    assert score(changed, new.tokens) == pytest.approx(-weighted.HAM_MARGIN, abs=0.02)
    assert changed.good["relay:0"] < 0.01 < 10 < changed.good["from:0"]


def test_a_newsletter_full_of_links_is_learned_to_the_margin():
    clues = ["from:news", "list-id:news", *(f"path:{n}" for n in range(300))]
    letter = example("ham", clues, marked=True, offer=1)
    for tables in (weighted.learn(Tables(), letter, Sizes(1, 0)), weighted.fit([letter]).tables):
        goal = -weighted.margin("ham", Sizes(1, 0))
        assert score(tables, letter.tokens) == pytest.approx(goal, abs=0.02)


def test_words_that_were_disguised_are_content_so_they_cannot_pad_the_header():
    names, powers = arrange(Tokens({"hello": 1}, ["disguise:look-alikes", "meeting"]))
    assert names[: powers.content_count] == ["hello", "disguise:look-alikes", "meeting"]
