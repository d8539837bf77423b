"""Carry out what a form asks, once, and keep a notice of it for the page that comes next."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cachetools import FIFOCache

from spamd.base.errors import SpamdError
from spamd.store import StoreError
from spamd.web.forms import Form

# The same form within this time is the second half of a double click.
_REPEAT_SECONDS = 1
_UNDOS_KEPT = 20
STILL_FITTING = " Scores follow once the tables are fitted again, usually within a minute."


class OutcomeUnknown(SpamdError):
    """The store failed in the middle of a change, and cannot be asked whether it was made."""


@dataclass(frozen=True)
class Notice:
    """What the operator is told after an action."""

    text: str
    is_failure: bool = False
    # It blocks, and raises SpamdError if it fails. It may return STILL_FITTING.
    undo: Callable[[], object] | None = None
    # Where the browser goes next, if not back to the form's page.
    place: str = ""
    # The fields of a form that failed, so that the operator need not fill them in again.
    draft: Mapping[str, str] = field(default_factory=dict)
    key: str = field(default_factory=secrets.token_urlsafe)


class FormHandler(NamedTuple):
    # It takes the form and the operator's name. It blocks, and raises SpamdError if it fails.
    run: Callable[[Form, str], Notice]
    # How the notice of a failure begins, such as "Not marked".
    not_done: str
    # What the form asks for, such as "mark a message as {label}". The login page shows it to
    # anyone, so it can name only the form's own fields.
    wish: str
    # Whether the form could still be carried out after a new login.
    can_wait: Callable[[Form], bool] = lambda form: True


def failure(not_done: str, error: SpamdError) -> str:
    if isinstance(error, OutcomeUnknown):
        return f"This may or may not have been done, so look again when the store is back: {error}"
    cause = ", because the store is not available" if isinstance(error, StoreError) else ""
    return f"{not_done}{cause}: {error}"


class Desk:
    """The actions of one login."""

    def __init__(self) -> None:
        self._notice: Notice | None = None
        self._undoable: FIFOCache[str, Notice] = FIFOCache(_UNDOS_KEPT)
        self._under_way: list[tuple[Form, asyncio.Task[Notice]]] = []

    async def perform(self, action: FormHandler, form: Form, by: str) -> str:
        """Returns the place to go to. A repeat of a form shares the outcome of the first."""
        task = next((task for sent, task in self._under_way if sent == form), None)
        if not task:
            # Once something else has been done, the same form is a new request.
            self._under_way = [each for each in self._under_way if not each[1].done()]
            task = start(action, form, by)
            self._under_way.append((form, task))
            task.add_done_callback(
                lambda done: done.get_loop().call_later(_REPEAT_SECONDS, self._forget, done)
            )
        return await self.follow(task, form.back)

    async def follow(self, task: asyncio.Task[Notice], back: str) -> str:
        """Wait for an action's notice, and keep it. Returns the place to go to."""
        notice = await asyncio.shield(task)
        self.tell(replace(notice, place=(place := notice.place or back)))
        return place

    def tell(self, notice: Notice) -> None:
        self._notice = notice
        if notice.undo:
            self._undoable[notice.key] = notice

    def take_notice(self) -> Notice | None:
        notice, self._notice = self._notice, None
        return notice

    @property
    def undo(self) -> FormHandler:
        """The action of the Undo button in a notice."""
        return FormHandler(self._undo, "Not undone", "undo your last change", lambda form: False)

    def _undo(self, form: Form, by: str) -> Notice:
        notice = self._undoable.get(form.text("key"))
        if not (notice and notice.undo):
            raise SpamdError("that was undone already, or was done in an earlier login")
        is_unfinished = notice.undo() == STILL_FITTING
        self._undoable.pop(notice.key, None)
        text = notice.text.removesuffix(STILL_FITTING)
        return Notice(
            f"Being undone: {text}{STILL_FITTING}" if is_unfinished else f"Undone: {text}"
        )

    def _forget(self, task: asyncio.Task[Notice]) -> None:
        self._under_way = [each for each in self._under_way if each[1] is not task]


def start(action: FormHandler, form: Form, by: str) -> asyncio.Task[Notice]:
    return asyncio.create_task(asyncio.to_thread(_attempt, action, form, by))


def _attempt(action: FormHandler, form: Form, by: str) -> Notice:
    try:
        return action.run(form, by)
    except SpamdError as error:
        return Notice(failure(action.not_done, error), is_failure=True, draft=form.fields)
