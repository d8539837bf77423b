"""A stored report from real SpamAssassin is learned, marked and classified as its original."""

import subprocess
from pathlib import Path

import pytest

from spamd.base.settings import Settings
from spamd.base.settings.schema import StoreSettings
from spamd.learning.marks import Marker
from spamd.message import digest
from spamd.store import open_store
from spamd.store.marks import read_marks
from tests.support.learning import in_folder, tables, trainer
from tests.support.mail import write_folder
from tests.support.processes import program
from tests.support.product import CORPUS, Cli

ORIGINALS = [path.read_bytes() for path in sorted((CORPUS / "spam").iterdir())[::12]]
# With no rules and no other plugin, it asks nobody and calls everything spam.
CONFIG = "dns_available no\nuse_bayes 0\nrequired_score 0\nbody ANY /./\nreport_safe {}\n"


@pytest.fixture(scope="module", params=[1, 2], ids=["report_safe 1", "report_safe 2"])
def reports(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("spamassassin")
    (home / "init.pre").write_text("loadplugin Mail::SpamAssassin::Plugin::Check\n")
    template = Path("/usr/share/spamassassin/10_default_prefs.cf").read_text()
    (home / "local.cf").write_text(template + CONFIG.format(request.param))
    command = [program("spamassassin"), "--local", "--nocreate-prefs", "--prefspath=/dev/null"]
    command += [f"--configpath={home}", f"--siteconfigpath={home}"]
    made = [
        subprocess.run(command, input=raw, capture_output=True, check=True).stdout
        for raw in ORIGINALS
    ]
    assert all(b"x-spam-type=original" in report for report in made)
    return made


class Site:
    def __init__(self, folder):
        folder.mkdir()
        self._folder, url = folder, str(folder / "store.sqlite")
        self.cli, self.store = Cli(folder, url), open_store(StoreSettings(url))

    def train(self, spam, *options):
        junk = write_folder(self._folder / "junk", spam)
        return self.cli("train", "--ham", CORPUS / "ham", "--spam", junk, *options)

    def learn_as_the_first_release_did(self, reports):
        """It learned each report as it stood, and kept no appearance. The first one is marked."""
        read = [digest(report, on_wire=True)._replace(appearance="") for report in reports]
        trainer(self.store).train(in_folder("spam", read))
        Marker(self.store, Settings()).mark(read[0], "spam", by="ann", how="sync")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


def test_reports_give_the_tables_and_scores_of_their_originals(reports, site, tmp_path):
    plain = Site(tmp_path / "plain")
    plain.train(ORIGINALS)
    site.train(reports)
    assert tables(site.store) == tables(plain.store)
    scores = [
        [line["score"] for line in plain.cli.json("classify", tmp_path / name / "junk")]
        for name in ("site", "plain")
    ]
    assert scores[0] == scores[1]


def test_a_mark_on_a_report_holds_for_the_original(reports, trained_cli):
    trained_cli("mark", "ham", "-", stdin=reports[0])
    (found,) = trained_cli.json("classify", "-", stdin=ORIGINALS[0])
    assert (found["verdict"], found["note"]) == ("ham", "marked")


def test_training_again_replaces_learned_reports_and_keeps_their_marks(reports, site):
    site.learn_as_the_first_release_did(reports)
    site.train(reports)
    assert site.cli.json("status")[0]["spam"] == len(reports)
    assert list(read_marks(site.store)) == [digest(ORIGINALS[0]).identity]
