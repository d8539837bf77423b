"""A running daemon follows another process's mark, and names the original to the operator alone."""

from tests.support.mail import header
from tests.support.processes import eventually
from tests.support.spamc import SpamcDaemon
from tests.twins.test_twins import PITCH, TWIN, mail
from tests.web.conftest import review  # noqa: F401

SUBJECT = "Private <b>matter</b>"
SCAM = mail(f"Dear Ann,\n{PITCH}", "accounts@remit.test", SUBJECT)


def test_a_twin_is_tagged_and_explained(review, sink, trained_cli):  # noqa: F811
    page = review()
    page.receive(SCAM)
    id = header(sink.only_message(), "X-Spam-Id")
    trained_cli("mark", "spam", "--id", id)
    page.receive(TWIN)
    (twin,) = eventually(lambda: [d.message for d in sink.deliveries() if b"Bob" in d.message])
    assert header(twin, "X-Spam-Flag") == "YES"
    assert b"Private" not in twin and b"remit.test" not in twin

    id = header(twin, "X-Spam-Id")
    named = f"twin of: {SUBJECT}, from accounts@remit.test"
    assert named in trained_cli("explain", "--id", id).stdout
    assert "Private &lt;b&gt;matter" in page.log_in().get(f"/messages/{id}").text
    trained_cli("mark", "forget", "-", stdin=SCAM)
    assert "twin" not in trained_cli("explain", "--id", id).stdout


def test_a_spamc_report_does_not_name_the_original(running, tmp_path, trained, trained_cli):
    daemon = running(SpamcDaemon(tmp_path, trained))
    assert b"for spam" not in daemon.spamc("-R", message=TWIN)
    trained_cli("mark", "spam", "-", stdin=SCAM)
    report = daemon.spamc("-R", message=TWIN)
    assert b"takes this message for spam" in report
    assert b"Private" not in report and b"remit.test" not in report
