"""Rules about senders: the lists that an operator keeps, and the tastes that marks imply.

A row of either table holds all that is known about one sender, so a message needs only a few rows,
however many recipients it has. The tastes table is only an index of the marks, by From address.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from typing import Literal, NamedTuple

from spamd.base.errors import SpamdError
from spamd.base.idna import to_unicode
from spamd.bayes.score import Label
from spamd.store.addresses import canonical, domain_of
from spamd.store.interface import ALL, Change, Found, Rows, Store, Table
from spamd.store.people import Person
from spamd.store.records import decode, encode, parse_state, read_checked
from spamd.store.statements import Dossier, Statement, latest

Listing = Literal["allow", "block"]

WHOLE_SITE = ""
JUNKED_TO_BLOCK = 2
# A rule needs only the last two marks. The others are kept in case those are undone.
_MARKS_PER_TASTE = 100
# The operator's marks stand under this name, which no recipient has, so they make no rule.
_OPERATOR = "<operator>"
_VIA = "via:"
_NAME = r'[^\s@<>,;"*\x00-\x1f\x7f-\x9f]'
_DOMAIN = r"@[\w-]+(?:\.[\w-]+)*"

# A row of the lists table gives the action for each recipient.
_Listed = dict[str, Listing]
# A row of the tastes table gives the time and label of each person's last mark on each message.
_Taste = dict[str, dict[str, tuple[float, Label]]]


class SenderRule(NamedTuple):
    action: Listing
    # An address, @domain, or via:domain.
    sender: str
    # An address, the name under which a user marks, or WHOLE_SITE.
    recipient: str = WHOLE_SITE
    from_marks: bool = False


class SenderRules:
    """The rules in some rows of the two tables."""

    def __init__(self, rows: Mapping[Table, Rows]) -> None:
        self._lists = decode(rows["lists"], _Listed) if rows["lists"] else {}
        self._tastes = decode(rows["tastes"], _Taste) if rows["tastes"] else {}

    @staticmethod
    def wanted(senders: Collection[str]) -> dict[Table, Collection[str]]:
        return {"lists": {*senders, *map(_whole_domain, senders)}, "tastes": senders}

    def __iter__(self) -> Iterator[SenderRule]:
        for sender, listed in self._lists.items():
            yield from (
                SenderRule(action, sender, recipient) for recipient, action in listed.items()
            )
        for sender, taste in self._tastes.items():
            # Marks under a bare name count together with those under the user's address.
            bare = {person.partition("@")[0] for person in taste if "@" in person}
            people = [person for person in taste if person not in {*bare, _OPERATOR}]
            yield from filter(None, (self._from_marks(sender, _names(name)) for name in people))

    def applying(self, sender: str, recipient: str) -> list[SenderRule]:
        """A user's rules come before the site's, and an address before its domain."""
        if not (self._lists or self._tastes):
            return []
        names, domain = _names(canonical(recipient)), _whole_domain(sender)
        rules = (
            self._listed(sender, names),
            self._from_marks(sender, names),
            self._listed(domain, names),
            self._listed(sender, [WHOLE_SITE]),
            self._listed(domain, [WHOLE_SITE]),
        )
        return list(filter(None, rules))

    def was_last_marked_ham(self, sender: str) -> bool:
        marks = (mark for each in self._tastes.get(sender, {}).values() for mark in each.values())
        return max(marks, default=(0, "spam"))[1] == "ham"

    def _listed(self, sender: str, names: list[str]) -> SenderRule | None:
        listed = self._lists.get(sender, {})
        return next(
            (SenderRule(listed[name], sender, name) for name in names if name in listed), None
        )

    def _from_marks(self, sender: str, names: list[str]) -> SenderRule | None:
        taste = self._tastes.get(sender, {})
        judged = sorted(
            (at, id, label) for n in names for id, (at, label) in taste.get(n, {}).items()
        )
        if not judged:
            return None
        junked = {id for _, id, _ in takewhile(lambda each: each[2] == "spam", reversed(judged))}
        if 0 < len(junked) < JUNKED_TO_BLOCK:
            return None
        return SenderRule("block" if junked else "allow", sender, names[0], from_marks=True)


def via(domain: str) -> str:
    """The sender's name in a rule about the mail that a list or forwarder passes on."""
    return canonical(_VIA + to_unicode(domain))


def all_rules(store: Store, recipient: str | None = None) -> list[SenderRule]:
    """The site's rules, and then each user's, or only those of `recipient`."""
    rules = list(SenderRules(read_checked(store, {"lists": ALL, "tastes": ALL})))
    if recipient:
        names = [WHOLE_SITE, *_names(canonical(recipient))]
        rules = [rule for rule in rules if rule.recipient in names]
    return sorted(rules, key=lambda rule: (rule.recipient, rule.sender, rule.from_marks))


