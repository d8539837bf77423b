"""spamd evaluate and spamd rules, and the runs behind them."""

import json
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from spamd.base.settings import Settings
from spamd.classifiers.names import NAMES
from spamd.evaluation import runs
from spamd.evaluation.measures import measure
from spamd.evaluation.trial import Sample, Trial
from spamd.message import digest
from tests.support.learning import made_up_digest
from tests.support.mail import HAM, SPAM, made_up, message
from tests.support.product import CORPUS, Cli

FOLDERS = ("--ham", CORPUS / "ham", "--spam", CORPUS / "spam")


@pytest.fixture
def evaluate(tmp_path):
    """Its store cannot be reached, so using it would be an error."""
    cli = Cli(tmp_path, "redis://127.0.0.1:1")
    return lambda *options, **more: cli("evaluate", *options, **more)


@pytest.fixture
def index(tmp_path):
    lines = []
    for number in range(120):
        label = "ham" if number % 3 else "spam"
        (tmp_path / f"mail {number}").write_bytes(made_up(label, number))
        lines.append(f"{label} mail {number}\n")
    (tmp_path / "index").write_text("".join(lines))
    return tmp_path / "index"


def test_online_scores_each_message_before_it_is_learned(evaluate, index, tmp_path):
    report = evaluate("--index", index, "--online", "--scores", tmp_path / "scores").stdout
    rows = [line.split() for line in (tmp_path / "scores").read_text().splitlines()]
    assert [row[0] for row in rows] == [line.split()[0] for line in index.read_text().splitlines()]
    assert rows[0] == ["spam", "0.0", "ham"]
    assert all((float(score) > 4.595) == (verdict == "spam") for _, score, verdict in rows)
    missed = sum((label, verdict) == ("spam", "ham") for label, _, verdict in rows)
    assert f" {missed} of 40\n" in report
    assert "58 messages came before filter.min_learned" in report
    assert "Too small a sample" in report
    assert "Spam missed, worst first" in report


def test_an_index_saved_on_windows_gives_the_same_report(evaluate, index):
    clean = evaluate("--index", index).stdout
    index.write_bytes(b"\xef\xbb\xbf" + index.read_bytes().replace(b"\n", b" \r\n\r\n"))
    assert evaluate("--index", index).stdout == clean


@pytest.mark.parametrize(("line", "cause"), [("junk mail 1", "expected ham"), ("ham gone", "gone")])
def test_a_bad_line_of_an_index_is_named(evaluate, index, line, cause):
    index.write_text(index.read_text() + line)
    assert f"{index}:121: {cause}" in evaluate("--index", index, status=1).stderr


def test_a_trial_scores_as_train_and_classify_do(trained_cli):
    trial = Trial("weighted", Settings())
    paths = [(label, path) for label in ("ham", "spam") for path in (CORPUS / label).iterdir()]
    trial.train(Sample("", label, digest(path.read_bytes())) for label, path in paths)
    for raw in (HAM, SPAM):
        (result,) = trial.judge([Sample("", "ham", digest(raw))])
        assert result.score == trained_cli.json("classify", "-", stdin=raw)[0]["score"]


def test_folds_never_test_what_they_taught_even_with_copies():
    chance = random.Random(0)
    noise = [Sample("", chance.choice(["ham", "spam"]), made_up_digest("x", n)) for n in range(200)]
    (run,) = runs.folds(noise * 2, 4, ["weighted"], Settings())
    assert [result.label for result in run.results] == [sample.label for sample in noise * 2]
    assert 0.35 < measure(run.results).roc_loss.value < 0.65


def test_corrections_only_learns_mistakes_and_nothing_else():
    first = [
        Sample("", label, made_up_digest(label, n)) for label in ("ham", "spam") for n in range(25)
    ]
    right, wrong = (
        Sample("", label, made_up_digest("ham", n)) for label, n in (("ham", 90), ("spam", 91))
    )
    results = runs.corrections_only(
        [*first, *[right] * 198, wrong, wrong], "weighted", Settings()
    ).results
    assert len(results) == 200
    assert len({result.score for result in results[:198]}) == 1
    assert [result.verdict for result in results[198:]] == ["ham", "spam"]


