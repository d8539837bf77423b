"""Find a message by any id that the page shows. Every method blocks."""

from contextlib import suppress
from typing import NamedTuple

from spamd.base.errors import SpamdError
from spamd.base.settings import Settings
from spamd.bayes.sender import SenderEvidence
from spamd.bayes.signs import in_content_alone
from spamd.engine.quarantine import Kept, Quarantine
from spamd.learning import ledger
from spamd.message import Digest, digest
from spamd.store import Store
from spamd.store.recent import NotRecorded, Recent, Sighting
from spamd.store.records import unpack_tokens
from spamd.web.uploads import UPLOAD_ID, Uploads

# What follows this is the identity of a message in the training set.
LESSON_ID = "lesson-"


class Found(NamedTuple):
    digest: Digest
    sender: SenderEvidence
    sighting: Sighting | None = None


class Messages:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.uploads = Uploads()
        self.recent = Recent(store, settings.recent)
        self.quarantine = Quarantine(settings.quarantine)
        self._store = store
        self._threshold = settings.filter.threshold

    def find(self, id: str) -> Found:
        if id.startswith(UPLOAD_ID):
            return self._without_envelope(self.uploads.get(id))
        if id.startswith(LESSON_ID):
            return self._learned(id.removeprefix(LESSON_ID))
        try:
            sighting, message = self.recent.get(id)
        except NotRecorded:
            # The quarantine keeps mail for longer than the recent records do.
            if not (copy := self.copy_of(id)):
                raise
            return self._without_envelope(digest(copy[1], on_wire=True))
        return Found(message, sighting.evidence, sighting)

    def copy_of(self, id: str) -> tuple[Kept, bytes] | None:
        with suppress(SpamdError):
            return self.quarantine.read(id)
        return None

    def _learned(self, identity: str) -> Found:
        _, known = ledger.read(self._store, [identity] if identity.isalnum() else [])
        dossier, stored = known.dossier(identity), known.messages.get(identity)
        if not (dossier.live and stored):
            raise SpamdError("this message is no longer in the training set")
        for mark in reversed(dossier.marks):
            with suppress(SpamdError):
                sighting, message = self.recent.get(mark.verdict_id)
                # The id may come from a header, which a sender can forge.
                if sighting.identity == identity:
                    return Found(message, sighting.evidence, sighting)
        tokens = unpack_tokens(stored.packed_tokens)
        return self._without_envelope(
            Digest(identity, tokens, dossier.subject, dossier.sender, b"", stored.appearance)
        )

    def _without_envelope(self, message: Digest) -> Found:
        sender = self.recent.evidence_about(message)
        return Found(message, sender or in_content_alone(message.facts, self._threshold))
