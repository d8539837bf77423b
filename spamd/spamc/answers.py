"""Word a verdict as each command's reply."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from os import EX_DATAERR

from spamd.bayes.score import logit
from spamd.bayes.verdict import TRUSTED, UNCHECKED, Verdict
from spamd.engine.decision import Decision
from spamd.engine.spool import MAX_HEADER_BYTES, Spool
from spamd.engine.stamp import stated_score
from spamd.spamc.request import Failure, Request

PONG = b"SPAMD/1.5 0 PONG\r\n"

# SpamAssassin's names for bands of probability, by where each band starts.
_BANDS = {
    0.0: "00", 0.01: "05", 0.05: "20", 0.2: "40", 0.4: "50",
    0.6: "60", 0.8: "80", 0.95: "95", 0.99: "99",
}  # fmt: skip
# Where spamc --headers takes the body to start. Up to there, it keeps only what we send.
_START_OF_BODY = re.compile(rb"\r\n\r\n|\n\n")


def success(*fields: str) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *fields, "", ""]).encode()


def answer(request: Request, spool: Spool, decision: Decision, threshold: float) -> Iterable[bytes]:
    # While the engine only observes, it gives no edits, and the client must hear no verdict.
    verdict = (TRUSTED if decision.sent_by else decision.verdict) if decision.edits else UNCHECKED
    is_spam = verdict.label == "spam"
    result = f"Spam: {is_spam} ; {stated_score(verdict, threshold):.1f} / {logit(threshold):.1f}"
    if request.command == "CHECK":
        return [success(result)]
    if request.command in ("PROCESS", "HEADERS"):
        start = spool.read(0, MAX_HEADER_BYTES)
        end = _end_of_header(start, spool.size)
        top = decision.edits.apply(start[:end]) if decision.edits else start[:end]
        rest = end if request.command == "PROCESS" else spool.size
        length = len(top) + spool.size - rest
        return chain([success(f"Content-length: {length}", result) + top], spool.pieces(rest))
    text = ""
    if request.command == "SYMBOLS":
        text = ",".join(symbols(verdict)) + "\r\n" * (request.minor_version < 3)
    elif request.command == "REPORT" or is_spam:
        text = _report(verdict, decision.id, threshold)
    # Exim speaks 1.2, and cannot read a reply that has a length.
    lengths = [f"Content-length: {len(text)}"] if request.minor_version >= 3 else []
    return [success(*lengths, result) + text.encode()]


def symbols(verdict: Verdict) -> list[str]:
    if verdict.note:
        return [(f"marked_{verdict.label}" if verdict.note == "marked" else verdict.note).upper()]
    starts = list(_BANDS)
    band = _BANDS[starts[bisect_right(starts, verdict.probability) - 1]]
    return [f"BAYES_{band}"] + ["BAYES_999"] * (verdict.probability >= 0.999)


def _report(verdict: Verdict, verdict_id: str, threshold: float) -> str:
    """It names no tokens: Exim puts this text in headers, and in refusals that spammers read."""
    return (
        f"spamd takes this message for {verdict.label}.\n"
        f"Score {stated_score(verdict, threshold):.1f}, {logit(threshold):.1f} required;"
        f" probability {verdict.probability:.4f}; {', '.join(symbols(verdict))}.\n"
        f"For the reasons: spamd explain --id {verdict_id}\n"
    )


def _end_of_header(start: bytes, size: int) -> int:
    if blank := _START_OF_BODY.search(start):
        return blank.end()
    if size > len(start):
        raise Failure(EX_DATAERR, f"The header section is over the limit of {len(start)} bytes")
    return size
