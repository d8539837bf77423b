"""The Overview's button that lets a stopped sender send again."""

from spamd.base.log import log_event
from spamd.store import Store, outgoing
from spamd.web.actions import Notice
from spamd.web.forms import Form


def resume(store: Store, form: Form, by: str) -> Notice:
    stop = outgoing.resume(store, form.text("name"))
    log_event("resumed", name=stop.name, by=by)
    return Notice(f"{stop.name} can send again.")
