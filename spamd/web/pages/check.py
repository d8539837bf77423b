"""Check or teach a message that the operator pastes or uploads."""

from dataclasses import replace

from aiohttp import web

from spamd.base.errors import SpamdError
from spamd.web.actions import Notice, failure
from spamd.web.forms import File, Form
from spamd.web.pages.mail import Mail
from spamd.web.pasted import is_source, pasted_message
from spamd.web.render import render
from spamd.web.uploads import PASTE_ID, UPLOAD_ID, Uploads, only_message

_READ_AS_TEXT = "The paste does not start with a mail header, so it was read as plain text."


class Check:
    def __init__(self, uploads: Uploads, mail: Mail) -> None:
        self._uploads = uploads
        self._mail = mail

    def show(self, request: web.Request) -> web.Response:
        return render(request, "check")

    def read(self, form: Form, by: str) -> Notice:
        text, remark = form.text("text"), ""
        if form.file:
            id = self._uploads.add(only_message(form.file), UPLOAD_ID)
        elif text.strip():
            raw = pasted_message(text)
            # A paste that starts like an mbox may hold many messages.
            raw = only_message(File("", raw)) if raw.startswith(b"From ") else raw
            id, remark = self._uploads.add(raw, PASTE_ID), "" if is_source(text) else _READ_AS_TEXT
        else:
            raise SpamdError("nothing was pasted, and no file was chosen")
        place = f"/messages/{id}"
        if not form.text("label"):
            return Notice(remark, place=place)
        try:
            marked = self._mail.mark(Form(form.path, {"id": id, "label": form.text("label")}), by)
        except SpamdError as error:
            # The message's own page lets the operator try again without another upload.
            return Notice(failure("Not marked", error), is_failure=True, place=place)
        return replace(marked, place=place)
