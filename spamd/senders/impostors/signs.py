"""Whom a message's sender imitates, and what to note of outgoing mail so that we can tell.

The store files a correspondent's site under each of its keys, and a user's address under the key
of the user's name. So one read brings all that a sender may be imitating.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple

from spamd.base.idna import to_ascii
from spamd.bayes.signs import Found
from spamd.message.addresses import Mailbox
from spamd.message.facts import Facts
from spamd.message.hosts import is_free_mail, site
from spamd.senders.authentication.route import Route
from spamd.senders.impostors import domains, names
from spamd.senders.impostors.letters import plain
from spamd.store.addresses import canonical, domain_of
from spamd.store.correspondents import Note
from spamd.store.known_senders import Known

_MAX_MAILBOXES = 4
_ADDRESS_IN_NAME = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]*\w")
_VIA = re.compile(r"\b(?:via|on behalf of)\b", re.IGNORECASE)
_ROBOT = re.compile(r"no.?reply|not.?reply|notif")


class Claims(NamedTuple):
    """Who a message says that it is from. The addresses are canonical."""

    authors: Sequence[Mailbox] = ()
    reply_to: Sequence[str] = ()

    @classmethod
    def of(cls, facts: Facts) -> "Claims":
        authors = [Mailbox(name, canonical(address)) for name, address in _shown(facts, "from")]
        return cls(authors, [canonical(each.address) for each in _shown(facts, "reply-to")])

    @property
    def note_keys(self) -> dict[str, frozenset[str]]:
        """For each address, the keys of the notes that bear on it."""
        keys = {address: domains.keys(_site(address)) for address in self.reply_to}
        for name, address in self.authors:
            keys[address] = keys.get(address, domains.keys(_site(address))) | names.keys_in(name)
        return keys


def notes_on(facts: Facts, recipients: Sequence[str]) -> list[Note]:
    """What a user's message to these canonical addresses teaches."""
    authors = Claims.of(facts).authors
    sites = {*map(_site, recipients), *(_site(author.address) for author in authors)}
    return [
        *(Note(key, each) for each in sites if "." in each for key in domains.keys(each)),
        *(Note(key, at) for name, at in authors if at for key in names.personal_keys(name)),
    ]