def add_rule(
    store: Store, action: Listing, sender: str, recipient: str | None = None
) -> SenderRule:
    """This replaces any listed rule for the same sender and recipient."""
    rule = SenderRule(action, *_checked(sender, recipient))
    _set(store, rule.sender, rule.recipient, action)
    return rule


def remove_rule(store: Store, sender: str, recipient: str | None = None) -> SenderRule:
    sender, recipient = _checked(sender, recipient)
    if action := _set(store, sender, recipient, None):
        return SenderRule(action, sender, recipient)
    rules = SenderRules(read_checked(store, SenderRules.wanted([sender]))).applying(
        sender, recipient
    )
    if any(rule.from_marks for rule in rules):
        raise SpamdError(
            f"the rule about {sender} comes from the marks of {recipient}: undo them with spamd"
            " marks, or overrule them with spamd senders allow or block"
        )
    raise SpamdError(f"{sender} is not listed for {recipient or 'the whole site'}")


def merge(store: Store, backup: Mapping[Table, Rows]) -> None:
    """Merge a backup's lists. If both have a rule for a sender and recipient, the backup wins."""
    for sender, listed in decode(backup["lists"], _Listed).items():
        for recipient, action in listed.items():
            _set(store, sender, recipient, action)


def follow_marks(
    store: Store, change: Change, before: Mapping[str, Dossier], after: Mapping[str, Dossier]
) -> None:
    """Extend a change of dossiers, so that the tastes stay in step with the marks.

    The change must be guarded by the training set's revision, which then guards the tastes too.
    """
    old, new = _opinions(before), _opinions(after)
    if not (senders := {sender for sender, _, _ in old ^ new}):
        return
    tastes = decode(store.read({"tastes": senders})["tastes"], _Taste)
    for sender, identity, mark in old - new:
        tastes.get(sender, {}).get(_marker(mark), {}).pop(identity, None)
    for sender, identity, mark in new - old:
        judged = tastes.setdefault(sender, {}).setdefault(_marker(mark), {})
        judged[identity] = mark.at, mark.label
        if len(judged) > _MARKS_PER_TASTE:
            del judged[min(judged, key=judged.__getitem__)]
    left = {sender: {k: v for k, v in taste.items() if v} for sender, taste in tastes.items()}
    change.delete["tastes"] = [sender for sender, taste in left.items() if not taste]
    change.put["tastes"] = encode({sender: taste for sender, taste in left.items() if taste})


def _opinions(dossiers: Mapping[str, Dossier]) -> set[tuple[str, str, Statement]]:
    """A user's mark shows their own taste, even if it teaches the site nothing."""
    return {
        (sender, identity, mark)
        for identity, dossier in dossiers.items()
        for mark in latest(dossier.marks)
        if _marker(mark) and not mark.junks_forgery
        for sender in (
            # An author must not be able to take the name of a forwarder's rule.
            "" if dossier.address.startswith(_VIA) else canonical(dossier.address),
            mark.forwarder and via(mark.forwarder),
        )
        if sender
    }


def _marker(mark: Statement) -> str:
    return _OPERATOR if mark.is_operator else canonical(mark.by)


def _names(recipient: str) -> list[str]:
    """The keys under which a person's rules may stand, the most exact first."""
    name, domain = Person.called(recipient)
    return [each for each in (recipient, domain and f"{name}@{domain}", name) if each]


def _whole_domain(sender: str) -> str:
    return "@" + domain_of(sender) if "@" in sender else sender


def _checked(sender: str, recipient: str | None) -> tuple[str, str]:
    keys = canonical(sender.strip()), canonical((recipient or WHOLE_SITE).strip())
    shape = f"{_NAME}*{_DOMAIN}"
    if keys[0].startswith(_VIA):
        keys, shape = (via(keys[0].removeprefix(_VIA)), keys[1]), _VIA + _DOMAIN.removeprefix("@")
    if not (sender.strip().isprintable() and re.fullmatch(shape, keys[0])):
        raise SpamdError(f"expected a sender such as news@example.com or @example.com: {sender}")
    # An empty recipient is refused, so that an unset variable in a script makes no rule for all.
    if recipient is not None and not re.fullmatch(f"{_NAME}+{_DOMAIN}", keys[1]):
        raise SpamdError(f"expected a recipient such as sales@example.org: {recipient}")
    return keys


def _set(store: Store, sender: str, recipient: str, action: Listing | None) -> Listing | None:
    """Returns the action that was listed before."""

    def put(found: Found) -> tuple[Change, Listing | None]:
        parse_state(store, found["meta"])  # Refuses another format.
        listed = decode(found["lists"], _Listed).get(sender, {})
        was = listed.pop(recipient, None)
        if was == action:
            return Change(), was
        if action:
            listed[recipient] = action
        rows = encode({sender: listed})
        return Change(put={"lists": rows}) if listed else Change(delete={"lists": [sender]}), was

    return store.update({"meta": ["format"], "lists": [sender]}, put)
