"""Learn from messages that users forward to a report address."""

from spamd.base.addresses import is_plain, matches
from spamd.base.network import within
from spamd.base.settings.schema import ReportSettings
from spamd.bayes.score import Label
from spamd.engine.envelope import Envelope
from spamd.engine.reply import Reply
from spamd.engine.spool import Spool
from spamd.learning.marks import Marker
from spamd.mailboxes.headers import find_headers
from spamd.message import digest
from spamd.message.mime import attached_messages

MAX_ATTACHED = 100

OBSERVED = "no mark was made, because spamd only observes"
NOT_ALLOWED = Reply(550, "5.7.1 Reports are taken only from this site's signed-in users")
_NOTHING_TO_LEARN = Reply(
    550,
    "5.6.0 This report has no message attached, so nothing was learned.\n"
    '5.6.0 Select the message and choose "Forward as attachment", or attach it as an .eml file.',
)
_TOO_MANY = Reply(552, f"5.3.4 Nothing was learned: attach at most {MAX_ATTACHED} messages")


def report_label(settings: ReportSettings, recipient: str) -> Label | None:
    addresses = settings.spam + settings.ham
    if not (addresses and matches(recipient, addresses) and is_plain(recipient)):
        return None
    return "spam" if matches(recipient, settings.spam) else "ham"


def reporter(settings: ReportSettings, envelope: Envelope) -> str:
    """The user who made a report, or "" if they may not make one. A From line proves nothing."""
    is_listed = within(envelope.origin, settings.networks)
    return envelope.login or (str(envelope.origin) if is_listed else "")


def learn_report(marker: Marker, report: Spool, label: Label, by: str) -> Reply:
    attached = attached_messages(b"".join(report.pieces()), MAX_ATTACHED + 1)
    attached = [message for message in attached if find_headers(message) is not None]
    if not attached:
        return _NOTHING_TO_LEARN
    if len(attached) > MAX_ATTACHED:
        return _TOO_MANY
    for message in attached:
        marker.mark(digest(message), label, by=by, how="report")
    return Reply(250, f"2.0.0 Marked {len(attached)} as {label}")
