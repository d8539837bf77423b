"""What the engine tells a door to do with a message."""

from typing import Literal, NamedTuple

from spamd.bayes.sender import NOTHING_KNOWN, SenderEvidence
from spamd.bayes.verdict import UNCHECKED, Verdict
from spamd.engine.edits import Edits
from spamd.engine.reply import OK, Reply
from spamd.message import Digest

# "discard" is for a report: the sender hears 250, and the message goes to nobody.
Action = Literal["deliver", "reject", "defer", "discard"]


class Decision(NamedTuple):
    action: Action
    # What the sender is told, unless the message is delivered.
    reply: Reply = OK
    # Without edits, the message must stay exactly as it came.
    edits: Edits | None = None
    verdict: Verdict = UNCHECKED
    # Empty if the message was answered without a verdict, as a report or an oversize one is.
    id: str = ""
    digest: Digest | None = None
    # When the engine was asked, by time.perf_counter.
    started: float = 0.0
    evidence: SenderEvidence = NOTHING_KNOWN
    # For outgoing mail, its login or machine. The verdict is then only for the site's records.
    sent_by: str = ""

    @classmethod
    def answering(cls, reply: Reply) -> "Decision":
        if reply.is_success:
            return cls("discard", reply)
        return cls("defer" if reply.code < 500 else "reject", reply)