def test_the_starter_corpus_is_told_apart(evaluate, tmp_path):
    report = evaluate(*FOLDERS, "--folds", "4", "--plot", tmp_path / "a.svg").stdout
    assert float(report.partition("(1-ROCA)%")[2].split()[0]) < 3
    picture = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert {"ROC curve: spam missed", "Messages by score"} <= set(picture.itertext())


def test_a_file_name_stays_text_in_the_page(evaluate, index, tmp_path):
    (tmp_path / "<script>").write_bytes(made_up("ham", 999))
    index.write_text(index.read_text() + "spam <script>")
    evaluate("--index", index, "--plot", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page


def test_compare_has_every_method_and_agrees_with_each_alone(evaluate, tmp_path):
    table = evaluate(*FOLDERS, "--compare", "--plot", tmp_path / "a.svg").stdout
    rows = {line.split()[1]: line for line in table.splitlines()[4:] if line.startswith("|")}
    assert list(rows) == ["weighted", "classic", *NAMES]
    assert set(rows) <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    alone = evaluate(*FOLDERS, "--folds", "5", "--method", "tan").stdout
    assert f" {alone.partition('(1-ROCA)%')[2].split()[0]} (" in rows["tan"]


@pytest.mark.parametrize(
    "options",
    [
        ["--online", "--folds", "3"],
        ["--online", "--method", "id3"],
        ["--plot", "a.png"],
        ["--confidence", "nan"],
        ["--index", "x"],
    ],
    ids=" ".join,
)
def test_options_that_do_not_go_together(evaluate, options):
    assert "Usage:" in evaluate(*FOLDERS, *options, status=2).stderr


@pytest.fixture
def planted(cli, tmp_path):
    """Spam is what has both 发票 and 代开."""
    for label, bodies in (("ham", ["发票 x", "代开 x", "y x"]), ("spam", ["发票 代开"] * 3)):
        (tmp_path / label).mkdir()
        for number in range(60):
            raw = message(bodies[number % 3]).replace(b"ID: <", b"ID: <%d" % number)
            (tmp_path / label / f"{number}.eml").write_bytes(raw.replace(b"x\n", b"\n"))
    return "--ham", tmp_path / "ham", "--spam", tmp_path / "spam"


def test_rules_from_folders_or_from_the_store(cli, planted):
    from_folders = cli("rules", *planted).stdout
    assert "→ spam (support 60, confidence 1.000" in from_folders and "→ ham" not in from_folders
    cli("train", *planted)
    assert cli("rules").stdout == from_folders


def test_rules_as_a_tree_and_for_one_message(trained_cli):
    assert "\n| " in trained_cli("rules", "--method", "c45").stdout
    assert json.loads(trained_cli("rules", "--method", "c45", "--json").stdout)["tree"]["children"]
    verdict, *matched = trained_cli("rules", "-", stdin=SPAM).stdout.splitlines()
    assert verdict == "cmar says spam"
    assert set(matched) < set(
        trained_cli("rules", "--label", "both", "--limit", "0").stdout.splitlines()
    )


def test_rules_with_nothing_learned(cli):
    assert "both ham and spam" in cli("rules", status=1).stderr


def test_the_proxy_imports_no_classifier():
    code = "import sys, spamd.cli.serve, spamd.daemon.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "spamd.smtp.relay" in loaded
    assert "classifiers" not in loaded and "numpy" not in loaded


def test_scores_replace_only_earlier_scores(evaluate, index, tmp_path):
    for _ in range(2):
        evaluate("--index", index, "--folds", "2", "--scores", tmp_path / "scores")
    assert "other than scores" in evaluate("--index", index, "--scores", index, status=2).stderr
