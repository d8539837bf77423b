"""Templates. Every value is escaped, and cannot act on the text around it."""

import re
from datetime import datetime

import jinja2
from aiohttp import web
from markupsafe import Markup, escape

from spamd.base.text import spell_out
from spamd.message.clue_meanings import meaning
from spamd.web.actions import Notice
from spamd.web.sessions import Session

SESSION = web.RequestKey("session", Session)
NOTICE = web.RequestKey("notice", Notice)

# Control codes other than white space, undecodable bytes, and the characters that reverse text.
# Joiners and direction marks stay, because emoji, Persian and Hebrew need them.
_SPELLED_OUT = re.compile("[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202d\u202e]")
# These set the direction of what follows them, and can escape from a <bdi> element.
_DIRECTION_SCOPES = re.compile("[\u202a-\u202c\u2066-\u2069\u2029]")
# Python calls these printable, but they leave no ink.
_BLANKS = " \u034f\u115f\u1160\u2800\u3164\ufe0e\ufe0f\uffa0"


def _as_text(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return spell_out(_SPELLED_OUT, _DIRECTION_SCOPES.sub("", value))


def _verbatim(text: str) -> Markup:
    """For a form's field, which must give back exactly what was entered."""
    return escape(text.encode(errors="replace").decode())


def _signed(number: float, decimals: int = 1) -> str:
    return f"{number:+z.{decimals}f}".replace("-", "−")


def _moment(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds)
    return f"{moment:%H:%M}" if moment.date() == datetime.now().date() else f"{moment:%d %b %H:%M}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def visible(text: str) -> str:
    """The text, or nothing if it would show as a blank."""
    return text if any(each.isprintable() and each not in _BLANKS for each in text) else ""


def quoted(subject: str) -> str:
    return f"“{subject}”" if visible(subject) else "the message with no subject"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("spamd.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "signed": _signed,
    "moment": _moment,
    "number": "{:,}".format,
    "percent": "{:.2%}".format,
    "counted": counted,
    "meaning": meaning,
    "verbatim": _verbatim,
    "visible": visible,
}


def render(
    request: web.Request, name: str, /, *, status: int = 200, **values: object
) -> web.Response:
    html = _templates.get_template(f"{name}.html").render(
        session=request.get(SESSION), notice=request.get(NOTICE), url=request.rel_url, **values
    )
    return web.Response(text=html, status=status, content_type="text/html")