class Inspection:
    """`known` is the store's answer about `claims.note_keys`."""

    def __init__(self, claims: Claims, facts: Facts, route: Route, known: Mapping[str, Known]):
        self._claims, self._facts, self._route, self._known = claims, facts, route, known
        settings = route.settings
        self._named = _by_site_key(settings.proxy.accepted_domains, settings.senders.own_domains)
        # A stranger's mail is accepted only for the site's domains.
        self._guessed = set(filterfalse(is_free_mail, map(_site, route.recipients)))

    def look_alikes(self, *, is_author_proved: bool) -> Found:
        authors = [author.address for author in self._claims.authors]
        is_vouched_for = bool(authors) and all(self._known[at].is_vouched_for for at in authors)
        for address in filter(self._is_unknown, self._claims.reply_to):
            # A forger can copy a trusted From, and have the answers sent to a look-alike of it.
            is_diverted = any(self._likeness(_site(address), _site(at)) for at in authors)
            if not is_vouched_for or (is_diverted and not is_author_proved):
                yield from self._imitated_by(address, "Replies go to")
        for address in filter(self._is_unknown, authors):
            yield from self._imitated_by(address, "It is from")

    def borrowed_names(self) -> Found:
        for name, address in self._claims.authors:
            if name and self._is_unknown(address):
                yield from self._borrowed(name, address)

    def _ours_near(self, own: str) -> set[str]:
        """Those of our sites that may look like this one. A host of mail may have thousands."""
        named = (self._named.get(key, ()) for key in domains.keys(own))
        return self._guessed.union(*named)

    def _is_ours(self, own: str) -> bool:
        return own in self._guessed or own in self._named.get(domains.key(own), ())

    def _is_unknown(self, address: str) -> bool:
        known = self._known[address]
        is_ours = self._is_ours(_site(address)) or address in known.notes
        return not (is_ours or known.is_correspondent or known.is_vouched_for)

    def _imitated_by(self, address: str, opening: str) -> Found:
        own, known = _site(address), self._known[address]
        if is_free_mail(own) or own in known.notes or known.replies in ("address", "site"):
            return
        ours = self._ours_near(own)
        theirs = (note for note in known.notes - ours if "@" not in note)
        for real in (*sorted(theirs), *sorted(ours)):
            if sign := self._likeness(own, real):
                whose = f"our own {real}" if real in ours else f"{real}, which we know"
                yield sign, f"{opening} {_spelled(own)}, which looks like {whose}"

    def _likeness(self, own: str, real: str) -> str | None:
        return domains.likeness(own, real, is_ours=self._is_ours(real)) if own != real else None

    def _borrowed(self, name: str, address: str) -> Found:
        own, route, protected = _site(address), self._route, self._protected_in(name)
        is_free = is_free_mail(own)
        bearers = [_site(note) for note in self._known[address].notes if "@" in note]
        if not (protected or bearers) or (own in bearers and not is_free):
            return
        mention = f"{protected or name[:80]}, but comes from {address or 'no address'}"
        # No service writes from a free mailbox, and a list resends mail with its own envelope.
        if not (is_free and _site(route.sender) == own) and self._is_passed_on(name, address):
            yield "relayed-name", mention
        # Otherwise it may be a user's own mail, from a domain that no setting names.
        elif protected and (route.stranger or is_free or self._named):
            yield "protected-name", mention
        else:
            yield "borrowed-name", mention

    def _protected_in(self, name: str) -> str:
        """The protected name, or the address of ours, that a display name shows."""
        listed = _by_name_key(self._route.settings.senders.protected_names)
        if keys := listed.keys() & names.keys_in(name):
            return listed[min(keys)]
        for shown in _ADDRESS_IN_NAME.findall(plain(name)):
            if _site(shown) in map(plain, self._ours_near(_site(shown))):
                return str(shown)
        return ""

    def _is_passed_on(self, name: str, address: str) -> bool:
        """Whether it presents itself as a list's or a service's message in a person's name."""
        replies = self._claims.reply_to
        if self._facts.list_id:
            return True
        # Whoever gets the answers is the author, whatever service he writes through.
        if any(is_free_mail(_site(at)) for at in filter(self._is_unknown, replies)):
            return False
        answered_at = set(map(_site, replies))
        return bool(
            self._facts.is_automatic
            or _VIA.search(name)
            or _ROBOT.search(address.rpartition("@")[0])
            or (answered_at and all(map(self._is_ours, answered_at)))
        )


def _shown(facts: Facts, field: str) -> Iterator[Mailbox]:
    """If there are many, clients show the first few or the last."""
    found = facts.mailboxes(field)
    yield from found[: _MAX_MAILBOXES - 1]
    yield from found[_MAX_MAILBOXES - 1 :][-1:]


def _spelled(domain: str) -> str:
    """With its Punycode, as the letters alone would look just like the real ones."""
    return domain if domain.isascii() else f"{domain} ({to_ascii(domain)})"


@lru_cache(maxsize=4096)
def _site(address: str) -> str:
    return site(domain_of(canonical(address)))


@lru_cache(maxsize=4)
def _by_site_key(*lists: tuple[str, ...]) -> dict[str, set[str]]:
    sites: dict[str, set[str]] = {}
    for each in (_site("@" + domain.lstrip(".")) for domain in chain(*lists)):
        for key in domains.keys(each):
            sites.setdefault(key, set()).add(each)
    return sites


@lru_cache(maxsize=4)
def _by_name_key(listed: tuple[str, ...]) -> dict[str, str]:
    return {names.key(name): name for name in listed}
